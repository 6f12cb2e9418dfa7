import type { Bench } from '../bench.js';
import { rmat, scaled, stencil27, uniform } from './generated.js';
import { fileWorkloads } from './standard.js';
import type { Workload } from './workload.js';

export interface WideWorkload extends Workload {
  /** Columns of the dense operand. */
  readonly columns: number;
}

/** The first rows of a square matrix with 5% of its entries, as a pruned layer has. */
function pruned(side: number, rows: number): Workload {
  // Of 210 draws from 4096, about 205 are distinct.
  const drawsARow = Math.round(side * -Math.log(0.95));
  return {
    name: 'uniform 5%',
    group: 'generated',
    pattern: async (device, scale) =>
      (await (await uniform(side, drawsARow).pattern(device, 1)).ready()).slice([0, scaled(rows, scale)], null),
  };
}

/** A graph, a mesh, a pruned layer and the user's files. A CPU takes an eighth of the rows. */
export function wideWorkloads(bench: Bench): WideWorkload[] {
  return [
    { ...rmat(bench.pick(22, 19)), columns: 64 },
    { ...stencil27(bench.pick(128, 64)), columns: 32 },
    { ...pruned(4096, bench.pick(4096, 512)), columns: 1024 },
    ...fileWorkloads(bench, bench.pick(20e6, 2.5e6)).map((workload) => ({ ...workload, columns: 32 })),
  ];
}
