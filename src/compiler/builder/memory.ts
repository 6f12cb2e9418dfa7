import { type ElementType, partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import {
  type Access,
  type AtomicFn,
  loadedType,
  type IrOperand,
  type Place,
  type Region,
  type Stored,
} from '../ir/program.js';
import { assemble, constant } from './complex.js';
import { coerce, Expr, literal, type Value, type ValueOf } from './expr.js';
import { recorder } from './recorder.js';
import { lane, pack, unpack } from './vector.js';

type Index = Expr | number;

export function storedOf(type: ElementType): Stored {
  return type === 'bool' ? 'u8' : type === 'c64' ? 'f32' : type === 'c128' ? 'f64' : type;
}

/** An array that a kernel reads. */
export class Source<V extends Value = Expr> {
  constructor(
    readonly type: ElementType,
    protected readonly region: Region,
  ) {}

  at(index: Index, access?: Access): V {
    return this.vectorAt(index, 1, access);
  }

  /** The `lanes` elements from `index` on, as a vector. At most 8 if they are complex. */
  vectorAt(index: Index, lanes: number, access: Access = {}): V {
    const { region, type } = this;
    const parts = partsOf(type);
    const place = this.place(index);
    const result = recorder().register(loadedType(region.stored), lanes * parts);
    const aligned = access.aligned ?? lanes === 1;
    recorder().emit({ op: 'load', results: [result], region, index: place, ...access, aligned }, [region, place]);
    const loaded = new Expr(result);
    if (parts === 1) return (type === 'bool' ? loaded.ne(0) : loaded) as Value as V;
    return assemble(type, (k) => pack(sequence(lanes).map((element) => lane(loaded, 2 * element + k)))) as V;
  }

  /** The elements at these indices, as a vector. */
  gather(indices: readonly Index[]): V {
    return pack(indices.map((index) => this.at(index)));
  }

  /** Starts to bring an element into the cache. In an item kernel, `index` may be out of bounds. */
  prefetch(index: Index): void {
    const place = this.place(index);
    recorder().emit({ op: 'prefetch', region: this.region, index: place }, [this.region, place]);
  }

  /** An element's place, for the builder's other instructions. */
  placeOf(index: Index): Place {
    return { region: this.region, index: this.place(index) };
  }

  /** Where an element's first part is. Twice an index needs all 32 bits. */
  protected place(index: Index): IrOperand {
    const position = typeof index === 'number' ? literal('i32', index) : index;
    recorder().require(position.lanes === 1 && ['i32', 'u32'].includes(position.type), 'an index is one integer');
    return (partsOf(this.type) === 2 ? position.to('u32').shl(1) : position).operand;
  }
}

/** An array that a kernel writes, and may read. */
export class Memory<V extends Value = Expr> extends Source<V> {
  /** Stores a scalar at `index`, or a vector from there on. */
  store(index: Index, value: Value | number, access: Access = {}): void {
    const { region, type } = this;
    const element = typeof value === 'number' ? constant(type, value) : value;
    recorder().require(element.parts.length === partsOf(type), `cannot store ${element.type} as ${type}`);
    const flat = element.parts.length === 1 ? element.parts[0] : pack(unpack(element).flatMap((one) => one.parts));
    const stored = type === 'bool' ? coerce(flat, 'bool').to('i32') : coerce(flat, loadedType(region.stored));
    const place = this.place(index);
    const aligned = access.aligned ?? element.lanes === 1;
    region.written = true;
    recorder().emit({ op: 'store', values: [stored.operand], region, index: place, ...access, aligned }, [
      region,
      place,
      stored.operand,
    ]);
  }

  /** this[index] = change(this[index]). */
  update(index: Index, change: (old: V) => Value): void {
    this.store(index, change(this.at(index)));
  }

  /** Updates an integer atomically, and returns what it was. Floats have none: every sum has a fixed order. */
  atomic(fn: AtomicFn, index: Index, ...operands: (Expr | number)[]): Expr {
    const { region } = this;
    const type = loadedType(region.stored);
    recorder().require(this.type === 'i32' || this.type === 'u32', `${this.type} has no atomics`);
    const args = operands.map((operand) => coerce(operand, type).operand);
    const place = this.place(index);
    const result = recorder().register(type);
    region.written = region.atomic = true;
    recorder().emit({ op: 'atomic', result, fn, args, region, index: place }, [region, place, ...args]);
    return new Expr(result);
  }
}

/** An uninitialised array of a fixed length: one thread's own, or one for the whole workgroup. */
export function fixedArray<T extends ElementType>(
  space: 'private' | 'workgroup',
  type: T,
  length: number,
): Memory<ValueOf<T>> {
  return new Memory(type, recorder().region(space, storedOf(type), length * partsOf(type)));
}

/** Scratch for one item or thread that can be indexed at run time. Variables are quicker where they will do. */
export function localArray<T extends ElementType>(type: T, length: number): Memory<ValueOf<T>> {
  return fixedArray('private', type, length);
}
