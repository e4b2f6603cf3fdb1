import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { PNG } from "pngjs";
import { assertSameBytes } from "../support/bytes.js";
import { newPath } from "../support/raw-files.js";
import { folder, HOSTILE, millrace, millraceJson, oracle, skip } from "./sample-files.js";

const CUBES = [["tree.h5", "fields/cube"], ["fortran.bin"], ["model.index.json", "cube"]];

describe("millrace show", { skip, concurrency: 2 }, () => {
  for (const select of ["...", "::-1, 4, 3::2"]) {
    test(`prints [${select}] as NumPy does, from each format`, async () => {
      const expected = oracle(`print(cube[${select}])`);
      for (const place of CUBES) {
        const { stdout } = await millrace(["show", ...place, "--select", select]);
        assert.equal(stdout.slice(-expected.length), expected);
      }
    });
  }

  test("prints attributes, of a dataset and of a file", async () => {
    const { stdout } = await millrace(["show", "tree.h5", "fields/cube", "--select", "0,0,0"]);
    const attributes = [
      "  big = 18446744073709551615",
      "  flags = [ True False]",
      "  names = ['a' 'b']",
      "  scale = [[0.1 0. ]",
      "           [0.  0.1]]",
      "  unit = 'K'",
    ];
    assert.deepEqual(stdout.split("\n").slice(1, 7), attributes);
    assert.equal(
      (await millrace(["show", "model.safetensors"])).stdout,
      "/  group\n  format = 'pt'\n",
    );
  });

  test("prints strings, enums, compounds and empty datasets", async () => {
    const cases = [
      ["tree.h5", "words", "[['one' 'two']\n ['three' 'für']]"],
      ["tree.h5", "scalar", "(1-2j)"],
      ["tree.h5", "none", "[]"],
      ["odd.h5", "colours", "['BLUE' 'RED']"],
      ["odd.h5", "records", "[{ x: 1, y: 2.5 }]"],
    ];
    for (const [file, name, values] of cases) {
      assert.equal(
        (await millrace(["show", file, name])).stdout.replace(/.*\n/, ""),
        `${values}\n`,
      );
    }
  });

  test("JSON keeps the sign of a zero", async () => {
    assert.deepEqual((await millraceJson(["show", "zeros.npy"])).values, [-0, 0]);
  });

  test("advice names the flag to add", async () => {
    assert.match(
      (await millrace(["show", "elsewhere.h5", "outside"], 1)).stderr,
      /--allow-outside/,
    );
    assert.match((await millrace(["show", "elsewhere.h5", "virtual"], 1)).stderr, /--fill-missing/);
    await millrace(["show", "elsewhere.h5", "virtual", "--fill-missing"]);
  });

  test("JSON says which indexes an abridged array has, and --limit gives them all", async () => {
    const parameters = ["show", "cube.npy", "--select", "0"];
    const plane = JSON.parse(oracle("print(json.dumps(cube[0].tolist()))"));
    const { abridged, indexes, values } = await millraceJson(parameters);
    assert.deepEqual([abridged, indexes[0]], [true, [0, 1, 2, 47, 48, 49]]);
    assert.deepEqual(
      values,
      indexes[0].map((row) => indexes[1].map((column) => plane[row][column])),
    );
    assert.deepEqual((await millraceJson([...parameters, "--limit", "3500"])).values, plane);
  });

  test("--stats agrees with NumPy", async () => {
    const cases = [
      [["tree.h5", "fields/cube", "--select", "::-2, 4:"], "cube[::-2, 4:]"],
      [["model.safetensors", "half"], "cube[0].astype('bfloat16')"],
      [["model.safetensors", "tiny"], "cube[0, 0].astype('float8_e4m3fn')"],
      [["tree.h5", "fields/inner/mask"], "numpy.array([1, 0])"],
      [["long.npy"], "numpy.load('long.npy')"],
    ];
    // Longer than one block, with its extremes in different blocks.
    oracle("numpy.save('long.npy', numpy.arange(-10**6, 4 * 10**6))");
    for (const [parameters, array] of cases) {
      const { mean, ...exact } = (await millraceJson(["show", ...parameters, "--stats"]))
        .statistics;
      const [count, nanCount, min, max, expectedMean] = JSON.parse(
        oracle(
          `a = ${array}.astype(float); print([a.size, int(numpy.isnan(a).sum())] + [float(f(a)) for f in (numpy.nanmin, numpy.nanmax, numpy.nanmean)])`,
        ),
      );
      assert.deepEqual(exact, { count, nanCount, min, max });
      assert.ok(Math.abs(mean / expectedMean - 1) < 1e-12);
    }
  });

  test("--stats is exact for 64-bit integers, and has nothing to say about NaNs alone", async () => {
    const { stdout } = await millrace(["show", "tree.h5", "wide", "--stats"]);
    assert.match(stdout, /min +4611686018427387904\nmax +4611686018427387906\n/);
    const { statistics } = await millraceJson([
      "show",
      "cube.npy",
      "--select",
      "3,4,5:9",
      "--stats",
    ]);
    assert.deepEqual(statistics, { count: 4, nanCount: 4, min: null, max: null, mean: null });
  });

  test("--png scales a plane from black to white, and leaves NaNs transparent", async () => {
    const path = newPath(".png");
    await millrace(["show", "tree.h5", "fields/cube", "--select", "3, ::-1", "--png", path]);
    const { width, height, data } = PNG.sync.read(readFileSync(path));
    const expected = oracle(`
plane = cube[3, ::-1].astype(float)
grey = numpy.nan_to_num(numpy.rint((plane - numpy.nanmin(plane)) / (numpy.nanmax(plane) - numpy.nanmin(plane)) * 255))
print(numpy.stack([grey, grey, grey, 255 * ~numpy.isnan(plane)], -1).astype(int).ravel().tolist())`);
    assert.deepEqual([width, height], [70, 50]);
    assertSameBytes(data, Uint8Array.from(JSON.parse(expected)));

    oracle("numpy.save('strip.npy', numpy.arange(30000).reshape(3, 10000))");
    const { picture } = await millraceJson(["show", "strip.npy", "--png", path]);
    assert.deepEqual(picture, { path, width: 3334, height: 3, steps: [1, 3], range: [0, 29_999] });
    assert.equal(PNG.sync.read(readFileSync(path)).width, 3334);
  });

  test("hostile names and strings stay text", async () => {
    for (const member of ["", "/text", "/record", "/enum"]) {
      assert.match((await millrace(["show", "hostile.h5", HOSTILE + member])).stdout, /\\x1B\[2J/);
    }
    await millrace(["show", "hostile.h5", `${HOSTILE}/external`], 1);
    const { attributes } = await millraceJson(["show", "hostile.safetensors"]);
    assert.equal(attributes[HOSTILE].value, HOSTILE);
  });

  test("refuses what it cannot do, and draws over no data file", async () => {
    const before = readFileSync(join(folder, "cube.npy"));
    const cases = [
      [["cube.npy", "--select", "99"], /cube.npy.*99 is not an index/],
      [["cube.npy", "--png", newPath()], /2-D selection/],
      [["cube.npy", "--select", "0", "--png", "cube.npy"], /not a PNG/],
      [["cube.npy", "other"], /needs no name/],
      [["tree.h5", "words", "--stats"], /need numbers/],
      [["tree.h5", "--stats"], /group has no values/],
      [["objects.npy"], /pickled/],
    ];
    for (const [parameters, message] of cases) {
      assert.match((await millrace(["show", ...parameters], 1)).stderr, message);
    }
    assert.match((await millrace(["show", "cube.npy", "--select", "x"], 2)).stderr, /NumPy index/);
    assertSameBytes(readFileSync(join(folder, "cube.npy")), before);
  });
});
