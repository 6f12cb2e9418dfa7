import type { Bench } from '../bench.js';
import { rmat, stencil27, stencil5, thirds, uniform } from './generated.js';
import { realWorkloads } from './real.js';
import type { Workload } from './workload.js';

/** The user's files in the forms that they chose, tiled to about `entries`. */
export function fileWorkloads(bench: Bench, entries = bench.pick(50e6, 5e6)): Workload[] {
  return realWorkloads(bench.options.files, bench.options.real ?? ['tiled'], entries);
}

/** The five generated workloads at this device's sizes, and the user's files. */
export function standardWorkloads(bench: Bench): Workload[] {
  return [
    stencil5(bench.pick(4096, 1024)),
    stencil27(bench.pick(160, 80)),
    rmat(bench.pick(22, 19)),
    thirds(bench.pick(15000, 5000)),
    uniform(2 ** bench.pick(22, 19)),
    ...fileWorkloads(bench),
  ];
}
