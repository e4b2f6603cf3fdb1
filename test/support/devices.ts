import { getDevice } from "../../src/index.js";

/** The devices that conformance tests run on. */
export async function testDevices() {
  return [await getDevice("host")];
}
