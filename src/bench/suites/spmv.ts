import { compareWithPeers, warmHost } from '../spmv.js';
import type { Suite } from '../suite.js';
import { standardWorkloads } from '../workloads/standard.js';

export const suite: Suite = {
  summary: "y = A·x with a plan and without, on random values and on the matrices' own, beside cuSPARSE, MKL and SciPy",
  async run(bench) {
    await warmHost(bench);
    await bench.forEachMatrix(standardWorkloads(bench), ['f64', 'f32'], (...measured) =>
      compareWithPeers(bench, ...measured),
    );
  },
};
