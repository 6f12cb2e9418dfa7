/**
 * Sparse × dense for a fairly dense matrix, on a GPU. A workgroup takes a block of rows and a slab of columns. Its rows
 * use each line of X several times, so it copies them to its own memory: the next stage, while it works on this one.
 */
import {
  cast,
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
import { bytesOf } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import type { Capabilities } from '../../../runtime/backend.js';
import type { Job } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { accumulate } from '../../semiring.js';
import { isLargeGpu } from '../../spmv/locality.js';
import type { ProductKind } from '../../spmv/product.js';
import { type Matrices, type Work, workOn } from '../problem.js';
import { BLOCK_ROWS, type Cells, GROUP, NO_LINE, QUAD, TEAMS, TURNS } from './pack.js';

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

/** Lines a stage: as many as let two stages fit. */
export function depthFor({ groupBytes }: Capabilities): number {
  const unit = TURNS * LINES_A_LOAD;
  return unit * Math.floor(Math.min(groupBytes / (2 * SUBGROUP * VECTOR_BYTES), NO_LINE) / unit);
}

export function suitsStages(
  { capabilities }: Job,
  product: ProductKind,
  { rows, cols, nnz }: CsrIndex,
  { columns, allowed }: Matrices,
): boolean {
  const isPlain = product.x === product.sum && (product.x === 'f32' || product.x === 'f64') && !allowed;
  if (!isPlain || !isLargeGpu(capabilities) || columns % widthOf(product) !== 0) return false;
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
    cells: struct({ rows: int, cols: int, starts: input('i32'), lines: input('u8'), values: input(product.matrix) }),
    blocks: int,
  };
  return groupKernel('stagedSpmm', { size: GROUP, residents: 1 }, params, ({ work, cells, blocks }, group) => {
    const { columns } = work.args;
    const [lane, ownSubgroup] = [group.thread.and(SUBGROUP - 1), group.thread.shr(Math.log2(SUBGROUP))];
    const [team, member] = [lane.shr(Math.log2(TEAM)), lane.and(TEAM - 1)];
    const subgroup = group.index
      .rem(blocks)
      .mul(GROUP / SUBGROUP)
      .add(ownSubgroup);
    const [firstColumn, stages] = [group.index.div(blocks).mul(slab), cells.cols.ceilDiv(depth)];
    const held = group.shared(product.x, 2 * depth * slab);
    const halfOf = (stage: Expr): Expr => stage.and(1).mul(depth * slab);

    /** Asks for a turn's part of a stage, and gives the function that stores it. Past X's edges, the last is repeated. */
    const fetch = (stage: Expr, turn: number): (() => void) => {
      const loads = depth / TURNS / LINES_A_LOAD;
      const lines = sequence(loads).map((k) => ownSubgroup.add((turn * loads + k) * LINES_A_LOAD));
      const column = firstColumn.add(lane.mul(width)).min(columns.sub(width));
      const vectors = lines.map((line) =>
        work.elementsAt(work.placeOf(stage.mul(depth).add(line).min(cells.cols.sub(1)), column)),
      );
      return () =>
        lines.forEach((line, k) =>
          held.store(halfOf(stage).add(line.mul(slab)).add(lane.mul(width)), vectors[k], { aligned: true }),
        );
    };
    const quadAt = (quad: Expr): [Expr, Value] => {
      const slot = quad.mul(TEAMS).add(team).mul(QUAD);
      return [
        cells.lines.vectorAt(slot, QUAD, { aligned: true }),
        cells.values.vectorAt(slot, QUAD, { aligned: true }),
      ];
    };

    const offsets = sequence(TEAMS).map((k) => k * TEAM * width);
    const sums = sequence(TURNS).map(() => offsets.map(() => variable(work.zeros)));
    const firstCell = subgroup.mul(stages).mul(TURNS);
    const [firstLines, firstValues] = quadAt(cells.starts.at(firstCell));
    const [nextLines, nextValues] = [variable(firstLines), variable(firstValues)];
    const addQuad = (quad: Expr, origin: Expr, turn: number): void => {
      const [lines, values] = [unpack(nextLines.get()), unpack(cast(nextValues.get(), product.sum))];
      quadAt(quad.add(1)).forEach((ahead, k) => [nextLines, nextValues][k].set(ahead));
      const addEntry = (line: Expr, value: Value): void => {
        const start = origin.add(line.mul(slab));
        const elements = offsets.map((offset) => held.vectorAt(start.add(offset), width, { aligned: true }));
        sums[turn].forEach((sum, v) => sum.set(accumulate(product.ring, sum, value, elements[v], true)));
      };
      lines.forEach((line, k) => when(line.ne(NO_LINE), () => addEntry(line, values[k])));
    };

    for (const store of sequence(TURNS).map((turn) => fetch(stages.like(0), turn))) store();
    forRange(0, stages, (stage) => {
      const bounds = sequence(TURNS + 1).map((turn) => cells.starts.at(firstCell.add(stage.mul(TURNS)).add(turn)));
      const origin = halfOf(stage).add(member.mul(width));
      group.barrier();
      for (const turn of sequence(TURNS)) {
        const store = fetch(stage.add(1), turn);
        forRange(bounds[turn], bounds[turn + 1], (quad) => addQuad(quad, origin, turn));
        store();
      }
    });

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

export function stagedSpmm(job: Job, product: ProductKind, cells: Cells, work: Matrices): void {
  const blocks = Math.ceil(cells.rows / BLOCK_ROWS);
  job.run(stagedKernel(product, cells.depth), blocks * slabsOf(product, work.columns), { work, cells, blocks });
}
