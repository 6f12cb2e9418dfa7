/** The dtypes of elementwise functions, by NumPy's rules. */
import { type DType, isComplex, isFloat, promote, realOf } from '../../core/dtype.js';
import { DTypeError } from '../../core/errors.js';
import type { Scalar } from '../../core/scalar.js';
import type { ElementFunction } from './functions.js';

/** The float that stands in where NumPy would use f64: a device's default dtype. */
export type DefaultFloat = DType;

/** Bool, integer, float or complex, from 0. A dtype can hold, if perhaps rounded, any value of its kind or an earlier one. */
export function kindOf(dtype: DType): number {
  return isComplex(dtype) ? 3 : isFloat(dtype) ? 2 : dtype === 'i32' ? 1 : 0;
}

/** The dtype of an array of `dtype` combined with a scalar, which changes it only if it is of a later kind. */
export function withScalar(dtype: DType, value: Scalar, float: DefaultFloat): DType {
  if (typeof value === 'boolean' || isComplex(dtype)) return dtype;
  if (typeof value === 'object') return promote(isFloat(dtype) ? dtype : float, 'c64');
  return isFloat(dtype) ? dtype : (value | 0) === value ? 'i32' : float;
}

/** The dtype that arrays and scalars have in common. With no array, a number is a float. */
export function commonType(dtypes: readonly DType[], scalars: readonly Scalar[], float: DefaultFloat): DType {
  let common = dtypes.length > 0 ? dtypes[0] : scalars.every((value) => typeof value === 'boolean') ? 'bool' : float;
  for (const dtype of dtypes) common = promote(common, dtype);
  for (const value of scalars) common = withScalar(common, value, float);
  return common;
}

/** What a number meets when it meets no term: the widest float among an expression's dtypes, or failing that i32. */
export function ambientType(dtypes: readonly DType[]): DType | undefined {
  const inexact = dtypes.filter((dtype) => kindOf(dtype) > kindOf('i32'));
  return inexact.length > 0 ? inexact.reduce(promote) : dtypes.find((dtype) => dtype === 'i32');
}

/** The dtype that a function works in, given its arguments' common one. */
export function workingType(
  operation: string,
  name: string,
  fn: ElementFunction,
  common: DType,
  float: DefaultFloat,
): DType {
  if (fn.realOnly && isComplex(common)) {
    throw new DTypeError(`${operation}: ${name} has no meaning for ${common}. Take the real part first.`);
  }
  if (fn.domain === 'logical') return 'bool';
  if (common === 'i32') return fn.domain === 'quotient' || fn.domain === 'float' ? float : common;
  if (common !== 'bool') return common;
  if (fn.domain !== 'signed')
    return ({ any: common, choice: common, number: 'i32', quotient: float, float: 'f16' } as const)[fn.domain];
  throw new DTypeError(`${operation}: ${name} has no meaning for bool. Use xor or not, or convert with astype('i32').`);
}

export function resultType({ result }: ElementFunction, working: DType): DType {
  return result === 'real' ? realOf(working) : (result ?? working);
}
