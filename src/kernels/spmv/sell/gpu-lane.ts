/** A GPU thread's sum over its lane of a slice. */
import {
  type BoundOf,
  type Expr,
  type Source,
  SUBGROUP,
  unpack,
  type Value,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import { BYTE_SPAN, type multiplyParams, RARE, type RowSlice } from './slices.js';

export type LaneArgs = Omit<BoundOf<ReturnType<typeof multiplyParams>>, 'halves'> & { halves: Pick<Source, 'at'> };

export const ONCE = { streaming: true };

/**
 * Calls `batch` over the steps, `most` at a time and then once for exactly the rest. A batch has no branch in it, so
 * all its loads are in flight together.
 */
function inBatches(steps: Expr, most: number, batch: (first: Expr, count: number) => void): void {
  const done = variable(0);
  whileLoop(
    () => steps.sub(done).ge(most),
    () => {
      batch(done.get(), most);
      done.set(done.add(most));
    },
  );
  const rest = steps.sub(done);
  const runRest = (low: number, high: number): void => {
    const middle = (low + high) >> 1;
    if (high - low > 1)
      when(
        rest.lt(middle),
        () => runRest(low, middle),
        () => runRest(middle, high),
      );
    else if (low > 0) batch(done.get(), low);
  };
  runRest(0, most);
}

/** From a batch's first step: the column of its k-th step, and whether this lane has an entry there. */
type Locate = (first: Expr) => (k: number) => { column: Expr; stored: Expr };

/** A thread's part in a slice. */
export class SliceLane {
  private readonly sum: Variable<Value>;

  constructor(
    private readonly args: LaneArgs,
    private readonly slice: RowSlice,
    private readonly lane: Expr,
  ) {
    this.sum = variable(args.terms.zero);
  }

  /** Stencils are little but these slices, so they have a path with nothing else on it. */
  sumShared(inFlight: number): Value {
    const { args, slice, lane } = this;
    const [pairs, row, bit] = [slice.indexStart.shr(1), slice.row.add(lane), lane.like(1).shl(lane)];
    this.add(slice.size, inFlight, (first) => {
      const start = pairs.add(first.mul(2));
      return (k) => {
        const [offset, mask] = unpack(args.words.vectorAt(start.add(2 * k), 2, { aligned: true }));
        return { column: row.add(offset), stored: mask.and(bit).ne(0) };
      };
    });
    return this.sum;
  }

  /** For a lane with `length` entries. */
  sumListed(length: Expr, inFlight: number, rare: number): Value {
    const { args, slice } = this;
    const { base, columnStart, steps } = slice;
    const along = (columnsFrom: (first: Expr, slot: Expr) => (k: number) => Expr): void =>
      this.add(steps, inFlight, (first) => {
        const [columnAt, left] = [columnsFrom(first, this.slotAt(first)), length.sub(first)];
        return (k) => ({ column: columnAt(k), stored: left.gt(k) });
      });
    const singly = (): void =>
      along((_, slot) => {
        const start = columnStart.add(slot);
        return (k) => base.add(args.halves.at(start.add(k * SUBGROUP), ONCE));
      });
    const inBlocks = (): void => {
      const blockAt = slice.blocks();
      along((first) => (k) => {
        const [block, within] = blockAt(first.add(k));
        return base.add(within).add(args.halves.at(columnStart.add(this.slotAt(block))));
      });
    };
    // Every batch starts at an even step.
    const inBytes = (): void =>
      along((first) => {
        const start = columnStart.add(this.slotAt(first.shr(1)));
        const pairs: Expr[] = [];
        return (k) => {
          const pair = (pairs[k >> 1] ??= args.halves.at(start.add((k >> 1) * SUBGROUP), ONCE));
          return base.add(k & 1 ? pair.shr(8) : pair.and(BYTE_SPAN));
        };
      });
    const wide = (): void =>
      along((_, slot) => {
        const start = columnStart.shr(1).add(slot);
        return (k) => args.words.at(start.add(k * SUBGROUP), ONCE);
      });
    const strided = (): void => {
      const [stride, last] = [args.words.at(columnStart.shr(1)), slice.size.sub(1)];
      along(
        (_, slot) => (k) =>
          slot
            .add(k * SUBGROUP)
            .min(last)
            .mul(stride)
            .add(base),
      );
    };
    const others = (): void => (rare & RARE.STRIDED ? when(slice.has('STRIDED'), strided, wide) : wide());
    when(
      slice.has('NARROW'),
      () => (rare & RARE.BLOCKS ? when(slice.blockWidth.gt(1), inBlocks, singly) : singly()),
      () => (rare & RARE.BYTES ? when(slice.has('BYTES'), inBytes, others) : others()),
    );
    return this.sum;
  }

  private slotAt(step: Expr): Expr {
    return step.mul(SUBGROUP).add(this.lane);
  }

  private add(steps: Expr, inFlight: number, locate: Locate): void {
    const { args, slice, sum } = this;
    const { terms } = args;
    args.values.open(slice, (parcel) =>
      inBatches(steps, inFlight, (first, count) => {
        const places = sequence(count).map(locate(first));
        const valueAt = parcel.from(first, this.slotAt(first), ONCE);
        const entries = places.map((_, k) => valueAt(k, k * SUBGROUP));
        const elements = places.map(({ column }) => terms.x.at(column));
        const products = elements.map((element, k) => terms.times(entries[k], element));
        places.forEach(({ stored }, k) => when(stored, () => sum.set(terms.add(sum, products[k]))));
      }),
    );
  }
}
