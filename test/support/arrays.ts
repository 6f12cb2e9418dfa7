// Plain arrays to and from a device, with none of the operations under test on the way.
import assert from 'node:assert/strict';
import '../../src/api/arrays.js';
import type { AnyArray } from '../../src/api/arrays.js';
import { call, Opener, takes } from '../../src/api/call.js';
import { checkFormat } from '../../src/arrays/format.js';
import { download, upload } from '../../src/arrays/host.js';
import { epsilonOf, hostArray } from '../../src/core/dtype.js';
import { imaginaryPart, realPart, scalarAt, setScalar, showScalar } from '../../src/core/scalar.js';
import type { DType, Format, Scalar } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { buildLevels, walkLevels } from '../reference/levels.js';
import { indexOf, permute, type Plain, type PlainSparse, positions } from '../reference/plain.js';

export function packValues(dtype: DType, values: readonly Scalar[]) {
  const data = hostArray(dtype, values.length);
  values.forEach((value, k) => setScalar(data, dtype, k, value));
  return data;
}

export function denseOn(device: Backend, plain: Plain, order = plain.shape.map((_, axis) => axis)) {
  const { dtype, shape } = plain;
  const values = packValues(dtype, permute(plain, order).values);
  return call('test', [], takes(0), () => upload('test', { kind: 'dense', dtype, shape, order, values }, device));
}

export function sparseOn(
  device: Backend,
  plain: PlainSparse,
  format: Format = plain.shape.length === 2 ? 'csr' : 'csf',
) {
  const { dtype, shape, fill } = plain;
  const checked = checkFormat('test', format, shape.length);
  const coordinates = positions(shape).filter((_, k) => plain.stored[k]);
  const { levels, entries } = buildLevels(shape, checked, coordinates);
  const values = packValues(
    dtype,
    entries.map((k) => (k === undefined ? fill : plain.values[indexOf(shape, coordinates[k])])),
  );
  return call('test', [], takes(0), () =>
    upload('test', { kind: 'sparse', dtype, shape, order: checked.order, fill, levels, values }, device),
  );
}

/** An array's buffers, as they are on the device. */
export function hostOf(array: AnyArray) {
  const record = new Opener('test').array(array);
  return fetchFrom('test', record.device, (job) => download(job, record));
}

/** A sparse array's entries in storage order. It fails unless the levels are canonical, and are those it claims. */
export async function entriesOf(array: AnyArray) {
  const [host, record] = [await hostOf(array), new Opener('test').sparse(array)];
  assert.ok(host.kind === 'sparse');
  const coordinates = walkLevels(host.levels, host.order);
  assert.ok(
    coordinates.every((at) => at.every((i, axis) => i >= 0 && i < host.shape[axis])),
    'a coordinate is out of range',
  );
  assert.deepEqual(host.levels, buildLevels(host.shape, record, coordinates).levels, 'the levels are not canonical');
  assert.equal(host.values.constructor, hostArray(host.dtype, 0).constructor);
  return { coordinates, values: coordinates.map((_, k) => scalarAt(host.values, host.dtype, k)), fill: host.fill };
}

export async function plainOf(array: AnyArray): Promise<Plain & Partial<PlainSparse>> {
  const { dtype, shape, order, kind } = new Opener('test').array(array);
  if (kind === 'dense') {
    const data = (await hostOf(array)).values;
    const storedShape = order.map((axis) => shape[axis]);
    assert.equal(data.byteLength, hostArray(dtype, positions(shape).length).byteLength);
    const values = positions(shape).map((at) =>
      scalarAt(
        data,
        dtype,
        indexOf(
          storedShape,
          order.map((axis) => at[axis]),
        ),
      ),
    );
    return { dtype, shape, values };
  }
  const { coordinates, values, fill } = await entriesOf(array);
  const plain = {
    dtype,
    shape,
    fill,
    values: positions(shape).map(() => fill),
    stored: positions(shape).map(() => false),
  };
  coordinates.forEach((at, k) => {
    plain.values[indexOf(shape, at)] = values[k];
    plain.stored[indexOf(shape, at)] = true;
  });
  return plain;
}

export interface Tolerance {
  /** Allowed error, in units of the dtype's epsilon times the expected value's size. By default none. */
  readonly ulps?: number;
  /** Allowed absolute error, for all values or for each. */
  readonly absolute?: number | readonly number[];
}

/** Fails unless `array` has the expected dtype, shape and values. NaN matches NaN, and the sign of a zero is ignored. */
export async function assertMatches(array: AnyArray, expected: Plain, { ulps = 0, absolute = 0 }: Tolerance = {}) {
  const actual = await plainOf(array);
  assert.deepEqual([actual.dtype, actual.shape], [expected.dtype, expected.shape]);
  expected.values.forEach((want, k) => {
    const got = actual.values[k];
    const size = Math.hypot(realPart(want), imaginaryPart(want));
    const slack =
      (Number.isFinite(size) ? ulps * epsilonOf(expected.dtype) * size : 0) +
      (typeof absolute === 'number' ? absolute : absolute[k]);
    const close = (a: number, b: number) =>
      a === b || Object.is(a, b) || (Number.isFinite(a - b) && Math.abs(a - b) <= slack);
    if (close(realPart(got), realPart(want)) && close(imaginaryPart(got), imaginaryPart(want))) return;
    assert.fail(
      `at [${positions(expected.shape)[k]}] of [${expected.shape}] ${expected.dtype}: got ${showScalar(got)}, expected ${showScalar(want)}`,
    );
  });
}
