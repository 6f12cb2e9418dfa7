/**
 * Sparse × dense in f16, from pairs. As in ../tensor.ts, a zero that is not stored shows only as a NaN, and each NaN is
 * summed again from its row's entries.
 */
import {
  type Expr,
  groupKernel,
  input,
  int,
  memo,
  PAIRED_DEPTH,
  PANEL,
  PANEL_RUN,
  PANEL_SIDE,
  PanelStore,
  type Param,
  type Source,
  struct,
  TEAM,
  TeamSums,
  unpack,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import { inAnyLane } from '../../../compiler/math/float.js';
import { forTerms } from '../../../compiler/math/sum.js';
import type { DType } from '../../../core/dtype.js';
import { MAX_ENTRIES } from '../../../core/limits.js';
import { sequence } from '../../../core/shape.js';
import type { DeviceBuffer } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import { runsOf } from '../../gemm/gpu-tensor.js';
import { forSlices } from '../../gemm/ring.js';
import type { Csr, CsrIndex } from '../../levels/csr.js';
import type { ProductKind } from '../../spmv/product.js';
import { type Matrices, type Work, workOn } from '../problem.js';
import { BLOCK_ROWS, mostPaired, type Pairs, PANEL_WORDS } from './pack.js';

/** A workgroup's tile is a block of rows by this many columns, which brings in as many bytes of X as of A. */
const COLUMNS = 128;
const TEAMS = 2;
const RING = { depth: PAIRED_DEPTH, stages: 3 };
/** Panels of each factor in a stage. */
const PANELS = { a: BLOCK_ROWS / PANEL_SIDE, b: (PAIRED_DEPTH * COLUMNS) / PANEL };
const RING_PANELS = RING.stages * (PANELS.a + PANELS.b);
const RUNS_A_LINE = PANEL_SIDE / PANEL_RUN;

/** The tiles must fill this much of the card's turns. Otherwise a dense product's smaller ones are quicker. */
const LEAST_FILL = 0.7;

const tilesIn = (rows: number, columns: number): number => Math.ceil(rows / BLOCK_ROWS) * Math.ceil(columns / COLUMNS);

/** For a product that suits tensor cores. */
export function suitsPairs({ capabilities }: Job, { rows, cols }: CsrIndex, { columns }: Matrices): boolean {
  const { workers, groupBytes, pairedProducts } = capabilities;
  const room = Math.ceil(tilesIn(rows, columns) / workers) * workers * BLOCK_ROWS * COLUMNS;
  if (!pairedProducts || 2 * PANEL * RING_PANELS > groupBytes) return false;
  return rows * columns >= LEAST_FILL * room && mostPaired(rows, cols) <= MAX_ENTRIES;
}

/** A run of sums, with each NaN summed again. */
function withoutFalseNaNs(work: Work, ptr: Source, row: Expr, column: Expr, sums: Value): Value {
  const mended = variable(sums);
  const sumAgain = (): void => {
    const again = variable(work.zeros);
    forTerms([again], ptr.at(row), ptr.at(row.add(1)), (entry) => {
      const elements = work.elementsAt(work.placeOf(work.args.matrix.idx.at(entry), column));
      again.set(elements.mulAdd(work.valueAt(entry), again));
    });
    mended.set(sums.isNaN().select<Value>(again, sums));
  };
  when(inAnyLane(sums.isNaN()), sumAgain);
  return mended;
}

const pairedKernel = memo((product: ProductKind) => {
  const params = {
    work: workOn({ product, masked: false, width: PANEL_RUN, aligned: true }) as Param<
      Work,
      Matrices & { matrix: Csr }
    >,
    matrix: struct({ rows: int, cols: int, ptr: input('i32') }),
    values: input('f16'),
    pairs: struct({ places: input('i32'), depth: int, extra: int, lines: input('i32') }),
  };
  return groupKernel('pairedSpmm', { size: TEAMS * TEAM, residents: 1 }, params, (args, group) => {
    const { work, matrix, values, pairs } = args;
    const [{ thread }, { x, columns }] = [group, work.args];
    const [across, end] = [columns.ceilDiv(COLUMNS), pairs.depth.add(pairs.extra)];
    const [block, left] = [group.index.div(across), group.index.rem(across).mul(COLUMNS)];
    const store = new PanelStore(RING_PANELS);
    const slabs = PANELS.a / TEAMS;
    const sums = new TeamSums(slabs * PANEL_SIDE, COLUMNS);
    // The assembler learns from a shuffle that a subgroup shares a value.
    const firstSlab = group.shuffle('index', thread.div(TEAM), 0).mul(slabs);
    const panelsIn = (stage: Expr): Expr[] => [0, PANELS.a].map((k) => stage.mul(PANELS.a + PANELS.b).add(k));
    /** Where the stage at a depth starts, among A's panels. */
    const storedAt = (from: Expr): Expr =>
      block
        .mul(end.shr(Math.log2(PAIRED_DEPTH)))
        .add(from.shr(Math.log2(PAIRED_DEPTH)))
        .mul(PANELS.a);

    const [ownLine, run] = [thread.shr(Math.log2(RUNS_A_LINE)), thread.and(RUNS_A_LINE - 1)];
    const [linesAtOnce, always] = [group.size / RUNS_A_LINE, thread.like(0).eq(0)];
    // Past X's last line or column, that one is repeated. A has only zeros for such lines.
    const starts = sequence(COLUMNS / PANEL_SIDE).map((k) =>
      left
        .add(run.mul(PANEL_RUN))
        .add(k * PANEL_SIDE)
        .min(columns.sub(PANEL_RUN)),
    );

    function copy(from: Expr, stage: Expr): void {
      const [a, b] = panelsIn(stage).map((panel) => panel.mul(PANEL_SIDE).add(ownLine));
      const copyStage = (lineAt: (depth: Expr) => Expr): void => {
        const downs = sequence(PAIRED_DEPTH / linesAtOnce).map((k) => k * linesAtOnce);
        const lines = downs.map((down) => lineAt(from.add(ownLine).add(down)));
        const first = storedAt(from).mul(PANEL).add(thread.mul(PANEL_RUN));
        for (let line = 0; line < BLOCK_ROWS; line += linesAtOnce)
          store.startCopy(a.add(line), run, values, first.add(line * PANEL_SIDE), always);
        downs.forEach((down, j) =>
          starts.forEach((start, k) => {
            const target = Math.floor(down / PANEL_SIDE) * COLUMNS + k * PANEL_SIDE + (down % PANEL_SIDE);
            store.startCopy(b.add(target), run, x, work.placeOf(lines[j], start), always);
          }),
        );
      };
      const spilled = (depth: Expr): Expr => pairs.lines.at(block.mul(pairs.extra).add(depth.sub(pairs.depth)));
      when(
        from.lt(pairs.depth),
        () => copyStage((depth) => depth.min(matrix.cols.sub(1))),
        () => when(from.lt(end), () => copyStage(spilled)),
      );
    }

    const placesAt = (from: Expr): Expr[] =>
      sequence(slabs).flatMap((slab) => {
        const panel = storedAt(from).add(firstSlab).add(slab);
        const first = panel.mul(PANEL_WORDS).add(thread.and(TEAM - 1).mul(2));
        return unpack(pairs.places.vectorAt(first, 2, { aligned: true }).to('u32'));
      });
    const [reached, places] = [variable(0), placesAt(thread.like(0)).map((word) => variable(word))];
    forSlices(group, end, RING, copy, (stage, refill) => {
      const [a, b] = panelsIn(stage);
      reached.set(reached.add(PAIRED_DEPTH).min(end.sub(PAIRED_DEPTH)));
      const upcoming = placesAt(reached.get());
      const factors = [
        { first: a.add(firstSlab), linesAlongDepth: true },
        { first: b, linesAlongDepth: false },
      ] as const;
      sums.startProduct(store, ...factors, places);
      refill();
      sums.awaitProducts(0);
      places.forEach((word, k) => word.set(upcoming[k]));
    });

    const top = block.mul(BLOCK_ROWS).add(firstSlab.mul(PANEL_SIDE));
    for (const { row, column, sums: run } of runsOf(group, sums, [top, left], PANEL_RUN)) {
      when(row.lt(matrix.rows).and(column.lt(columns)), () =>
        work.finish(row, [column], [withoutFalseNaNs(work, matrix.ptr, row, column, run)]),
      );
    }
  });
});

/** `values` are in the slots of `pairs`. */
export function pairedSpmm(
  job: Job,
  product: ProductKind,
  matrix: Csr,
  pairs: Pairs,
  values: DeviceBuffer<DType>,
  matrices: Matrices,
): void {
  const { x, y, alpha, beta, columns } = matrices;
  const work = { matrix, x, y, alpha, beta, columns };
  job.run(pairedKernel(product), tilesIn(matrix.rows, columns), { work, matrix, values, pairs });
}
