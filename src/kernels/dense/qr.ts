/**
 * A = Q·R by Householder reflectors, a panel of columns at a time. A tall matrix is first cut into pieces that are
 * factored side by side, and then their triangles are stacked and factored: Demmel, Grigori, Hoemmen and Langou's TSQR.
 */
import { cast, choose, constant, type Expr, forRange, int, memo, type Value } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job } from '../../runtime/job.js';
import { teamKernel, workFor } from './team.js';
import { blockOf, newMatrix, roundedTo, type Submatrix, submatrix, tabulation } from './matrix.js';
import { BLOCK, reflect } from './reflect.js';
import {
  ALIGNMENT,
  columnsACrew,
  freeReflectors,
  makeReflector,
  neighbours,
  newReflectors,
  REDUCING_TEAM,
  reflectColumns,
  type Reflectors,
  reflectorsParam,
} from './reflectors.js';
import { restored, workingCopy } from './scaling.js';

/** Columns that one team factors. The rest of the device waits for it, but more would take more launches. */
const PANEL = { cpu: 16, gpu: 32 };

/** A piece has at least so many rows, and so many for each column: fewer would leave too tall a stack. */
const PIECE = { rows: 256, rowsAColumn: 8 };

const factorPanel = memo((device: Capabilities, type: DType) => {
  const params = { A: submatrix(type, 'output'), H: reflectorsParam(type, 'output'), first: int, last: int };
  return teamKernel('factorPanel', device, REDUCING_TEAM, params, ({ A, H: pieces, first, last }, team) => {
    const [H, top] = [pieces.piece(team.index), team.index.mul(pieces.rows)];
    const width = columnsACrew(device, type);
    forRange(first, last, (j) => {
      const { beta } = makeReflector(team.all, H, j, [A.buffer, A.indexOf(top, j)], j);
      team.sync();
      team.all.once(() => A.store(top.add(j), j, cast(beta, type)));
      const reflectFrom = (left: Expr): void => {
        const columns = neighbours(left, width, last).map((c) => A.indexOf(top, c));
        reflectColumns(team.crew, H, [j, j.add(1)], true, A.buffer, columns);
      };
      forRange(team.seat.mul(width).add(j).add(1), last, reflectFrom, team.crews * width);
      team.sync();
    });
  });
});

/** Makes the reflectors from `first` up to `last`, and applies them to A's columns up to `end`. */
function factorColumns(job: Job, A: Submatrix, H: Reflectors, first: number, last: number, end: number): void {
  const inBlocks = last - first > BLOCK;
  const width = inBlocks ? BLOCK : PANEL[job.capabilities.schedule];
  for (let from = first; from < last; from += width) {
    const to = Math.min(from + width, last);
    const work = workFor(job, H.pieces * A.rows * width ** 2, A.buffer);
    if (inBlocks) factorColumns(job, A, H, from, to, to);
    else job.run(factorPanel(job.capabilities, A.buffer.type), H.pieces, { A, H, first: from, last: to }, work);
    reflect(job, H, blockOf(A, 0, to, A.rows, end - to), { first: from, last: to, by: 'adjoint' });
  }
}

const upperTriangle = memo((type: DType) =>
  tabulation('upperTriangle', type, { A: submatrix(type, 'input') }, ({ A }, i, j) => i.le(j).select(A.at(i, j), 0)),
);

const paddedIdentity = memo((type: DType) =>
  tabulation('paddedIdentity', type, {}, (_, i, j) => i.eq(j).select<Value>(constant(type, 1), 0)),
);

/**
 * Keeps A's first `kept` rows. The others come in pieces of `from` rows, each of which becomes `to` rows: cut short to
 * its triangle, or padded with zeros.
 */
const resizePieces = memo((type: DType, cuts: boolean) =>
  tabulation('resizePieces', type, { A: submatrix(type, 'input'), kept: int, from: int, to: int }, (args, i, j) => {
    const { A, kept, from, to } = args;
    const below = i.sub(kept).max(0);
    const [piece, row] = [below.div(to), below.rem(to)];
    const source = i.min(kept).add(piece.mul(from)).add(row);
    return choose<Value>(cuts ? row.le(j) : row.lt(from), () => A.at(source, j), constant(type, 0));
  }),
);

export interface Triangulation {
  readonly R: Submatrix;
  /** Q·X, or with no X, Q. It uses up the reflectors. */
  timesQ(X?: Submatrix): Submatrix;
}

/** Factors a working copy, and uses it up. */
export function triangulate(job: Job, A: Submatrix): Triangulation {
  const { rows, cols } = A;
  const { type } = A.buffer;
  const pieces = Math.floor((rows - cols) / Math.max(PIECE.rows, PIECE.rowsAColumn * cols));
  if (pieces > 1) return triangulateInPieces(job, A, pieces);

  const rank = Math.min(rows, cols);
  const H = newReflectors(job, type, rows, rank);
  factorColumns(job, A, H, 0, rank, cols);
  const R = newMatrix(job, type, rank, cols);
  upperTriangle(type)(job, R, { A });
  job.free(A.buffer);
  return {
    R,
    timesQ(X) {
      const Q = newMatrix(job, type, rows, X?.cols ?? rank);
      if (X) resizePieces(type, false)(job, Q, { A: X, kept: 0, from: rank, to: rows });
      else paddedIdentity(type)(job, Q, {});
      reflect(job, H, Q, { by: X ? 'Q' : 'Q on a triangle' });
      freeReflectors(job, H);
      return Q;
    },
  };
}

/** The top rows go into the stack as they are. They hold every pivot, so R has the signs that it would have had anyway. */
function triangulateInPieces(job: Job, A: Submatrix, pieces: number): Triangulation {
  const { rows, cols } = A;
  const { type } = A.buffer;
  const height = Math.floor((rows - cols) / pieces / ALIGNMENT) * ALIGNMENT;
  const kept = rows - pieces * height;
  const H = newReflectors(job, type, height, cols, pieces);
  factorColumns(job, blockOf(A, kept, 0, height), H, 0, cols, cols);
  const stack = newMatrix(job, type, kept + pieces * cols, cols);
  resizePieces(type, true)(job, stack, { A, kept, from: height, to: cols });
  job.free(A.buffer);
  const stacked = triangulate(job, stack);
  return {
    R: stacked.R,
    timesQ(X) {
      const short = stacked.timesQ(X);
      const Q = newMatrix(job, type, rows, short.cols);
      resizePieces(type, false)(job, Q, { A: short, kept, from: cols, to: height });
      job.free(short.buffer);
      reflect(job, H, blockOf(Q, kept, 0, height), { by: X ? 'Q' : 'Q on a triangle' });
      freeReflectors(job, H);
      return Q;
    },
  };
}

/** A = Q·R, with min(rows, cols) orthonormal columns in Q and a real diagonal in R. */
export function orthogonalFactors(job: Job, A: Submatrix): { Q: Submatrix; R: Submatrix } {
  const { copy, scale } = workingCopy(job, A);
  const factors = triangulate(job, copy);
  const R = restored(job, factors.R, scale, A.buffer.type);
  job.free(factors.R.buffer, scale);
  return { Q: roundedTo(job, factors.timesQ(), A.buffer.type), R };
}
