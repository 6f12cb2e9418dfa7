/**
 * Sparse × dense for a fairly dense matrix, on a GPU. A workgroup takes a block of rows and a slab of columns. Its rows
 * use each line of X several times, so it copies them to its own memory: a later stage, while it works on this one.
 */
import {
  awaitCopies,
  cast,
  commitCopies,
  startCopy,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  memo,
  type Param,
  struct,
  SUBGROUP,
  unpack,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import { drifts } from '../../../compiler/math/sum.js';
import { bytesOf, type DType } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import type { Capabilities } from '../../../runtime/backend.js';
import type { DeviceBuffer } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { accumulate, PLUS_TIMES } from '../../semiring.js';
import type { ProductKind } from '../../spmv/product.js';
import { type Matrices, type Work, workOn } from '../problem.js';
import { BLOCK_ROWS, type Cells, GROUP, QUAD, RING, TEAMS, TURNS } from './pack.js';

const VECTOR_BYTES = 16;
/** A line of a slab has a vector for each lane of a subgroup, and so several for each thread of a team. */
const TEAM = SUBGROUP / TEAMS;
/** Lines that a workgroup copies with one load a thread. */
const LINES_A_LOAD = GROUP / SUBGROUP;

/** Copying pays if a block uses a line this many times, and the workgroups fill this much of the card's turns. */
const LEAST_USES = 6;
const LEAST_FILL = 0.7;
/** A thread adds a whole row's terms one by one, so in f32 longer rows than this are left to be cut into segments. */
const LONGEST_SINGLE_ROW = 4096;

const widthOf = ({ x }: ProductKind): number => VECTOR_BYTES / bytesOf(x);
const slabsOf = (product: ProductKind, columns: number): number => Math.ceil(columns / widthOf(product) / SUBGROUP);

/** Lines a stage: as many as let the ring fit, with the line for padding. */
export function depthFor({ groupBytes }: Capabilities): number {
  return LINES_A_LOAD * Math.floor((groupBytes / (SUBGROUP * VECTOR_BYTES) - 1) / RING / LINES_A_LOAD);
}

export function suitsStages(
  { capabilities }: Job,
  product: ProductKind,
  { rows, cols, nnz }: CsrIndex,
  { columns, allowed }: Matrices,
): boolean {
  const isPlain = product.x === product.sum && (product.x === 'f32' || product.x === 'f64') && !allowed;
  if (!isPlain || !capabilities.tensorCores || columns % widthOf(product) !== 0) return false;
  if (drifts(product.sum) && nnz > LONGEST_SINGLE_ROW * rows) return false;
  const { workers } = capabilities;
  const turns = Math.ceil((Math.ceil(rows / BLOCK_ROWS) * slabsOf(product, columns)) / workers);
  const fill = (rows * columns) / (turns * workers * BLOCK_ROWS * SUBGROUP * widthOf(product));
  return (BLOCK_ROWS * nnz) / (rows * cols) >= LEAST_USES && fill >= LEAST_FILL;
}

const stagedKernel = memo((product: ProductKind, depth: number) => {
  const width = widthOf(product);
  const slab = SUBGROUP * width;
  const params = {
    work: workOn({ product, masked: false, width, aligned: true }) as Param<Work, Matrices>,
    cells: struct({ rows: int, cols: int, starts: input('i32'), lines: input('u16') }),
    values: input(product.matrix),
    blocks: int,
  };
  return groupKernel('stagedSpmm', { size: GROUP, residents: 1 }, params, (args, group) => {
    const { work, cells, blocks } = args;
    const { columns } = work.args;
    const [lane, ownSubgroup] = [group.thread.and(SUBGROUP - 1), group.thread.shr(Math.log2(SUBGROUP))];
    const [team, member] = [lane.shr(Math.log2(TEAM)), lane.and(TEAM - 1)];
    const subgroup = group.index
      .rem(blocks)
      .mul(GROUP / SUBGROUP)
      .add(ownSubgroup);
    const [firstColumn, stages] = [group.index.div(blocks).mul(slab), cells.cols.ceilDiv(depth)];
    const noLine = RING * depth;
    const held = group.shared(product.x, (noLine + 1) * slab);

    /** Starts to bring in the stage at line `from` of X. Past X's last line it has zeros, and past its last column repeats that. */
    const fetch = (from: Expr): void => {
      const column = firstColumn.add(lane.mul(width)).min(columns.sub(width));
      const target = from.rem(noLine).add(ownSubgroup).mul(slab).add(lane.mul(width));
      for (let down = 0; down < depth; down += LINES_A_LOAD) {
        const line = from.add(ownSubgroup).add(down);
        const source = work.placeOf(line.min(cells.cols.sub(1)), column);
        startCopy(work.args.x, source, held, target.add(down * slab), width, line.lt(cells.cols));
      }
      commitCopies();
    };
    const quadAt = (quad: Expr): [Expr, Value] => {
      const slot = quad.mul(TEAMS).add(team).mul(QUAD);
      return [cells.lines.vectorAt(slot, QUAD, { aligned: true }), args.values.vectorAt(slot, QUAD, { aligned: true })];
    };

    const offsets = sequence(TEAMS).map((k) => k * TEAM * width);
    const sums = sequence(TURNS).map(() => offsets.map(() => variable(work.zeros)));
    const firstCell = subgroup.mul(stages).mul(TURNS);
    const [firstLines, firstValues] = quadAt(cells.starts.at(firstCell));
    const [nextLines, nextValues] = [variable(firstLines), variable(firstValues)];
    const addQuad = (quad: Expr, turn: number): void => {
      const [lines, values] = [unpack(nextLines.get()), unpack(cast(nextValues.get(), product.sum))];
      quadAt(quad.add(1)).forEach((ahead, k) => [nextLines, nextValues][k].set(ahead));
      const addEntry = (line: Expr, value: Value): void => {
        const start = line.mul(slab).add(member.mul(width));
        const elements = offsets.map((offset) => held.vectorAt(start.add(offset), width, { aligned: true }));
        sums[turn].forEach((sum, v) => sum.set(accumulate(product.ring, sum, value, elements[v], true)));
      };
      // Padding is 0 × 0, which an ordinary sum may as well add.
      if (product.ring === PLUS_TIMES) lines.forEach((line, k) => addEntry(line, values[k]));
      else lines.forEach((line, k) => when(line.ne(noLine), () => addEntry(line, values[k])));
    };

    when(group.thread.lt(slab), () => held.store(group.thread.add(noLine * slab), 0));
    for (const stage of sequence(RING - 1)) fetch(stages.like(stage * depth));
    forRange(0, stages, (stage) => {
      const bounds = sequence(TURNS + 1).map((turn) => cells.starts.at(firstCell.add(stage.mul(TURNS)).add(turn)));
      awaitCopies(0);
      group.barrier();
      for (const turn of sequence(TURNS)) {
        // Asked for at the barrier, the copies would hold up every subgroup at once.
        if (turn === 1) fetch(stage.add(RING - 1).mul(depth));
        forRange(bounds[turn], bounds[turn + 1], (quad) => addQuad(quad, turn));
      }
    });
    awaitCopies(0);

    sums.forEach((vectors, turn) =>
      vectors.forEach((sum, v) => {
        const [row, column] = [
          subgroup.mul(TURNS).add(turn).mul(TEAMS).add(team),
          firstColumn.add(member.mul(width)).add(offsets[v]),
        ];
        when(row.lt(cells.rows).and(column.lt(columns)), () => work.finish(row, [column], [sum]));
      }),
    );
  });
});

/** `values` are in the slots of `cells`. */
export function stagedSpmm(
  job: Job,
  product: ProductKind,
  cells: Cells,
  values: DeviceBuffer<DType>,
  work: Matrices,
): void {
  const blocks = Math.ceil(cells.rows / BLOCK_ROWS);
  job.run(stagedKernel(product, cells.depth), blocks * slabsOf(product, work.columns), { work, cells, values, blocks });
}
