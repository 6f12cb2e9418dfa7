/** Planning a matrix for products with vectors. */
import type { Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import type { DType } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import { inNode } from '../../core/node.js';
import { checkChoice, checkInteger } from '../../core/options.js';
import { isZero, type Scalar } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import type { Csr } from '../../kernels/levels/csr.js';
import { suitsBands } from '../../kernels/spmv/bands/suits.js';
import { isSmall } from '../../kernels/spmv/csr.js';
import { panelsIfFaster } from '../../kernels/spmv/panels/choose.js';
import type { Backend } from '../../runtime/backend.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Later, perform } from '../../runtime/perform.js';
import { checkMatrix } from '../checks.js';
import { lessFill } from '../products/fill.js';
import {
  csrBytes,
  type Layout,
  LAYOUTS,
  outlineOf,
  packBands,
  packBlocks,
  packCsr,
  packDiagonals,
  type Packed,
  packedPanels,
  packHybrid,
  packSell,
  sellBytes,
  widthsOf,
} from './layouts.js';

export interface PlanOptions extends StreamOptions {
  /** By default 'auto', which chooses from the pattern and never by timing, so results repeat. It also stores values as narrowly as is exact. */
  readonly layout?: Layout | 'auto';
  /** Entries of each row that go to ELL, for 'hyb' and 'ell', or the side of a 'bsr' block. Given alone, it means 'hyb'. */
  readonly width?: number;
}

export interface PlanDescription {
  /** Only `auto` chooses 'bands' and 'panels'. */
  readonly layout: Layout | 'bands' | 'panels';
  /** Bytes of matrix that a product reads. A 'csr' plan shares nearly all of them with its array. */
  readonly bytes: number;
  /** The fraction of the stored values that are padding. */
  readonly padding: number;
  /** Why this layout, what it made of the pattern, and how it stores the values. */
  readonly reason: string;
  /** The width of the ELL part, or the side of a block, where there is one. */
  readonly width?: number;
}

export interface Planned {
  readonly device: Backend;
  readonly dtype: DType;
  readonly shape: Shape;
  readonly fill: Scalar;
  /** The dtype of the packed values, which are the entries less the fill. */
  readonly packedDType: DType;
  /** With a fill, `rows` has the entries as they are, for the rows in which it would cancel. */
  readonly data: Later<{ readonly packed: Packed; readonly description: PlanDescription; readonly rows?: Csr }>;
}

/** Below this many entries a product takes no longer than its call, whatever the layout. */
const WORTH_PACKING = 2048;

/** Fewer values than this stay in a core's cache, and would not repay the time to choose their codings. */
const WORTH_NARROWING = 2 ** 14;

/** A small matrix with fewer rows than this a multiprocessor is quicker with a thread to each entry. */
const FEW_ROWS = 512;

/** Slices need no row pointers or branches, which is worth this much more memory than CSR and no more. */
const MAX_GROWTH = 1.25;

/** The side of a block, unless the caller gives one, and the largest. */
const [USUAL_BLOCK, LARGEST_BLOCK] = [2, 64];

export function* packBest(job: Job, entries: Entries): Steps<[Packed, string]> {
  if (entries.pattern.nnz < WORTH_PACKING) return [yield* packCsr(job, entries), 'too few entries for packing to pay'];
  if (yield* suitsBands(job, entries.csr))
    return [yield* packBands(job, entries), 'the columns are scattered past the cache'];
  if (isSmall(job, entries.csr) && entries.csr.rows < FEW_ROWS * job.capabilities.workers)
    return [yield* packCsr(job, entries), 'too few rows for slices to fill the card'];
  // Only CUDA has room for panels, so a browser's bundle can do without them.
  if (inNode) {
    const panels = yield* panelsIfFaster(job, entries.csr, MAX_GROWTH * csrBytes(entries));
    if (panels) return [packedPanels(panels), 'the columns are scattered past the cache'];
  }
  const outline = yield* outlineOf(job, entries);
  if (outline && sellBytes(entries, outline) <= MAX_GROWTH * csrBytes(entries)) {
    return [yield* packSell(job, entries, entries.pattern.nnz >= WORTH_NARROWING), 'the rows pack with little padding'];
  }
  return [yield* packCsr(job, entries), 'slices would be mostly padding'];
}

function* packAs(job: Job, entries: Entries, layout: Layout, width: number | undefined): Steps<Packed> {
  switch (layout) {
    case 'csr':
      return yield* packCsr(job, entries);
    case 'sell':
      return yield* packSell(job, entries, false);
    case 'dia':
      return yield* packDiagonals(job, entries);
    case 'bsr':
      return yield* packBlocks(job, entries, width ?? USUAL_BLOCK);
    case 'coo':
      return yield* packHybrid(job, entries, layout, 0);
    case 'hyb':
      return yield* packHybrid(job, entries, layout, width ?? (yield* widthsOf(job, entries)).best);
    case 'ell': {
      const { longest } = yield* widthsOf(job, entries);
      if ((width ?? longest) >= longest) return yield* packHybrid(job, entries, layout, width ?? longest);
      throw new ArgumentError(`plan: ELL of width ${width} cannot hold a row of ${longest} entries. Use layout 'hyb'.`);
    }
  }
}

export function checkWidth(operation: string, width: unknown): number | undefined {
  return width === undefined ? width : checkInteger(operation, 'width', width, 0, MAX_AXIS);
}

export function plan(matrix: Sparse, options: PlanOptions = {}): Planned {
  checkMatrix('plan', matrix);
  const width = checkWidth('plan', options.width);
  const layout = checkChoice('plan', 'layout', options.layout ?? (width === undefined ? 'auto' : 'hyb'), [
    'auto',
    ...LAYOUTS,
  ]);
  if (layout === 'bsr') checkInteger('plan', 'width', width ?? USUAL_BLOCK, 1, LARGEST_BLOCK);
  else if (width !== undefined && layout !== 'hyb' && layout !== 'ell') {
    throw new ArgumentError(`plan: layout '${layout}' has no width. It is for 'hyb', 'ell' and 'bsr'.`);
  }
  const { device, dtype, shape, fill } = matrix;
  const stored = isZero(fill) ? matrix : lessFill('plan', matrix, dtype, options);
  const data = perform(
    'plan',
    device,
    function* (job) {
      const entries = yield* entriesIn(job, stored, CSR);
      const [packed, why] =
        layout === 'auto' ? yield* packBest(job, entries) : [yield* packAs(job, entries, layout, width), 'as asked'];
      const description = {
        layout: packed.layout,
        bytes: packed.buffers.reduce((bytes, buffer) => bytes + (buffer?.bytes ?? 0), 0),
        padding: packed.slots === 0 ? 0 : 1 - entries.pattern.nnz / packed.slots,
        reason: `${why}: ${packed.summary}`,
        ...(packed.width !== undefined && { width: packed.width }),
      };
      return { packed, description, rows: stored === matrix ? undefined : (yield* entriesIn(job, matrix, CSR)).csr };
    },
    options,
  );
  return { device, dtype, shape, fill, packedDType: stored.dtype, data };
}
