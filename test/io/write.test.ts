import assert from 'node:assert/strict';
import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { deviceOf } from '../../src/arrays/input.js';
import { DTYPES } from '../../src/core/dtype.js';
import { type AnyArray, dense, sparse } from '../../src/index.js';
import { encode, type EncodeOptions, read, readLabelled, readSparse, write } from '../../src/io/index.js';
import { formatNumber } from '../../src/io/text/number.js';
import { assertMatches, denseOn, hostOf, sparseOn } from '../support/arrays.js';
import { formats, orders, plains, randomStream, shapes, sparsePlains } from '../support/generate.js';
import { root } from '../support/needs.js';
import { scratchFolder } from './support.js';

const host = deviceOf('test', {});
const RUNS = { seed: 1, numRuns: 60 };
const textOf = (array: AnyArray, options: EncodeOptions) => new TextDecoder().decode(encode(array, options));
const anyKind = (least: number) =>
  fc.tuple(
    fc.constantFrom(...DTYPES),
    fc.integer({ min: least, max: 4 }).chain((rank) => shapes(rank, 4)),
  );

test('.npz keeps any sparse array exactly: levels, axis order, fill and dtype', async () => {
  const cases = anyKind(1).chain(([dtype, shape]) =>
    fc.tuple(sparsePlains(dtype, shape, { special: true, anyFill: true }), formats(shape.length), fc.boolean()),
  );
  const property = fc.asyncProperty(cases, async ([plain, format, compress]) => {
    const array = sparseOn(host, plain, format);
    assert.deepEqual(await hostOf(await read(encode(array, { format: 'npz', compress }))), await hostOf(array));
  });
  await fc.assert(property, RUNS);
});

test('.npy and .npz keep any dense array', async () => {
  const cases = anyKind(0).chain(([dtype, shape]) =>
    fc.tuple(plains(dtype, shape, { special: true }), orders(shape.length)),
  );
  const property = fc.asyncProperty(cases, fc.constantFrom('npy', 'npz'), async ([plain, order], format) =>
    assertMatches(await read(encode(denseOn(host, plain, order), { format })), plain),
  );
  await fc.assert(property, RUNS);
});

test('a file of version 1 still opens', async () => {
  const T = await readSparse(join(root, 'test/fixtures/version-1.npz'));
  assert.deepEqual([T.dtype, T.fill, T.nnz], ['f16', 1.5, 2]);
  assert.deepEqual(T.format, { levels: ['dense', 'compressed', 'singleton'], order: [2, 0, 1] });
  assert.deepEqual(T.toArray(), [
    [
      [1.5, -2],
      [1.5, 1.5],
    ],
    [
      [1.5, 1.5],
      [0.25, 1.5],
    ],
  ]);
});

test('text formats read back, with no hint of their format, to the same shape and values', async () => {
  const cases = fc
    .tuple(fc.constantFrom('f64', 'f32', 'f16', 'i32', 'bool'), shapes(2))
    .chain(([dtype, shape]) => sparsePlains(dtype, shape, { special: true }));
  const property = fc.asyncProperty(cases, async (plain) => {
    const { dtype } = plain;
    for (const format of ['mtx', 'csv', 'tsv', 'edges', 'triplets', 'dense', 'tns', 'svmlight'] as const) {
      for (const array of [sparseOn(host, plain, 'csc'), denseOn(host, plain)]) {
        await assertMatches(await read(encode(array, { format }), { dtype }), plain);
      }
    }
  });
  await fc.assert(property, RUNS);
});

test('written numbers read back to the same bits', async () => {
  const values = Float64Array.of(-0, 5e-324, 0.1, 1 / 3, 1e21, 2 ** 53 + 2, Number.MAX_VALUE, -Infinity, NaN);
  const A = sparse.fromTriplets({ rows: [...values.keys()], cols: [...values.keys()], values, shape: [9, 9] });
  for (const format of ['mtx', 'csv', 'edges', 'tns', 'svmlight'] as const) {
    assert.deepEqual([...(await readSparse(encode(A, { format }), { format })).toCoords().values], [...values]);
  }
});

test('a large file spells each number as JavaScript does', () => {
  const random = randomStream(Number(process.env.LACUNA_TEST_SEED ?? 1));
  const powerOfTen = () => Number(`1e${Math.floor(60 * random()) - 45}`);
  const kinds = [
    () => random() * 10 ** (15 - 255 * random()),
    () => Number((random() * powerOfTen()).toPrecision(1 + Math.floor(16 * random()))),
    () => Math.floor(2 ** (49 * random())),
    () => powerOfTen() * (1 + (Math.floor(5 * random()) - 2) * 2 ** -53),
    () => Math.fround(random()),
  ];
  const values = Float64Array.from({ length: 100_000 }, (_, k) => (k % 3 ? 1 : -1) * kinds[k % kinds.length]());
  values.set([NaN, 5e-324, 1e300, -Infinity], 70_000);
  const rows = Int32Array.from(values, (_, k) => 21_000 * k);
  const A = sparse.fromTriplets({ rows, cols: rows.map(() => 0), values, shape: [2 ** 31 - 1, 1] });
  const lines = textOf(A, { format: 'mtx' }).split('\n').slice(2, -1);
  assert.equal(lines.length, values.length);
  lines.forEach((line, k) => {
    const expected = `${rows[k] + 1} 1 ${formatNumber(values[k])}`;
    // Where two spellings of one length are equally near, either will do.
    if (line !== expected)
      assert.deepEqual([Number(line.split(' ')[2]), line.length], [values[k], expected.length], line);
  });
});

test('Matrix Market takes one triangle only of a matrix that has the symmetry', () => {
  const A = sparse.fromDense([
    [1, 2],
    [2, 0],
  ]);
  assert.equal(
    textOf(A, { format: 'mtx', symmetry: 'symmetric' }),
    '%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 1\n2 1 2\n',
  );
  assert.throws(() => encode(A, { format: 'mtx', symmetry: 'skew-symmetric' }), /not skew-symmetric/);
  assert.throws(
    () =>
      encode(
        sparse.fromDense([
          [0, 2],
          [0, 0],
        ]),
        { format: 'mtx', symmetry: 'symmetric' },
      ),
    /not symmetric/,
  );
});

test('labels read back as they were, and a spreadsheet would run none of them', async () => {
  const rowLabels = ['=1+1', '@SUM(A1)', "'=x", '# note', 'a,"b"\nc', '-7'];
  const D = dense.from(rowLabels.map((_, row) => [row, 1]));
  const text = textOf(D, { format: 'csv', rowLabels, columnLabels: ['+x', '2024'] });
  assert.doesNotMatch(text, /(^|,)"?[=@+]/m);
  const back = await readLabelled(new TextEncoder().encode(text));
  assert.deepEqual([back.array.toArray(), back.rowLabels, back.columnLabels], [D.toArray(), rowLabels, ['+x', '2024']]);
});

test('any labels read back in order, with their empty rows and columns', async () => {
  const awkward = [
    '',
    ' ',
    '101',
    '007',
    '-7',
    '1.5',
    '2019',
    '2020',
    '0',
    '1',
    'NA',
    'nan',
    'Total',
    'All',
    'source',
    'target',
    'i',
    'j',
    'id',
    'TRUE',
    '#x',
    '% y',
    '#N/A',
    ' =1',
    "'=1",
    'a,b',
    'a;b',
    '1,5',
    'a|b',
    'a\tb',
    'a b',
    '"',
    'a\r\nb',
    '\ufeffé',
    '\ufffd',
    '1:2',
    '1::2',
    '#',
    '<html>',
    'p sp 1 1',
    '%%MatrixMarket matrix',
    'x',
    'y',
    'z',
  ];
  const lists = fc.uniqueArray(fc.oneof(fc.constantFrom(...awkward), fc.constantFrom('a', 'b', 'c', 'd')), {
    minLength: 1,
    maxLength: 3,
  });
  const cases = fc.record({
    lists: fc.tuple(lists, lists),
    which: fc.constantFrom('both', 'same', 'rows', 'columns'),
    numbers: fc.array(fc.constantFrom(0, 0, 1, 2, 0.5), { minLength: 9, maxLength: 9 }),
    format: fc.constantFrom('csv', 'tsv', 'edges', 'dense'),
    delimiter: fc.constantFrom(undefined, ',', ';', '|', ' '),
    isDense: fc.boolean(),
  });
  const property = fc.asyncProperty(cases, async ({ lists: [rows, others], which, numbers, isDense, ...options }) => {
    const cols = which === 'same' ? rows : others;
    const values = rows.map((_, row) => cols.map((_, col) => numbers[3 * row + col]));
    const labels = {
      rowLabels: which === 'columns' ? undefined : rows,
      columnLabels: which === 'rows' ? undefined : cols,
    };
    const back = await readLabelled(
      encode(isDense ? dense.from(values) : sparse.fromDense(values), { ...options, ...labels }),
    );
    assert.deepEqual(back.array.toArray(), values);
    for (const axis of ['rowLabels', 'columnLabels'] as const)
      if (labels[axis]) assert.deepEqual(back[axis], labels[axis]);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.LACUNA_FUZZ_RUNS ?? 400) });
});

test('a dense table of whole numbers reads back, though it could be entries or start with a header', async () => {
  for (const values of [
    '[[0,1,2],[1,0,3]]',
    '[[2019],[5]]',
    '[[0,1,2,3,4,5,6],[1,1,1,1,1,1,1]]',
    '[[2,2],[0,1],[1,0]]',
  ]) {
    for (const dtype of ['i32', 'f64'] as const) {
      const back = await read(encode(dense.from(JSON.parse(values), { dtype }), { format: 'csv' }));
      assert.equal(JSON.stringify(back.toArray()), values);
    }
  }
});

test('a label stays text in a spreadsheet, whatever blanks come before its formula', () => {
  for (const label of [' =1+1', '\u00a0@SUM(A1)', '\n-1+1', '\u200b+A1', '\t=1']) {
    const text = textOf(dense.ones([1, 1]), { format: 'csv', rowLabels: [label] });
    assert.ok(text.includes(`"'${label}"`), text);
  }
});

test('labels are taken at the call', async () => {
  const [path, rowLabels] = [join(scratchFolder(), 'a.csv'), ['a', 'b']];
  const writing = write(path, dense.ones([2, 1]), { rowLabels });
  rowLabels.fill('changed');
  await writing;
  assert.deepEqual((await readLabelled(path)).rowLabels, ['a', 'b']);
});

test('an option that would be dropped is refused', async () => {
  const [A, rowLabels] = [sparse.eye(2), ['a', 'b']];
  const cases: EncodeOptions[] = [
    ...(['npz', 'npy', 'mtx', 'tns'] as const).map((format) => ({ format, rowLabels })),
    { format: 'svmlight', columnLabels: rowLabels },
    { format: 'csv', symmetry: 'symmetric' },
    { format: 'csv', rowLabels: ['a', 'a'] },
    { format: 'dense', pattern: true },
    { format: 'mtx', delimiter: ',' },
  ];
  for (const options of cases) assert.throws(() => encode(A, options), { name: 'ArgumentError' });
  await assert.rejects(write(join(scratchFolder(), 'a.edges'), A, { format: 'dense' }), /would be read as edges/);
});

test('what a format has no place for is refused by name', () => {
  assert.throws(() => encode(sparse.fromDense([[1, 2]], { fill: 1 }), { format: 'mtx' }), /fill/);
  assert.throws(() => encode(dense.ones([1, 1, 1]), { format: 'csv' }), { name: 'ShapeError' });
  assert.throws(() => encode(dense.ones([1], { dtype: 'c64' }), { format: 'tns' }), { name: 'DTypeError' });
  assert.throws(() => encode(dense.ones([1]), { format: 'hb' }), /not written/);
});

test('a name chooses the format and the compression', async () => {
  const path = join(scratchFolder(), 'x.MTX.gz');
  await write(path, dense.from([1, 2.5]));
  assert.equal(gunzipSync(readFileSync(path)).toString(), '%%MatrixMarket matrix array real general\n2 1\n1\n2.5\n');
  await assert.rejects(write(`${path}.bin`, dense.ones([1])), /does not say which format/);
  await assert.rejects(write(join(path, 'x.npy'), dense.ones([1])), { name: 'FileError' });
});

test('a failed or cancelled write leaves the old file whole, and nothing beside it', async () => {
  const folder = scratchFolder();
  const path = join(folder, 'a.svm');
  writeFileSync(path, 'old');
  const A = dense.ones([50_000, 1]);
  const rowLabels = Array<string>(50_000).fill('1');
  await assert.rejects(write(path, A, { rowLabels: rowLabels.with(-1, 'cat') }), /"cat"/);
  const controller = new AbortController();
  const writing = write(path, A, { signal: controller.signal });
  controller.abort();
  await assert.rejects(writing, { name: 'AbortError' });
  assert.deepEqual([readdirSync(folder), readFileSync(path, 'utf8')], [['a.svm'], 'old']);
});

test('a replaced file keeps its permissions and its links', { skip: process.platform === 'win32' }, async () => {
  const [target, link] = ['a.csv', 'link.csv'].map((name) => join(scratchFolder(), name));
  writeFileSync(target, 'old');
  chmodSync(target, 0o600);
  symlinkSync(target, link);
  await write(link, dense.from([1.5]));
  assert.deepEqual(
    [readFileSync(target, 'utf8'), statSync(target).mode & 0o777, lstatSync(link).isSymbolicLink()],
    ['1.5\n', 0o600, true],
  );
});

test('a matrix that is disposed while it is being written is saved whole', async () => {
  const path = join(scratchFolder(), 'A.npz');
  const random = (seed: number) => sparse.random([300, 300], { nnz: 20_000, seed });
  const A = random(1);
  const expected = A.toCsr();
  const writing = write(path, A);
  A.dispose();
  random(2);
  await writing;
  assert.deepEqual((await readSparse(path)).toCsr(), expected);
});

test('arrays that are read into pooled memory stay whole while later ones come and go', async () => {
  const folder = scratchFolder();
  const random = (seed: number) => sparse.random([900, 900], { nnz: 150_000, seed });
  const paths = [0, 1].map((seed) => join(folder, `${seed}.npz`));
  for (const seed of [0, 1]) await write(paths[seed], random(seed));
  const first = await readSparse(paths[0]);
  const kept = first.T;
  first.dispose();
  const before = host.memory().used;
  for (let turn = 0; turn < 3; turn++) {
    using later = await readSparse(paths[1]);
    assert.deepEqual(
      later.toCsr(),
      host.scope(() => random(1).toCsr()),
    );
  }
  assert.ok(host.memory().used <= before, 'what was disposed is still counted');
  assert.deepEqual(kept.T.toCsr(), random(0).toCsr());
});
