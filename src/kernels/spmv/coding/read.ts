/** Coded values, as a product's kernel sees them. */
import {
  cast,
  type Expr,
  input,
  type Param,
  type Source,
  splat,
  struct,
  type Value,
  view,
  when,
} from '../../../compiler/language.js';
import type { Access } from '../../../compiler/ir/program.js';
import { bytesOf, type DType, type ElementType } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import { AHEAD, CACHE_LINE } from '../../prefetch.js';
import {
  ALIKE,
  type Coding,
  CODING_BITS,
  CODINGS,
  codingsIn,
  storedAs,
  TABLED,
  TAG_SHIFT,
  typesIn,
  type ValueViews,
} from './codings.js';

/** The first two words of a parcel's header. */
export interface ParcelHeader {
  readonly valueStart: Expr;
  readonly shape: Expr;
}

export function codingNumberOf({ shape }: ParcelHeader): Expr {
  return shape.shr(TAG_SHIFT).and(2 ** CODING_BITS - 1);
}

/** Where a parcel starts, among the elements that its coding stores. */
export function startOf({ valueStart }: ParcelHeader, coding: Coding, type: DType): Expr {
  return valueStart.mul(bytesOf(type) / bytesOf(storedAs(coding, type)));
}

/** A parcel whose coding is known. */
export class ParcelReader {
  /** What the parcel's own elements are in, and where they start. */
  private readonly list: Source<Value>;
  private readonly start: Expr;
  private readonly only: Value | undefined;

  constructor(
    readonly coding: Coding,
    private readonly values: ValueReader,
    header: ParcelHeader,
  ) {
    this.list = values.viewFor(coding);
    this.start = startOf(header, coding, values.type);
    if (coding === ALIKE) this.only = values.elements.at(header.shape.shr(TAG_SHIFT + CODING_BITS));
  }

  /**
   * The values of `lanes` slots, so many steps and slots on from a step and a slot of the parcel. The distances are
   * numbers, so that they become part of an address.
   */
  from(step: Expr, slot: Expr, access?: Access): (steps: number, slots: number, lanes?: number) => Value {
    const { coding, list, only, values } = this;
    const first = this.start.add(coding.per === 'step' ? step : slot);
    return (steps, slots, lanes = 1) => {
      if (coding.per !== 'slot') return splat(only ?? list.at(first.add(steps)), lanes);
      if (coding === TABLED)
        return values.elements.gather(sequence(lanes).map((k) => list.at(first.add(slots + k), access) as Expr));
      const stored = list.vectorAt(first.add(slots), lanes, access);
      return coding.narrowing ? cast(coding.narrowing.decode(stored), values.type) : stored;
    };
  }

  /** On a CPU: asks for the elements that are AHEAD of so many slots. */
  prefetch(step: Expr, slot: Expr, slots: number): void {
    const { coding, list, start } = this;
    const [first, count] = coding.per === 'slot' ? [slot, slots] : [step, coding.per === 'step' ? 1 : 0];
    for (let k = 0; k < count; k += CACHE_LINE / bytesOf(list.type)) list.prefetch(start.add(first).add(AHEAD + k));
  }
}

export class ValueReader {
  constructor(
    readonly type: DType,
    private readonly codings: readonly Coding[],
    private readonly views: Partial<Record<ElementType, Source<Value>>>,
  ) {}

  /** The whole buffer, in the matrix's dtype. */
  get elements(): Source<Value> {
    return this.views[this.type] as Source<Value>;
  }

  viewFor(coding: Coding): Source<Value> {
    return this.views[storedAs(coding, this.type)] as Source<Value>;
  }

  /** Emits `body` for each coding, and runs this parcel's. An empty parcel may be given any. */
  open(header: ParcelHeader, body: (parcel: ParcelReader) => void, among = this.codings): void {
    const [coding, rest] = [among[among.length - 1], among.slice(0, -1)];
    const read = (): void => body(new ParcelReader(coding, this, header));
    if (rest.length === 0) return read();
    when(codingNumberOf(header).eq(CODINGS.indexOf(coding)), read, () => this.open(header, body, rest));
  }
}

/** A kernel is made for one set of codings, and pays for no other. */
export function codedValues(type: DType, codings: number): Param<ValueReader, ValueViews> {
  const views = struct(Object.fromEntries(typesIn(type, codingsIn(codings)).map((stored) => [stored, input(stored)])));
  return view(views, (bound) => new ValueReader(type, codingsIn(codings), bound)) as Param<ValueReader, ValueViews>;
}
