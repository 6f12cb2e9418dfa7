/** An einsum of dense operands and one sparse array with a fill, whose result is dense. */
import { type Dense, makeDense, type Sparse, type Tensor } from '../../arrays/array.js';
import { isAffordable } from '../../arrays/convert.js';
import { ArgumentError } from '../../core/errors.js';
import { showScalar } from '../../core/scalar.js';
import { sizeOf } from '../../core/shape.js';
import { filled } from '../../kernels/dense/fill.js';
import type { Term } from '../../kernels/map/term.js';
import { selectNonzero } from '../../kernels/primitives/select.js';
import { perform } from '../../runtime/perform.js';
import { applyNamed, map, mapStored } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { toDense } from '../structure/convert.js';
import { reshape } from '../structure/reshape.js';
import { arranged, asStored, diagonalOf, type Indexed, OPERATION, shapeOf, sumTo } from './indexed.js';
import { distinct, type Indexes, within, without } from './subscripts.js';

/** The einsum's result for other operands, with the same output. */
type Evaluate = (operands: readonly Indexed[]) => Tensor;

/** A subtraction may cancel this much of its operands' size: four bits. */
const MOST_CANCELLATION = 16;

/** A term with each index once, and only those that are `needed`. */
function reduced(term: Indexed, needed: Indexes): Indexed {
  return sumTo(distinct(term.indexes).length < term.indexes.length ? diagonalOf(term) : term, needed);
}

const indexesOf = (terms: readonly Indexed[]): Indexes => terms.flatMap(({ indexes }) => indexes);

/** The sum over all the indexes that two terms share, as a product of matrices, which knows what to do with a fill. */
function contract(sparse: Indexed, dense: Indexed): Indexed {
  const inner = within(asStored(sparse), dense.indexes);
  const [left, right] = [sparse, dense].map((term) => without(asStored(term), inner));
  const folded = (term: Indexed, ...groups: Indexes[]): Tensor =>
    reshape(
      arranged(term, groups.flat()),
      groups.map((group) => sizeOf(shapeOf(term, group))),
      OPERATION,
    );
  const product = matmul(folded(sparse, left, inner), folded(dense, inner, right), {}, OPERATION);
  const shape = [...shapeOf(sparse, left), ...shapeOf(dense, right)];
  return { array: reshape(product, shape, OPERATION), indexes: [...left, ...right] };
}

/** A way to be rid of the sparse operand, and the elements of the dense array that it makes. */
interface Way {
  readonly size: number;
  take(): Indexed[];
}

function waysFor(term: Indexed<Sparse>, others: readonly Indexed[], output: Indexes): Way[] {
  const contractions = others.flatMap((other, k): Way[] => {
    const rest = others.toSpliced(k, 1);
    const later = [...output, ...indexesOf(rest)];
    const shared = within(term.indexes, other.indexes);
    if (shared.length === 0 || within(shared, later).length > 0) return [];
    const sizes = [term, other].flatMap((one) => shapeOf(one, within(distinct(one.indexes), later)));
    return [{ size: sizeOf(sizes), take: () => [contract(term, reduced(other, [...shared, ...later])), ...rest] }];
  });
  const expand = (): Indexed[] => [{ ...term, array: toDense(term.array, OPERATION) }, ...others];
  return [...contractions, { size: sizeOf(term.array.shape), take: expand }];
}

/** A = S + f·1, where S stores each entry less f, and 1 is an outer product of vectors of ones. It gives both parts. */
function bySubtraction(
  term: Indexed<Sparse>,
  others: readonly Indexed[],
  evaluate: Evaluate,
): [whole: Tensor, ofFill: Tensor] {
  const { device, dtype, fill } = term.array;
  const shifted = { ...mapStored(OPERATION, [term.array], (value: Term) => value.sub(fill)), fill: 0 };
  const ones = term.indexes.map((index) => {
    const shape = shapeOf(term, [index]);
    const array = makeDense(OPERATION, { device, dtype, shape }, (job) => filled(job, dtype, shape[0], 1));
    return { array, indexes: [index] };
  });
  const ofFill = map(OPERATION, [evaluate([...ones, ...others])], (sum: Term) => sum.mul(fill));
  const stored = evaluate([{ ...term, array: shifted }, ...others]);
  return [map(OPERATION, [stored, ofFill], (a: Term, b: Term) => a.add(b)), ofFill];
}

/** Refuses a result in which the fill's terms are infinite, or so large beside the true ones that they round them away. */
function unlessCancelled(result: Dense, term: Indexed<Sparse>, others: readonly Indexed[], evaluate: Evaluate): Dense {
  const [sizes, ...otherSizes] = [term, ...others].map((one) => ({ ...one, array: applyNamed('abs', [one.array]) }));
  const isLost = (whole: Term, ofFill: Term): Term => ofFill.eq(Infinity).or(ofFill.gt(whole.mul(MOST_CANCELLATION)));
  const lost = map(OPERATION, bySubtraction(sizes as Indexed<Sparse>, otherSizes, evaluate), isLost) as Dense;
  const data = perform(OPERATION, result.device, function* (job) {
    if ((yield* selectNonzero(job, lost.data.value)).count === 0) return result.data.value;
    throw new ArgumentError(
      `${OPERATION}: the fill, ${showScalar(term.array.fill)}, meets an infinity or would round the stored entries away, and the array is too large to expand. Contract it with one operand at a time.`,
    );
  });
  return { ...result, data };
}

export function evaluateFilled(
  given: Indexed<Sparse>,
  others: readonly Indexed[],
  output: Indexes,
  evaluate: Evaluate,
): Tensor {
  const own = reduced(given, [...output, ...indexesOf(others)]);
  if (own.array.kind === 'dense') return evaluate([own, ...others]);
  const term = own as Indexed<Sparse>;
  const best = waysFor(term, others, output).reduce((a, b) => (b.size < a.size ? b : a));
  // With one other operand, the best way makes nothing larger than that operand or the result.
  const largest = Math.max(...others.map(({ array }) => sizeOf(array.shape)));
  if (others.length === 1 || isAffordable(best.size, largest)) return evaluate(best.take());
  const [result] = bySubtraction(term, others, evaluate);
  return term.array.dtype === 'i32' ? result : unlessCancelled(result as Dense, term, others, evaluate);
}
