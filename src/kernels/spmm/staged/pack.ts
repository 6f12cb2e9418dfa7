/**
 * A fairly dense matrix, such as a pruned layer, packed for a workgroup that stages X in its own memory.
 *
 * A workgroup takes a block of rows, and goes through X a stage of lines at a time. A subgroup takes its rows in TURNS
 * turns, one row to each of its TEAMS teams. A cell is the entries of one turn in one stage, in quads: four entries for
 * each team, padded. A subgroup's cells lie in the order that it meets them.
 */
import {
  bisect,
  type BoundOf,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  SUBGROUP,
} from '../../../compiler/language.js';
import type { DType } from '../../../core/dtype.js';
import { MAX_ENTRIES } from '../../../core/limits.js';
import { sequence } from '../../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { Csr } from '../../levels/csr.js';
import { scanToTotal } from '../../primitives/scan.js';

export const GROUP = 512;
export const [TEAMS, TURNS, QUAD] = [4, 4, 4];
export const BLOCK_ROWS = (GROUP / SUBGROUP) * TURNS * TEAMS;

/** The line of padding. */
export const NO_LINE = 0xff;

/** A workgroup waits for its longest row, which may be only this many times the mean. */
const LONGEST_OVER_MEAN = 2;

export interface Cells {
  readonly rows: number;
  readonly cols: number;
  /** Lines of X a stage. */
  readonly depth: number;
  /** Cell c has the quads from starts[c] up to starts[c + 1]. */
  readonly starts: Indices;
  /** Each entry's line within its stage, and its value. One spare quad follows, so that a loop may read ahead. */
  readonly lines: DeviceBuffer<'u8'>;
  readonly values: DeviceBuffer<DType>;
}

const source = { ptr: input('i32'), idx: input('i32'), rows: int, depth: int, stages: int };

/** One team's entries in a cell, and those of its whole row. */
function entriesOf({ ptr, idx, rows, depth, stages }: BoundOf<typeof source>, cell: Expr, team: Expr | number): Expr[] {
  const [subgroup, stage] = [cell.div(TURNS).div(stages), cell.div(TURNS).rem(stages)];
  const row = subgroup.mul(TURNS).add(cell.rem(TURNS)).mul(TEAMS).add(team);
  const [first, last] = [0, 1].map((k) => ptr.at(row.add(k).min(rows)));
  const [begin, end] = [0, 1].map((k) => bisect(first, last, (at) => idx.at(at).div(depth).ge(stage.add(k))));
  return [begin, end, last.sub(first)];
}

const countKernel = kernel('countQuads', { ...source, starts: output('i32'), longest: output('i32') }, (args, cell) => {
  const teams = sequence(TEAMS).map((team) => entriesOf(args, cell, team));
  const most = (lengths: Expr[]): Expr => lengths.reduce((a, b) => a.max(b));
  args.starts.store(cell, most(teams.map(([begin, end]) => end.sub(begin))).ceilDiv(QUAD));
  args.longest.atomic('max', 0, most(teams.map(([, , length]) => length)));
});

const fillKernel = memo((type: DType) => {
  const params = { ...source, starts: input('i32'), values: input(type), lines: output('u8'), packed: output(type) };
  return kernel('fillQuads', params, (args, item) => {
    const { idx, depth, starts, values, lines, packed } = args;
    const [cell, team] = [item.div(TEAMS), item.rem(TEAMS)];
    const [[begin, end], first] = [entriesOf(args, cell, team), starts.at(cell)];
    forRange(0, starts.at(cell.add(1)).sub(first).mul(QUAD), (step) => {
      const [entry, slot] = [
        begin.add(step),
        first.add(step.div(QUAD)).mul(TEAMS).add(team).mul(QUAD).add(step.rem(QUAD)),
      ];
      lines.store(
        slot,
        choose(entry.lt(end), () => idx.at(entry).rem(depth), NO_LINE),
      );
      packed.store(
        slot,
        choose(entry.lt(end), () => values.at(entry), constant(type, 0)),
      );
    });
  });
});

/** The cells, or undefined if the rows are too uneven. */
export function* packCells(
  job: Job,
  { rows, cols, nnz, ptr, idx, values }: Csr,
  depth: number,
): Steps<Cells | undefined> {
  const stages = Math.ceil(cols / depth);
  const count = (Math.ceil(rows / BLOCK_ROWS) * BLOCK_ROWS * stages) / TEAMS;
  const [starts, longest] = [job.alloc('i32', count + 1), job.zeros('i32', 1)];
  const args = { ptr, idx, rows, depth, stages, starts };
  job.run(countKernel, count, { ...args, longest });
  if ((yield* job.readInt(longest, 0)) * rows > LONGEST_OVER_MEAN * nnz) return undefined;
  const slots = ((yield* scanToTotal(job, starts)) + 1) * TEAMS * QUAD;
  if (slots > MAX_ENTRIES) return undefined;
  const [lines, packed] = [job.zeros('u8', slots), job.zeros(values.type, slots)];
  job.run(fillKernel(values.type), count * TEAMS, { ...args, values, lines, packed });
  return { rows, cols, depth, starts, lines, values: packed };
}
