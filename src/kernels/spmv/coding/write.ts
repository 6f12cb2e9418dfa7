/** Writing each parcel in its coding. */
import {
  choose,
  constant,
  type Expr,
  input,
  int,
  kernel,
  memo,
  output,
  type Value,
  when,
} from '../../../compiler/language.js';
import { bytesOf, type DType } from '../../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import {
  ALIKE,
  bytesASlot,
  type Coding,
  CODING_BITS,
  CODINGS,
  FULL,
  maskOf,
  storedAs,
  TABLED,
  TAG_SHIFT,
} from './codings.js';
import { verdictOf } from './examine.js';
import { itemsOf, type Parcels, type ParcelWalk } from './parcels.js';
import { codingNumberOf, startOf } from './read.js';
import { codeOf } from './table.js';

/** Parcels start at multiples of so many bytes: on a GPU, a sector. */
export const alignmentFor = (job: Job): number => (job.onGpu ? 32 : 16);

const chosen = { headers: input('i32'), headerWords: int, findings: input('i32'), codings: int };

/** The number of the last coding that is both offered and exact. */
function bestOf(fits: Expr, codings: Expr): Expr {
  return fits.and(codings).or(maskOf(FULL)).clz().xor(31);
}

export const sizeKernel = memo((type: DType, lanes: number, alignment: number) =>
  kernel('sizeParcels', { ...chosen, sizes: output('i32') }, (args, parcel) => {
    const [begin, end] = [0, 1].map((side) => args.headers.at(parcel.add(side).mul(args.headerWords)));
    const best = bestOf(verdictOf(args.findings, parcel).fits, args.codings);
    const stepBytes = CODINGS.reduce(
      (other, coding, k) => best.eq(k).select(parcel.like(lanes * bytesASlot(coding, type, lanes)), other),
      parcel.like(0),
    );
    const units = end.sub(begin).div(lanes).mul(stepBytes).ceilDiv(alignment);
    args.sizes.store(parcel, units.mul(alignment / bytesOf(type)));
  }),
);

/** `tagged` is a copy of the headers. */
export const tagKernel = kernel(
  'tagParcels',
  { ...chosen, count: int, starts: input('i32'), tableLength: int, tagged: output('i32') },
  ({ headerWords, findings, codings, count, starts, tableLength, tagged }, parcel) => {
    const header = parcel.mul(headerWords);
    tagged.store(header, starts.at(parcel).add(tableLength));
    when(parcel.lt(count), () => {
      const { fits, code } = verdictOf(findings, parcel);
      const tag = code.shl(CODING_BITS).or(bestOf(fits, codings));
      tagged.update(header.add(1), (shape) => shape.or(tag.shl(TAG_SHIFT)));
    });
  },
);

const writeKernel = memo((type: DType, walk: ParcelWalk, coding: Coding) => {
  const stored = storedAs(coding, type);
  const lists = { headers: input('i32'), values: input(type), buckets: input('i32'), out: output(stored) };
  return kernel('writeParcels', { parcelAt: walk, ...lists }, ({ parcelAt, headers, values, buckets, out }, item) => {
    const { rows, forEachSlot, ...header } = parcelAt(headers, item);
    const start = startOf(header, coding, type);
    const encode = (value: Value): Value => coding.narrowing?.encode(value) ?? value;
    const padding = coding === TABLED ? constant(stored, 0) : encode(constant(type, 0));
    const elementOf = (entry: Expr): Value =>
      coding === TABLED ? codeOf(buckets, values, values.at(entry)) : encode(values.at(entry));
    when(codingNumberOf(header).eq(CODINGS.indexOf(coding)), () => {
      if (coding.per === 'step') rows?.shareSteps((step) => out.store(start.add(step), values.at(rows.modelAt(step))));
      else
        forEachSlot((at) =>
          out.store(
            start.add(at.slot),
            choose(at.stored, () => elementOf(at.entry), padding),
          ),
        );
    });
  });
});

/** Writes the parcels that have one coding. */
export function writeParcels(
  job: Job,
  parcels: Parcels,
  coding: Coding,
  elements: DeviceBuffer<DType>,
  buckets?: Indices,
): void {
  if (coding === ALIKE) return;
  const { values, headers, walk, args, slots, count, lanes } = parcels;
  const given = { parcelAt: args as never, headers, values, buckets, out: elements.as(storedAs(coding, values.type)) };
  job.run(writeKernel(values.type, walk, coding), itemsOf(job, parcels), given, slots + count * lanes);
}
