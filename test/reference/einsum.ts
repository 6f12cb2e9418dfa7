// An einsum of plain arrays: one loop over every value of every index.
import { promote } from '../../src/core/dtype.js';
import { imaginaryPart, realPart, toScalar } from '../../src/core/scalar.js';
import { indexOf, type Plain, positions } from './plain.js';

/** `inputs` and `output` are letters. The sums must be exact, since they are rounded only at the end. */
export function einsumPlains(inputs: readonly string[], output: string, plains: readonly Plain[]): Plain {
  const letters = [...new Set(inputs.join(''))];
  const sizeOf = (letter: string) => {
    const k = inputs.findIndex((input) => input.includes(letter));
    return plains[k].shape[inputs[k].indexOf(letter)];
  };
  const shape = [...output].map(sizeOf);
  const sums = positions(shape).map(() => ({ re: 0, im: 0 }));
  for (const point of positions(letters.map(sizeOf))) {
    const at = (some: string) => [...some].map((letter) => point[letters.indexOf(letter)]);
    let [re, im] = [1, 0];
    plains.forEach((plain, k) => {
      const value = plain.values[indexOf(plain.shape, at(inputs[k]))];
      [re, im] = [re * realPart(value) - im * imaginaryPart(value), re * imaginaryPart(value) + im * realPart(value)];
    });
    const sum = sums[indexOf(shape, at(output))];
    [sum.re, sum.im] = [sum.re + re, sum.im + im];
  }
  const dtype = plains.map((plain) => plain.dtype).reduce(promote);
  return { dtype, shape, values: sums.map((sum) => toScalar('test', sum, dtype)) };
}
