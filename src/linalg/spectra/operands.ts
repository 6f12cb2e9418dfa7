/** The operands of one search, in one dtype on one device. */
import type { AnyArray } from '../../api/arrays.js';
import { full } from '../../api/dense.js';
import { deviceOf } from '../../arrays/input.js';
import type { DType } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { commonDevice } from '../../ops/checks.js';
import type { Backend } from '../../runtime/backend.js';
import { type Apply, type LinearOperator, openOperator, type Operator, workingType } from '../operator.js';

export type Operand = AnyArray | LinearOperator;

/** It owns the plans that it makes. */
export class Operands implements Disposable {
  readonly matrix: Operator;
  readonly mass: Operator | undefined;
  readonly device: Backend;
  readonly dtype: DType;
  private readonly owned: Disposable[] = [];

  constructor(operation: string, A: Operand, { mass, isComplex }: { mass?: AnyArray; isComplex?: boolean } = {}) {
    this.matrix = openOperator(operation, A, 'the matrix');
    if (this.matrix.partition) throw new ArgumentError(`${operation}: the matrix must be held whole by one process.`);
    this.mass = mass && openOperator(operation, mass, 'the mass matrix');
    const device = this.matrix.device ?? deviceOf(operation, {});
    this.device = commonDevice(operation, { device }, { device: this.mass?.device ?? device });
    const dtypes = [this.matrix.dtype ?? device.defaultDType, this.mass?.dtype, isComplex ? 'c64' : undefined] as const;
    this.dtype = workingType(device, dtypes);
  }

  product(operator: Operator): Apply {
    return this.tidied(operator, operator.product(this.dtype, this.owned));
  }

  adjoint(operator: Operator): Apply {
    return this.tidied(operator, operator.adjoint(this.dtype, this.owned));
  }

  [Symbol.dispose](): void {
    for (const made of this.owned) made[Symbol.dispose]();
  }

  /** Frees what a caller's operator makes in each product. If it forgets `out`, stale values must not pass for one. */
  private tidied({ recordable }: Operator, apply: Apply): Apply {
    const { dtype, device } = this;
    return (x, out) =>
      device.scope(() => {
        if (!recordable) out.copyFrom(full(out.shape, NaN, { dtype, device }));
        apply(x, out);
      });
  }
}
