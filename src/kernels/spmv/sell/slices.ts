/**
 * Sliced ELL, after SELL-C-σ (Kreutzer et al., 2014), with indices as narrow as each slice allows. A product is bound
 * by the bytes that it moves, so the layout exists to move fewer than CSR.
 *
 * A slice is `lanes` × `steps` values, step by step, so that the lanes of a subgroup or a vector load side by side.
 * Rows are taken in windows. A window's short rows fill slices, one row to a lane, sorted by length if that saves
 * padding. Each long row then follows in slices of its own, which spread a run of its entries over all the lanes.
 *
 * A slice's part of the index, in 16-bit halves, is:
 *
 *     if SORTED: each lane's row, counted from the window's first
 *     if RAGGED: each lane's number of entries, or HOLE for a lane with no row
 *     SHARED:    for each step, two words: column − row, and a mask of the lanes that have that entry
 *     STRIDED:   one word: the distance between columns
 *     BYTES:     for each value, a byte: column − base. A half holds two lanes on the CPU, and two steps on a GPU.
 *     NARROW:    for each value, a half: column − base. If every row is made of blocks of consecutive columns, as in
 *                elasticity, only for each block's first.
 *     WIDE:      for each value, a word: the column
 *
 * A slice's values are one parcel (see ../coding). Padding has a valid column, and where its term would change a sum,
 * its lane's length or mask leaves it out.
 */
import { type Expr, input, output, type Source } from '../../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import { type CodedValues, TAG_SHIFT } from '../coding/codings.js';
import { codedValues } from '../coding/read.js';
import { type ProductKind, vectors } from '../product.js';

/** Rows that are sorted together. More saves padding, and scatters x and y more widely. */
export const WINDOW = 1024;

/** The most steps in a slice of a long row. */
export const RUN_STEPS = 64;

export const FLAGS = {
  /** The slice is a run of one long row. */
  RUN: 1,
  /** …and not the whole of it, or not summed across its lanes: `row` is then its slot among the pieces. */
  PIECE: 2,
  SORTED: 4,
  RAGGED: 8,
  /** Some lane has no row: it is past the matrix's end, or its row is long. */
  HOLES: 16,
} as const;

/**
 * The kind of a slice's index, which lies above its flags. STRIDED is a run whose columns are evenly spaced, as in a
 * dense row; only a GPU looks for those. BYTES is never a run, so the two share a number. Each kind past NARROW is narrow
 * too, with blocks one column wider.
 */
export const INDEX = { WIDE: 0, SHARED: 1, STRIDED: 2, BYTES: 2, NARROW: 3 } as const;
export const INDEX_SHIFT = 5;
export const WIDEST_BLOCK = 5;

export const FLAG_BITS = 8;
export const HOLE = 0xffff;
export const NARROW_SPAN = 0xffff;
export const BYTE_SPAN = 0xff;

/** The words of a slice's header. `shape` has the flags and the kind of index, above them its steps, or for a run its entries, and then its tag. */
export const HEADER = { valueStart: 0, shape: 1, indexStart: 2, row: 3, base: 4 } as const;
export const HEADER_WORDS = 5;

/** A slice's header, in a kernel. */
export class RowSlice {
  readonly valueStart: Expr;
  /** In halves. */
  readonly indexStart: Expr;
  readonly shape: Expr;
  /** The first lane's row; if SORTED, the window's first. */
  readonly row: Expr;
  /** If NARROW, BYTES or STRIDED, the least column. If SHARED, the row whose entries the others' are among. */
  readonly base: Expr;

  constructor(
    headers: Source,
    index: Expr,
    readonly lanes: number,
  ) {
    const word = (field: number): Expr => headers.at(index.mul(HEADER_WORDS).add(field));
    this.valueStart = word(HEADER.valueStart);
    this.indexStart = word(HEADER.indexStart);
    this.shape = word(HEADER.shape);
    this.row = word(HEADER.row);
    this.base = word(HEADER.base);
  }

  /** Whether it has any of these flags. */
  is(...flags: (keyof typeof FLAGS)[]): Expr {
    return this.shape.and(flags.reduce((bits, flag) => bits | FLAGS[flag], 0)).ne(0);
  }

  has(index: keyof typeof INDEX): Expr {
    const run = index === 'STRIDED' || index === 'BYTES' ? FLAGS.RUN : 0;
    const kind = this.shape.and(2 ** FLAG_BITS - 2 ** INDEX_SHIFT + run);
    const wanted = (INDEX[index] << INDEX_SHIFT) + (index === 'STRIDED' ? run : 0);
    return index === 'NARROW' ? kind.ge(wanted) : kind.eq(wanted);
  }

  /** The steps that share each step of a narrow index. */
  get blockWidth(): Expr {
    return this.shape
      .and(2 ** FLAG_BITS - 1)
      .shr(INDEX_SHIFT)
      .sub(INDEX.NARROW - 1);
  }

  /** Gives each step's block, and its place within the block. */
  blocks(): (step: Expr) => [block: Expr, within: Expr] {
    // Rounding the reciprocal up is exact for far more steps than a slice has, and spares a division for each.
    const width = this.blockWidth;
    const reciprocal = width.like(2 ** 16).ceilDiv(width);
    return (step) => {
      const block = step.mul(reciprocal).shr(16);
      return [block, step.sub(block.mul(width))];
    };
  }

  get size(): Expr {
    return this.shape.and(2 ** TAG_SHIFT - 1).shr(FLAG_BITS);
  }

  get steps(): Expr {
    const { size } = this;
    return this.is('RUN').select(size.add(this.lanes - 1).shr(Math.log2(this.lanes)), size);
  }

  /** For a run: the entries of a lane, or of a vector of lanes. */
  runLength(lane: Expr): Expr {
    return this.size
      .add(this.lanes - 1)
      .sub(lane)
      .shr(Math.log2(this.lanes));
  }

  get lengthStart(): Expr {
    return this.indexStart.add(this.is('SORTED').select(this.lanes, 0));
  }

  get columnStart(): Expr {
    return this.lengthStart.add(this.is('RAGGED').select(this.lanes, 0));
  }
}

/** Few matrices have these, so a product's kernel has code for them only if they do. */
export const RARE = { STRIDED: 1, BLOCKS: 2, BYTES: 4 } as const;

/** What is worked out from the pattern before anything is packed. It is small, and tells what the rest would cost. */
export interface SliceOutline {
  readonly lanes: number;
  readonly count: number;
  /** Values, padding included, and halves of the index. */
  readonly slots: number;
  readonly halves: number;
  /** Roughly how many elements of x a slice gathers among, on average, up to NARROW_SPAN. */
  readonly reach: number;
  /** The RARE kinds of index that some slice has. */
  readonly rare: number;
  /** Each slice's header, and one more for the ends. */
  readonly headers: Indices;
  /** The row of each piece. */
  readonly pieceRows: Indices;
  /** For packing: a run's first entry, or a slice's place in `order`. */
  readonly sources: Indices;
  /** For packing: each window's rows as its lanes take them, with HOLE for none. */
  readonly order: DeviceBuffer<'u16'>;
}

export interface Sliced extends Pick<SliceOutline, 'count' | 'slots' | 'reach' | 'rare' | 'pieceRows'> {
  /** Worker w takes the slices from shares[w] up to shares[w + 1]. */
  readonly shares: Indices;
  readonly index: DeviceBuffer<'u16'>;
  readonly values: CodedValues;
}

/** What both schedules' kernels take. `bytes`, `halves` and `words` are the one index, seen in three sizes. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
export const multiplyParams = (product: ProductKind, codings: number) => ({
  shares: input('i32'),
  headers: input('i32'),
  bytes: input('u8'),
  halves: input('u16'),
  words: input('i32'),
  values: codedValues(product.matrix, codings),
  terms: vectors(product),
  pieces: output(product.sum),
});
