/** Sorts the rows of a sparse product into bins, by the method that suits each on a GPU, as in spECK (Parger et al., 2020). */
import {
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  list,
  memo,
  output,
  pack,
  type Source,
  SUBGROUP,
  unpack,
  variable,
  when,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { type BoundPatterns, type Patterns, patternsParam } from './factors.js';

/** One thread merges up to so many rows of B, with up to so many entries between them. */
export const MERGED = { ways: 8, products: 64 };

/** A workgroup gathers the columns in a hash table or a bitmap of so many words. */
export interface Gathering {
  readonly kind: 'hash' | 'bitmap';
  readonly words: number;
  readonly threads: number;
}

type Method = { readonly kind: 'merge' } | Gathering;

/** Clearing and reading so many words of a bitmap cost about as much as hashing and sorting one product. */
const WORDS_A_PRODUCT = 8;
/** Past so many products for each of its threads, a row should have a larger workgroup. */
const PRODUCTS_A_THREAD = 256;
/** The share of a hash table that may fill. */
const LOAD = 0.75;

/** A row takes the first that suits it, or else the last. Larger tables would leave a multiprocessor few workgroups. */
const methodsOn = memo(({ groupBytes }: Capabilities): Method[] => {
  const all: Method[] = [
    { kind: 'merge' },
    { kind: 'bitmap', words: 1024, threads: SUBGROUP },
    { kind: 'hash', words: 1024, threads: SUBGROUP },
    { kind: 'bitmap', words: 2048, threads: 256 },
    { kind: 'hash', words: 4096, threads: 128 },
    { kind: 'bitmap', words: 8192, threads: 256 },
    { kind: 'hash', words: 16384, threads: 256 },
  ];
  // A table may take half of the workgroup's memory. The walk over the products needs the rest.
  const fitting = all.filter((method) => method.kind === 'merge' || method.words <= groupBytes / 8);
  return [...fitting, fitting.findLast(({ kind }) => kind === 'bitmap') as Method];
});

const BINS = 8;
/** Where there is a tally for each bin, the next one is of all the rows in them. A workgroup tallies its long rows too. */
const [LISTED, LONG] = [BINS, BINS + 1];

/** What is kept of a row: its products, the least and the most of their columns, and its number. */
const RECORD = 4;
const wordsAt = (records: Source, at: Expr): Expr =>
  records.vectorAt(at.to('u32').mul(RECORD), RECORD, { aligned: true });

export type RowRecord = Record<'products' | 'least' | 'most' | 'row', Expr>;

export function recordAt(records: Source, at: Expr): RowRecord {
  const [products, least, most, row] = unpack(wordsAt(records, at));
  return { products, least, most, row };
}

const GROUP = 256;
/** A thread measures so many of its row's entries. A team of threads takes the rest. */
const OWN_ENTRIES = 32;

function measure({ a, b }: BoundPatterns, begin: Expr, end: Expr, step: number): Expr[] {
  const [products, least, most] = [variable(0), variable(MAX_AXIS), variable(0)];
  function add(inA: Expr): void {
    const inner = a.idx.at(inA);
    const [from, to] = [b.ptr.at(inner), b.ptr.at(inner.add(1))];
    products.set(products.add(to.sub(from)));
    when(to.gt(from), () => {
      least.set(least.min(b.idx.at(from)));
      most.set(most.max(b.idx.at(to.sub(1))));
    });
  }
  forRange(begin, end, add, step);
  return [products, least, most];
}

function binOf(methods: readonly Method[], ways: Expr, outputs: Expr, [products, least, most]: readonly Expr[]): Expr {
  const words = most.sub(least).shr(5).add(1);
  function suits(method: Method): Expr {
    if (method.kind === 'merge') return ways.le(MERGED.ways).and(products.max(outputs).le(MERGED.products));
    if (method.kind === 'hash') return products.le(LOAD * method.words);
    const isSmallEnough = products.le(method.threads === SUBGROUP ? SUBGROUP * PRODUCTS_A_THREAD : MAX_AXIS);
    return words.le(method.words).and(words.div(WORDS_A_PRODUCT).le(products)).and(isSmallEnough);
  }
  const last = constant('i32', methods.length - 1);
  return methods.slice(0, -1).reduceRight((later, method, bin) => suits(method).select(bin, later), last);
}

/** Rows take their places in a bin as they arrive, which no result depends on. */
const measureKernel = memo((methods: readonly Method[], isMasked: boolean) => {
  const results = { records: output('i32'), places: output('i32'), sizes: output('i32') };
  const params = { ...patternsParam, rows: int, mask: input('i32'), ...results };
  return groupKernel('measureProductRows', GROUP, params, (args, group) => {
    const [{ a, rows, mask, records, places, sizes }, { thread }] = [args, group];
    const first = group.index.mul(GROUP);
    const [row, next] = [0, 1].map((side) => first.add(thread.add(side).min(rows.sub(first))));
    const [begin, end] = [a.ptr.at(row), a.ptr.at(next)];
    const [long, ...totals] = [0, 1, 2, 3].map(() => group.shared('i32', GROUP));
    const tallies = group.shared('i32', LONG + 1);
    when(thread.le(LONG), () => tallies.store(thread, 0));
    group.barrier();

    const own = measure(args, begin, begin.add(end.sub(begin).min(OWN_ENTRIES)), 1);
    own.forEach((value, k) => totals[k].store(thread, value));
    when(end.sub(begin).gt(OWN_ENTRIES), () => long.store(tallies.atomic('add', LONG, 1), thread));
    group.barrier();
    function finishLong(listed: Expr): void {
      const owner = long.at(listed);
      const [from, to] = [0, 1].map((side) => a.ptr.at(first.add(owner).add(side)));
      const rest = measure(args, from.add(OWN_ENTRIES).add(thread.and(SUBGROUP - 1)), to, SUBGROUP);
      (['add', 'min', 'max'] as const).forEach((fn, k) => totals[k].atomic(fn, owner, rest[k]));
    }
    forRange(thread.div(SUBGROUP), tallies.at(LONG), finishLong, GROUP / SUBGROUP);
    group.barrier();

    const found = totals.map((total) => total.at(thread));
    const outputs = isMasked ? mask.at(next).sub(mask.at(row)) : found[0];
    const [bin, isListed] = [binOf(methods, end.sub(begin), outputs, found), outputs.gt(0)];
    const [inBin, inAll] = [bin, LISTED].map((tally) => tallies.atomic('add', tally, isListed.to('i32')));
    group.barrier();
    when(thread.le(LISTED), () => {
      const tally = tallies.at(thread);
      when(tally.gt(0), () => tallies.store(thread, sizes.atomic('add', thread, tally)));
    });
    group.barrier();
    when(isListed, () => {
      const at = tallies.at(LISTED).add(inAll).to('u32');
      records.store(at.mul(RECORD), pack([...found, row]), { aligned: true });
      places.store(at.mul(2), pack([bin, tallies.at(bin).add(inBin)]), { aligned: true });
    });
  });
});

const binKernel = kernel(
  'binProductRows',
  { found: input('i32'), places: input('i32'), starts: list(sequence(BINS).map(() => int)), records: output('i32') },
  ({ found, places, starts, records }, at) => {
    const [bin, place] = unpack(places.vectorAt(at.to('u32').mul(2), 2, { aligned: true }));
    const start = starts.reduce((chosen, other, k) => bin.eq(k).select(other, chosen));
    records.store(start.add(place).to('u32').mul(RECORD), wordsAt(found, at), { aligned: true });
  },
);

export interface RowBins {
  /** Of the `listed` rows that may have entries, bin after bin. */
  readonly records: Indices;
  readonly listed: number;
  /** So many of them, the first, are merged. */
  readonly merged: number;
  /** Each has `count` of them, from `first` on. */
  readonly gathered: readonly { readonly method: Gathering; readonly first: number; readonly count: number }[];
}

/** With a mask whose positions are to be tested, no row that is long there is left to one thread. */
export function* binRows(job: Job, { a, b }: Patterns, mask?: CsrIndex): Steps<RowBins> {
  const [methods, most] = [methodsOn(job.capabilities), Math.min(a.rows, (mask ?? a).nnz)];
  const [found, places, sizes] = [
    job.alloc('i32', RECORD * most),
    job.alloc('i32', 2 * most),
    job.zeros('i32', LISTED + 1),
  ];
  const args = { a, b, rows: a.rows, mask: mask?.ptr, records: found, places, sizes };
  job.run(measureKernel(methods, mask !== undefined), Math.ceil(a.rows / GROUP), args);
  const counts = yield* job.read(sizes);
  let total = 0;
  const starts = Array.from(counts, (count) => (total += count) - count);
  const [listed, records] = [counts[LISTED], job.alloc('i32', RECORD * counts[LISTED])];
  job.run(binKernel, listed, { found, places, starts, records });
  job.free(found, places);
  const gathered = methods.flatMap((method, k) =>
    method.kind !== 'merge' && counts[k] > 0 ? [{ method, first: starts[k], count: counts[k] }] : [],
  );
  return { records, listed, merged: counts[0], gathered };
}
