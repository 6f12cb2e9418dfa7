/** Counts of the kinds of element in a dense square matrix, found on its device with one read. For a job's body. */
import { type Expr, forRange, input, int, kernel, output, variable } from '../../compiler/language.js';
import type { Job, Steps } from '../../runtime/job.js';
import { compute, tracedOnce } from '../map/compute.js';
import type { Term } from '../map/term.js';
import type { Vector } from './buffers.js';
import { isUnlikeMirror } from './symmetry.js';

export interface Census {
  readonly nonzeros: number;
  /** Those whose real part is positive. */
  readonly positives: number;
  readonly isHermitian: boolean;
  /** Whether some aᵢᵢ ≤ 0, or some |aᵢⱼ|² ≥ aᵢᵢ·aⱼⱼ. */
  readonly hasIndefiniteEntry: boolean;
  /** Zeros on the diagonal. */
  readonly gaps: number;
  /** The most nonzeros in a row. */
  readonly longestRow: number;
}

/** The bits of an element's kind. */
const [NONZERO, POSITIVE, ASYMMETRIC, LARGE] = [0, 1, 2, 3];

const kindOf = tracedOnce((value: Term, mirror: Term, left: Term, right: Term) => {
  const [isNonzero, scale] = [value.ne(0), left.mul(right)];
  return [isNonzero, value.real.gt(0), isUnlikeMirror(value, scale, mirror), isNonzero.and(value.abs().ge(scale))]
    .map((flag, bit) => flag.astype('i32').mul(1 << bit))
    .reduce((kind, part) => kind.add(part));
});

const censusKernel = kernel(
  'census',
  { kinds: input('i32'), n: int, totals: output('i32') },
  ({ kinds, n, totals }, row) => {
    const has = (column: Expr, bit: number): Expr => kinds.at(row.mul(n).add(column)).shr(bit).and(1);
    const [nonzeros, positives, asymmetric, large] = [NONZERO, POSITIVE, ASYMMETRIC, LARGE].map((bit) => {
      const count = variable(0);
      forRange(0, bit === LARGE ? row : n, (column) => count.set(count.add(has(column, bit))));
      return count;
    });
    const [indefinite, gaps] = [large.add(has(row, POSITIVE).xor(1)), has(row, NONZERO).xor(1)];
    [nonzeros, positives, asymmetric, indefinite, gaps].forEach((count, k) => totals.atomic('add', k, count));
    totals.atomic('max', 5, nonzeros);
  },
);

/** Of n × n inexact elements, stored by rows. */
export function* censusOf(job: Job, buffer: Vector, n: number): Steps<Census> {
  const roots = compute(job, [n], [{ buffer, strides: [n + 1] }], (entry) => entry.abs().sqrt());
  const operands = [
    { buffer, strides: [n, 1] },
    { buffer, strides: [1, n] },
    { buffer: roots, strides: [1, 0] },
    { buffer: roots, strides: [0, 1] },
  ];
  const [kinds, totals] = [compute<'i32'>(job, [n, n], operands, kindOf), job.zeros('i32', 6)];
  job.run(censusKernel, n, { kinds, n, totals }, n * n);
  const [nonzeros, positives, asymmetric, indefinite, gaps, longestRow] = yield* job.read(totals);
  return { nonzeros, positives, isHermitian: asymmetric === 0, hasIndefiniteEntry: indefinite > 0, gaps, longestRow };
}
