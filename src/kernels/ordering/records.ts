/** What sequential kernels on patterns have in common. They run on a CPU, with an item for each independent piece. */
import {
  choose,
  type Expr,
  forRange,
  input,
  int,
  type Memory,
  output,
  type Param,
  type Source,
  struct,
  type Variable,
  variable,
  view,
  whileLoop,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

export const NONE = -1;

/** List `i` is `idx[ptr[i] … ptr[i + 1])`. */
export const lists = struct({ ptr: input('i32'), idx: input('i32') });

export function forList({ ptr, idx }: Record<'ptr' | 'idx', Source>, i: Expr, body: (member: Expr) => void): void {
  forRange(ptr.at(i), ptr.at(i.add(1)), (p) => body(idx.at(p)));
}

/** Lists that are visited in a given order are fetched this many turns ahead, and where they start, twice as many. */
const PREFETCH_TURNS = 4;

/** For turn `k` of `count` through the lists in `order`. Returns where the list that it fetches starts. */
export function prefetchList(
  { ptr, idx }: Record<'ptr' | 'idx', Source>,
  order: Pick<Field, 'at'>,
  k: Expr,
  count: Expr,
): Expr {
  const [near, far] = [1, 2].map((times) => order.at(k.add(times * PREFETCH_TURNS).min(count.sub(1))));
  ptr.prefetch(far);
  idx.prefetch(ptr.at(near));
  return ptr.at(near);
}

/** for (i = end − 1; i ≥ 0; i−−) body(i). */
export function forBackwards(end: Expr, body: (i: Expr) => void): void {
  forRange(0, end, (done) => body(end.sub(done).sub(1)));
}

/** Calls `body` with each node of a chain. */
export function forChain(first: Expr, next: Field, body: (i: Expr) => void): void {
  const i = variable(first);
  whileLoop(
    () => i.ne(NONE),
    () => {
      body(i.get());
      i.set(next.at(i));
    },
  );
}

/** counter += amount. Returns what it was. */
export function advance(counter: Variable, amount: Expr | number = 1): Expr {
  const old = counter.get();
  counter.set(old.add(amount));
  return old;
}

/** One integer of each record in a table. */
export class Field {
  constructor(
    readonly table: Memory,
    private readonly size = 1,
    private readonly place = 0,
  ) {}

  placeOf(record: Expr): Expr {
    return this.size === 1 ? record : record.mul(this.size).add(this.place);
  }

  at(record: Expr): Expr {
    return this.table.at(this.placeOf(record));
  }

  store(record: Expr, value: Expr | number): void {
    this.table.store(this.placeOf(record), value);
  }

  prefetch(record: Expr): void {
    this.table.prefetch(this.placeOf(record));
  }

  /** Adds `amount`, and returns what was there. */
  advance(record: Expr, amount: Expr | number = 1): Expr {
    const old = this.at(record);
    this.store(record, old.add(amount));
    return old;
  }
}

/** An array of integers, as a table of one field. */
export const field = view(output('i32'), (table) => new Field(table));

export interface Records<Name extends string> extends Param<Record<Name, Field>, Indices> {
  /** Integers in a record. */
  readonly size: number;
  alloc(job: Job, count: number): Indices;
  /** For the short tables that tell each item its task, and take its answer. */
  upload(job: Job, rows: readonly Readonly<Record<Name, number>>[]): Indices;
  read(job: Job, table: Indices): Steps<Record<Name, number>[]>;
}

/** Scratch with several integers for each node. They lie side by side, so that visiting a node loads one cache line. */
export function records<Name extends string>(...names: Name[]): Records<Name> {
  const fieldsOf = (table: Memory): Record<Name, Field> =>
    Object.fromEntries(names.map((name, k) => [name, new Field(table, names.length, k)])) as Record<Name, Field>;
  return {
    ...view(output('i32'), fieldsOf),
    size: names.length,
    alloc: (job, count) => job.alloc('i32', count * names.length),
    upload: (job, rows) => job.upload('i32', Int32Array.from(rows.flatMap((row) => names.map((name) => row[name])))),
    *read(job, table) {
      const words = yield* job.read(table);
      return sequence(words.length / names.length).map(
        (row) =>
          Object.fromEntries(names.map((name, k) => [name, words[row * names.length + k]])) as Record<Name, number>,
      );
    },
  };
}

/** Every field of one record. */
export function recordAt<Name extends string>(table: Readonly<Record<Name, Field>>, record: Expr): Record<Name, Expr> {
  const fields = Object.entries<Field>(table).map(([name, one]) => [name, one.at(record)]);
  return Object.fromEntries(fields) as Record<Name, Expr>;
}

export function storeRecord<Name extends string>(
  table: Readonly<Record<Name, Field>>,
  record: Expr,
  values: Readonly<Record<Name, Expr>>,
): void {
  for (const name in table) table[name].store(record, values[name]);
}

/** A list that a launch may go without, with no second compile. The body says what stands in for each element. */
export const optional = view(
  struct({ list: input('i32'), isGiven: int }),
  ({ list, isGiven }) =>
    (index: Expr, otherwise: Expr | number): Expr =>
      choose(isGiven.ne(0), () => list.at(index), isGiven.like(otherwise)),
);

/** The argument for `optional`. */
export function ifGiven(job: Job, list: Indices | undefined): { list: Indices; isGiven: number } {
  return { list: list ?? job.alloc('i32', 1), isGiven: Number(list !== undefined) };
}
