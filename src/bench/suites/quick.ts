import { compareWithPeers, warmHost } from '../spmv.js';
import type { Suite } from '../suite.js';
import { rmat, stencil27, stencil5, thirds, uniform } from '../workloads/generated.js';

export const suite: Suite = {
  summary: 'a short tour of y = A·x on five kinds of matrix (the default)',

  async run(bench) {
    await warmHost(bench);
    const workloads = [
      stencil5(bench.pick(2048, 900)),
      stencil27(bench.pick(96, 54)),
      rmat(bench.pick(20, 18)),
      thirds(bench.pick(8000, 3500)),
      uniform(2 ** bench.pick(20, 18)),
    ];
    return bench.forEachMatrix(workloads, [bench.device.defaultDType], (A, report, workload) =>
      compareWithPeers(bench, A, report, workload, { withMathjs: true }),
    );
  },
};
