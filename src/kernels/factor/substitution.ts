/** Solving with factors. An item is `lanes` right-hand sides, which share each load of the factor. */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  pack,
  type Source,
  splat,
  struct,
  unpack,
  type Value,
  variable,
  workerIndex,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { bothWays } from './left-looking.js';
import { type FactorType, forStrips, indices, type Panel, panelAt, panelLayout, roughSize } from './panels.js';

/** Where U is: it is D·Lᴴ; or its transpose is in panels like L's; or it is stored by columns. */
export type UpperForm = 'adjoint' | 'panels' | 'columns';

/** Columns of a panel taken at once, which saves loads of the solution and overlaps the sums. */
const BLOCKS = [4, 2, 1];

const parameters = memo((type: FactorType) => ({
  factors: struct({
    panels: panelLayout,
    panelCount: int,
    values: input(type),
    pivots: input(type),
    rowOrder: indices,
    columnOrder: indices,
    exchanges: indices,
    upperBase: int,
    upper: struct({ ptr: indices, idx: indices, values: input(type) }),
  }),
  n: int,
  /** The columns of `b` and `x`, which are stored by rows. */
  count: int,
  b: input(type),
  x: output(type),
  /** Scratch: n·lanes values for each thread, or for each item if there are fewer of those. */
  scratch: output(type),
  sharesScratch: int,
}));

type Factors = BoundOf<ReturnType<typeof parameters>>['factors'];

/** The unknowns of one item, in the order of elimination. */
interface Unknowns {
  at(row: Expr): Value;
  set(row: Expr, value: Value): void;
}

/** The item's columns of a row of `matrix`. Lanes past the last column repeat it. */
function rowOf(matrix: Source<Value>, row: Expr, count: Expr, columns: readonly Expr[]): Value {
  return pack(columns.map((column) => matrix.at(row.mul(count).add(column))));
}

function columnsOf(item: Expr, lanes: number, count: Expr): Expr[] {
  return sequence(lanes).map((lane) => item.mul(lanes).add(lane).min(count.sub(1)));
}

function forward(values: Source<Value>, panel: Panel, y: Unknowns): void {
  forStrips(0, panel.width, BLOCKS, (k, size) => {
    const solved: Value[] = [];
    const reduced = (i: Expr, row: Expr): Value =>
      solved.reduce((rest, known, c) => rest.sub(known.mul(values.at(panel.at(i, k.add(c))))), y.at(row));
    for (const c of sequence(size)) {
      const row = panel.first.add(k).add(c);
      solved.push(reduced(k.add(c), row));
      y.set(row, solved[c]);
    }
    forRange(k.add(size), panel.height, (i) => y.set(panel.row(i), reduced(i, panel.row(i))));
  });
}

function backward({ values, pivots }: Factors, panel: Panel, hermitian: boolean, y: Unknowns): void {
  const entry = (i: Expr, k: Expr): Value => (hermitian ? values.at(panel.at(i, k)).conj() : values.at(panel.at(i, k)));
  forStrips(0, panel.width, BLOCKS, (done, size) => {
    const k = panel.width.sub(done).sub(size);
    const rests = sequence(size).map((c) => {
      const row = panel.first.add(k).add(c);
      return variable(hermitian ? y.at(row).div(pivots.at(row).parts[0]) : y.at(row));
    });
    const subtract = (i: Expr, known: Value, columns: number): void =>
      rests.slice(0, columns).forEach((rest, c) => rest.set(rest.sub(known.mul(entry(i, k.add(c))))));
    forRange(k.add(size), panel.height, (i) => subtract(i, y.at(panel.row(i)), size));
    for (const c of sequence(size).reverse()) {
      const row = panel.first.add(k).add(c);
      const solved = hermitian ? rests[c].get() : divide(rests[c].get(), pivots.at(row));
      y.set(row, solved);
      subtract(k.add(c), solved, c);
    }
  });
}

function divide(vector: Value, pivot: Value): Value {
  return pivot.parts.length === 1 ? vector.div(pivot) : vector.mul(pivot.like(1).div(pivot));
}

function backwardByColumns({ upper, pivots }: Factors, j: Expr, y: Unknowns): void {
  const solved = divide(y.at(j), pivots.at(j));
  y.set(j, solved);
  forRange(upper.ptr.at(j), upper.ptr.at(j.add(1)), (q) => {
    const row = upper.idx.at(q);
    y.set(row, y.at(row).sub(solved.mul(upper.values.at(q))));
  });
}

/** x += A⁻¹·b. */
export const substitute = memo((type: FactorType, form: UpperForm, lanes: number) =>
  kernel('substitute', parameters(type), (args, item) => {
    const { factors, n, count } = args;
    const { panels, panelCount } = factors;
    const [x, scratch] = [args.x, args.scratch] as Memory<Value>[];
    const base = args.sharesScratch.eq(0).select(item, workerIndex()).mul(n);
    const y: Unknowns = {
      at: (row) => scratch.vectorAt(base.add(row).mul(lanes), lanes),
      set: (row, value) => scratch.store(base.add(row).mul(lanes), value),
    };
    const columns = columnsOf(item, lanes, count);
    forRange(0, n, (k) => y.set(k, rowOf(args.b, factors.rowOrder.at(k), count, columns)));

    forRange(0, panelCount, (p) => {
      const panel = panelAt(panels, p);
      if (form === 'panels') {
        forRange(panel.first, panel.first.add(panel.width), (row) => {
          const other = factors.exchanges.at(row);
          const [first, second] = [y.at(row), y.at(other)];
          y.set(row, second);
          y.set(other, first);
        });
      }
      forward(factors.values, panel, y);
    });

    forRange(0, form === 'columns' ? n : panelCount, (done) => {
      if (form === 'columns') return backwardByColumns(factors, n.sub(done).sub(1), y);
      const panel = panelAt(panels, panelCount.sub(done).sub(1), form === 'panels' ? factors.upperBase : 0);
      backward(factors, panel, form === 'adjoint', y);
    });

    forRange(0, n, (k) => {
      const row = factors.columnOrder.at(k);
      const sum = rowOf(x, row, count, columns).add(y.at(k));
      unpack(sum).forEach((value, lane) => x.store(row.mul(count).add(columns[lane]), value));
    });
  }),
);

/** r = b − A·x, and for each column the backward error ‖r‖ / ‖ |A|·|x| + |b| ‖, in the largest entries. */
export const residual = memo((type: FactorType, lanes: number) =>
  kernel(
    'residual',
    { A: bothWays(type), n: int, count: int, b: input(type), x: input(type), r: output(type), errors: output('f64') },
    ({ A, n, count, b, x, r, errors }, item) => {
      const columns = columnsOf(item, lanes, count);
      const [worst, scale] = [0, 0].map(() => variable(splat(constant('f64', 0), lanes)));
      forRange(0, n, (row) => {
        const rest = variable(rowOf(b, row, count, columns));
        const bound = variable(roughSize(rest));
        forRange(A.rows.ptr.at(row), A.rows.ptr.at(row.add(1)), (q) => {
          const term = rowOf(x, A.rows.idx.at(q), count, columns).mul(A.values.at(q));
          rest.set(rest.sub(term));
          bound.set(bound.add(roughSize(term)));
        });
        unpack<Value>(rest).forEach((value, lane) => r.store(row.mul(count).add(columns[lane]), value));
        worst.set(worst.max(roughSize(rest)));
        scale.set(scale.max(bound));
      });
      unpack<Expr>(worst.eq(0).select(worst.get(), worst.div(scale))).forEach((error, lane) =>
        errors.store(columns[lane], error),
      );
    },
  ),
);
