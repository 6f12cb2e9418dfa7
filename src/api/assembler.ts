import type { Nested } from '../arrays/input.js';
import type { Shape } from '../core/shape.js';
import { assemble, type Assembly } from '../ops/structure/assemble.js';
import type { Device, StreamOptions } from '../runtime/device.js';
import type { DenseArray, SparseArray } from './arrays.js';
import { call, takes } from './call.js';
import { checkNotDisposed, Handle } from './handle.js';
import { listed } from './operands.js';
import { STREAM } from './option-names.js';

/** Makes matrices that share one pattern, with no sorting after the first. See `sparse.assembler`. */
export class Assembler extends Handle {
  readonly #assembly: Assembly;

  /** @internal */
  constructor(assembly: Assembly) {
    super(assembly.device, assembly.data);
    this.#assembly = assembly;
  }

  get shape(): Shape {
    return [...this.#assembly.shape];
  }

  get device(): Device {
    return this.#assembly.device;
  }

  /** How many values `assemble` takes. */
  get count(): number {
    return this.#assembly.count;
  }

  /** The matrix of these values, read in row-major order. Those at one position are summed in the order given. */
  assemble(values: DenseArray | Nested, options?: StreamOptions): SparseArray {
    return call('assemble', arguments, takes(1, STREAM), (open) => {
      checkNotDisposed(open.operation, this, 'the assembler');
      return assemble(this.#assembly, listed(open, values, 'values'), options);
    });
  }
}
