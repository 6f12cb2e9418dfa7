import type { Dense } from '../../arrays/array.js';
import { isList, type Values } from '../../arrays/input.js';
import { isFloat, realOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { checkFinite } from '../../core/options.js';
import { denseFrom } from '../../ops/create-dense.js';
import { norm, normalize, type NormalizeOptions, type NormOptions, scale } from '../../ops/reduce/norms.js';
import { reduce, type ReduceOptions } from '../../ops/reduce/reduce.js';
import {
  countNonzero,
  extreme,
  indexOfExtreme,
  mean,
  spread,
  type Statistic,
  sum,
} from '../../ops/reduce/statistics.js';
import type { StreamOptions } from '../../runtime/device.js';
import { callWith } from '../call.js';
import type { DenseArray } from '../dense-array.js';
import type { SparseArray } from '../sparse-array.js';
import { ElementwiseMethods } from './elementwise.js';
import { AXIS, REDUCE } from '../option-names.js';

/** What a reduction gives. It is dense, unless it leaves two or more axes of a sparse array: then ask for `SparseArray`. */
export type Reduced = DenseArray | SparseArray;

export interface VarianceOptions extends ReduceOptions {
  /** The sum of squares is divided by the count less this: by default 0. Use 1 for a sample's unbiased variance. */
  readonly ddof?: number;
}

export interface ScaleOptions extends StreamOptions {
  /** A factor for each row. */
  readonly rows?: DenseArray | Values;
  /** A factor for each column. */
  readonly cols?: DenseArray | Values;
}

const NORM = ['ord', ...REDUCE];
const SPREAD = ['ddof', ...REDUCE];

function reduceBy(
  operation: string,
  array: unknown,
  statistic: Statistic,
  options?: ReduceOptions,
  names = REDUCE,
): never {
  return callWith(operation, options, names, (open) =>
    reduce(operation, open.array(array, 'the array'), statistic, options),
  ) as never;
}

/** Reductions and norms. Implicit entries count, and every sum has a fixed order. */
export abstract class StatisticsMethods extends ElementwiseMethods {
  /** The sum. Integers and bools are summed in f64, or on WebGPU in i32. */
  sum<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('sum', this, sum, options);
  }

  /** The mean. */
  mean<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('mean', this, mean, options);
  }

  /** The least element, or NaN if there is one. */
  min<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('min', this, extreme('min'), options);
  }

  /** The greatest element, or NaN if there is one. */
  max<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('max', this, extreme('max'), options);
  }

  /** The index of the first least element, or of the first NaN. Over several axes it is flat and row-major. */
  argmin<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('argmin', this, indexOfExtreme('min'), options);
  }

  /** The index of the first greatest element, or of the first NaN. Over several axes it is flat and row-major. */
  argmax<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('argmax', this, indexOfExtreme('max'), options);
  }

  /** How many elements are not 0. */
  countNonzero<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return reduceBy('countNonzero', this, countNonzero, options);
  }

  /** The variance. It keeps its digits however far the mean is from 0. */
  variance<R extends Reduced = DenseArray>(options?: VarianceOptions): NoInfer<R> {
    return reduceBy(
      'variance',
      this,
      spread(checkFinite('variance', 'ddof', options?.ddof ?? 0), false),
      options,
      SPREAD,
    );
  }

  /** The standard deviation. */
  std<R extends Reduced = DenseArray>(options?: VarianceOptions): NoInfer<R> {
    return reduceBy('std', this, spread(checkFinite('std', 'ddof', options?.ddof ?? 0), true), options, SPREAD);
  }

  /** A vector or matrix norm. No square overflows or underflows on the way. */
  norm<R extends Reduced = DenseArray>(options?: NormOptions): NoInfer<R> {
    return callWith('norm', options, NORM, (open) => norm('norm', open.array(this, 'the array'), options)) as never;
  }

  /** The stored entries, each divided by the norm along an axis. Where that is 0, they stay as they are. */
  normalize(options?: NormalizeOptions): this {
    return this.deriveWith('normalize', options, ['ord', ...AXIS], (self) => normalize('normalize', self, options));
  }

  /** The stored entries of a matrix, each times the factors of its row and its column. The fill stays. */
  scale(options: ScaleOptions): this {
    return this.deriveWith('scale', options, ['rows', 'cols', 'stream'], (self, open) => {
      if (!options) throw new ArgumentError('scale: expected { rows, cols }. To multiply by a number, use mul.');
      const vector = (name: 'rows' | 'cols'): Dense | undefined => {
        const factors = options[name];
        if (!isList(factors)) return factors === undefined ? undefined : open.dense(factors, name);
        // As with a single number, a plain list does not widen a float array.
        const isPlain = Array.isArray(factors) && factors.every((factor) => typeof factor === 'number');
        const dtype = isPlain && isFloat(realOf(self.dtype)) ? realOf(self.dtype) : undefined;
        return denseFrom('scale', factors, { device: self.device, dtype });
      };
      return scale('scale', self, [vector('rows'), vector('cols')], options);
    });
  }
}
