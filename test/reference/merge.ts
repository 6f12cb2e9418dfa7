// A merge of plain arrays: every position, every input in turn.
import { computeOf, promote } from '../../src/core/dtype.js';
import { imaginaryPart, isZero, realPart, toScalar } from '../../src/core/scalar.js';
import type { DType, Scalar } from '../../src/index.js';
import type { PlainSparse } from './plain.js';

export type Op = 'add' | 'min' | 'max' | 'or';

function combine(op: Op, dtype: DType, a: Scalar, b: Scalar): Scalar {
  const [re, im] = [realPart, imaginaryPart].map((part) => [part(a), part(b)]);
  if (op === 'or') return !isZero(a) || !isZero(b);
  if (op === 'add') return toScalar('test', { re: re[0] + re[1], im: im[0] + im[1] }, computeOf(dtype));
  if (re.some(Number.isNaN)) return Number.isNaN(re[0]) ? a : b;
  const isLess = re[0] < re[1] || (re[0] === re[1] && im[0] < im[1]);
  return isLess === (op === 'min') ? a : b;
}

export function mergePlains(plains: readonly PlainSparse[], op: Op): PlainSparse {
  const dtype = op === 'or' ? 'bool' : plains.map((plain) => plain.dtype).reduce(promote);
  const total = (values: Scalar[]) =>
    toScalar(
      'test',
      values.reduce((a, b) => combine(op, dtype, a, b)),
      dtype,
    );
  const [{ shape, values }] = plains;
  return {
    dtype,
    shape,
    fill: total(plains.map(({ fill }) => fill)),
    values: values.map((_, k) => total(plains.map((plain) => plain.values[k]))),
    stored: values.map((_, k) => plains.some(({ stored }) => stored[k])),
  };
}
