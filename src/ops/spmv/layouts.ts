/** Each layout, made from CSR on the device. */
import type { Entries } from '../../arrays/entries.js';
import { LONGEST_PLAIN_SUM } from '../../compiler/math/sum.js';
import { bytesOf } from '../../core/dtype.js';
import { LimitError } from '../../core/errors.js';
import { csrSpmv, scheduleTiles } from '../../kernels/spmv/csr.js';
import { bandSpmv } from '../../kernels/spmv/bands/multiply.js';
import { toBands } from '../../kernels/spmv/bands/pack.js';
import { blockSpmv, toBlocks } from '../../kernels/spmv/blocks.js';
import { inFull, narrowest } from '../../kernels/spmv/coding/choose.js';
import { type CodedValues, CODINGS } from '../../kernels/spmv/coding/codings.js';
import { diagonalSpmv, toDiagonals } from '../../kernels/spmv/diagonals.js';
import { hybridSpmv } from '../../kernels/spmv/hybrid.js';
import { hybridWidths, splitHybrid } from '../../kernels/spmv/hybrid-split.js';
import { panelSpmv } from '../../kernels/spmv/panels/multiply.js';
import type { Panels } from '../../kernels/spmv/panels/panels.js';
import { type ProductKind, type Vectors, withDoubleSums } from '../../kernels/spmv/product.js';
import { sellSpmv, sharesFor, sliceStyleFor } from '../../kernels/spmv/sell/multiply.js';
import { outlineSlices } from '../../kernels/spmv/sell/outline.js';
import { packIndex, shareSlices, slicesAsParcels } from '../../kernels/spmv/sell/pack.js';
import type { SliceOutline } from '../../kernels/spmv/sell/slices.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

export const LAYOUTS = ['csr', 'coo', 'ell', 'hyb', 'sell', 'dia', 'bsr'] as const;
export type Layout = (typeof LAYOUTS)[number];

/** Bands and panels suit one kind of device each, so only `auto` chooses them. */
export type ChosenLayout = Layout | 'bands' | 'panels';

/** A matrix, ready to multiply. */
export interface Packed {
  readonly layout: ChosenLayout;
  /** All that a product reads of the matrix. Listing them here keeps them alive. */
  readonly buffers: readonly (DeviceBuffer | undefined)[];
  /** Values stored, padding included. */
  readonly slots: number;
  readonly width?: number;
  /** What the layout made of this pattern, in a few words. */
  readonly summary: string;
  multiply(job: Job, product: ProductKind, terms: Vectors): void;
}

const percent = (part: number, whole: number): string => `${Math.round((100 * part) / Math.max(whole, 1))}%`;

/** Which codings hold the values, commonest first. */
function showCodings({ shares }: CodedValues): string {
  const used = CODINGS.map(({ phrase }, k) => ({ phrase, share: shares[k] })).filter(({ share }) => share > 0);
  if (used.length === 1) return `values are stored ${used[0].phrase}`;
  const parts = used
    .sort((a, b) => b.share - a.share)
    .map(({ phrase, share }) => `${(100 * share).toFixed(1)}% ${phrase}`);
  return `values are stored ${parts.join('; ')}`;
}

/** The matrix as it is. Only the cuts are new, and the pattern keeps them. */
export function* packCsr(job: Job, { pattern, csr }: Entries): Steps<Packed> {
  const tiles = yield* pattern.derive(job, scheduleTiles, () => scheduleTiles(job, csr));
  return {
    layout: 'csr',
    buffers: [csr.ptr, csr.idx, csr.values, tiles.cuts, tiles.pieceRows],
    slots: csr.nnz,
    summary: `tiles of equal cost${tiles.pieceRows ? ', with long rows split among them' : ''}`,
    multiply: (later, product, terms) => csrSpmv(later, product, csr, tiles, terms),
  };
}

export function widthsOf(job: Job, { pattern }: Entries): Steps<{ longest: number; best: number }> {
  return pattern.derive(job, hybridWidths, () => hybridWidths(job, pattern.csr));
}

/** On a CPU these layouts add a row's terms one by one, in memory. Where a row is long, they must do so in f64. */
function* productFor(job: Job, entries: Entries): Steps<(product: ProductKind) => ProductKind> {
  const isLong = !job.onGpu && (yield* widthsOf(job, entries)).longest > LONGEST_PLAIN_SUM;
  return isLong ? withDoubleSums : (product) => product;
}

export function* packHybrid(job: Job, entries: Entries, layout: 'coo' | 'ell' | 'hyb', width: number): Steps<Packed> {
  const hybrid = yield* splitHybrid(job, entries.csr, width);
  const steady = yield* productFor(job, entries);
  const { ell, coo } = hybrid;
  const { nnz } = entries.pattern;
  return {
    layout,
    buffers: [ell.indices, ell.values, coo.rows, coo.cols, coo.values],
    slots: ell.values.length + coo.values.length,
    width,
    summary: `ELL of width ${width} holds ${percent(nnz - coo.values.length, nnz)} of the entries, and COO the rest`,
    multiply: (later, product, terms) => hybridSpmv(later, steady(product), hybrid, terms),
  };
}

export function outlineOf(job: Job, { pattern }: Entries): Steps<SliceOutline | undefined> {
  return pattern.derive(job, outlineSlices, () => outlineSlices(job, pattern.csr, sliceStyleFor(job, pattern.csr)));
}

export function csrBytes({ csr }: Entries): number {
  return csr.ptr.bytes + csr.idx.bytes + csr.values.bytes;
}

export function sellBytes({ values }: Entries, { slots, halves, headers }: SliceOutline): number {
  return slots * bytesOf(values.type) + halves * bytesOf('u16') + headers.bytes;
}

export function* packSell(job: Job, entries: Entries, narrows: boolean): Steps<Packed> {
  const { pattern, csr } = entries;
  const outline = yield* outlineOf(job, entries);
  if (!outline)
    throw new LimitError(
      `${job.operation}: the slices of this matrix would pass the limit on a buffer. Use layout 'csr'.`,
    );
  const { count, slots, reach, rare, headers, pieceRows, lanes } = outline;
  const { index, shares } = yield* pattern.derive(job, packIndex, () => ({
    index: packIndex(job, csr, outline),
    shares: shareSlices(job, outline, (steps) => sharesFor(job, steps)),
  }));
  const parcels = slicesAsParcels(job, csr, outline);
  const values = narrows ? yield* narrowest(job, parcels) : inFull(job, parcels);
  const sliced = { count, slots, reach, rare, pieceRows, index, shares, values };
  const indexBytes = (index.bytes + headers.bytes) / Math.max(csr.nnz, 1);
  return {
    layout: 'sell',
    buffers: [pieceRows, index, shares, values.headers, values.elements],
    slots,
    summary: `slices of ${lanes} rows, with ${indexBytes.toFixed(1)} bytes of index an entry, take ${percent(index.bytes + headers.bytes + values.elements.bytes, csrBytes(entries))} of CSR's bytes; ${showCodings(values)}`,
    multiply: (later, product, terms) => sellSpmv(later, product, sliced, terms),
  };
}

export function* packBands(job: Job, entries: Entries): Steps<Packed> {
  const [{ csr }, steady] = [entries, yield* productFor(job, entries)];
  const bands = yield* toBands(job, csr);
  return {
    layout: 'bands',
    buffers: [bands.cuts, bands.ends, bands.index, bands.values.headers, bands.values.elements],
    slots: csr.nnz,
    summary: `bands of rows, each sorted by column, with 4 bytes of index an entry; ${showCodings(bands.values)}`,
    multiply: (later, product, terms) => bandSpmv(later, steady(product), bands, terms),
  };
}

export function packedPanels(panels: Panels): Packed {
  const { panelStarts, runsBefore, columns, values, ptr, tiles, tileStarts, sources, slots } = panels;
  return {
    layout: 'panels',
    buffers: [
      panelStarts,
      runsBefore,
      columns,
      values.headers,
      values.elements,
      ptr,
      tiles.cuts,
      tiles.pieceRows,
      tileStarts,
      sources,
      slots,
    ],
    slots: columns.length,
    summary: `${panelStarts.length - 1} panels of columns, which a product joins through ${panels.runs} partial sums; ${showCodings(values)}`,
    multiply: (later, product, terms) => panelSpmv(later, product, panels, terms),
  };
}

export function* packDiagonals(job: Job, entries: Entries): Steps<Packed> {
  const steady = yield* productFor(job, entries);
  const diagonals = yield* toDiagonals(job, entries.csr);
  const { offsets, slots } = diagonals;
  return {
    layout: 'dia',
    buffers: [offsets, slots.values, slots.stored],
    slots: slots.values.length,
    summary: `${offsets.length} diagonals`,
    multiply: (later, product, terms) => diagonalSpmv(later, steady(product), diagonals, terms),
  };
}

export function* packBlocks(job: Job, { csr }: Entries, side: number): Steps<Packed> {
  const blocks = yield* toBlocks(job, csr, side);
  const { ptr, idx, slots } = blocks;
  return {
    layout: 'bsr',
    buffers: [ptr, idx, slots.values, slots.stored],
    slots: slots.values.length,
    width: side,
    summary: `${idx.length} blocks of ${side} × ${side}`,
    multiply: (later, product, terms) => blockSpmv(later, product, blocks, terms),
  };
}
