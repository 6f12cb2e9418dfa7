/** The table of common values. It is drawn from a sample, and the host knows its values only by their hashes. */
import {
  breakIf,
  type Expr,
  input,
  kernel,
  loop,
  memo,
  output,
  type Source,
  type Value,
  variable,
} from '../../../compiler/language.js';
import type { DType } from '../../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { hashOf, isExactIn, maskOf, narrowerThan, sameBits, TABLE_SIZE } from './codings.js';

/** The table is searched through a hash table of 2^BUCKET_BITS buckets: few enough to cache, and mostly empty. */
export const BUCKET_BITS = 11;
export const BUCKETS = 2 ** BUCKET_BITS;

/** An empty bucket, and the code of a value that is not in the table. */
export const ABSENT = -1;

/** A distinct value among some that were looked at. */
export interface Sighting {
  readonly entry: number;
  readonly hash: number;
  /** The narrowings that it is exact in. */
  readonly fits: number;
  count: number;
}

const sightKernel = memo((type: DType) =>
  kernel('sightValues', { values: input(type), entries: input('i32'), seen: output('u32') }, (args, k) => {
    const value = args.values.at(args.entries.at(k));
    const fits = narrowerThan(type).flatMap((coding) =>
      coding.narrowing ? [isExactIn(coding.narrowing, value, type).select(maskOf(coding), 0)] : [],
    );
    args.seen.store(k.mul(2), hashOf(value));
    args.seen.store(k.mul(2).add(1), fits.reduce((all, bit) => all.or(bit), k.like(0)).to('u32'));
  }),
);

/** The distinct values at these entries, commonest first. Of two with one hash, the second is overlooked. */
export function* sight(job: Job, values: DeviceBuffer<DType>, entries: Int32Array): Steps<Sighting[]> {
  const seen = job.alloc('u32', 2 * entries.length);
  job.run(sightKernel(values.type), entries.length, { values, entries: job.upload('i32', entries), seen });
  const [words, distinct] = [yield* job.read(seen), new Map<number, Sighting>()];
  for (let k = 0; k < entries.length; k++) {
    const hash = words[2 * k] | 0;
    const known = distinct.get(hash);
    if (known) known.count++;
    else distinct.set(hash, { entry: entries[k], hash, fits: words[2 * k + 1], count: 1 });
  }
  // Where values are many, most are seen once, and need no sorting.
  const all = [...distinct.values()];
  const repeated = all.filter(({ count }) => count > 1).sort((a, b) => b.count - a.count);
  return repeated.concat(all.filter(({ count }) => count === 1));
}

/** One entry from each of `count` equal stretches, at places that follow no period of the matrix's. */
export function spreadOver(length: number, count: number): Int32Array {
  const stretch = length / count;
  return new Int32Array(count).map((_, k) => stretch * (k + ((k * k * Math.SQRT2) % 1)));
}

/** Each bucket has an entry with some value of the table, and that value's code. */
export function bucketsOf(job: Job, table: readonly Sighting[]): Indices {
  const buckets = new Int32Array(2 * BUCKETS).fill(ABSENT);
  table.slice(0, TABLE_SIZE).forEach(({ entry, hash }, code) => {
    let bucket = hash >>> (32 - BUCKET_BITS);
    while (buckets[2 * bucket] !== ABSENT) bucket = (bucket + 1) % BUCKETS;
    buckets.set([entry, code], 2 * bucket);
  });
  return job.upload('i32', buckets);
}

export const bucketOf = (value: Value): Expr =>
  hashOf(value)
    .shr(32 - BUCKET_BITS)
    .to('i32');

/** A value's place in the table, or ABSENT. */
export function codeOf(buckets: Source, values: Source<Value>, value: Value): Expr {
  const bucket = variable(bucketOf(value));
  loop(() => {
    const entry = buckets.at(bucket.mul(2));
    breakIf(entry.eq(ABSENT));
    breakIf(sameBits(values.at(entry), value));
    bucket.set(bucket.add(1).and(BUCKETS - 1));
  });
  return buckets.at(bucket.mul(2).add(1));
}
