// Rewrites one file until it is killed. Version n is filled with n, and has 200 + n % 50 rows.
import { full } from "../../../../src/array/makers.js";
import { create, toFile } from "../../../../src/formats/hdf5/index.js";

const [path, firstVersion, settings] = process.argv.slice(2);
const { append, columns, ...options } = JSON.parse(settings);

for (let version = Number(firstVersion); ; version++) {
  const shape = [200 + (version % 50), columns];
  const array = await full(shape, version, { dtype: "int32", device: "host" });
  if (append) {
    const writer = await create(path, { overwrite: true, durable: false });
    for (const rows of [":70", "70:"])
      await writer.append("data", await array.slice(rows), options);
    await writer.commit();
  } else {
    await toFile(array, path, "data", options);
  }
  array.dispose();
  console.log(version);
}
