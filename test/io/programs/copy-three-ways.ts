// Copies SOURCE to TARGET through the GPU: a third with plain calls, a third on a stream and a third
// in batches. It prints the route, or the failure. ENDING "exit" or "throw" stops it in mid-flight.
import { getDevice, openFile, submitBatch } from "../../../src/index.js";

const [source, target, ending] = process.argv.slice(2);
const REQUEST_BYTES = 8192;

async function copy() {
  const device = await getDevice();
  const input = await openFile(source);
  const output = await openFile(target, "w");
  const size = await input.size();
  const buffer = device.alloc(size);
  const registration = await buffer.register();
  const third = Math.floor(size / 3);
  const stream = device.createStream();

  const move = async (op, file) => {
    // Two batches at once, each with every second request, so that neighbours do not merge.
    const batches = [0, REQUEST_BYTES].map((shift) => {
      const some = [];
      for (let position = 2 * third + shift; position < size; position += 2 * REQUEST_BYTES) {
        const part = buffer.view(position, Math.min(REQUEST_BYTES, size - position));
        some.push({ op, file, buffer: part, position });
      }
      return submitBatch(some).results();
    });
    const [results] = await Promise.all([
      Promise.all(batches),
      file[op](buffer.view(0, third), 0),
      file[op](buffer.view(third, third), third, { stream }),
    ]);
    for (const { error } of results.flat()) if (error) throw error;
  };
  await move("read", input);
  await move("write", output);

  if (ending === "tidy") {
    stream.dispose();
    buffer.dispose();
    await Promise.all([input.close(), output.close()]);
    await device.memoryInfo();
  } else if (ending !== "forgetful") {
    setTimeout(
      () => (ending === "exit" ? process.exit(3) : Promise.reject(new Error("thrown"))),
      5,
    );
    for (;;) await move("read", input);
  }
  return { route: input.route, registration };
}

const outcome = await copy().catch(({ code, message }) => ({ error: { code, message } }));
console.log(JSON.stringify(outcome));
