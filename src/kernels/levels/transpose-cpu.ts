/**
 * Aᵀ on the CPU, by a counting sort on the column. Each tile of entries has a counter for each column from its least
 * to its greatest, so the tiles of a banded matrix need hardly more counters between them than one would alone.
 */
import {
  bisect,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Source,
  struct,
  variable,
  view,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';
import type { Job, Steps } from '../../runtime/job.js';
import { carried } from '../primitives/move.js';
import { scan } from '../primitives/scan.js';
import type { Csr } from './csr.js';

/** A shorter tile is not worth a thread. */
const SHORTEST_TILE = 2 ** 14;
/** Columns that an item sums the counters of. */
const COLUMNS_AN_ITEM = 4096;
/** Counters for each entry and column, past which a radix sort does less work. */
const MOST_COUNTERS = 2;
/** Entries ahead for which scattered lines are asked for: about a trip to memory. */
const AHEAD = 16;
/** Entries past a mirror image that are asked for: later rows take those, in an order that the hardware cannot follow. */
const PAST_IMAGE = 64;

const tiling = view(struct({ nnz: int, tileLength: int }), ({ nnz, tileLength }) => (tile: Expr) => {
  const begin = tile.mul(tileLength);
  return [begin, begin.add(tileLength.min(nnz.sub(begin)))];
});

/** Tile t has the columns from spans[2t] to spans[2t + 1] − 1, and counts column j at bases[t] + j. */
const windows = { spans: input('i32'), bases: input('i32'), counters: output('i32') };

function forEachColumn(spans: Source, tile: Expr, visit: (column: Expr) => void): void {
  forRange(spans.at(tile.mul(2)), spans.at(tile.mul(2).add(1)), visit);
}

interface Rows {
  readonly rows: Expr;
  readonly ptr: Source;
}

const spanKernel = kernel(
  'columnSpans',
  { tiling, idx: input('i32'), spans: output('i32') },
  ({ tiling, idx, spans }, tile) => {
    const [begin, end] = tiling(tile);
    const [least, greatest] = [variable(idx.at(begin)), variable(0)];
    forRange(begin, end, (at) => {
      least.set(least.min(idx.at(at)));
      greatest.set(greatest.max(idx.at(at)));
    });
    spans.store(tile.mul(2), least);
    spans.store(tile.mul(2).add(1), greatest.add(1));
  },
);

const countKernel = kernel(
  'countColumns',
  { tiling, idx: input('i32'), ...windows },
  ({ tiling, idx, spans, bases, counters }, tile) => {
    const [[begin, end], base] = [tiling(tile), bases.at(tile)];
    forEachColumn(spans, tile, (column) => counters.store(base.add(column), 0));
    forRange(begin, end, (at) => counters.update(base.add(idx.at(at)), (count) => count.add(1)));
  },
);

/** Makes each counter the number of its column's entries in earlier tiles, and `totals` the number in all of them. */
const sumKernel = kernel('sumColumns', { ...windows, tiles: int, cols: int, totals: output('i32') }, (args, item) => {
  const { spans, bases, counters, tiles, cols, totals } = args;
  const first = item.mul(COLUMNS_AN_ITEM);
  const end = first.add(COLUMNS_AN_ITEM).min(cols);
  forRange(first, end, (column) => totals.store(column, 0));
  forRange(0, tiles, (tile) => {
    const base = bases.at(tile);
    forRange(first.max(spans.at(tile.mul(2))), end.min(spans.at(tile.mul(2).add(1))), (column) => {
      const [before, own] = [totals.at(column), counters.at(base.add(column))];
      counters.store(base.add(column), before);
      totals.store(column, before.add(own));
    });
  });
});

const source = memo((type: ElementType) =>
  struct({ rows: int, ptr: input('i32'), idx: input('i32'), values: input(type) }),
);

const rowOf = ({ rows, ptr }: Rows, at: Expr): Expr => bisect(0, rows, (k) => ptr.at(k.add(1)).gt(at));

/** Visits the entries [begin, end), for as long as `goesOn` after each row. */
function forEachEntry(
  from: Rows,
  [begin, end]: Expr[],
  visit: (at: Expr, row: Expr) => void,
  goesOn?: () => Expr,
): void {
  const [row, start] = [variable(rowOf(from, begin)), variable(begin)];
  whileLoop(
    () => (goesOn ? start.lt(end).and(goesOn()) : start.lt(end)),
    () => {
      const stop = from.ptr.at(row.add(1)).min(end);
      forRange(start.get(), stop, (at) => visit(at, row));
      start.set(stop);
      row.set(row.add(1));
    },
  );
}

const placeKernel = memo((type: ElementType, isScattered: boolean) => {
  const to = struct({ ptr: input('i32'), idx: output('i32'), values: output(type) });
  return kernel('placeByColumn', { tiling, ...windows, from: source(type), to }, (args, tile) => {
    const { tiling, bases, counters, from, to } = args;
    const [[begin, end], base] = [tiling(tile), bases.at(tile)];
    forEachColumn(args.spans, tile, (column) =>
      counters.update(base.add(column), (before) => before.add(to.ptr.at(column))),
    );
    const counterOf = (at: Expr): Expr => base.add(from.idx.at(at));
    forEachEntry(from, [begin, end], (at, row) => {
      if (isScattered) {
        counters.prefetch(counterOf(at.add(2 * AHEAD).min(end.sub(1))));
        const soon = counters.at(counterOf(at.add(AHEAD).min(end.sub(1))));
        to.idx.prefetch(soon);
        to.values.prefetch(soon);
      }
      const counter = counterOf(at);
      const place = counters.at(counter);
      counters.store(counter, place.add(1));
      to.idx.store(place, row);
      to.values.store(place, from.values.at(at));
    });
  });
});

/** In a symmetric pattern, a column's entries come in the order of that row's, so its counter is a cursor in the row. */
const mirrorKernel = memo((type: ElementType) => {
  const params = { tiling, ...windows, from: source(type), out: output(type), misses: output('i32') };
  return kernel('mirrorValues', params, ({ tiling, spans, bases, counters, from, out, misses }, tile) => {
    const [[begin, end], base, missed] = [tiling(tile), bases.at(tile), variable(0)];
    const [firstRow, firstColumn, last] = [rowOf(from, begin), from.idx.at(begin), from.ptr.at(from.rows).sub(1)];
    forEachColumn(spans, tile, (column) => {
      const [start, least] = [variable(from.ptr.at(column)), firstRow.add(column.lt(firstColumn).to('i32'))];
      when(from.idx.at(start.min(last)).lt(least), () =>
        start.set(bisect(start, from.ptr.at(column.add(1)), (at) => from.idx.at(at).ge(least))),
      );
      counters.store(base.add(column), start);
    });
    function reflect(at: Expr, row: Expr): void {
      const counter = base.add(from.idx.at(at));
      const cursor = counters.at(counter);
      const image = cursor.to('u32').min(last.to('u32'));
      counters.store(counter, cursor.add(1));
      for (const list of [from.idx, from.values]) list.prefetch(image.add(PAST_IMAGE));
      missed.set(missed.or(from.idx.at(image).xor(row)));
      out.store(at, from.values.at(image));
    }
    forEachEntry(from, [begin, end], reflect, () => missed.eq(0));
    forEachColumn(spans, tile, (column) =>
      missed.set(
        missed.or(
          counters
            .at(base.add(column))
            .sub(from.ptr.at(column.add(1)))
            .gt(0)
            .to('i32'),
        ),
      ),
    );
    misses.store(tile, missed);
  });
});

/** The transpose, or undefined if it would take too many counters. A symmetric pattern is shared with it. */
export function* transposeByCounting(
  job: Job,
  csr: Csr,
  { isScattered, shouldMirror }: { isScattered: boolean; shouldMirror: boolean },
): Steps<Omit<Csr, 'nnz'> | undefined> {
  const { rows, cols, nnz, idx } = csr;
  const tiling = { nnz, tileLength: Math.max(SHORTEST_TILE, Math.ceil(nnz / job.capabilities.workers)) };
  const tiles = Math.ceil(nnz / tiling.tileLength);
  const spans = job.alloc('i32', 2 * tiles);
  job.run(spanKernel, tiles, { tiling, idx, spans }, nnz);
  const bounds = yield* job.read(spans);
  let total = 0;
  const bases = Int32Array.from(
    sequence(tiles),
    (tile) => (total += bounds[2 * tile + 1] - bounds[2 * tile]) - bounds[2 * tile + 1],
  );
  if (total > Math.min(MOST_COUNTERS * (nnz + cols), MAX_ENTRIES)) return undefined;

  const windows = { spans, bases: job.adopt('i32', bases), counters: job.alloc('i32', total) };
  const values = job.alloc(csr.values.type, nnz);
  const args = { tiling, ...windows, from: { ...csr, values: carried(csr.values) } };
  const { type } = args.from.values;
  if (shouldMirror) {
    const misses = job.alloc('i32', tiles);
    job.run(mirrorKernel(type), tiles, { ...args, out: carried(values), misses }, 2 * nnz + total);
    if ((yield* job.read(misses)).every((missed) => missed === 0)) return { ...csr, values };
  }
  const to = { ptr: job.alloc('i32', cols + 1), idx: job.alloc('i32', nnz), values };
  job.run(countKernel, tiles, { tiling, idx, ...windows }, nnz + total);
  job.run(sumKernel, Math.ceil(cols / COLUMNS_AN_ITEM), { ...windows, tiles, cols, totals: to.ptr }, cols + total);
  scan(job, to.ptr);
  job.run(placeKernel(type, isScattered), tiles, { ...args, to: { ...to, values: carried(values) } }, 3 * nnz + total);
  job.free(windows.counters);
  return { rows: cols, cols: rows, ...to };
}
