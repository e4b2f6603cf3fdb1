// Every file of the corpus is copied whole, and separately edited. libhdf5 compares the results.
import assert from "node:assert/strict";
import { copyFileSync, cpSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { create, edit, open } from "../../../../src/formats/hdf5/index.js";
import { isStandIn } from "../../../../src/formats/netcdf4/dimensions.js";
import { compareHdf5 } from "../../../convert/compare-hdf5.js";
import { corpus } from "../../../support/corpus.js";
import { temporaryFolder } from "../../../support/files.js";
import { needsPython, pluginPython } from "../../../support/tools.js";

const skip = needsPython(["h5py"], pluginPython);
// Without its filter a dataset is compared as stored, and an edit encodes the last chunks anew.
const edits = { skip: needsPython(["h5py", "hdf5plugin"], pluginPython) };
const OBJECTS_CHANGED = 200;

/** A copy of the corpus, so that each result lies beside the files that its original names. */
function corpusFiles() {
  const folder = temporaryFolder();
  cpSync(join(corpus, "hdf5"), folder, { recursive: true });
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
    (name) =>
      name.includes("/") && !name.endsWith(".data") && statSync(join(folder, name)).isFile(),
  );
  return names.map((name) => ({ name, old: join(folder, name), new: join(folder, `${name}.new`) }));
}

/** By name, why a file was refused or how it differs. `make` gives what the comparison is to allow. */
async function exceptionsOf(context, make) {
  const exceptions = {};
  const made = [];
  for (const file of corpusFiles()) {
    await make(file).then(
      (allowed) => made.push({ ...file, ...allowed }),
      (error) => Object.assign(exceptions, { [file.name]: error.message }),
    );
  }
  const differences = compareHdf5(
    made.map(({ name: _, ...pair }) => pair),
    pluginPython,
  );
  for (const [index, { name }] of made.entries()) {
    if (differences[index]?.length) exceptions[name] = differences[index].join("\n");
  }
  const equal = differences.filter((each) => each?.length === 0).length;
  context.diagnostic(
    `${equal} are equal, and libhdf5 cannot go through ${differences.filter((each) => !each).length}`,
  );
  return exceptions;
}

function assertExceptions(found, expected) {
  const unexpected = Object.entries<string>(found).filter(
    ([name, text]) => !expected[name]?.test(text),
  );
  assert.deepEqual(
    unexpected.map(([name, text]) => `${name}: ${text.slice(0, 500)}`),
    [],
  );
  assert.deepEqual(Object.keys(found).sort(), Object.keys(expected).sort());
}

test("a copy of a whole file is equal to it", { skip }, async (context) => {
  const exceptions = await exceptionsOf(context, async (file) => {
    await using source = await open(file.old);
    await using writer = await create(file.new, { durable: false });
    await writer.copy(source, "/");
    await writer.commit();
  });
  const virtual = /^(.*: (layout|chunks|written chunks): .*\n?)+$/;
  // An old libhdf5 has put two chunks of each outside the shape, where nothing reads them.
  const misplaced = /^[^\n]*DSET_EA: written chunks: 4 != 2$/;
  assertExceptions(exceptions, {
    "hdf5-testfiles/tfilters.h5": /'\/external': there is no file/,
    "hdf5-testfiles/4_vds.h5": virtual,
    "hdf5-testfiles/5_vds.h5": virtual,
    "hdf5-testfiles/vds-eiger.h5": virtual,
    "hdf5-testfiles/vds-percival-unlim-maxmin.h5": virtual,
    "hdf5-testfiles/h5fc_ext1_i.h5": misplaced,
    "hdf5-testfiles/h5fc_ext3_isf.h5": misplaced,
    "hdf5-testfiles/h5fc_non_v3.h5": misplaced,
    // Its scale lists users that are no longer there.
    "netcdf-c/ref_tst_interops4.nc": /^(\/dim_0@REFERENCE_LIST.*\n?)+$/,
  });
});

test("an edit that rewrites the headers keeps all that was there", edits, async (context) => {
  const exceptions = await exceptionsOf(context, async (file) => {
    copyFileSync(file.old, file.new);
    await using source = await open(file.old);
    await using editor = await edit(file.new, { durable: false });
    const objects = [{ path: "", object: source as unknown }];
    for await (const entry of source.walk()) {
      if (entry.object && !entry.sameAs && objects.length < OBJECTS_CHANGED) objects.push(entry);
    }
    const added = [];
    for (const { path, object } of objects) {
      await editor.setAttrs(path || "/", { passing: "by" });
      await editor.deleteAttrs(path || "/", ["passing"]);
      if (object.kind === "group") {
        await editor.write(`${path}/added`, ["new", "strings"]);
        added.push(Buffer.from(`${path}/added`).toString("latin1"));
      } else if (object.chunks && !(await isStandIn(object.location))) {
        await editor.append(path, []);
      }
    }
    await editor.commit();
    return { added, ignore: ["written chunks"] };
  });
  assertExceptions(exceptions, {
    "hdf5-testfiles/h5repack_paged_persist.h5":
      /cannot carry over a persistent record of free space/,
    "hdf5-testfiles/tsizeslheap.h5": /cannot carry over addresses of 4 bytes/,
  });
});
