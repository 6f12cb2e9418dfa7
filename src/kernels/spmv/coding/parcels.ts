/** How the kernels that choose and write codings walk a layout's values. */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  int,
  kernel,
  memo,
  output,
  type Param,
  type Source,
  struct,
  SUBGROUP,
  view,
} from '../../../compiler/language.js';
import type { DType } from '../../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import type { ParcelHeader } from './read.js';

/** A slot of a parcel. Unless it is padding it is `stored`, and holds the value at `entry`. */
export interface Slot {
  readonly step: Expr;
  readonly slot: Expr;
  readonly stored: Expr;
  readonly entry: Expr;
}

/** The part of a parcel that one item has: all of it on a CPU, and a lane on a GPU. */
export interface Parcel extends ParcelHeader {
  readonly number: Expr;
  /** An entry whose value the parcel is likely to have. */
  readonly typical: Expr;
  /** Visits the item's slots, until `isDone`. */
  forEachSlot(visit: (slot: Slot) => void, isDone?: () => Expr): void;
  /** Visits just their entries, in whatever order is quickest. */
  forEachEntry(visit: (entry: Expr) => void, isDone: () => Expr): void;
  /** If its lanes are rows: the entry of one of them at a step, and a visit of the item's share of the steps. */
  readonly rows?: { modelAt(step: Expr): Expr; shareSteps(visit: (step: Expr) => void): void };
}

export type ParcelAt = (headers: Source, item: Expr) => Parcel;

/** A kernel's parameter that finds parcels. What it takes is the layout's own affair. */
export type ParcelWalk = Param<ParcelAt>;

/** A layout's values, before they are coded. */
export interface Parcels {
  readonly values: DeviceBuffer<DType>;
  /** Headers with no tags, whose starts count slots. */
  readonly headers: Indices;
  readonly headerWords: number;
  readonly count: number;
  readonly slots: number;
  /** The rows in a parcel, or 1 if its lanes are not rows. */
  readonly lanes: number;
  /** One object for each way of walking, so that it can key a `memo`; and what it takes. */
  readonly walk: ParcelWalk;
  readonly args: object;
}

export const itemsOf = (job: Job, { count }: Pick<Parcels, 'count'>): number => (job.onGpu ? count * SUBGROUP : count);

const HEADER_WORDS = 2;

export function headerAt(headers: Source, parcel: Expr): ParcelHeader {
  const [valueStart, shape] = [0, 1].map((word) => headers.at(parcel.mul(HEADER_WORDS).add(word)));
  return { valueStart, shape };
}

const walkInOrder = memo((onGpu: boolean) =>
  view(struct({ size: int, slots: int }), ({ size, slots }): ParcelAt => (headers, item) => {
    const number = onGpu ? item.div(SUBGROUP) : item;
    const first = number.mul(size);
    const forEachSlot: Parcel['forEachSlot'] = (visit, isDone) => {
      const visitSlot = (slot: Expr): void => {
        if (isDone) breakIf(isDone());
        visit({ step: slot, slot, stored: constant('bool', true), entry: first.add(slot) });
      };
      forRange(onGpu ? item.and(SUBGROUP - 1) : 0, slots.sub(first).min(size), visitSlot, onGpu ? SUBGROUP : 1);
    };
    const forEachEntry: Parcel['forEachEntry'] = (visit, isDone) => forEachSlot(({ entry }) => visit(entry), isDone);
    return { ...headerAt(headers, number), number, typical: first, forEachSlot, forEachEntry };
  }),
);

const headerKernel = kernel('cutParcels', { size: int, slots: int, headers: output('i32') }, (args, parcel) => {
  args.headers.store(parcel.mul(HEADER_WORDS), parcel.mul(args.size).min(args.slots));
  args.headers.store(parcel.mul(HEADER_WORDS).add(1), 0);
});

/** Values that are already in a layout's order, `size` to a parcel. */
export function parcelsInOrder(job: Job, values: DeviceBuffer<DType>, size: number): Parcels {
  const [slots, count] = [values.length, Math.ceil(values.length / size)];
  const headers = job.alloc('i32', HEADER_WORDS * (count + 1));
  job.run(headerKernel, count + 1, { size, slots, headers });
  const walk = walkInOrder(job.onGpu);
  return { values, headers, headerWords: HEADER_WORDS, count, slots, lanes: 1, walk, args: { size, slots } };
}
