/** Householder reflectors H = I − τ·v·vᴴ, in LAPACK's convention: making one, and applying several to a few columns. */
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  type Memory,
  output,
  type Param,
  type Source,
  struct,
  type Value,
  variable,
  view,
} from '../../compiler/language.js';
import { formatOf } from '../../compiler/math/float.js';
import { type DType, partsOf, realOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { type Crew } from './crew.js';
import { LARGEST_TEAM, type TeamShape } from './team.js';
import { columnMajorMatrix, type Submatrix } from './matrix.js';

/**
 * Q = H₀·H₁·…, where Hⱼ leaves the rows before j alone. Each v is a whole column of `vectors`, zeros and all. There may
 * be several such products, one for each of the `pieces` that a matrix's rows are cut into: then `vectors` is the first
 * piece's, and the others' follow it down the columns.
 */
export interface Reflectors {
  readonly vectors: Submatrix;
  readonly taus: DeviceBuffer<DType>;
  readonly pieces: number;
}

/** Reflectors that are all the identity, for now. */
export function newReflectors(job: Job, type: DType, rows: number, count: number, pieces = 1): Reflectors {
  const vectors = { ...columnMajorMatrix(job.zeros(type, pieces * rows * count), pieces * rows, count), rows };
  return { vectors, taus: job.zeros(type, pieces * count), pieces };
}

export function freeReflectors(job: Job, { vectors, taus }: Reflectors): void {
  job.free(vectors.buffer, taus);
}

/** One piece's reflectors, as a kernel sees them. */
export interface ReflectorsView<S extends Source<Value> = Memory<Value>> {
  readonly rows: Expr;
  readonly vectors: S;
  readonly taus: S;
  /** Where reflector j's v starts in `vectors`, and where its τ is in `taus`. */
  vectorAt(j: Expr): Expr;
  tauAt(j: Expr): Expr;
  piece(index: Expr): ReflectorsView<S>;
}

export function reflectorsParam(type: DType, access: 'input'): Param<ReflectorsView<Source<Value>>, Reflectors>;
export function reflectorsParam(type: DType, access: 'output'): Param<ReflectorsView, Reflectors>;
export function reflectorsParam(type: DType, access: string): Param<ReflectorsView<Source<Value>>, Reflectors> {
  const buffer: Param<Source<Value>, DeviceBuffer> = access === 'input' ? input(type) : output(type);
  const fields = struct({ vectors: struct({ buffer, rows: int, cols: int, colStride: int }), taus: buffer });
  return view(fields, ({ vectors: { buffer: vectors, rows, cols, colStride }, taus }) => {
    const piece = (index?: Expr): ReflectorsView<Source<Value>> => ({
      rows,
      vectors,
      taus,
      vectorAt: (j) => (index ? j.mul(colStride).add(index.mul(rows)) : j.mul(colStride)),
      tauAt: (j) => (index ? j.add(index.mul(cols)) : j),
      piece,
    });
    return piece();
  });
}

/** ‖(head, x[begin … end))‖ and whether the tail is zero, where no entry is much over 1 but any may be tiny. */
function measure(crew: Crew, head: Value, x: Source<Value>, start: Expr, begin: Expr, end: Expr): [Expr, Expr] {
  const zero = constant(realOf(x.type as DType), 0);
  const { bias } = formatOf(zero);
  // After Blue: a second sum, of magnified entries, serves where the first would lose digits to underflow.
  const [magnifier, tiny] = [2 ** Math.round(0.7 * bias), 2 ** Math.round(-0.6 * bias)];
  const squares = (value: Value): Expr[] => [value.abs2(), value.mul(magnifier).abs2()];
  const tail = crew.sum(begin, end, [zero, zero], (run) => squares(run.load(x, start)));
  const [plain, magnified] = squares(head).map((square, k) => square.add(tail[k]));
  const isTiny = plain.lt(tiny);
  const root = isTiny.select(magnified, plain).sqrt();
  return [isTiny.select(root.mul(1 / magnifier), root), tail[0].eq(0).and(tail[1].eq(0))];
}

/**
 * Makes reflector j of H, so that Hⱼᴴ takes the rows of x from `top` on to (beta, 0, …), with beta real. The crew must
 * see all of x, and needs a barrier before it sees all of v, whose entries after the first are x's times `factor`.
 */
export function makeReflector(
  crew: Crew,
  H: ReflectorsView,
  j: Expr,
  [x, start]: readonly [Source<Value>, Expr],
  top: Expr,
): { beta: Expr; tau: Value; factor: Value } {
  const head = x.at(start.add(top));
  const [length, isAlone] = measure(crew, head, x, start, top.add(1), H.rows);
  const [re, im] = head.parts;
  const { bias, digits } = formatOf(re);
  // A shorter vector has too few bits left to make a reflector that is unitary to rounding.
  const isIdentity = length.lt(2 ** (2 * digits - bias)).or(im ? isAlone.and(im.eq(0)) : isAlone);
  // The sign is opposite to the head's, so that head − beta does not cancel.
  const beta = isIdentity.select(re, re.gt(0).select(length.neg(), length));
  const one: Value = constant(x.type, 1);
  const tau = isIdentity.select(0, one.sub(head.div(beta)));
  const factor = isIdentity.select(0, one.div(head.sub(beta)));
  const v = H.vectorAt(j);
  crew.forRuns(top.add(1), H.rows, (run) => run.store(H.vectors, v, run.load(x, start).mul(factor)));
  crew.once(() => {
    H.vectors.store(v.add(top), one);
    H.taus.store(H.tauAt(j), tau);
  });
  return { beta, tau, factor };
}

/** The start of a column is taken to be aligned for vectors of this many elements. */
export const ALIGNMENT = 4;

export const REDUCING_TEAM: TeamShape = { lanes: { cpu: ALIGNMENT, gpu: 4 }, threads: LARGEST_TEAM };

/** Columns that a crew takes together. They share each load of v, and their sums and weights fill a CPU's registers. */
export function columnsACrew({ schedule }: Capabilities, type: DType): number {
  return schedule === 'cpu' ? 4 / partsOf(type) : 1;
}

/**
 * `count` columns from `first` on, with the last before `end` repeated to make up the number. A pass that loads them all
 * before it stores any just does that one twice.
 */
export function neighbours(first: Expr, count: number, end: Expr): Expr[] {
  return sequence(count).map((k) => first.add(k).min(end.sub(1)));
}

/**
 * Multiplies the columns of C that start at `columns` by H_first·…·H_(last − 1), which is not empty, or by its adjoint.
 * One pass applies a reflector and takes the next one's inner products.
 */
export function reflectColumns(
  crew: Crew,
  H: ReflectorsView<Source<Value>>,
  [first, last]: readonly [Expr, Expr],
  isAdjoint: boolean,
  C: Memory<Value>,
  columns: readonly Expr[],
): void {
  const inTurn = (turn: Expr): Expr => (isAdjoint ? first.add(turn) : last.sub(1).sub(turn));
  const zeros = columns.map((): Value => constant(C.type, 0));
  const weights = zeros.map((zero) => variable(zero));

  function pass(applied: Expr | undefined, next: Expr | undefined): void {
    const top = (applied && next ? applied.min(next) : ((applied ?? next) as Expr)).and(-ALIGNMENT);
    const [u, v] = [applied, next].map((j) => j && H.vectorAt(j));
    const products = crew.sum(top, H.rows, next ? zeros : [], (run) => {
      let entries = columns.map((column) => run.load(C, column));
      if (u) {
        const vector = run.load(H.vectors, u);
        entries = entries.map((entry, k) => entry.sub(vector.mul(weights[k])));
        entries.forEach((entry, k) => run.store(C, columns[k], entry));
      }
      const conjugate = v && run.load(H.vectors, v).conj();
      return conjugate ? entries.map((entry) => conjugate.mul(entry)) : [];
    });
    if (!next) return;
    const tau = H.taus.at(H.tauAt(next));
    weights.forEach((weight, k) => weight.set((isAdjoint ? tau.conj() : tau).mul(products[k])));
  }

  const count = last.sub(first);
  pass(undefined, inTurn(first.like(0)));
  forRange(1, count, (turn) => pass(inTurn(turn.sub(1)), inTurn(turn)));
  pass(inTurn(count.sub(1)), undefined);
}
