import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as lacuna from '../../src/index.js';
import { ArgumentError, cpu, dense, DeviceError, DisposedError, ShapeError, sparse } from '../../src/index.js';
import type { Launch } from '../../src/runtime/backend.js';
import { simulator } from '../../src/testing.js';

const ROWS = [
  [1, 0],
  [2, 3],
];

/** A call of each operation that takes a stream, with these options. */
function calls(device, options) {
  const A = sparse.fromDense(ROWS, { device });
  const [D, x] = [A.toDense(), dense.ones([2], { device })];
  const there = options?.stream ? { ...options, device } : options;
  return [
    () => dense.ones([2], there),
    () => dense.uniform([2], there),
    () => dense.concat([D, D], options),
    () => sparse.eye(2, there),
    () => sparse.fromTriplets({ rows: [1, 0], cols: [0, 0], values: [1, 2], shape: [2, 2] }, there),
    () => sparse.fromDense(D, options),
    () => sparse.kron(A, A, options),
    () => sparse.block([[A, A]], options),
    () => sparse.stack([A, A], options),
    () => A.add(1, options),
    () => A.astype('f32', options),
    () => A.sum(options),
    () => A.take([1], options),
    () => A.compress([1, 0, 0, 1], options),
    () => A.reshape([1, 4], options),
    () => A.triu(0, options),
    () => A.diagonal(0, options),
    () => A.asFormat('csc', options),
    () => A.toDense(options),
    () => A.prune(options),
    () => A.matmul(x, options),
    () => x.put([0], [1], options),
    () => lacuna.dot(x, x, options),
    () => lacuna.nonzero(A, options),
    () => lacuna.topK(A, 1, options),
    () => lacuna.matmulTopK(A, A, 1, options),
    () => lacuna.planMatmul(A, A, options),
    () => A.plan(options),
  ];
}

test('anything but an object of known options is refused', () => {
  const A = sparse.eye(2);
  for (const options of [null, 0, 'f32', [0], A, cpu(), { keepdims: true }] as never[]) {
    const others = [
      () => cpu(options),
      () => simulator(options),
      () => sparse.builder([2, 2], options),
      () => A.to(cpu(), options),
      () => A.toHybrid(options),
      () => A.plan().apply(dense.ones([2]), options),
      () => lacuna.allclose(A, A, options),
    ];
    for (const call of [...calls(cpu(), options), ...others]) assert.throws(call, ArgumentError, String(call));
  }
  assert.throws(() => A.sum({ keepDims: 'false' } as never), /keepDims must be true or false/);
  assert.throws(() => A.sum({ out: dense.zeros([]) } as never), /no option "out"/);
  assert.throws(() => cpu().scope(null as never), ArgumentError);
});

test('every kernel of an operation runs on the stream that it is given', (context) => {
  const device = simulator();
  const stream = device.stream();
  const all = calls(device, { stream });
  const launch = context.mock.method(device as unknown as { launch(launch: Launch): void }, 'launch');
  for (const call of all) call();
  assert.ok(launch.mock.callCount() > all.length);
  for (const { arguments: given } of launch.mock.calls) assert.equal((given as unknown[])[1], stream);
});

test("a disposed stream, or another device's, is refused", () => {
  const stream = simulator().stream();
  const A = sparse.eye(2);
  assert.throws(() => A.slice([0, 1], { stream }), DeviceError);
  assert.throws(() => dense.ones([2], { stream }), DeviceError);
  stream.dispose();
  for (const call of calls(cpu(), { stream })) assert.throws(call, DisposedError, String(call));
});

test('a background CPU is a device of its own', () => {
  assert.notEqual(cpu({ background: true }), cpu());
  assert.equal(cpu({ background: false }), cpu());
});

test('arrays made of other arrays take a dtype and a device', () => {
  const A = sparse.fromDense(ROWS);
  const options = { dtype: 'f32', device: simulator() } as const;
  const made = [
    sparse.kron(A, A, options),
    sparse.block(
      [
        [A, null],
        [null, A],
      ],
      options,
    ),
    sparse.concat([A, A], options),
    sparse.stack([A, A], options),
    dense.concat([A.toDense(), A.toDense()], options),
  ];
  for (const array of made) assert.ok(array.dtype === 'f32' && array.device === options.device);
  assert.deepEqual(
    made.map((array) => array.sum().item()),
    [36, 12, 12, 12, 12],
  );
});

test("JavaScript's operators see the value of an array that has one, and refuse others", () => {
  const x = dense.from([3, 4]);
  assert.equal(Number(x.norm()), 5);
  assert.equal('norm ' + x.norm(), 'norm 5');
  assert.match(`${x}`, /^DenseArray \[2\]/);
  assert.throws(() => Number(x), ShapeError);
});

test('either kind of array gives its dense form, as a copy', () => {
  const D = dense.from(ROWS);
  D.toDense().copyFrom(0);
  assert.deepEqual(D.toArray(), ROWS);
  assert.deepEqual(sparse.fromDense(D).T.toTypedArray(), Float64Array.of(1, 2, 0, 3));
});

test("one array's levels are a format for another", () => {
  assert.equal(sparse.eye(2).asFormat(sparse.eye(3, { format: 'dcsc' }).levels).format, 'dcsc');
});

test('a typed array whose memory was transferred is refused', () => {
  const values = new Float64Array(2);
  structuredClone(values.buffer, { transfer: [values.buffer] });
  const refusal = { name: 'DTypeError', message: /a detached Float64Array/ };
  assert.throws(() => dense.from(values), refusal);
  assert.throws(() => sparse.fromTriplets({ rows: [], cols: [], values, shape: [1, 1] }), refusal);
});

test('an array whose shape has yet to arrive can be printed', async () => {
  const [indices] = lacuna.nonzero(dense.from([0, 1, 1], { device: simulator({ portable: true }) }));
  assert.match(String(indices), /await ready/);
  assert.match(String(await indices.ready()), /^DenseArray \[2\] i32/);
});
