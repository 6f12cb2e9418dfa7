/** What sequential kernels on patterns have in common. They run as one item on a CPU, in place on host arrays. */
import {
  type Expr,
  forRange,
  input,
  type Memory,
  output,
  type Param,
  type Source,
  struct,
  type Variable,
  view,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

export const NONE = -1;

/** What long host work yields between launches: a place where its driver may let the event loop turn, or give up. */
export const BREAK: Promise<void> = Promise.resolve();

/** List `i` is `idx[ptr[i] … ptr[i + 1])`. In a graph, it holds the neighbours of vertex `i`, and perhaps `i`. */
export interface Lists {
  readonly ptr: Int32Array;
  readonly idx: Int32Array;
}

export function listCount({ ptr }: Lists): number {
  return ptr.length - 1;
}

export const lists = struct({ ptr: input('i32'), idx: input('i32') });

export function forList({ ptr, idx }: Record<'ptr' | 'idx', Source>, i: Expr, body: (member: Expr) => void): void {
  forRange(ptr.at(i), ptr.at(i.add(1)), (p) => body(idx.at(p)));
}

/** for (i = end − 1; i ≥ 0; i−−) body(i). */
export function forBackwards(end: Expr, body: (i: Expr) => void): void {
  forRange(0, end, (done) => body(end.sub(done).sub(1)));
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
    private readonly table: Memory,
    private readonly size = 1,
    private readonly place = 0,
  ) {}

  at(record: Expr): Expr {
    return this.table.at(record.mul(this.size).add(this.place));
  }

  store(record: Expr, value: Expr | number): void {
    this.table.store(record.mul(this.size).add(this.place), value);
  }

  prefetch(record: Expr): void {
    this.table.prefetch(record.mul(this.size).add(this.place));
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
  alloc(job: Job, count: number): Indices;
}

/** Scratch with several integers for each node. They lie side by side, so that visiting a node loads one cache line. */
export function records<Name extends string>(...names: Name[]): Records<Name> {
  const fieldsOf = (table: Memory): Record<Name, Field> =>
    Object.fromEntries(names.map((name, k) => [name, new Field(table, names.length, k)])) as Record<Name, Field>;
  return { ...view(output('i32'), fieldsOf), alloc: (job, count) => job.alloc('i32', count * names.length) };
}

/** Host arrays as a kernel's arguments. Whatever it writes to them is there when it returns. */
export function adoptAll<K extends string>(job: Job, arrays: Readonly<Record<K, Int32Array>>): Record<K, Indices> {
  const buffers = {} as Record<K, Indices>;
  for (const name in arrays) buffers[name] = job.adopt('i32', arrays[name]);
  return buffers;
}
