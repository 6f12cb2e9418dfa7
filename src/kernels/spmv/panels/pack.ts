/** Packing panels: a stable counting sort of the entries by panel, with a workgroup to each tile. */
import {
  bisect,
  type BoundOf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
  SUBGROUP,
  variable,
  when,
} from '../../../compiler/language.js';
import { bytesOf, type DType } from '../../../core/dtype.js';
import { MAX_ENTRIES } from '../../../core/limits.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { Csr } from '../../levels/csr.js';
import { filled } from '../../dense/fill.js';
import { gather, iota } from '../../primitives/move.js';
import { ballotPeers } from '../../primitives/radix-gpu.js';
import { scan } from '../../primitives/scan.js';
import { ranksOf, selected, type Selection } from '../../primitives/select.js';
import { narrowest } from '../coding/choose.js';
import { parcelsInOrder } from '../coding/parcels.js';
import { cutIntoTiles } from '../csr-tiles.js';
import { BATCH, ENDS_RUN, NO_SLOT, type Panels, type PanelShape, slotOf, SPAN } from './panels.js';

const GROUP = 512;

/** A workgroup has a counter for each panel. */
const PANEL_BITS = 12;
const MOST_PANELS = 2 ** PANEL_BITS;

/** Rows of up to so many runs are never split between tiles. */
const SLACK = 128;

const firstsKernel = kernel(
  'firstEntries',
  { ends: selected, cuts: input('i32'), nnz: int, firsts: output('i32') },
  ({ ends, cuts, nnz, firsts }, tile) =>
    firsts.store(
      tile,
      bisect(0, nnz, (at) => ends.rank(at).ge(cuts.at(tile.mul(2).add(1)))),
    ),
);

/** Tile t has the entries from firsts[t] up to firsts[t + 1]. Chunks are numbered by panel and then by tile. */
const tiled = { idx: input('i32'), ends: selected, firsts: input('i32'), width: int, panels: int, tiles: int };

const countKernel = groupKernel(
  'countChunks',
  GROUP,
  { ...tiled, entryStarts: output('i32'), runStarts: output('i32') },
  ({ idx, ends, firsts, width, panels, tiles, entryStarts, runStarts }, group) => {
    const { index: tile, thread } = group;
    const counts = [0, 1].map(() => group.shared('i32', MOST_PANELS));
    forRange(thread, panels, (panel) => counts.forEach((list) => list.store(panel, 0)), GROUP);
    group.barrier();
    const count = (at: Expr): void => {
      const panel = idx.at(at).div(width);
      counts[0].atomic('add', panel, 1);
      when(ends.has(at), () => void counts[1].atomic('add', panel, 1));
    };
    forRange(firsts.at(tile).add(thread), firsts.at(tile.add(1)), count, GROUP);
    group.barrier();
    const keep = (panel: Expr): void =>
      [entryStarts, runStarts].forEach((list, k) => list.store(panel.mul(tiles).add(tile), counts[k].at(panel)));
    forRange(thread, panels, keep, GROUP);
  },
);

const starts = { entryStarts: input('i32'), runStarts: input('i32') };

/** Counts each panel's spans, and each chunk's batches. Those are numbered by tile and then by panel. */
const sizeKernel = kernel(
  'sizeChunks',
  { ...tiled, ...starts, panelStarts: output('i32'), batchStarts: output('i32') },
  ({ panels, tiles, entryStarts, runStarts, panelStarts, batchStarts }, chunk) => {
    const [panel, tile] = [chunk.div(tiles), chunk.rem(tiles)];
    const [begin, end] = [runStarts.at(chunk), runStarts.at(chunk.add(1))];
    batchStarts.store(tile.mul(panels).add(panel), end.gt(begin).select(end.ceilDiv(BATCH).sub(begin.div(BATCH)), 0));
    when(tile.eq(0), () =>
      panelStarts.store(panel, entryStarts.at(chunk.add(tiles)).sub(entryStarts.at(chunk)).ceilDiv(SPAN)),
    );
  },
);

const placed = {
  ...tiled,
  ...starts,
  panelStarts: input('i32'),
  batchStarts: input('i32'),
  runsBefore: output('i32'),
  columns: output('u16'),
  sources: output('i32'),
  slots: output('u16'),
};

/** Lists a chunk's batches, and gives where its first entry and its first sum go, and how far on that sum's slot is. */
function openChunk(args: BoundOf<typeof placed>, tile: Expr, panel: Expr): Expr[] {
  const { panels, tiles, entryStarts, runStarts, panelStarts, batchStarts, sources } = args;
  const [first, number] = [panel.mul(tiles), tile.mul(panels).add(panel)];
  const run = runStarts.at(first.add(tile));
  const shift = batchStarts.at(number).sub(run.div(BATCH));
  forRange(batchStarts.at(number), batchStarts.at(number.add(1)), (batch) =>
    sources.store(batch, batch.sub(shift).mul(BATCH)),
  );
  const entry = entryStarts.at(first.add(tile)).sub(entryStarts.at(first));
  return [panelStarts.at(panel).mul(SPAN).add(entry), run, shift.mul(BATCH)];
}

const placeKernel = memo((type: DType) =>
  groupKernel('placeChunks', GROUP, { ...placed, values: input(type), packed: output(type) }, (args, group) => {
    const { idx, ends, firsts, width, panels, runsBefore, columns, slots, values, packed } = args;
    const { index: tile, thread } = group;
    const tables = [0, 1, 2].map(() => group.shared('i32', MOST_PANELS));
    const [nextEntries, nextRuns, shifts] = tables;
    const open = (panel: Expr): void => openChunk(args, tile, panel).forEach((word, k) => tables[k].store(panel, word));
    forRange(thread, panels, open, GROUP);
    group.barrier();

    const [begin, end, lane] = [firsts.at(tile), firsts.at(tile.add(1)), thread.and(SUBGROUP - 1)];
    const [firstRun, earlierLanes] = [ends.rank(begin), constant('u32', 1).shl(lane).sub(1)];
    const place = (first: Expr): void => {
      const [inside, at] = [thread.lt(end.sub(first)), first.add(thread.min(end.sub(first).sub(1)))];
      const [column, value, isEnd, slot] = [idx.at(at), values.at(at), ends.has(at), ends.rank(at).sub(firstRun)];
      const panel = column.div(width);
      const peers = ballotPeers(group, PANEL_BITS, panel).and(group.ballot(inside));
      const [entry, run] = [peers, peers.and(group.ballot(isEnd))].map((mask) =>
        variable(mask.and(earlierLanes).popcount().to('i32')),
      );
      const claim = (): void => {
        entry.set(entry.add(nextEntries.at(panel)));
        run.set(run.add(nextRuns.at(panel)));
        group.subgroupBarrier();
        when(peers.shr(lane).eq(1), () => {
          nextEntries.store(panel, entry.add(1));
          nextRuns.store(panel, run.add(isEnd.to('i32')));
        });
      };
      // The subgroups claim their places by turns, which keeps the order.
      forRange(0, GROUP / SUBGROUP, (turn) => {
        when(turn.eq(thread.div(SUBGROUP)), claim);
        group.barrier();
      });
      when(inside, () => {
        columns.store(entry, column.sub(panel.mul(width)).add(isEnd.select(ENDS_RUN, 0)));
        packed.store(entry, value);
        when(entry.and(SPAN - 1).eq(0), () => runsBefore.store(entry.div(SPAN), run));
        when(isEnd, () => slots.store(run.add(shifts.at(panel)), slotOf(slot)));
      });
    };
    forRange(begin, end, place, GROUP);
  }),
);

/** The panels of a matrix with entries, whose runs end at `ends`; or undefined, if their lists would pass `mostBytes`. */
export function* packPanels(
  job: Job,
  csr: Csr,
  shape: PanelShape,
  ends: Selection,
  mostBytes: number,
): Steps<Panels | undefined> {
  const { rows, cols, nnz, idx, values } = csr;
  const { width, capacity } = shape;
  const [ptr, runs, panels] = [ranksOf(job, ends, csr.ptr), ends.count, Math.ceil(cols / width)];
  const tiles = yield* cutIntoTiles(job, { rows, nnz: runs, ptr }, { capacity, slack: SLACK });
  const chunks = panels * tiles.count;
  if (panels > MOST_PANELS || chunks * 3 * bytesOf('i32') > mostBytes) return undefined;

  const [firsts, panelStarts, entryStarts, runStarts, batchStarts] = [tiles.count, panels, chunks, chunks, chunks].map(
    (count) => job.alloc('i32', count + 1),
  );
  const lists = { firsts, panelStarts, entryStarts, runStarts, batchStarts };
  const args = { ...lists, idx, ends, width, panels, tiles: tiles.count };
  job.run(firstsKernel, firsts.length, { ends, cuts: tiles.cuts, nnz, firsts });
  job.run(countKernel, tiles.count, args);
  for (const counts of [entryStarts, runStarts]) scan(job, counts);
  job.run(sizeKernel, chunks, args);
  for (const counts of [panelStarts, batchStarts]) scan(job, counts);

  const [spans, batches] = [yield* job.readInt(panelStarts, panels), yield* job.readInt(batchStarts, chunks)];
  const bytes = ptr.bytes + spans * SPAN * (bytesOf(values.type) + 2) + batches * (2 * BATCH + 4);
  if (bytes > mostBytes || Math.max(spans * SPAN, batches * BATCH) > MAX_ENTRIES) return undefined;
  // Padding ends no run, so its terms are never written.
  const [columns, packed] = [job.zeros('u16', spans * SPAN), job.zeros(values.type, spans * SPAN)];
  const [runsBefore, sources] = [job.alloc('i32', spans), job.alloc('i32', batches)];
  const slots = filled(job, 'u16', batches * BATCH, NO_SLOT);
  job.run(placeKernel(values.type), tiles.count, { ...args, runsBefore, columns, sources, slots, values, packed });
  const tileStarts = gather(job, batchStarts, iota(job, tiles.count + 1, 0, panels));
  return {
    ...shape,
    rows,
    cols,
    panelStarts,
    runsBefore,
    columns,
    values: yield* narrowest(job, parcelsInOrder(job, packed, SPAN)),
    runs,
    ptr,
    tiles,
    tileStarts,
    sources,
    slots,
  };
}
