/**
 * C ← Q·C or Qᴴ·C, where Q is a product of reflectors. Columns that fit a cache take the reflectors one by one, in one
 * launch. Larger work goes to GEMM in Schreiber and Van Loan's compact WY form: a block's product is I − V·T·Vᴴ.
 */
import { constant, forRange, input, int, kernel, memo, type Value, variable, when } from '../../compiler/language.js';
import { type DType, partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job } from '../../runtime/job.js';
import { crewsOf, type Lanes, teamKernel } from './crew.js';
import { adjointOf, blockOf, multiply, newMatrix, type Submatrix, submatrix } from './matrix.js';
import { reflectColumns, type Reflectors, reflectorsParam } from './reflectors.js';

export interface Reflection {
  /** Only the reflectors from `first` up to `last`. */
  readonly first?: number;
  readonly last?: number;
  /** Multiply by Q, by Qᴴ, or by Q where C is upper triangular, so that Hⱼ does nothing to the columns before j. */
  readonly by?: 'Q' | 'adjoint' | 'Q on a triangle';
}

export const REFLECTOR_LANES: Lanes = { cpu: 4, gpu: 4 };

/** Columns that a crew takes together. They share each load of v, and their sums and weights fill a CPU's registers. */
export function columnsACrew({ schedule }: Capabilities, type: DType): number {
  return schedule === 'cpu' ? 4 / partsOf(type) : 1;
}

const reflectKernel = memo((device: Capabilities, type: DType, isAdjoint: boolean) => {
  const params = { H: reflectorsParam(type, 'input'), C: submatrix(type, 'output'), first: int, last: int, skew: int };
  return teamKernel('reflectColumns', device, REFLECTOR_LANES, params, ({ H, C, first, last, skew }, team) => {
    const width = columnsACrew(device, type);
    const teams = C.cols.ceilDiv(width * team.crews);
    const [piece, left] = [team.index.div(teams), team.index.rem(teams).mul(team.crews).add(team.seat).mul(width)];
    const end = last.min(left.add(width).add(skew));
    when(left.lt(C.cols).and(first.lt(end)), () => {
      const columns = sequence(width).map((k) => C.indexOf(piece.mul(H.rows), left.add(k).min(C.cols.sub(1))));
      reflectColumns(team.crew, H.piece(piece), [first, end], isAdjoint, C.buffer, columns);
    });
  });
});

/** Row i of T, from G = VᴴV: T[i, j] = −τⱼ·Σ T[i, k]·G[k, j] over i ≤ k < j. */
const triangularFactor = memo((type: DType) => {
  const params = { G: submatrix(type, 'input'), T: submatrix(type, 'output'), taus: input(type), first: int };
  return kernel('triangularFactor', params, ({ G, T, taus, first }, i) => {
    forRange(0, i, (j) => T.store(i, j, 0));
    T.store(i, i, taus.at(first.add(i)));
    forRange(i.add(1), T.cols, (j) => {
      const sum = variable<Value>(constant(type, 0));
      forRange(i, j, (k) => sum.set(sum.sub(T.at(i, k).mul(G.at(k, j)))));
      T.store(i, j, sum.mul(taus.at(first.add(j))));
    });
  });
});

/** Reflectors in a block of the compact form. More make better products, and a dearer T. */
export const BLOCK = 64;

/** The least C, in rows and in columns, for which the compact form wins. */
const LEAST_FOR_GEMM = { cpu: { rows: 800, cols: 128 }, gpu: { rows: 1200, cols: 128 } };

function reflectByBlock(job: Job, H: Reflectors, first: number, last: number, C: Submatrix, isAdjoint: boolean): void {
  const [{ type }, count] = [C.buffer, last - first];
  const V = blockOf(H.vectors, first, first, C.rows, count);
  const [G, T, W, TW] = [count, count, C.cols, C.cols].map((cols) => newMatrix(job, type, count, cols));
  multiply(job, adjointOf(V), V, G);
  job.run(triangularFactor(type), count, { G, T, taus: H.taus, first }, count ** 3);
  multiply(job, adjointOf(V), C, W);
  multiply(job, isAdjoint ? adjointOf(T) : T, W, TW);
  multiply(job, V, TW, C, { alpha: -1, beta: 1 });
  job.free(G.buffer, T.buffer, W.buffer, TW.buffer);
}

/** C is column-major, and like `H.vectors` it is the first of H's pieces. */
export function reflect(job: Job, H: Reflectors, C: Submatrix, reflection: Reflection = {}): void {
  const { first = 0, last = H.vectors.cols, by = 'Q' } = reflection;
  const { capabilities: device } = job;
  const { type } = C.buffer;
  const least = LEAST_FOR_GEMM[device.schedule];
  const rows = C.rows - first;
  if (H.pieces > 1 || last - first < BLOCK || rows < least.rows || C.cols < least.cols) {
    const teams = H.pieces * Math.ceil(C.cols / columnsACrew(device, type) / crewsOf(device));
    const args = { H, C, first, last, skew: by === 'Q on a triangle' ? 0 : last };
    return job.run(
      reflectKernel(device, type, by === 'adjoint'),
      teams,
      args,
      H.pieces * rows * C.cols * (last - first),
    );
  }
  const rest = { first: first + BLOCK, last, by };
  const block = blockOf(C, first, by === 'Q on a triangle' ? first : 0);
  if (by !== 'adjoint' && rest.first < last) reflect(job, H, C, rest);
  reflectByBlock(job, H, first, rest.first, block, by === 'adjoint');
  if (by === 'adjoint' && rest.first < last) reflect(job, H, C, rest);
}
