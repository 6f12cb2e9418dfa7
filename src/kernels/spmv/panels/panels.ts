/**
 * A layout for columns that are scattered over a large x, after propagation blocking (Beamer, Asanović and Patterson,
 * 2017). There, each gather would fetch a whole sector to use one element. So the product is made in two passes, which
 * stream through memory and make their random accesses in workgroup memory.
 *
 * Columns are cut into panels. A run is a row's consecutive entries within one panel, and it has one partial sum.
 *
 * 1. Entries are stored panel by panel, and within a panel in CSR's order. A workgroup holds a panel's part of x, and
 *    writes its runs' sums in that same order.
 * 2. Rows are cut into tiles, as if each run were one entry. A tile's runs in one panel are a chunk, and lie side by
 *    side. A workgroup brings a tile's chunks back into CSR's order, and adds up its rows.
 */
import { type Expr, SUBGROUP } from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import type { Capabilities } from '../../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Csr } from '../../levels/csr.js';
import type { CodedValues } from '../coding/codings.js';
import type { CsrTiles } from '../csr-tiles.js';

/** A panel's entries are padded to spans of this many. A subgroup can start at any span. */
export const SPAN = 8 * SUBGROUP;

/** Sums are fetched in aligned batches of this many, which fill at least a sector. A batch may straddle chunks. */
export const BATCH = 8;

/** The bit of an entry's column that marks the last of a run. No run is longer than a subgroup. */
export const ENDS_RUN = 0x8000;

/** The slot of a sum that belongs to another tile. */
export const NO_SLOT = 0xffff;

/** Where a tile keeps a sum. Rows of 16 or 32 would otherwise start in the same banks. */
export function slotOf(place: Expr): Expr {
  return place.xor(place.shr(Math.log2(SUBGROUP)).and(SUBGROUP - 1));
}

export interface PanelShape {
  /** Columns a panel, and sums a tile. */
  readonly width: number;
  readonly capacity: number;
}

/** The part of workgroup memory that a panel takes. The rest is the cache, which loads in flight need. */
const PANEL_SHARE = 0.7;
/** Small tiles let more workgroups overlap. They are used while a chunk then has this many sums or so. */
const SMALL_TILE = { bytes: 48 * 1024, chunk: 24 };

/** A tile fits in workgroup memory whatever the dtype of x. A panel need only fit in the matrix's own. */
export function shapeFor({ groupBytes }: Capabilities, { cols, values }: Csr): PanelShape {
  const inSpans = (count: number): number => SPAN * Math.floor(count / SPAN);
  const size = Math.max(bytesOf(values.type), bytesOf('f32'));
  const width = inSpans(Math.min((PANEL_SHARE * groupBytes) / size, ENDS_RUN));
  const [small, large] = [SMALL_TILE.bytes / size, inSpans(groupBytes / bytesOf('c128'))];
  return { width, capacity: small >= (SMALL_TILE.chunk * cols) / width ? Math.min(small, large) : large };
}

export interface Panels extends PanelShape {
  readonly rows: number;
  readonly cols: number;
  /** Panel p has the spans from panelStarts[p] up to panelStarts[p + 1]. */
  readonly panelStarts: Indices;
  /** For each span, the runs that end before it. */
  readonly runsBefore: Indices;
  /** For each entry: its column within its panel, with ENDS_RUN, and its value. A span is a parcel. */
  readonly columns: DeviceBuffer<'u16'>;
  readonly values: CodedValues;

  /** How many runs there are, and those of each row. */
  readonly runs: number;
  readonly ptr: Indices;
  readonly tiles: CsrTiles;
  /** Tile t fetches the batches from tileStarts[t] up to tileStarts[t + 1]. */
  readonly tileStarts: Indices;
  /** Each batch's first sum, and the slot of each of its sums. */
  readonly sources: Indices;
  readonly slots: DeviceBuffer<'u16'>;
}
