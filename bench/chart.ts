/**
 * Draws the benchmark's chart: millrace beside its peers, under the ceiling.
 *
 *     node dist/bench/chart.js [RESULTS.json] [CHART.svg]
 */
import { writeFileSync } from "node:fs";
import { messageOf } from "../src/base/errors.js";
import { lookUp, type Results, readResults } from "./suite/results.js";
import { sourcePath } from "./suite/settings.js";
import { formatNumber } from "./suite/table.js";

/** A job, the key of our measurement, that of the peer's, and the peer's name. */
const JOBS = [
  ["Read HDF5", "contiguous/ours", "contiguous/h5py", "h5py + CuPy, pinned"],
  ["Load safetensors", "checkpoint/ours", "checkpoint/safetensors", "safetensors"],
  ["Load .npy", "npy/ours", "npy/cupy", "cupy.load"],
  ["Read raw bytes (tmpfs)", "large-read/ours", "large-read/cuFile threads", "cuFile, 16 threads"],
  ["Read gzip HDF5", "gzip/auto 1 MiB", "gzip/h5py 1 MiB", "h5py + CuPy"],
  [
    "Read gzip Zarr shards",
    "zarr-shards/gzip shards 1 MiB",
    "zarr-shards/tensorstore gzip shards 1 MiB",
    "tensorstore + CuPy",
  ],
  [
    "Read small Zarr files",
    "zarr-files/zstd files 64 KiB",
    "zarr-files/tensorstore zstd files 64 KiB",
    "tensorstore + CuPy",
  ],
  [
    "Shuffled image batches",
    "loader/contiguous",
    "loader/DataLoader/contiguous",
    "PyTorch's DataLoader",
  ],
  ["Take random rows", "take/ours", "take/h5py", "h5py + CuPy"],
  ["Gather 4 KiB ranges", "small-reads/gather", "small-reads/cuFile", "cuFile batches"],
  ["Save safetensors shards", "save-shards/ours", "save-shards/save_file", "save_file, one file"],
  ["Write HDF5 as parts", "write/parts", "write/h5py", "h5py + CuPy, one file"],
] as const;

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [800, 200, 85, 56, 8];
const [ROW_HEIGHT, BAR_HEIGHT, GAP] = [42, 15, 6];
/** From the top of a bar to the baseline of text that is centred on it. */
const BASELINE = 12;
/** Room for a label, which goes inside a bar that leaves less than this. */
const LABEL_WIDTH = 190;
// Mid-tones on no background, which keep their contrast on white and on near-black pages alike.
const TEXT = "#747d88";
const OURS = { bar: "#2f7de1", beside: "#2f7de1", inside: "#ffffff" };
const PEER = { bar: "#a3abb5", beside: TEXT, inside: "#1f2328" };

function text(x: number, y: number, content: string, attributes: string = ""): string {
  const escaped = content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${escaped}</text>`;
}

function labelledBar(y: number, length: number, label: string, colours: typeof OURS): string[] {
  const width = Math.max(1, length).toFixed(1);
  const end = LEFT + length;
  return [
    `<rect x="${LEFT}" y="${y}" width="${width}" height="${BAR_HEIGHT}" fill="${colours.bar}"/>`,
    end + LABEL_WIDTH <= WIDTH - RIGHT
      ? text(end + GAP, y + BASELINE, label, `fill="${colours.beside}"`)
      : text(end - GAP, y + BASELINE, label, `fill="${colours.inside}" text-anchor="end"`),
  ];
}

function ceilingLine(x: number, height: number, ceiling: number): string[] {
  return [
    `<path d="M${x.toFixed(1)} ${TOP - GAP}V${height}" stroke="${TEXT}" stroke-dasharray="4 4"/>`,
    text(x, TOP - 2 * GAP, `pinned-copy ceiling: ${formatNumber(ceiling)}`, 'text-anchor="middle"'),
  ];
}

function draw(results: Results): string {
  const rows = JOBS.flatMap(([job, oursKey, peerKey, peerName]) => {
    const [ours, peer] = [oursKey, peerKey].map((key) => lookUp(results, key)?.value);
    return ours === undefined || peer === undefined ? [] : [{ job, ours, peer, peerName }];
  });
  if (rows.length === 0) throw new Error("the results have nothing that the chart shows");
  const ceiling = lookUp(results, "ceiling/pinned copy")?.value;
  const fastest = Math.max(ceiling ?? 0, ...rows.flatMap(({ ours, peer }) => [ours, peer]));
  const lengthOf = (rate: number): number => (rate / fastest) * (WIDTH - LEFT - RIGHT);
  const height = TOP + rows.length * ROW_HEIGHT + BOTTOM;
  const shapes = rows.flatMap(({ job, ours, peer, peerName }, index) => {
    const [top, below] = [0, BAR_HEIGHT + 1].map((offset) => TOP + index * ROW_HEIGHT + offset);
    return [
      text(LEFT - GAP, top + BASELINE + BAR_HEIGHT / 2, job, 'text-anchor="end" font-weight="600"'),
      ...labelledBar(top, lengthOf(ours), `${formatNumber(ours)} millrace`, OURS),
      ...labelledBar(below, lengthOf(peer), `${formatNumber(peer)} ${peerName}`, PEER),
    ];
  });
  const { device, cores } = results.runs[results.runs.length - 1].hardware;
  const title = `GB/s between the page cache and one ${device}, with ${cores} cores`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" role="img"` +
      ` font-family="system-ui, sans-serif" font-size="13" fill="${TEXT}">`,
    "<title>The speed of millrace beside its peers</title>",
    text(0, BAR_HEIGHT + GAP, title, 'font-size="15" font-weight="600"'),
    ...(ceiling ? ceilingLine(LEFT + lengthOf(ceiling), height, ceiling) : []),
    ...shapes,
    "</svg>\n",
  ].join("\n");
}

const [input = sourcePath("results/gpu.json"), output = sourcePath("../docs/benchmark.svg")] =
  process.argv.slice(2);
try {
  writeFileSync(output, draw(readResults(input)));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
