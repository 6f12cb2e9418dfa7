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
  foldLanes,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  splat,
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

/** Columns that a CPU takes at once, where they divide evenly. */
const CPU_LANES = [8, 4, 2, 1];

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const termParams = (x: DType, type: DType) => ({ x: input(x), fill: scalar(type), columns: int });

/** f·X[k, column], for `lanes` columns. */
function termAt({ x, fill, columns }: BoundOf<ReturnType<typeof termParams>>, k: Expr, column: Expr, lanes = 1): Value {
  return mul(splat(fill, lanes), cast(x.vectorAt(k.mul(columns).add(column), lanes), fill.type as DType));
}

/** Within a factor of √2 of |value|. Integers need none, since their sums are exact. */
const sizeOf = (value: Value): Expr => value.parts.map((part) => part.abs()).reduce((a, b) => a.add(b));

/**
 * The tree's levels follow one another, each a row-major matrix. A node has the sum of its terms. `sizes` has the sum of
 * their sizes, and `nodes` further on, the greatest. This makes the level at `to`, from the `count` rows at `from`, or
 * from the terms.
 */
const levelKernel = memo((x: DType, type: DType, isFirst: boolean, lanes: number) => {
  const real = realOf(type) as 'f32';
  const tree = { sums: output(type), sizes: output(real), nodes: int };
  return kernel('sumFillTerms', { ...termParams(x, type), ...tree, from: int, to: int, count: int }, (args, item) => {
    const { sums, sizes, nodes, from, to, count, columns } = args;
    const place = item.mul(lanes);
    const [first, column] = [place.div(columns).mul(FAN), place.rem(columns)];
    const sum = variable(splat<Value>(constant(type, 0), lanes));
    const [size, greatest] = [0, 1].map(() => variable(splat(constant(real, 0), lanes)));
    forRange(first, first.add(FAN).min(count), (child) => {
      const node = from.add(child.mul(columns)).add(column);
      const term = isFirst ? termAt(args, child, column, lanes) : sums.vectorAt(node, lanes);
      sum.set(add(sum, term));
      if (type === 'i32') return;
      const [all, most] = [node, node.add(nodes)].map((at) => (isFirst ? sizeOf(term) : sizes.vectorAt(at, lanes)));
      size.set(size.add(all));
      greatest.set(most.gt(greatest).select(most, greatest));
    });
    sums.store(to.add(place), sum);
    sizes.store(to.add(place), size);
    sizes.store(to.add(place).add(nodes), greatest);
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

const finishKernel = memo((matrix: DType, x: DType, type: DType, lanes: number) => {
  const tree = { sums: input(type), sizes: input(realOf(type) as 'f32'), nodes: int, root: int, length: int };
  const rows = { ptr: input('i32'), idx: input('i32'), values: input(matrix) };
  const params = { ...termParams(x, type), ...tree, ...rows, stored: input(type), y: output(type) };
  return kernel('addFillTerms', params, (args, item) => {
    const { ptr, idx, values, sums, sizes, nodes, root, length, columns, stored, y } = args;
    const row = item.mul(lanes).div(columns);
    const [start, begin, end] = [row.mul(columns), ptr.at(row), ptr.at(row.add(1))];

    /** Whether the quick way's results are sound, if the terms that it takes away are of this size. */
    function isSound(results: Value, column: Expr, cancelled: () => Expr): Expr {
      if (type === 'i32') return isMarked(results as Expr).not();
      const half = sizes.vectorAt(root.add(column), results.lanes).mul(0.5);
      return isFinite(results).and(isFinite(half)).and(cancelled().le(half));
    }

    function storedSize(column: Expr): Expr {
      const size = variable(constant(realOf(type), 0));
      forTerms([size], begin, end, (at) => size.set(size.add(sizeOf(termAt(args, idx.at(at), column)))));
      return size;
    }

    function sumAfresh(column: Expr): Value {
      const zero: Value = constant(type, 0);
      const [sum, next] = [variable(zero), variable(0)];
      const term = (k: Expr): Value => termAt(args, k, column);
      const node = (place: Expr): Value => sums.at(place.mul(columns).add(column));
      const addGapAndEntry = (at: Expr): void => {
        const k = choose(at.lt(end), () => idx.at(at), length);
        sum.set(add(sum, sumOfGap(term, node, zero, [next, k, length])));
        when(at.lt(end), () =>
          sum.set(add(sum, mul(cast(values.at(at), type), cast(args.x.at(k.mul(columns).add(column)), type)))),
        );
        next.set(k.add(1));
      };
      forTerms([sum], begin, end.add(1), addGapAndEntry, { block: BLOCK.statistic });
      return sum;
    }

    const first = item.mul(lanes).sub(start);
    const quick = add(stored.vectorAt(start.add(first), lanes), sums.vectorAt(root.add(first), lanes));
    y.store(start.add(first), quick);
    // The row's length nearly always settles it, with no look at its entries.
    const bound = (): Expr => {
      const greatest = sizes.vectorAt(root.add(first).add(nodes), lanes);
      return greatest.mul(end.sub(begin).to(greatest.type));
    };
    const doubts = foldLanes(isSound(quick, first, bound).not().to('i32'), (a, b) => a.or(b));
    forRange(first, first.add(doubts.mul(lanes)), (column) => {
      const isRight = isSound(y.at(start.add(column)), column, () => storedSize(column));
      when(isRight.not(), () => y.store(start.add(column), sumAfresh(column)));
    });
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
  const lanes = job.onGpu ? 1 : (CPU_LANES.find((width) => columns % width === 0) as number);
  const counts = [length];
  do counts.push(Math.max(Math.ceil((counts.at(-1) as number) / FAN), 1));
  while (counts.at(-1) !== 1);
  const nodes = counts.slice(1).reduce((sum, count) => sum + count) * columns;
  const shared = { x, fill, columns, nodes, sums: job.alloc(type, nodes), sizes: job.alloc(realOf(type), 2 * nodes) };
  let [from, to] = [0, 0];
  counts.slice(1).forEach((made, level) => {
    const args = { ...shared, from, to, count: counts[level] };
    job.run(levelKernel(x.type, type, level === 0, lanes), (made * columns) / lanes, args, counts[level] * columns);
    [from, to] = [to, to + made * columns];
  });
  const args = { ...shared, root: from, length, ptr, idx, values, stored, y };
  job.run(finishKernel(values.type, x.type, type, lanes), y.length / lanes, args, (rows + nnz) * columns);
}
