import type { DType } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { applyPlan } from '../ops/spmv/multiply.js';
import type { PlanDescription, Planned } from '../ops/spmv/plan.js';
import type { Device, StreamOptions } from '../runtime/device.js';
import { fetchFrom } from '../runtime/perform.js';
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
}

const APPLY = ['alpha', 'beta', ...OUT];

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
  apply(x: DenseArray, options?: ApplyOptions): DenseArray {
    return callWith('apply', options, APPLY, (open) =>
      applyPlan(this.#open('apply'), open.dense(x, 'x'), {
        alpha: options?.alpha,
        beta: options?.beta,
        out: open.out(options?.out),
        stream: options?.stream,
      }),
    );
  }

  /** The layout, its size, and why it was chosen. On WebGPU, await `ready()` first. */
  describe(): PlanDescription {
    return { ...this.#open('describe').data.value.description };
  }

  /** Waits until the plan has been made. Only WebGPU ever has to wait. */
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
