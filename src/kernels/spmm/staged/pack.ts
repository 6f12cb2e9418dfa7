/**
 * A fairly dense matrix, such as a pruned layer, packed for a workgroup that stages X in its own memory.
 *
 * A workgroup takes a block of rows, and goes through X a stage of lines at a time. A subgroup takes its rows in TURNS
 * turns, one row to each of its TEAMS teams. A cell is the entries of one turn in one stage, in quads: four entries for
 * each team. A team that has fewer there than the others goes on into the next stages, which are held too, and is padded
 * only when those run out. A subgroup's cells lie in the order that it meets them.
 */
import {
  bisect,
  choose,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  output,
  SUBGROUP,
  variable,
  when,
} from '../../../compiler/language.js';
import { MAX_ENTRIES } from '../../../core/limits.js';
import { sequence } from '../../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { scanToTotal } from '../../primitives/scan.js';
import type { Placement } from '../placement.js';

export const GROUP = 512;
export const [TEAMS, TURNS, QUAD] = [4, 4, 4];
export const BLOCK_ROWS = (GROUP / SUBGROUP) * TURNS * TEAMS;

/** The stages that a workgroup holds, in a ring. One is on its way in, and the others can be read. */
export const RING = 3;

/** A workgroup waits for its longest row, which may be only this many times the mean. */
const LONGEST_OVER_MEAN = 2;

export interface Cells extends Placement {
  readonly rows: number;
  readonly cols: number;
  /** Lines of X a stage. */
  readonly depth: number;
  /** Cell c has the quads from starts[c] up to starts[c + 1]. */
  readonly starts: Indices;
  /** Each entry's line within the ring, or for padding the line after it. One spare quad follows, so that a loop may read ahead. */
  readonly lines: DeviceBuffer<'u16'>;
}

/** For each row, the first entry of each stage, and its end. */
const boundsKernel = kernel(
  'boundStages',
  { ptr: input('i32'), idx: input('i32'), rows: int, depth: int, stages: int, bounds: output('i32') },
  ({ ptr, idx, rows, depth, stages, bounds }, item) => {
    const [row, stage] = [item.div(stages.add(1)), item.rem(stages.add(1))];
    const [first, last] = [0, 1].map((k) => ptr.at(row.add(k).min(rows)));
    bounds.store(
      item,
      bisect(first, last, (at) => idx.at(at).div(depth).ge(stage)),
    );
  },
);

/** An item is one turn of a subgroup. It counts its cells' quads, and moves its rows' bounds on to where they get to. */
const countKernel = kernel(
  'countQuads',
  { stages: int, bounds: output('i32'), starts: output('i32'), longest: output('i32') },
  ({ stages, bounds, starts, longest }, item) => {
    const rows = sequence(TEAMS).map((team) => item.mul(TEAMS).add(team).mul(stages.add(1)));
    const reached = rows.map((row) => variable(bounds.at(row)));
    const mostBefore = (stage: Expr): Expr =>
      rows.map((row, team) => bounds.at(row.add(stage)).sub(reached[team])).reduce((a, b) => a.max(b));
    longest.atomic('max', 0, mostBefore(stages));
    forRange(0, stages, (stage) => {
      const quads = mostBefore(stage.add(1)).max(0).ceilDiv(QUAD);
      const held = rows.map((row) => bounds.at(row.add(stage.add(RING - 1).min(stages))));
      starts.store(item.div(TURNS).mul(stages).add(stage).mul(TURNS).add(item.rem(TURNS)), quads);
      reached.forEach((entry, team) => {
        entry.set(entry.add(quads.mul(QUAD).min(held[team].sub(entry))));
        bounds.store(rows[team].add(stage).add(1), entry);
      });
    });
  },
);

const fillKernel = kernel(
  'fillQuads',
  {
    ...{ idx: input('i32'), bounds: input('i32'), starts: input('i32'), stages: int, ringLines: int },
    ...{ lines: output('u16'), slots: output('i32') },
  },
  ({ idx, bounds, starts, stages, ringLines, lines, slots }, item) => {
    const [cell, team] = [item.div(TEAMS), item.rem(TEAMS)];
    const [subgroup, stage] = [cell.div(TURNS).div(stages), cell.div(TURNS).rem(stages)];
    const row = subgroup.mul(TURNS).add(cell.rem(TURNS)).mul(TEAMS).add(team);
    const [begin, end] = [0, 1].map((k) => bounds.at(row.mul(stages.add(1)).add(stage).add(k)));
    const first = starts.at(cell);
    forRange(0, starts.at(cell.add(1)).sub(first).mul(QUAD), (step) => {
      const [entry, isEntry] = [begin.add(step), step.lt(end.sub(begin))];
      const slot = first.add(step.div(QUAD)).mul(TEAMS).add(team).mul(QUAD).add(step.rem(QUAD));
      lines.store(
        slot,
        choose(isEntry, () => idx.at(entry).rem(ringLines), ringLines),
      );
      when(isEntry, () => slots.store(entry, slot));
    });
  },
);

/** The cells, or undefined if the rows are too uneven. */
export function* packCells(job: Job, { rows, cols, nnz, ptr, idx }: CsrIndex, depth: number): Steps<Cells | undefined> {
  const stages = Math.ceil(cols / depth);
  const padded = Math.ceil(rows / BLOCK_ROWS) * BLOCK_ROWS;
  const [count, bounds] = [(padded * stages) / TEAMS, job.alloc('i32', padded * (stages + 1))];
  const [starts, longest] = [job.alloc('i32', count + 1), job.zeros('i32', 1)];
  job.run(boundsKernel, bounds.length, { ptr, idx, rows, depth, stages, bounds });
  job.run(countKernel, padded / TEAMS, { stages, bounds, starts, longest });
  if ((yield* job.readInt(longest, 0)) * rows > LONGEST_OVER_MEAN * nnz) return undefined;
  const length = ((yield* scanToTotal(job, starts)) + 1) * TEAMS * QUAD;
  if (length > MAX_ENTRIES) return undefined;
  const [lines, slots] = [job.zeros('u16', length), job.alloc('i32', nnz)];
  job.run(fillKernel, count * TEAMS, { idx, bounds, starts, stages, ringLines: RING * depth, lines, slots });
  return { rows, cols, depth, starts, lines, length, slots };
}
