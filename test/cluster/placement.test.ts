import assert from "node:assert/strict";
import { test } from "node:test";
import { gpuIndexOfRank, localPlacement, threadCount } from "../../src/base/placement.js";

function withVariables(variables, read) {
  Object.assign(process.env, variables);
  try {
    return read();
  } finally {
    for (const name of Object.keys(variables)) delete process.env[name];
  }
}

test("Slurm's list gives each node its own count", () => {
  const sizes = ["0", "1", "2", "3"].map((SLURM_NODEID) => {
    const variables = { SLURM_NODEID, SLURM_LOCALID: "0", SLURM_STEP_TASKS_PER_NODE: "4(x2),3,1" };
    return withVariables(variables, localPlacement).localSize;
  });
  assert.deepEqual(sizes, [4, 4, 3, 1]);
});

test("mpirun inside an allocation outranks Slurm", () => {
  const variables = { SLURM_LOCALID: "0", MPI_LOCALRANKID: "2", MPI_LOCALNRANKS: "3" };
  assert.deepEqual(withVariables(variables, localPlacement), { localRank: 2, localSize: 3 });
});

test("local ranks take the GPUs in turn", () => {
  const indexes = (count, variables) =>
    ["0", "1", "2"].map((MPI_LOCALRANKID) =>
      withVariables({ MPI_LOCALRANKID, ...variables }, () => gpuIndexOfRank(count)),
    );
  assert.deepEqual(indexes(4), [0, 1, 2]);
  assert.deepEqual(indexes(2), [0, 1, 0]);
  assert.deepEqual(indexes(8, { MILLRACE_GPUS_PER_RANK: "2" }), [0, 2, 4]);
});

test("a rank has at least one thread, or as many as it asks for", () => {
  const crowded = { MPI_LOCALRANKID: "0", MPI_LOCALNRANKS: "100000" };
  assert.equal(withVariables(crowded, threadCount), 1);
  assert.equal(withVariables({ ...crowded, MILLRACE_THREADS: "5" }, threadCount), 5);
  assert.throws(() => withVariables({ MILLRACE_THREADS: "many" }, threadCount), {
    code: "INVALID_ARGUMENT",
  });
});
