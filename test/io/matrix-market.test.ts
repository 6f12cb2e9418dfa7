import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DenseArray } from '../../src/index.js';
import { read, readDense, readSparse } from '../../src/io/index.js';
import { assertRefused, bytes, inPieces, market, valuesOf } from './support.js';

const c = (re: number, im: number) => ({ re, im });
const general = (...lines: string[]) => market('coordinate real general', ...lines);

test('layout is free: letter case, CRLF, tabs, blank lines, short numbers and no last newline', async () => {
  const text =
    '%%MatrixMarket Matrix COORDINATE Real general\r\n% note\r\n\r\n 2\t3  3\r\n2 3 -.5\r\n\r\n  1 1\t7.\r\n1 2 25E-1';
  const wide = Buffer.from(`\ufeff${text}`, 'utf16le');
  const forms = [
    bytes(text),
    bytes(`\ufeff${text}`),
    bytes(text.replaceAll('\n', '')),
    wide,
    Buffer.from(wide).swap16(),
  ];
  for (const form of forms) {
    for (const source of [form, inPieces(form, 1)])
      assert.deepEqual((await read(source)).toArray(), [
        [7, 2.5, 0],
        [0, 0, -0.5],
      ]);
  }
});

test('half a symmetric matrix is mirrored without doubling its diagonal', async () => {
  const A = await readSparse(bytes(market('coordinate real symmetric', '3 3 4', '1 1 4', '3 1 -2', '2 3 5', '3 3 9')));
  assert.deepEqual(
    [A.toArray(), A.nnz],
    [
      [
        [4, 0, -2],
        [0, 0, 5],
        [-2, 5, 9],
      ],
      6,
    ],
  );
});

test('each symmetry has its own rule, in both layouts', async () => {
  const cases = {
    symmetric: c(2, 3),
    'skew-symmetric': c(-2, -3),
    hermitian: c(2, -3),
  };
  for (const [symmetry, mirrored] of Object.entries(cases)) {
    const expected = [
      [c(0, 0), mirrored],
      [c(2, 3), c(0, 0)],
    ];
    const triangle = symmetry === 'skew-symmetric' ? ['2 3'] : ['0 0', '2 3', '0 0'];
    assert.deepEqual(await valuesOf(market(`coordinate complex ${symmetry}`, '2 2 1', '2 1 2 3')), expected);
    assert.deepEqual(await valuesOf(market(`array complex ${symmetry}`, '2 2', ...triangle)), expected);
  }
});

test('an array is dense and lists its columns in turn; a vector is one column', async () => {
  const array = await read(bytes(market('array integer general', '2 3', '1', '2', '3', '4', '5', '6')));
  assert.ok(array instanceof DenseArray);
  assert.deepEqual(array.toArray(), [
    [1, 3, 5],
    [2, 4, 6],
  ]);
  assert.deepEqual(await valuesOf('%%MatrixMarket vector coordinate pattern general\n3 1\n2\n'), [[0], [1], [0]]);
});

test('duplicates add up unless told otherwise, and stored zeros stay', async () => {
  const text = general('1 2 3', '1 1 2', '1 2 0', '1 1 5');
  const A = await readSparse(bytes(text));
  assert.deepEqual([A.toArray(), A.nnz], [[[7, 0]], 2]);
  assert.deepEqual(await valuesOf(text, { duplicates: 'last' }), [[5, 0]]);
  await assert.rejects(valuesOf(text, { duplicates: 'error' }), { code: 'ERR_INDEX' });
});

test('empty and enormous shapes cost nothing', async () => {
  assert.deepEqual((await read(bytes(general('0 3 0')))).shape, [0, 3]);
  const A = await readSparse(bytes(general('2147483647 2147483647 1', '2147483647 2147483646 5')));
  assert.deepEqual([A.format, A.get(2147483646, 2147483645)], ['dcsr', 5]);
});

test('a dtype that cannot hold a value is refused', async () => {
  const text = general('1 2 2', '1 1 0.1', '1 2 3');
  assert.deepEqual(await valuesOf(text, { dtype: 'f32' }), [[Math.fround(0.1), 3]]);
  assert.deepEqual(await valuesOf(text, { dtype: 'c128' }), [[c(0.1, 0), c(3, 0)]]);
  await assert.rejects(valuesOf(text, { dtype: 'i32' }), { name: 'DTypeError', message: /0\.1/ });
  const complex = market('coordinate complex general', '1 1 1', '1 1 1 2');
  await assert.rejects(valuesOf(complex, { dtype: 'f64' }), { name: 'DTypeError' });
});

test('a mistake is refused with its line and its cause', async () => {
  await assertRefused(
    general('2 2 1', '% note', '0 1 5'),
    4,
    /^roads.mtx, line 4: row 0 is out of range. Matrix Market counts from 1/,
    { name: 'roads.mtx' },
  );
  await assertRefused(general('2 2 1', '1 3 5'), 3, /column 3 is out of range/);
  await assertRefused(general('2 2 1', '4294967297 1 5'), 3, /out of range/);
  await assertRefused(general('2 2 1', '1.5 1 5'), 3, /whole number/);
  await assertRefused(general('2 2 2', '1 1 5'), 3, /ends after 1 of the 2 entries/);
  await assertRefused(general('2 2 1', '1 1 5', '2 2 5'), 4, /more entries than the 1/);
  await assertRefused(general('2 2 2', '1 1', '2 2 5'), 3, /ends before the value/);
  await assertRefused(general('2 2 1', '1 1 5 6'), 3, /"6" is left over/);
  await assertRefused(market('coordinate real diagonal', '1 1 0'), 1, /symmetry is "diagonal"/);
  await assertRefused(market('coordinate real symmetric', '2 3 0'), 2, /must be square/);
  await assertRefused(market('coordinate real skew-symmetric', '2 2 1', '1 1 5'), 3, /diagonal/);
  await assertRefused(
    market('coordinate real symmetric', '2 2 2', '1 2 5', '2 1 5'),
    undefined,
    /both \(2, 1\) and \(1, 2\)/,
  );
  await assertRefused('2 2 1\n1 1 5\n', 1, /expected a banner/, { name: 'a.mtx' });
});

test('a promise is not taken at its word', async () => {
  await assertRefused(general('9 9 2000000000', '1 1 5'), 3, /ends after 1 of/);
  await assertRefused(market('array real general', '40000 40000', '1'), 3, /ends after 1 of/);
  for (const sizes of ['9 9 99999999999', '3000000000 9 0'])
    await assert.rejects(valuesOf(general(sizes)), { name: 'LimitError' });
  await assert.rejects(readDense(bytes(general('100 100 0')), { limits: { maxEntries: 99 } }), { name: 'LimitError' });
});

test('entries end up in the same order, however the file lists them', async () => {
  const n = 300;
  const all = Array.from({ length: n * n }, (_, k) => [Math.floor(k / n), k % n]).filter(
    ([i, j]) => (i * j + i + j) % 7 === 0,
  );
  const byColumn = all.map(([i, j]) => [j, i]);
  const lower = (list: number[][]) => list.filter(([i, j]) => i >= j);
  const orders = {
    general: [byColumn, all.toReversed(), [...byColumn.slice(0, -500), ...byColumn.slice(-500).reverse()]],
    symmetric: [lower(all), lower(byColumn), all.filter(([i, j]) => i <= j)],
  };
  for (const [symmetry, lists] of Object.entries(orders)) {
    for (const list of lists) {
      const lines = list.map(([i, j]) => `${i + 1} ${j + 1} ${i * j}`).join('\n');
      const { indices, values } = (
        await readSparse(bytes(market(`coordinate real ${symmetry}`, `${n} ${n} ${list.length}`, lines)))
      ).toCsr();
      assert.deepEqual([[...indices], [...values]], [all.map(([, j]) => j), all.map(([i, j]) => i * j)]);
    }
  }
});

test('a large file with odd lines among its plain ones gives every entry, and the line of a mistake', async () => {
  const count = 200_000;
  const lines = Array.from({ length: count }, (_, k) => `${k + 1} ${(k % 977) + 1} ${k / 8}`);
  const dressed = lines.map((line, k) =>
    k % 5003 ? line : `${'% note\n'.repeat(k === 5003 ? 5000 : 1)} ${line} % more`,
  );
  for (const lineEnd of ['\n', '\r\n', '\r']) {
    const text = general(`${count} 977 ${count}`, dressed.join('\n')).replaceAll('\n', lineEnd);
    const { indices, values } = (await readSparse(inPieces(bytes(text), 65_521))).toCsr();
    assert.equal(values.length, count);
    assert.ok(values.every((value, k) => value === k / 8 && indices[k] === k % 977));
  }
  await assertRefused(
    general(`${count} 977 ${count}`, lines.with(150_000, '5 978 1').join('\n')),
    150_003,
    /column 978/,
  );
  await assertRefused(general(`${count} 977 90000`, lines.join('\n')), 90_003, /more entries/);
});
