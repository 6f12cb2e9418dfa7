/** Which codings are exact for each parcel. */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import type { DType } from '../../../core/dtype.js';
import type { Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { ALIKE, type Coding, CODINGS, codingsIn, isExactIn, maskOf, sameBits, STEPWISE, TABLED } from './codings.js';
import { itemsOf, type Parcels, type Slot, type ParcelWalk } from './parcels.js';
import { ABSENT, bucketOf, BUCKETS, codeOf } from './table.js';

const MASKS = 2 ** CODINGS.length;

/** Copies of the counters, so that threads seldom meet at one. */
const STRIPES = 4;

/**
 * The findings are one list, for a kernel may have only eight buffers. It has, for each bucket, the complement of the
 * last entry whose value the table lacks; then counters of slots by mask; and then each parcel's verdict. That is a
 * mask of the codings that it ruled out, and above it the code of its typical value.
 */
const [TALLIES, VERDICTS] = [BUCKETS, BUCKETS + STRIPES * MASKS];

export function verdictOf(findings: { at(index: Expr): Expr }, parcel: Expr): { fits: Expr; code: Expr } {
  const verdict = findings.at(parcel.add(VERDICTS));
  return { fits: verdict.not().and(MASKS - 1), code: verdict.shr(CODINGS.length) };
}

const examineKernel = memo((type: DType, walk: ParcelWalk, onGpu: boolean, triedBySlot: number) => {
  const lists = { headers: input('i32'), values: input(type), buckets: input('i32'), findings: output('i32') };
  return kernel('examineParcels', { parcelAt: walk, ...lists, tried: int, hasRoom: int }, (args, item) => {
    const { values, buckets, findings } = args;
    const parcel = args.parcelAt(args.headers, item);
    const fits = variable(args.tried);
    const holds = (coding: Coding): Expr => fits.and(maskOf(coding)).ne(0);
    const require = (coding: Coding, isMet: Expr): void => fits.set(fits.and(isMet.select(-1, ~maskOf(coding))));

    function lookUp(value: Value, entry: Expr): Expr {
      const code = codeOf(buckets, values, value);
      when(code.eq(ABSENT).and(args.hasRoom.ne(0)), () => void findings.atomic('min', bucketOf(value), entry.not()));
      return code;
    }

    const typical = values.at(parcel.typical);
    const code = lookUp(typical, parcel.typical);
    require(ALIKE, code.ne(ABSENT));
    const compare = (entry: Expr): void => require(ALIKE, sameBits(values.at(entry), typical));
    parcel.forEachEntry(compare, () => holds(ALIKE).not());

    // An item that has seen the whole parcel can stop at the best. A lane cannot speak for the others.
    const stopAt = (best: Coding): void => {
      if (!onGpu) fits.set(fits.and(holds(best).select(maskOf(best), -1)));
    };
    stopAt(ALIKE);
    const { rows } = parcel;
    if (rows) {
      const compareWithModel = ({ step, stored, entry }: Slot): void =>
        when(stored, () => require(STEPWISE, sameBits(values.at(entry), values.at(rows.modelAt(step)))));
      parcel.forEachSlot(compareWithModel, () => holds(STEPWISE).not());
      stopAt(STEPWISE);
    }

    // While the table has room, every value that it lacks is wanted.
    const wanted = fits.and(args.hasRoom.ne(0).select(maskOf(TABLED), 0));
    for (const coding of codingsIn(triedBySlot)) {
      const { narrowing } = coding;
      const isExact = (value: Value, entry: Expr): Expr =>
        narrowing ? isExactIn(narrowing, value, type) : lookUp(value, entry).ne(ABSENT);
      parcel.forEachEntry(
        (entry) => require(coding, isExact(values.at(entry), entry)),
        () => fits.or(wanted).and(maskOf(coding)).eq(0),
      );
    }
    const [place, verdict] = [parcel.number.add(VERDICTS), fits.xor(MASKS - 1).or(code.max(0).shl(CODINGS.length))];
    if (onGpu) findings.atomic('or', place, verdict);
    else findings.store(place, verdict);
  });
});

/** Parcels to an item that counts them. */
const PARCELS_EACH = { gpu: 16, cpu: 1024 };

const tallyKernel = kernel(
  'tallyParcels',
  { headers: input('i32'), headerWords: int, count: int, each: int, findings: output('i32') },
  ({ headers, headerWords, count, each, findings }, item) => {
    const [first, end] = [item.mul(each), item.add(1).mul(each).min(count)];
    const startOf = (parcel: Expr): Expr => headers.at(parcel.mul(headerWords));
    const counters = item.rem(STRIPES).mul(MASKS).add(TALLIES);
    const counted = variable(startOf(first));
    forRange(first, end, (parcel) => {
      const [{ fits }, next] = [verdictOf(findings, parcel), parcel.add(1)];
      when(next.eq(end).or(verdictOf(findings, next.min(end.sub(1))).fits.ne(fits)), () => {
        findings.atomic('add', counters.add(fits), startOf(next).sub(counted));
        counted.set(startOf(next));
      });
    });
  },
);

export interface Examination {
  /** For `verdictOf`. */
  readonly findings: Indices;
  /** Pairs of a mask, and the slots in the parcels for which just those codings are exact. */
  readonly tallies: readonly (readonly [fits: number, slots: number])[];
  /** Entries with values that the table lacks, if it has room. */
  readonly strays: Int32Array;
}

export function* examine(
  job: Job,
  parcels: Parcels,
  tried: number,
  buckets: Indices,
  hasRoom: boolean,
): Steps<Examination> {
  const { values, headers, count, slots, walk, args } = parcels;
  const [findings, each] = [job.zeros('i32', VERDICTS + count), PARCELS_EACH[job.capabilities.schedule]];
  const given = { parcelAt: args as never, headers, values, buckets, findings, tried, hasRoom: Number(hasRoom) };
  job.run(
    examineKernel(values.type, walk, job.onGpu, tried & ~maskOf(ALIKE, STEPWISE)),
    itemsOf(job, parcels),
    given,
    slots,
  );
  job.run(tallyKernel, Math.ceil(count / each), { ...parcels, each, findings }, count);
  const [found, totals] = [yield* job.read(findings, 0, VERDICTS), new Map<number, number>()];
  found.subarray(TALLIES).forEach((some, k) => some > 0 && totals.set(k % MASKS, some + (totals.get(k % MASKS) ?? 0)));
  const strays = found.subarray(0, BUCKETS).filter((mark) => mark < 0);
  return { findings, tallies: [...totals], strays: strays.map((mark) => ~mark) };
}
