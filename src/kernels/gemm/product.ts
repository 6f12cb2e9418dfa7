/** A `Problem` as a kernel sees it: what all the dense products share, from finding an element to scaling a result. */
import {
  type BoundOf,
  cast,
  constant,
  type Expr,
  input,
  int,
  list,
  type Memory,
  output,
  pack,
  type Param,
  scalar,
  type Source,
  splat,
  struct,
  unpack,
  type Value,
  variable,
  view,
  when,
} from '../../compiler/language.js';
import { computeOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { scaled } from '../semiring.js';
import type { GemmForm, GemmProblem, SumType } from './problem.js';

/** One matrix of A or B. */
export class FactorView {
  constructor(
    readonly source: Source<Value>,
    private readonly sumType: SumType,
    readonly linesAlongDepth: boolean,
    private readonly start: Expr,
    private readonly stride: Expr,
    /** The lengths of the outer axis and of the depth. */
    readonly extents: readonly [outer: Expr, depth: Expr],
  ) {}

  /** Puts (outer, depth) in the order (which line, where on it), or back again. */
  orient<T>(pair: readonly [T, T]): readonly [T, T] {
    return this.linesAlongDepth ? pair : [pair[1], pair[0]];
  }

  indexOf(outer: Expr, depth: Expr): Expr {
    const [line, along] = this.orient([outer, depth]);
    return this.start.add(line.mul(this.stride)).add(along);
  }

  contains(outer: Expr, depth: Expr): Expr {
    return outer.lt(this.extents[0]).and(depth.lt(this.extents[1]));
  }

  /** An element, or `lanes` of them from there along its line. */
  at(outer: Expr, depth: Expr, lanes = 1, aligned = lanes === 1): Value {
    return cast(this.source.vectorAt(this.indexOf(outer, depth), lanes, { aligned }), this.sumType);
  }
}

function fieldsOf({ factorType, resultType, batchRank }: GemmForm): Fields {
  const factor = struct({ buffer: input(factorType), stride: int, offset: int });
  const axis = struct({ size: int, a: int, b: int, c: int, depth: int });
  const weight = scalar(computeOf(resultType));
  return {
    m: int,
    n: int,
    k: int,
    span: int,
    a: factor,
    b: factor,
    alpha: weight,
    beta: weight,
    c: struct({ buffer: output(resultType), offset: int, rowStride: int, columnStride: int }),
    batch: list(sequence(batchRank).map(() => axis)),
  };
}

type Fields = Record<'m' | 'n' | 'k' | 'span', Param<Expr>> &
  Record<'a' | 'b', Param<{ buffer: Source<Value>; stride: Expr; offset: Expr }>> &
  Record<'alpha' | 'beta', Param<Value>> & {
    c: Param<{ buffer: Memory<Value>; offset: Expr; rowStride: Expr; columnStride: Expr }>;
    batch: Param<Record<'size' | 'a' | 'b' | 'c' | 'depth', Expr>[]>;
  };

/** The sums of C's elements from (row, column) on. A run of several needs C's rows to be contiguous. */
export interface GemmRun {
  readonly row: Expr;
  readonly column: Expr;
  readonly sums: Value;
}

/** How many runs of C a GPU's thread asks for before it waits. More would not fit in its registers beside the sums. */
const LOADS_IN_FLIGHT = 8;

/** One product of the batch. */
export class GemmProduct {
  readonly a: FactorView;
  readonly b: FactorView;
  /** The number of terms in each sum. */
  readonly depth: Expr;
  private readonly resultStart: Expr;

  constructor(
    readonly form: GemmForm,
    private readonly args: BoundOf<Fields>,
    index: Expr,
  ) {
    const { m, n, k, span, a, b, batch } = args;
    let rest = index;
    const position = batch.map(() => index);
    for (let axis = batch.length - 1; axis > 0; axis--) {
      position[axis] = rest.rem(batch[axis].size);
      rest = rest.div(batch[axis].size);
    }
    position[0] = rest;
    const moved = (name: 'a' | 'b' | 'c' | 'depth'): Expr =>
      batch.map((axis, level) => position[level].mul(axis[name])).reduce((sum, step) => sum.add(step));
    const start = (name: 'a' | 'b' | 'c'): Expr => moved(name).add(args[name].offset);

    this.depth = k.sub(moved('depth')).min(span);
    this.a = new FactorView(a.buffer, form.sumType, form.aAlongDepth, start('a'), a.stride, [m, this.depth]);
    this.b =
      form.bAlongDepth === undefined
        ? this.a
        : new FactorView(b.buffer, form.sumType, form.bAlongDepth, start('b'), b.stride, [n, this.depth]);
    this.resultStart = start('c');
  }

  zero(lanes = 1): Value {
    return splat<Value>(constant(this.form.sumType, 0), lanes);
  }

  /** Loads B's element at `depth` in a column, or `lanes` from there, to multiply values by. */
  weight(depth: Expr, lanes = 1, column = constant('i32', 0)): (value: Value) => Value {
    if (this.form.bAlongDepth === undefined) return (value) => value;
    const weight = this.b.at(column, depth, lanes);
    return (value) => value.mul(weight);
  }

  /** Finishes one element of C, given its sum, unless it lies outside C. */
  store(row: Expr, column: Expr | number, sum: Value): void {
    this.storeRuns([{ row, column: row.like(column), sums: sum }], true);
  }

  /** Finishes a run that lies wholly inside C, at any alignment. */
  storeInside(run: GemmRun): void {
    this.update([run], false, (_, act) => act());
  }

  /** Finishes runs, and drops the elements that lie outside C. Say if C's rows are `aligned` for runs so long. */
  storeRuns(runs: readonly GemmRun[], aligned: boolean): void {
    const { m, n } = this.args;
    const pieces = aligned
      ? runs
      : runs.flatMap(({ row, column, sums }) =>
          unpack(sums).map((sum, lane) => ({ row, column: column.add(lane), sums: sum })),
        );
    for (let first = 0; first < pieces.length; first += LOADS_IN_FLIGHT) {
      const some = pieces.slice(first, first + LOADS_IN_FLIGHT);
      const inside = some.map(({ row, column }) => row.lt(m).and(column.lt(n)));
      this.update(some, true, (k, act) => when(inside[k], act));
    }
  }

  /** All the loads come before any store, so that they wait for memory together. */
  private update(runs: readonly GemmRun[], aligned: boolean, ifInside: (k: number, act: () => void) => void): void {
    const { c, alpha, beta } = this.args;
    const places = runs.map(({ row, column, sums }) =>
      this.resultStart.add(row.mul(c.rowStride)).add(sums.lanes === 1 ? column.mul(c.columnStride) : column),
    );
    const results = runs.map(({ sums }) => variable(scaled(alpha, cast(sums, this.form.resultType))));
    when(beta.ne(0), () => {
      const olds = results.map((result) => variable(result.like(0)));
      olds.forEach((old, k) => ifInside(k, () => old.set(c.buffer.vectorAt(places[k], old.lanes, { aligned }))));
      results.forEach((result, k) => result.set(result.add(scaled(beta, olds[k]))));
    });
    results.forEach((result, k) => ifInside(k, () => c.buffer.store(places[k], result.get(), { aligned })));
  }
}

/** Every product of the batch. */
export class Products {
  readonly m: Expr;
  readonly n: Expr;

  constructor(
    private readonly form: GemmForm,
    private readonly args: BoundOf<Fields>,
  ) {
    ({ m: this.m, n: this.n } = args);
  }

  /**
   * Tile `index` of the whole batch: its product, and its first row and column. Tiles are numbered down each column
   * of a band of `band` rows of them, so that those which run together share both their factors in the cache.
   */
  tile(
    index: Expr,
    rows: Expr | number,
    columns: Expr | number,
    band = 1,
  ): { product: GemmProduct; top: Expr; left: Expr } {
    const [down, across] = [this.m.ceilDiv(rows), this.n.ceilDiv(columns)];
    const [which, tile] = [index.div(down.mul(across)), index.rem(down.mul(across))];
    const bandTop = tile.div(across).div(band).mul(band);
    const [height, inBand] = [down.sub(bandTop).min(band), tile.sub(bandTop.mul(across))];
    return {
      product: new GemmProduct(this.form, this.args, which),
      top: bandTop.add(inBand.rem(height)).mul(rows),
      left: inBand.div(height).mul(columns),
    };
  }
}

export function products(form: GemmForm): Param<Products, GemmProblem> {
  return view(struct(fieldsOf(form)), (args) => new Products(form, args)) as Param<Products, GemmProblem>;
}

/** `lanes` elements along a factor's line, with zeros for those outside it. Unless `aligned`, each is fetched alone. */
export function paddedAt(
  factor: FactorView,
  zero: Value,
  [outer, depth]: readonly [Expr, Expr],
  aligned: boolean,
): Value {
  const [line, along] = factor.orient([outer, depth]);
  const [lines, length] = factor.orient(factor.extents);
  const [first, room] = [factor.indexOf(outer, depth), line.lt(lines).select(length.sub(along), 0)];
  const pieces = (aligned ? [zero] : unpack(zero)).map((none, lane) => {
    const value = variable(none);
    const load = (): Value => factor.source.vectorAt(first.add(lane), none.lanes, { aligned: true });
    when(room.gt(lane), () => value.set(cast(load(), none.type)));
    return value.get();
  });
  return pack(pieces);
}
