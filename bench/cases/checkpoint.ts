/** A safetensors checkpoint with the 291 tensors of a Llama-style model of four billion weights. */
import { fromFile } from "millrace/safetensors";
import { type Case, CEILING } from "../suite/case.js";

export const checkpoint: Case = {
  name: "checkpoint",
  fixtures: ["model.safetensors"],
  patience: 1.5,
  figures: [
    { title: "checkpoint : ceiling", ours: "ours", peer: CEILING, atLeast: 0.8 },
    { title: "checkpoint : safetensors", ours: "ours", peer: "safetensors", atLeast: 7 },
  ],
  async run(bench) {
    const fixture = bench.fixture("model.safetensors");
    const starts = Object.entries(fixture.tensors ?? {});
    const pattern = await bench.pattern();
    await bench.rate("ours", {
      bytes: fixture.bytes,
      runs: 3,
      parameters: { tensors: starts.length },
      run: () => fromFile(fixture.path),
      async after(tensors) {
        for (const [index, [name, start]] of starts.entries()) {
          const tensor = tensors.get(name);
          if (!tensor) throw new Error(`${name} is missing`);
          const end = starts[index + 1]?.[1] ?? fixture.bytes;
          await pattern.verify(tensor.buffer, end - start, start);
          tensor.dispose();
        }
      },
    });
    await bench.pythonPeer("safetensors", "load_checkpoint", { ...fixture, runs: 2 });
  },
};
