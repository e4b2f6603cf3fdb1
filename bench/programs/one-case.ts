/** Runs the case named by the first argument. The second is the time-out of its children. */
import { messageOf } from "../../src/base/errors.js";
import { Bench } from "../suite/bench.js";
import { CASES } from "../suite/catalog.js";
import { warm } from "../suite/fixtures.js";
import { inheritedSettings } from "../suite/settings.js";

const [name, timeoutSeconds] = process.argv.slice(2);
try {
  const chosen = CASES.find((each) => each.name === name);
  if (!chosen) throw new Error(`there is no case ${name}`);
  const inherited = inheritedSettings();
  const settings = chosen.onHost ? { ...inherited, device: "host" } : inherited;
  process.env.MILLRACE_DEVICE = settings.device;
  const bench = new Bench(name, settings, Number(timeoutSeconds));
  for (const fixture of chosen.fixtures) await warm(bench.fixture(fixture));
  await chosen.run(bench);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
