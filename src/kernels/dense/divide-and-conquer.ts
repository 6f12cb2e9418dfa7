/**
 * The eigenvectors of a real tridiagonal matrix, or the singular vectors of a bidiagonal one, by Cuppen's and by Gu and
 * Eisenstat's divide and conquer. The matrix is halved down to single slots, and merged a level at a time. No shape
 * depends on the values, so nothing is read back.
 */
import {
  cast,
  choose,
  constant,
  type Expr,
  input,
  int,
  kernel,
  memo,
  output,
  type Value,
  when,
} from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { teamKernel, workFor } from './team.js';
import { blockOf, columnMajorMatrix, multiply, newMatrix, type Submatrix, submatrix, tabulation } from './matrix.js';
import { type Band, INTEGERS, MERGE_TEAM, mergeKernel, rankOf, REALS, STAGES, tearAfter } from './merge.js';

type Real = 'f32' | 'f64';

/** Up to this many slots, one team does it all in one launch. */
const MOST_FOR_ONE_TEAM = { cpu: 64, gpu: 8 };

/** About what a stage spends on a slot, for each slot of its half. */
const WORK_A_PAIR = 32;

/** A half with more slots than this is multiplied by GEMM. */
const LARGEST_WITHOUT_GEMM = { cpu: 48, gpu: 160 };

/** A slot alone has the vector 1. Its value is what tearing leaves of a tridiagonal matrix's diagonal. */
const plantLeaves = memo((type: Real, band: Band) => {
  const params = { entries: input(type), slots: int, values: output(type), vectors: output(type) };
  return kernel('plantLeaves', params, ({ entries, slots, values, vectors }, i) => {
    const place = i.mul(slots).add(i);
    vectors.store(place, 1);
    if (band === 'bidiagonal') {
      vectors.store(slots.mul(slots).add(place), 1);
      return values.store(i, 0);
    }
    const torn = (after: Expr, side: number): Expr => {
      const { strength, factors } = tearAfter(entries, slots, after);
      return strength.mul(factors[side]).mul(factors[side]);
    };
    const above = choose(i.gt(0), () => torn(i.sub(1), 1), constant(type, 0));
    values.store(i, entries.at(i).sub(above).sub(torn(i, 0)));
  });
});

const sortValues = memo((device: Capabilities, type: Real, descends: boolean) => {
  const params = { values: input(type), count: int, sorted: output(type), order: output('i32') };
  return teamKernel('sortValues', device, MERGE_TEAM, params, ({ values, count, sorted, order }, team) => {
    const slot = team.index.mul(team.crews).add(team.seat);
    when(slot.lt(count), () => {
      const place = rankOf(team.crew, values, 0, count, slot, descends);
      team.crew.once(() => {
        sorted.store(place, values.at(slot));
        order.store(place, slot);
      });
    });
  });
});

const orderColumns = memo((type: DType) =>
  tabulation('orderColumns', type, { A: submatrix(realOf(type), 'input'), order: input('i32') }, ({ A, order }, i, j) =>
    choose<Value>(i.lt(A.rows), () => cast(A.at(i, order.at(j)), type), constant(type, 0)),
  ),
);

/**
 * `entries` has the diagonal, and then what lies beside it and a zero. Eigenvalues come back ascending, and singular values
 * descending. The vectors, right and then left, come back in `type`, padded with zeros to the `heights` given.
 */
export function diagonalise(
  job: Job,
  band: Band,
  entries: DeviceBuffer<DType>,
  type: DType,
  heights: readonly number[],
): { values: Submatrix; vectors: Submatrix[] } {
  const { capabilities: device } = job;
  const [real, size] = [entries.type as Real, entries.length / 2];
  // A square bidiagonal matrix gains a column of zeros, whose slot never mixes with the others.
  const slots = band === 'bidiagonal' ? size + 1 : size;
  const depth = Math.ceil(Math.log2(Math.max(slots, 1)));
  const [vectors, halves, mixing] = [0, 1, 2].map(() => job.alloc(real, heights.length * slots ** 2));
  const [reals, integers] = [job.alloc(real, REALS.length * slots), job.alloc('i32', INTEGERS.length * slots)];
  const sideOf = (buffer: DeviceBuffer<DType>, side: number): Submatrix =>
    blockOf(columnMajorMatrix(buffer, slots, heights.length * slots), 0, side * slots, slots, slots);

  function multiplyHalves(level: number): void {
    const edge = (half: number): number => Math.floor((half * slots) / 2 ** level);
    for (let half = 0; half < 2 ** level; half++) {
      const [top, rows, left] = [edge(half), edge(half + 1) - edge(half), edge(half & ~1)];
      const cols = edge((half | 1) + 1) - left;
      heights.forEach((_, side) => {
        const [M, C] = [mixing, vectors].map((buffer) => blockOf(sideOf(buffer, side), top, left, rows, cols));
        multiply(job, blockOf(sideOf(halves, side), top, top, rows, rows), M, C);
      });
    }
  }

  job.run(plantLeaves(real, band), slots, { entries, slots, values: reals, vectors });
  const merge = mergeKernel(device, real, band);
  const args = { entries, size, slots, depth, reals, integers, vectors, halves, mixing };
  const teams = Math.ceil(slots / merge.crews);
  if (slots <= MOST_FOR_ONE_TEAM[device.schedule]) merge.runSteps(job, args, 0, depth, WORK_A_PAIR * slots ** 2);
  else {
    for (let step = 0; step < depth; step++) {
      const half = slots / 2 ** (depth - step);
      const work = workFor(job, WORK_A_PAIR * slots * half, vectors);
      STAGES.forEach((name, stage) => {
        if (name === 'multiply' && half > LARGEST_WITHOUT_GEMM[device.schedule]) multiplyHalves(depth - step);
        else merge.runStage(job, args, step, stage, teams, work);
      });
    }
  }
  job.free(halves, mixing);

  const values = newMatrix(job, real, size, 1);
  const sorting = { values: reals, count: size, sorted: values.buffer, order: integers };
  job.run(sortValues(device, real, band === 'bidiagonal'), teams, sorting, size ** 2);
  const ordered = heights.map((rows, side) => {
    const target = newMatrix(job, type, rows, size);
    orderColumns(type)(job, target, { A: blockOf(sideOf(vectors, side), 0, 0, size, size), order: integers });
    return target;
  });
  job.free(vectors, reals, integers, entries);
  return { values, vectors: ordered };
}
