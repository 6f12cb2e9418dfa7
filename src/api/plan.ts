import type { DType } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import type { MatmulOptions } from '../ops/products/matmul.js';
import type { CustomSemiring, SemiringName } from '../ops/products/semiring.js';
import { applyPlan } from '../ops/spmv/apply.js';
import type { PlanDescription, Planned } from '../ops/spmv/plan.js';
import type { Device, StreamOptions } from '../runtime/device.js';
import { fetchFrom } from '../runtime/perform.js';
import type { AnyArray, Opener } from './arrays.js';
import { callWith } from './call.js';
import type { DenseArray } from './dense-array.js';
import { checkNotDisposed, Handle } from './handle.js';
import { OUT } from './option-names.js';

export interface ApplyOptions extends StreamOptions {
  /** Scales the product. By default 1. */
  readonly alpha?: Scalar;
  /** Scales what `out` held. By default 0, and then `out` is not read. */
  readonly beta?: Scalar;
  /** Where the result goes, so that a loop allocates nothing. It may be an operand too. */
  readonly out?: DenseArray;
  /** What stands for sum and times. By default `'plus-times'`, the only one with a use for `alpha` and `beta`. */
  readonly semiring?: SemiringName | CustomSemiring;
  /**
   * The positions to compute, in an array of the result's shape: those that a sparse one stores (bar a stored `false`),
   * or where a dense one is not 0. A sparse result stores no others, and a dense one has the semiring's zero there.
   */
  readonly mask?: AnyArray;
  /** Computes the positions that `mask` does not mark, in place of those that it does. */
  readonly complement?: boolean;
}

/** @internal */
export const PRODUCT = ['alpha', 'beta', 'semiring', 'mask', 'complement', ...OUT];

/** @internal */
export function openProduct(open: Opener, options: ApplyOptions): MatmulOptions {
  const { alpha, beta, stream, semiring, complement } = options;
  const mask = options.mask === undefined ? undefined : open.array(options.mask, 'mask');
  return { alpha, beta, out: open.out(options.out), stream, semiring, mask, complement };
}

/** A matrix laid out for many products with vectors. It outlives the array that it was made from. */
export class Plan extends Handle {
  readonly #planned: Planned;

  /** @internal */
  constructor(planned: Planned) {
    super(planned.device, planned.data);
    this.#planned = planned;
  }

  get shape(): Shape {
    return [...this.#planned.shape];
  }

  get dtype(): DType {
    return this.#planned.dtype;
  }

  get device(): Device {
    return this.#planned.device;
  }

  /** alpha·A·x + beta·out. */
  apply(x: DenseArray, options: ApplyOptions = {}): DenseArray {
    return callWith('apply', options, PRODUCT, (open) =>
      applyPlan(this.#open('apply'), open.dense(x, 'x'), openProduct(open, options)),
    );
  }

  /** The layout, its size, and why it was chosen. On WebGPU, await `ready()` first. */
  describe(): PlanDescription {
    return { ...this.#open('describe').data.value.description };
  }

  /** Waits until the plan has been made. Only WebGPU and a background CPU ever have to wait. */
  async ready(): Promise<this> {
    const { device, data } = this.#open('ready');
    await fetchFrom('ready', device, () => void data.value);
    return this;
  }

  #open(operation: string): Planned {
    checkNotDisposed(operation, this, 'the plan');
    return this.#planned;
  }
}
