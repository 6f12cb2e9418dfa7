/**
 * C ← Q·C or Qᴴ·C, where Q is a product of reflectors. Columns that fit a cache take the reflectors one by one, in one
 * launch. Larger work goes to GEMM in Schreiber and Van Loan's compact WY form: a block's product is I − V·T·Vᴴ.
 */
import { constant, forRange, input, int, memo, output, type Value, when } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job } from '../../runtime/job.js';
import { crewsOf, teamKernel, type TeamShape, workFor } from './team.js';
import { adjointOf, blockOf, multiply, newMatrix, type Submatrix, submatrix, transposeOf } from './matrix.js';
import {
  columnsACrew,
  neighbours,
  REDUCING_TEAM,
  reflectColumns,
  type Reflectors,
  reflectorsParam,
} from './reflectors.js';

export interface Reflection {
  /** Only the reflectors from `first` up to `last`. */
  readonly first?: number;
  readonly last?: number;
  /** Multiply by Q, by Qᴴ, or by Q where C is upper triangular, so that Hⱼ does nothing to the columns before j. */
  readonly by?: 'Q' | 'adjoint' | 'Q on a triangle';
}

const REFLECTING_TEAM: TeamShape = { ...REDUCING_TEAM, threads: 128 };

const reflectKernel = memo((device: Capabilities, type: DType, isAdjoint: boolean) => {
  const params = { H: reflectorsParam(type, 'input'), C: submatrix(type, 'output'), first: int, last: int, skew: int };
  return teamKernel('reflectColumns', device, REFLECTING_TEAM, params, ({ H, C, first, last, skew }, team) => {
    const width = columnsACrew(device, type);
    const teams = C.cols.ceilDiv(width * team.crews);
    const [piece, left] = [team.index.div(teams), team.index.rem(teams).mul(team.crews).add(team.seat).mul(width)];
    const end = last.min(left.add(width).add(skew));
    when(left.lt(C.cols).and(first.lt(end)), () => {
      const columns = neighbours(left, width, C.cols).map((j) => C.indexOf(piece.mul(H.rows), j));
      reflectColumns(team.crew, H.piece(piece), [first, end], isAdjoint, C.buffer, columns);
    });
  });
});

/** T by rows, from G = VᴴV by columns. A crew makes row i: T[i, j] = −τⱼ·Σ T[i, k]·G[k, j] over i ≤ k < j. */
const triangularFactor = memo((device: Capabilities, type: DType) => {
  const params = { G: input(type), T: output(type), taus: input(type), first: int };
  return teamKernel('triangularFactor', device, REFLECTING_TEAM, params, ({ G, T, taus, first }, team) => {
    const { crew } = team;
    const i = team.index.mul(team.crews).add(team.seat);
    const [row, zero] = [i.mul(BLOCK), constant(type, 0) as Value];
    when(i.lt(BLOCK), () => {
      crew.forEach(0, i.add(1), (j) => T.store(row.add(j), j.eq(i).select(taus.at(first.add(i)), zero)));
      forRange(i.add(1), BLOCK, (j) => {
        const factor = taus.at(first.add(j)).neg();
        const [sum] = crew.sum(i, j, [zero], (run) => [run.load(T, row).mul(run.load(G, j.mul(BLOCK)))]);
        crew.forEach(j, j.add(1), () => T.store(row.add(j), sum.mul(factor)));
      });
    });
  });
});

/** Reflectors in a block of the compact form. More make better products, and a dearer T. */
export const BLOCK = 64;

/** The least C, in rows and in columns, for which the compact form wins. */
const LEAST_FOR_GEMM = { cpu: { rows: 800, cols: 128 }, gpu: { rows: 256, cols: 128 } };

function reflectByBlock(job: Job, H: Reflectors, first: number, C: Submatrix, isAdjoint: boolean): void {
  const [{ type }, device] = [C.buffer, job.capabilities];
  const V = blockOf(H.vectors, first, first, C.rows, BLOCK);
  const [G, W, TW] = [BLOCK, C.cols, C.cols].map((cols) => newMatrix(job, type, BLOCK, cols));
  const T = transposeOf(newMatrix(job, type, BLOCK, BLOCK));
  multiply(job, adjointOf(V), V, G);
  const teams = Math.ceil(BLOCK / crewsOf(device, REFLECTING_TEAM));
  job.run(triangularFactor(device, type), teams, { G: G.buffer, T: T.buffer, taus: H.taus, first }, BLOCK ** 3 / 6);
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
    const teams = H.pieces * Math.ceil(C.cols / columnsACrew(device, type) / crewsOf(device, REFLECTING_TEAM));
    const args = { H, C, first, last, skew: by === 'Q on a triangle' ? 0 : last };
    return job.run(
      reflectKernel(device, type, by === 'adjoint'),
      teams,
      args,
      workFor(job, H.pieces * rows * C.cols * (last - first), C.buffer),
    );
  }
  const rest = { first: first + BLOCK, last, by };
  const block = blockOf(C, first, by === 'Q on a triangle' ? first : 0);
  if (by !== 'adjoint' && rest.first < last) reflect(job, H, C, rest);
  reflectByBlock(job, H, first, block, by === 'adjoint');
  if (by === 'adjoint' && rest.first < last) reflect(job, H, C, rest);
}
