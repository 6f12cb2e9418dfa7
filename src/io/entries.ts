/** Where readers put what they parse. Memory follows what a file delivers, not what its header promises. */
import { partsOf } from '../core/dtype.js';
import type { Shape } from '../core/shape.js';
import type { Origin } from './origin.js';
import type { CoordsRecord } from './record.js';

const FIRST_CAPACITY = 1024;

/** A growing list of entries: one coordinate on each of `rank` axes (none for a dense file), and a value. */
export class EntryList {
  count = 0;
  capacity = 0;
  coords: Int32Array[];
  values: Float64Array = new Float64Array(0);

  constructor(
    private readonly origin: Origin,
    rank: number,
    readonly dtype: 'f64' | 'c128' = 'f64',
    /** Growth stops here, if the file keeps its word. */
    private readonly promised = Infinity,
  ) {
    this.coords = Array.from({ length: rank }, () => new Int32Array(0));
  }

  /** The entries of a real record, to add to. */
  static of(origin: Origin, { coords, values }: CoordsRecord): EntryList {
    const { length } = values;
    return Object.assign(new EntryList(origin, 0), { coords, values, count: length, capacity: length });
  }

  /** Makes room for `total` entries. It replaces `coords` and `values`. */
  reserve(total: number): void {
    if (total <= this.capacity) return;
    const { origin, count } = this;
    origin.checkLimit('maxEntries', total);
    const doubled = Math.max(2 * this.capacity, FIRST_CAPACITY);
    this.capacity = Math.max(total, Math.min(doubled, this.promised, origin.settings.limits.maxEntries));
    this.coords = this.coords.map((old) => {
      const grown = origin.allocate('i32', this.capacity);
      grown.set(old.subarray(0, count));
      return grown;
    });
    const values = origin.allocate(this.dtype, this.capacity);
    values.set(this.usedValues());
    this.values = values;
  }

  /** The place of one more entry. Look at `coords` and `values` only afterwards. */
  append(): number {
    if (this.count === this.capacity) this.reserve(this.count + 1);
    return this.count++;
  }

  /** Appends `count` entries that were put further on, at `from`. */
  keep(from: number, count: number): void {
    const parts = partsOf(this.dtype);
    if (from !== this.count) {
      for (const axis of this.coords) axis.copyWithin(this.count, from, from + count);
      this.values.copyWithin(this.count * parts, from * parts, (from + count) * parts);
    }
    this.count += count;
  }

  usedValues(): Float64Array {
    return this.values.subarray(0, this.count * partsOf(this.dtype));
  }

  usedCoords(): Int32Array[] {
    return this.coords.map((axis) => axis.subarray(0, this.count));
  }

  toRecord(shape: Shape): CoordsRecord {
    return { kind: 'coords', shape, dtype: this.dtype, coords: this.usedCoords(), values: this.usedValues() };
  }
}
