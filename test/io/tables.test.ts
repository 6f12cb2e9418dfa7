import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sparse } from '../../src/index.js';
import { encode, read, readDense, readLabelled, readSparse } from '../../src/io/index.js';
import { assertRefused, bytes, inPieces, valuesOf } from './support.js';

async function labelled(text: string, options = {}) {
  const { array, rowLabels, columnLabels } = await readLabelled(inPieces(bytes(text), 3), options);
  return [array.toArray(), rowLabels, columnLabels];
}

test('a dense table reads the same however it was saved', async () => {
  const forms = [
    '1.5,2,-3\n4,0.25,6\n',
    '1.5\t2\t-3\r4\t0.25\t6',
    '  1.5   2  -3 # note\n\n% note\n  4   0.25   6\n',
    '\ufeffsep=;\r\n1,5;2;-3\r\n4;0,25;6\r\n',
    '"1.5","2","-3"\n"4","0.25","6"\n',
    '"1,5",2,-3\n4,"0,25",6\n',
    '1,5 2 -3\n4 0,25 6\n',
    'Results for 2024,,\n,,\na,b,c\n1.5, 2, -3\n,,\n4, 0.25, 6\n',
    'A title\nand another\nand a third\n1.5,2,-3,\n4,0.25,6,\n',
    ',,,\n,1.5,2,-3\n,4,0.25,6\n',
    ',0,1,2\n0,1.5,2,-3\n1,4,0.25,6\n',
    '"a" "b" "c"\n"x" 1.5 2 -3\n"y" 4 0.25 6\n',
    'gene|2019|2020|2021\nx|1.5|2|-3\ny|4|0.25|6\n',
  ];
  for (const form of forms)
    assert.deepEqual(
      await valuesOf(form),
      [
        [1.5, 2, -3],
        [4, 0.25, 6],
      ],
      form,
    );
});

test('labels keep their quotes, delimiters, line breaks and accents', async () => {
  const text = ',"a, b","say ""hi"""\n"two\nlines",1,2\nZoë,3,4\n';
  assert.deepEqual(await labelled(text), [
    [
      [1, 2],
      [3, 4],
    ],
    ['two\nlines', 'Zoë'],
    ['a, b', 'say "hi"'],
  ]);
  assert.deepEqual((await readLabelled(Buffer.from(text, 'latin1'), { encoding: 'latin1' })).rowLabels, [
    'two\nlines',
    'Zoë',
  ]);
  await assertRefused(`${text}x,5\n`, 5, /2 cells, and the others have 3/);
});

test('an edge list uses its ids as they stand, in a square shape', async () => {
  const forms = [
    '0 2\n1 0\n',
    '# c\n0\t2\n1  0\n',
    '0,2\n1,0',
    'From Node,To Node\n0,2\n1,0',
    'target;source\n2;0\n0;1',
    'node_1,node_2\n0,2\n1,0',
  ];
  for (const form of forms)
    assert.deepEqual(
      await valuesOf(form, /^[#0]/.test(form) ? { format: 'edges' } : {}),
      [
        [0, 0, 1],
        [1, 0, 0],
        [0, 0, 0],
      ],
      form,
    );
  assert.deepEqual(await valuesOf('1 2 0.5\n', { indexBase: 1 }), [
    [0, 0.5],
    [0, 0],
  ]);
  assert.deepEqual(await valuesOf('0 1 7\n', { shape: [1, 3] }), [[0, 7, 0]]);
  await assertRefused('0 1 7\n0 3 7\n', 2, /index 3 is out of range/, { shape: [1, 3] });
});

test('a triplet table has its own length on each axis, and finds its values by name', async () => {
  assert.deepEqual(await valuesOf('row;col;value\n0;2;1,5\n'), [[0, 0, 1.5]]);
  assert.deepEqual(await valuesOf('userId,movieId,rating,timestamp\n0,1,4,964982703\n'), [[0, 4]]);
  assert.deepEqual(await valuesOf('Source,Target,Type,Id,Weight\n0,1,Directed,7,2\n'), [
    [0, 2],
    [0, 0],
  ]);
  assert.deepEqual(await valuesOf('p,q,r\n5,1,0\n', { columns: ['r', 'q', 0] }), [
    [0, 5],
    [0, 0],
  ]);
});

test('named or relabelled vertices are numbered as they appear', async () => {
  const cycle = [
    [0, 1, 0],
    [0, 0, 1],
    [1, 0, 0],
  ];
  const names = ['New York', 'Oslo', 'Lima'];
  assert.deepEqual(await labelled('from,to\nNew York,Oslo\nOslo,Lima\nLima,New York\n'), [cycle, names, names]);
  assert.deepEqual((await labelled('node1 node2\nnode2 node3\nnode3 node1\n'))[0], cycle);
  const huge = '90071992547409930 7\n7 90071992547409931\n90071992547409931 90071992547409930\n';
  assert.deepEqual((await labelled(huge, { relabel: true }))[0], cycle);
  await assert.rejects(valuesOf(huge, { format: 'edges' }), { name: 'LimitError', message: /line 1.*relabel/ });
});

test('gaps, thousands marks and damaged rows are refused, not guessed or skipped', async () => {
  await assertRefused('1.5,2\n,4\n', 2, /column 1 is empty.*missing/);
  await assertRefused('#N/A,2\n1.5,4\n', 1, /"#N\/A"/);
  assert.deepEqual(await valuesOf('1.5\t\t3\nNA\t5\t6\n', { missing: NaN }), [
    [1.5, NaN, 3],
    [NaN, 5, 6],
  ]);
  await assertRefused('1.5,"1,234"\n2.5,7\n', 1, /thousands or decimals/);
  await assertRefused('1,5;1.234\n', 1, /\{ decimal \} here is ','/);
  await assertRefused('0 1 oops\n1 2 0.5\n2 0 0.5\n', 1, /"oops"/, { format: 'edges' });
  for (const header of ['', 'source,target,weight\n']) {
    await assertRefused(`${header}ann,bo,about 2\nbo,cy,1\ncy,ann,3\n`, header ? 2 : 1, /"about 2"/);
  }
  await assertRefused('gene,count\nTP53,few\nEGFR,1\nMYC,3\n', 2, /"few"/);
  const edges = { format: 'edges' } as const;
  await assertRefused('0 1\n1 2 0.5\n2 0 0.5\n', 1, /2 cells/, edges);
  await assertRefused('0 1\n1x 2\n2 0\n3 0\n4 0\n', 2, /"1x"/, edges);
  await assertRefused('0 1 0.5\n-1 2 0.5\n2 0 0.5\n3 0 0.5\n', 2, /"-1"/, edges);
  await assertRefused('1.5,2\n3,"4\n', 2, /never closed/);
  await assertRefused('"1.5,2\n3,4\n', 1, /never closed/);
  await assertRefused('# only a comment\n', undefined, /no rows/);
});

test('a large edge list gives every edge, and the line of a mistake', async () => {
  const lines = Array.from({ length: 150_000 }, (_, k) => `${k},${k % 31},${k}.5`);
  const { indices, values } = (await readSparse(bytes(`source,target,weight\n${lines.join('\r\n')}`))).toCsr();
  assert.equal(values.length, lines.length);
  assert.ok(values.every((value, k) => value === k + 0.5 && indices[k] === k % 31));
  await assertRefused(lines.join('\n'), 150_000, /index 149999 is out of range/, { shape: [149_999, 149_999] });
});

test('a tensor counts from 1 unless it holds a 0', async () => {
  assert.deepEqual(await valuesOf('# a tensor\n1 1 2 5.0\n2 1 1 6.0\n'), [[[0, 5]], [[6, 0]]]);
  assert.deepEqual(await valuesOf('i j k value\n0 0 1 5\n1 0 0 6\n', { name: 'a.tns' }), [[[0, 5]], [[6, 0]]]);
  assert.deepEqual((await read(bytes('1 1 2 5.0\n'), { format: 'tns', indexBase: 0 })).shape, [2, 2, 3]);
  await assertRefused('1 1 5\n0 1 5\n', 2, /indexBase is 1/, { format: 'tns', indexBase: 1 });
});

test('svmlight counts from 1 unless it holds a 0, and its targets are labels', async () => {
  const text = '+1 qid:3 1:.5 3:2 # note\n-1\n2,5 2:1e1\n';
  assert.deepEqual(await labelled(text), [
    [
      [0.5, 0, 2],
      [0, 0, 0],
      [0, 10, 0],
    ],
    ['+1', '-1', '2,5'],
    undefined,
  ]);
  assert.deepEqual(await valuesOf('1 0:4 2:5\n'), [[4, 0, 5]]);
  await assertRefused('1 1:4\n1 2:4 7\n', 2, /column:value/);
});

test("svmlight counts as scikit-learn's comment says, and a query id may be negative", async () => {
  assert.deepEqual(await valuesOf('# Column indices are zero-based\n1 qid:-1 1:5\n'), [[0, 5]]);
  await assertRefused('# Column indices are one-based\n1 0:5\n', 2, /out of range/);
});

test('a DLMC pattern is ones in compressed rows', async () => {
  assert.deepEqual(await valuesOf('2, 3, 3\n0 2 3 \n0 2 1 \n'), [
    [1, 0, 1],
    [0, 1, 0],
  ]);
  await assertRefused('2, 3, 3\n0 2 3\n0 3 1\n', 3, /column 3 is out of range/);
  await assertRefused('2, 3, 3\n0 2 3\n0 2\n', 3, /ends after 2 of its 3/);
});

test('Harwell-Boeing fields are cut by their Fortran widths', async () => {
  const file = (type: string, format: string, values: string) =>
    `title\n 3 1 1 1\n${type} 2 2 2 0\n(3I1) (2I1) ${format}\n${type === 'RZA' ? '133\n22' : '123\n21'}\n${values}\n`;
  assert.deepEqual(await valuesOf(file('RUA', '(2D8.2)', '1.25D+01-.50-100')), [
    [0, -0.5e-100],
    [12.5, 0],
  ]);
  assert.deepEqual(await valuesOf(file('RUA', '(1P,2F6.2)', '  1250  12.5')), [
    [0, 1.25],
    [1.25, 0],
  ]);
  assert.deepEqual(await valuesOf(file('RZA', '(2F3.1)', '1.52.0')), [
    [0, -3.5],
    [3.5, 0],
  ]);
  await assertRefused(file('RUA', '(2D8.2)', '1.25D+01-.50'), 7, /8 characters wide/);
  await assertRefused(file('RUE', '(2F3.1)', '1.52.0'), 3, /unassembled/);
});

test('complex cells read as MATLAB, NumPy and pandas write them, and are never taken for names', async () => {
  const forms = [
    '1+2i,-0.003-40i\n0+5i,6\n',
    ' (1.0e+00+2.0e+00j)  (-3.0e-03-4.0e+01j)\n (0.0e+00+5.0e+00j)  (6.0e+00+0.0e+00j)\n',
    ',a,b\n0,(1+2j),(-0.003-40j)\n1,5j,(6+0j)\n',
    '1 + 2i;-0,003 - 40i\n0 + 5i;6\n',
  ];
  for (const form of forms) {
    assert.deepEqual([...(await readDense(bytes(form))).toTypedArray()], [1, 2, -0.003, -40, 0, 5, 6, 0], form);
  }
  await assertRefused('i,j,z\n0,1,1+2i\n', 2, /Complex values/);
  await assertRefused('TRUE,FALSE\nFALSE,TRUE\n', undefined, /1 and 0/);
});

test('the column numbers that pandas writes are a header only where the data is spelt apart from them', async () => {
  assert.deepEqual(await labelled('0,1,2\n1.5,0.0,2.0\n'), [[[1.5, 0, 2]], undefined, ['0', '1', '2']]);
  await assertRefused('0,1,2,3\n1.5,0,2,1\n', undefined, /header: true/);
});

test('a matrix saved by Octave keeps its kind and shape, and counts from 1', async () => {
  const saved = (type: string, rest: string) => `# Created by Octave 8\n# name: A\n# type: ${type}\n${rest}\n\n`;
  const entries = saved('sparse matrix', '# nnz: 2\n# rows: 2\n# columns: 3\n1 1 4\n2 2 7\n');
  const rows = saved('matrix', '# rows: 2\n# columns: 3\n 4 0 0\n 0 7 0\n');
  for (const form of [entries, rows]) {
    assert.equal(JSON.stringify(await valuesOf(form)), '[[4,0,0],[0,7,0]]');
    await assertRefused(form + form, undefined, /several variables/);
  }
  await assertRefused(saved('cell', '# rows: 1\n# columns: 1\n'), undefined, /Octave cell/);
});

test('triplets with no header keep a length for each axis, where an edge list is square', async () => {
  const shapeAs = async (format: 'edges' | 'triplets') =>
    (await read(bytes('1 1 1.5\n2 3 0\n'), { format, indexBase: 1 })).shape.join();
  assert.deepEqual([await shapeAs('triplets'), await shapeAs('edges')], ['2,3', '3,3']);
});

test('a vector or a matrix written as a tensor reads back with no name to go by', async () => {
  for (const values of [[0, 2.5], [[0, 1, 2]]]) {
    assert.deepEqual((await read(encode(sparse.fromDense(values), { format: 'tns' }))).toArray(), values);
  }
});

test('a bar or a semicolon inside every label is not taken for the delimiter', async () => {
  for (const [file, labels, values] of [
    ['gene,x\nTP53|7157,3\nA2M|2,4\n', ['TP53|7157', 'A2M|2'], [[3], [4]]],
    [
      'sp|P1|A,1.5,2\nsp|P2|B,3,4\n',
      ['sp|P1|A', 'sp|P2|B'],
      [
        [1.5, 2],
        [3, 4],
      ],
    ],
    [
      'from to\n"a;b" c\n',
      ['a;b', 'c'],
      [
        [0, 1],
        [0, 0],
      ],
    ],
    [
      'Route 1;Route 66\n',
      ['Route 1', 'Route 66'],
      [
        [0, 1],
        [0, 0],
      ],
    ],
    ['a|1,5\nb|2,5\n', ['a', 'b'], [[1.5], [2.5]]],
  ] as const) {
    const { array, rowLabels } = await readLabelled(bytes(file), file.startsWith('Route') ? { format: 'edges' } : {});
    assert.deepEqual([rowLabels, array.toArray()], [labels, values]);
  }
});
