/**
 * Y = A·X, where the positions that A does not store hold f.
 *
 * The quick way is (A − f)·X + Σₖ f·xₖ. It adds a term f·xₖ for each stored position and takes it away again, which is
 * harmless while those terms are finite and at most half of the whole, by size. Any other element is summed afresh, with
 * no subtraction: its stored terms, and for each gap between them, a few nodes of a tree of partial sums of f·xₖ.
 */
import {
  type BoundOf,
  cast,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  type Source,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { isMarked, markingAdd as add, markingMul as mul } from '../../compiler/math/integer.js';
import { isFinite } from '../../compiler/math/order.js';
import { BLOCK, forTerms } from '../../compiler/math/sum.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';

/** Children a node. More would make fewer levels, each a launch, and longer sums at the ends of a gap. */
const FAN = 8;

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const termParams = (x: DType, type: DType) => ({ x: input(x), fill: scalar(type), columns: int });

/** f·X[k, column]. */
function termAt({ x, fill, columns }: BoundOf<ReturnType<typeof termParams>>, k: Expr, column: Expr): Value {
  return mul(fill, cast(x.at(k.mul(columns).add(column)), fill.type as DType));
}

/** Within a factor of √2 of |value|. Integers need none, since their sums are exact. */
const sizeOf = (value: Value): Expr => value.parts.map((part) => part.abs()).reduce((a, b) => a.add(b));

/**
 * The tree's levels follow one another, each a row-major matrix. A node has the sum of its terms, and in `sizes` the sum
 * and the greatest of their sizes. This makes the level at `to`, from the `count` rows at `from`, or from the terms.
 */
const levelKernel = memo((x: DType, type: DType, isFirst: boolean) => {
  const real = realOf(type) as 'f32';
  const params = { ...termParams(x, type), sums: output(type), sizes: output(real), from: int, to: int, count: int };
  return kernel('sumFillTerms', params, (args, item) => {
    const { sums, sizes, from, to, count, columns } = args;
    const [first, column] = [item.div(columns).mul(FAN), item.rem(columns)];
    const [sum, size, greatest] = [
      variable<Value>(constant(type, 0)),
      variable(constant(real, 0)),
      variable(constant(real, 0)),
    ];
    forRange(first, first.add(FAN).min(count), (child) => {
      const node = from.add(child.mul(columns)).add(column);
      const term = isFirst ? termAt(args, child, column) : sums.at(node);
      sum.set(add(sum, term));
      if (type === 'i32') return;
      size.set(size.add(isFirst ? sizeOf(term) : sizes.at(node.mul(2))));
      greatest.set(greatest.max(isFirst ? sizeOf(term) : sizes.at(node.mul(2).add(1))));
    });
    sums.store(to.add(item), sum);
    [size, greatest].forEach((value, k) => sizes.store(to.add(item).mul(2).add(k), value));
  });
});

/** The sum of the terms from `begin` up to `end`, given their number in all, by the fewest nodes that cover them. */
function sumOfGap(
  term: (k: Expr) => Value,
  node: (row: Expr) => Value,
  zero: Value,
  [begin, end, length]: Expr[],
): Value {
  const [sum, low, high] = [variable(zero), variable(begin), variable(end)];
  const takeEnds = (at: (k: Expr) => Value): void => {
    const up = low
      .add(FAN - 1)
      .and(-FAN)
      .min(high);
    const down = high.and(-FAN).max(up);
    forRange(low, up, (k) => sum.set(add(sum, at(k))));
    forRange(down, high, (k) => sum.set(add(sum, at(k))));
    low.set(up.div(FAN));
    high.set(down.div(FAN));
  };
  takeEnds(term);
  const [start, count] = [variable(0), variable(length.ceilDiv(FAN))];
  whileLoop(
    () => low.lt(high),
    () => {
      takeEnds((k) => node(start.add(k)));
      start.set(start.add(count));
      count.set(count.ceilDiv(FAN));
    },
  );
  return sum;
}

const finishKernel = memo((matrix: DType, x: DType, type: DType) => {
  const tree = { sums: input(type), sizes: input(realOf(type) as 'f32'), root: int, length: int };
  const rows = { ptr: input('i32'), idx: input('i32'), values: input(matrix) };
  const params = { ...termParams(x, type), ...tree, ...rows, stored: input(type), y: output(type) };
  return kernel('addFillTerms', params, (args, item) => {
    const { ptr, idx, values, sums, sizes, length, columns } = args;
    const [row, column] = [item.div(columns), item.rem(columns)];
    const [begin, end, root] = [ptr.at(row), ptr.at(row.add(1)), args.root.add(column)];
    const term = (k: Expr): Value => termAt(args, k, column);
    const result = variable(add(args.stored.at(item), sums.at(root)));

    function isSound(): Expr {
      if (type === 'i32') return isMarked(result as Value as Expr).not();
      const [half, greatest] = [sizes.at(root.mul(2)).mul(0.5), sizes.at(root.mul(2).add(1))];
      const [finite, cancelled] = [
        isFinite(result).and(isFinite(half)),
        variable(greatest.mul(end.sub(begin).to(half.type))),
      ];
      when(finite.and(cancelled.gt(half)), () => {
        cancelled.set(0);
        forTerms([cancelled], begin, end, (at) => cancelled.set(cancelled.add(sizeOf(term(idx.at(at))))));
      });
      return finite.and(cancelled.le(half));
    }

    when(isSound().not(), () => {
      const [zero, next] = [constant(type, 0) as Value, variable(0)];
      const node = (place: Expr): Value => (sums as Source<Value>).at(place.mul(columns).add(column));
      const addGapAndEntry = (at: Expr): void => {
        const k = choose(at.lt(end), () => idx.at(at), length);
        result.set(add(result, sumOfGap(term, node, zero, [next, k, length])));
        when(at.lt(end), () =>
          result.set(add(result, mul(cast(values.at(at), type), cast(args.x.at(k.mul(columns).add(column)), type)))),
        );
        next.set(k.add(1));
      };
      result.set(zero);
      forTerms([result], begin, end.add(1), addGapAndEntry, { block: BLOCK.statistic });
    });
    args.y.store(item, result);
  });
});

/** Writes A·X to `y`, given `stored`, which is (A − f)·X over the stored positions. All three matrices are row-major. */
export function addFillTerms(
  job: Job,
  { rows, cols: length, nnz, ptr, idx, values }: Csr,
  fill: Scalar,
  { x, stored, y }: Record<'x' | 'stored' | 'y', DeviceBuffer<DType>>,
): void {
  if (y.length === 0) return;
  const [{ type }, columns] = [y, y.length / rows];
  const counts = [length];
  do counts.push(Math.max(Math.ceil((counts.at(-1) as number) / FAN), 1));
  while (counts.at(-1) !== 1);
  const nodes = counts.slice(1).reduce((sum, count) => sum + count) * columns;
  const shared = { x, fill, columns, sums: job.alloc(type, nodes), sizes: job.alloc(realOf(type), 2 * nodes) };
  let [from, to] = [0, 0];
  counts.slice(1).forEach((made, level) => {
    const args = { ...shared, from, to, count: counts[level] };
    job.run(levelKernel(x.type, type, level === 0), made * columns, args, counts[level] * columns);
    [from, to] = [to, to + made * columns];
  });
  const args = { ...shared, root: from, length, ptr, idx, values, stored, y };
  job.run(finishKernel(values.type, x.type, type), y.length, args, (rows + nnz) * columns);
}
