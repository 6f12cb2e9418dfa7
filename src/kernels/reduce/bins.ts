/** Totals by a key that is in no order, on the CPU. Each share adds into bins of its own, and those are joined in order. */
import {
  type Expr,
  forRange,
  input,
  int,
  type Kernel,
  kernel,
  memo,
  type Memory,
  output,
  splat,
  type Value,
  variable,
  when,
  workerIndex,
} from '../../compiler/language.js';
import { doubled } from '../../compiler/math/sum.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { converted } from '../dense/strided.js';
import { castTo, type Formula } from '../map/formula.js';
import { type Domain, kernelFor, Walk, type WalkArguments, type WalkParam } from '../map/walk.js';
import { AHEAD } from '../prefetch.js';
import { type Bins, NEAR_BINS, shareAt } from './bin-shares.js';
import { Accumulator, type Monoid, ofPartials, type Totals, typeOfTotals } from './totals.js';

/** Entries that share a turn of the loop, and its prefetches. */
const BATCH = 8;
/** What lies anywhere, a far bin or a listed entry, is asked for so many entries early. */
const SCATTERED_AHEAD = 48;
/** Totals that are cleared, moved or joined at once. */
const LANES = 4;
/** Keys whose bins one item adds up. */
const KEYS_AN_ITEM = 2048;

/** Where a share's bins are, and how it finds its entries. */
type Method = 'few' | 'near' | 'nearKeys' | 'far' | 'listed';

function methodOf({ isNear, nearKeys, listed, widest }: Bins): Method {
  if (isNear) return nearKeys ? 'nearKeys' : 'near';
  return listed ? 'listed' : widest > NEAR_BINS ? 'far' : 'few';
}

type BinsKernel = Kernel<
  Record<'keys' | 'entries' | 'scratch' | 'partials' | 'out', DeviceBuffer | undefined> & {
    walker: WalkArguments;
    table: Indices;
    widest: number;
  }
>;

/** Visits the totals of `length` bins from each of `starts`, side by side and several at a time. */
function inVectors(sum: Accumulator, starts: Expr[], length: Expr, visit: (at: Expr[], lanes: number) => void): void {
  const [origins, end] = [starts.map((start) => start.mul(sum.count)), length.max(0).mul(sum.count)];
  const placesOf = (done: Expr): Expr[] => origins.map((origin) => origin.add(done));
  forRange(0, end.and(-LANES), (done) => visit(placesOf(done), LANES), LANES);
  forRange(end.and(-LANES), end, (done) => visit(placesOf(done), 1));
}

function clear(sum: Accumulator, bins: Memory<Value>, first: Expr, length: Expr): void {
  inVectors(sum, [first], length, ([place], lanes) => bins.store(place, splat(sum.identity[0], lanes)));
}

/** Near bins are in a thread's own scratch, which stays in its cache. Only the finished totals go to memory. */
function binsKernel(walker: WalkParam, sum: Accumulator, method: Method): BinsKernel {
  const isNear = method === 'near' || method === 'nearKeys';
  const lists = { table: input('i32'), keys: input(method === 'nearKeys' ? 'u16' : 'i32'), entries: input('i32') };
  const totals = output(sum.type);
  const params = { walker, ...lists, widest: int, scratch: totals, partials: totals, out: totals };
  return kernel('totalBins', params, ({ walker, table, keys, entries, widest, scratch, partials, out }, item) => {
    const { begin, end, first, last, shift, ownFirst, ownLast } = shareAt(table, item);
    const bins = (isNear ? scratch : partials) as Memory<Value>;
    const firstBin = isNear ? workerIndex().mul(widest) : first.add(shift);
    const origin = method === 'nearKeys' ? firstBin : firstBin.sub(first);
    const binAt = (at: Expr): Expr => origin.add(keys.at(at));

    function addEntries(at: Expr, count: number): void {
      const places = sequence(count).map((k) => at.add(k));
      const cursor = walker.seek(at);
      const terms = places.map((place, k) =>
        walker.evaluate(method === 'listed' ? walker.seek(entries.at(place)) : walker.advance(cursor, at.like(k))),
      );
      places.map(binAt).forEach((bin, k) => sum.addTo(bins, bin, terms[k]));
    }

    function lookAhead(at: Expr): void {
      keys.prefetch(at.add(AHEAD));
      if (method === 'listed') entries.prefetch(at.add(AHEAD));
      else walker.prefetch(walker.seek(at.add(AHEAD)));
      if (method !== 'far' && method !== 'listed') return;
      const soon = at.add(end.sub(at).sub(BATCH).min(SCATTERED_AHEAD));
      for (const k of sequence(BATCH)) {
        bins.prefetch(binAt(soon.add(k)).mul(sum.count));
        if (method === 'listed') walker.prefetch(walker.seek(entries.at(soon.add(k))));
      }
    }

    clear(sum, bins, firstBin, last.sub(first));
    const stop = end.sub(end.sub(begin).and(BATCH - 1));
    const addBatch = (at: Expr): void => {
      lookAhead(at);
      addEntries(at, BATCH);
    };
    forRange(begin, stop, addBatch, BATCH);
    forRange(stop, end, (at) => addEntries(at, 1));
    if (!isNear) return;

    const handOver = (from: Expr, to: Expr, target: Memory<Value>, offset: Expr | number): void =>
      inVectors(sum, [from.sub(first).add(firstBin), from.add(offset)], to.sub(from), ([source, place], lanes) =>
        target.store(place, bins.vectorAt(source, lanes)),
      );
    handOver(first, ownFirst, partials as Memory<Value>, shift);
    handOver(ownFirst, ownLast, out as Memory<Value>, 0);
    handOver(ownLast, last, partials as Memory<Value>, shift);
  });
}

/** Finishes the keys that no share owns. */
const joinKernel = memo((monoid: Monoid, ...formulas: Formula[]) => {
  const sum = new Accumulator({ monoid, formulas });
  const params = { table: input('i32'), shares: int, count: int, partials: input(sum.type), out: output(sum.type) };
  return kernel('joinBins', params, ({ table, shares, count, partials, out }, item) => {
    const [totals, least] = [out as Memory<Value>, item.mul(KEYS_AN_ITEM)];
    const most = least.add(count.sub(least).min(KEYS_AN_ITEM));
    const within = (from: Expr, to: Expr): [first: Expr, length: Expr] => [
      from.max(least),
      to.min(most).sub(from.max(least)),
    ];
    const cleared = variable(0);
    const clearUpTo = (stop: Expr): void => clear(sum, totals, ...within(cleared.get(), stop));
    forRange(0, shares, (index) => {
      const { ownFirst, ownLast } = shareAt(table, index);
      when(ownFirst.lt(ownLast), () => {
        clearUpTo(ownFirst);
        cleared.set(ownLast);
      });
    });
    clearUpTo(count);
    forRange(0, shares, (index) => {
      const { first, last, shift, ownFirst, ownLast } = shareAt(table, index);
      for (const [key, length] of [within(first, ownFirst), within(ownLast, last)]) {
        inVectors(sum, [key, key.add(shift)], length, ([place, source], lanes) =>
          totals.store(place, sum.combine([totals.vectorAt(place, lanes)], [partials.vectorAt(source, lanes)])[0]),
        );
      }
    });
  });
});

function totalInOwnType(job: Job, domain: Domain, bins: Bins, totals: Totals): DeviceBuffer<DType> {
  const { monoid, formulas } = totals;
  const { count, table, total, widest, listed } = bins;
  const [type, shares, method] = [typeOfTotals(totals), bins.shares.length, methodOf(bins)];
  const room = (length: number): DeviceBuffer<DType> => job.alloc(type, length * formulas.length);
  const [partials, out] = [room(total), bins.blocks === 1 ? undefined : room(count)];
  const scratch = bins.isNear ? room(job.capabilities.workers * widest) : undefined;
  const walk = new Walk(domain);
  const program = kernelFor(['bins', monoid, method], walk, formulas, () =>
    binsKernel(walk.param(formulas), new Accumulator({ monoid, formulas }), method),
  );
  const keys = bins.nearKeys ?? listed?.keys ?? bins.keys;
  const args = { walker: walk.args, table, keys, entries: listed?.entries, widest, scratch, partials, out };
  job.run(program, shares, args, keys.length + total);
  if (!out) return partials;
  const join = joinKernel(monoid, ...ofPartials(totals).formulas);
  job.run(join, Math.ceil(count / KEYS_AN_ITEM), { table, shares, count, partials, out }, total + count);
  job.free(partials, scratch);
  return out;
}

/** The totals of a domain of one axis, by key. A bin may take any number of terms, so sums are made in f64. */
export function totalBins(job: Job, domain: Domain, bins: Bins, totals: Totals): DeviceBuffer<DType> {
  const [{ monoid }, type] = [totals, typeOfTotals(totals)];
  const formulas = totals.formulas.map((formula) => castTo(formula, monoid === 'sum' ? doubled(type) : type));
  return converted(job, totalInOwnType(job, domain, bins, { monoid, formulas }), type);
}
