/** One number that stands for a result, so that two libraries' answers can be compared. `peers/calls.py` has its twin. */
import { DenseArray, SparseArray } from '../../api/arrays.js';
import { isComplex } from '../../core/dtype.js';
import { map, where } from '../../index.js';
import { backendOf } from '../buffers.js';

async function digestOfArray(array: DenseArray | SparseArray): Promise<number> {
  const [{ dtype }, { defaultDType }] = [array, backendOf(array)];
  using sizes = map([array], (element) => {
    const size = (isComplex(dtype) ? element.abs() : element).astype(defaultDType).abs();
    return where(size.isFinite(), size, 0);
  });
  using sum = sizes.sum();
  using host = await sum.read();
  return Number(host.item());
}

/** Σ|x| over the finite numbers in a result, in which neither their order nor their signs count. */
export async function digestOf(result: unknown): Promise<number> {
  const arrays: Promise<number>[] = [];
  let sum = 0;
  function add(part: unknown): void {
    if (typeof part !== 'object' || part === null) sum += Number.isFinite(Number(part)) ? Math.abs(Number(part)) : 0;
    else if (part instanceof DenseArray || part instanceof SparseArray) arrays.push(digestOfArray(part));
    else (ArrayBuffer.isView(part) ? (part as Float64Array) : Object.values(part)).forEach(add);
  }
  add(result);
  return (await Promise.all(arrays)).reduce((total, digest) => total + digest, sum);
}
