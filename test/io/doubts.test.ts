// A table reads as its author meant, or the message names options that make it do so.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { zipSync } from 'fflate';
import { dense, sparse } from '../../src/index.js';
import { choicesOf } from '../../src/io/choices.js';
import { encode, read, readDense, readLabelled, type ReadOptions, readSparse } from '../../src/io/index.js';
import { assertRefused, bytes, market, valuesOf } from './support.js';

/** Every reader refuses `text` and offers `options`, which then give `values`. */
async function assertAsks(text: string, options: ReadOptions, values: string) {
  const advice = Object.entries(options).map(([key, value]) => `${key}: ${JSON.stringify(value).replaceAll('"', "'")}`);
  for (const reader of [read, readSparse, readDense]) {
    await assert.rejects(
      reader(bytes(text)),
      ({ name, message }: Error) => {
        assert.ok(name === 'FormatError' && message.includes(`{ ${advice.join(', ')} }`), `${text}\n${message}`);
        return true;
      },
      text,
    );
  }
  assert.equal(JSON.stringify(await valuesOf(text, options)), values, text);
}

async function labelled(source: string | Uint8Array, options?: ReadOptions) {
  const { array, rowLabels, columnLabels } = await readLabelled(
    typeof source === 'string' ? bytes(source) : source,
    options,
  );
  return `${rowLabels?.join('/')} × ${columnLabels?.join('/')}: ${JSON.stringify(array.toArray())}`;
}

test('a row whose label starts with # or % is a row', async () => {
  for (const [text, expected] of [
    ['source,target,weight\nal,#ai,1\n#ai,bo,2\nbo,al,3\n', 'al/#ai/bo × al/#ai/bo: [[0,1,0],[0,0,2],[3,0,0]]'],
    ['source,target\n#a,#b\n#b,#a\n', '#a/#b × #a/#b: [[0,1],[1,0]]'],
    ['# notes\n#ai bo 2\nbo al 3\nal bo 1\n', '#ai/bo/al × #ai/bo/al: [[0,2,0],[0,0,3],[0,1,0]]'],
    [',a,b\nsales,1,2\n% change,3,4\n', 'sales/% change × a/b: [[1,2],[3,4]]'],
    ['% change,3.5,4\nsales,1,2\n# a note, "unclosed\n', '% change/sales × undefined: [[3.5,4],[1,2]]'],
    ['#,a,b\n1,1.5,2\n2,3,4\n', '1/2 × a/b: [[1.5,2],[3,4]]'],
    ['# made by biom\n#OTU ID\ts\tt\nx\t1\t2\ny\t3\t4\n', 'x/y × s/t: [[1,2],[3,4]]'],
  ])
    assert.equal(await labelled(text), expected);
});

test('a line that could be a row, or one that was struck out, is asked about', async () => {
  const struck = 'from,to,weight\na,b,1\n# a,b,5\nb,a,2\n';
  await assertAsks(struck, { comments: true }, '[[0,1],[2,0]]');
  await assertAsks('id,a\n1,1.5\n#2,3\n3,4\n', { comments: false }, '[[1.5],[3],[4]]');
  await assertAsks('x,a,b\ns,1,2\n% t,3\n', { comments: true }, '[[1,2]]');
  await assertAsks('colour,x,y\n#f00,1,2\n#0f0,3,4\n', { comments: false }, '[[1,2],[3,4]]');
  for (const header of ['', 'x,y\n'])
    assert.equal(JSON.stringify(await valuesOf(`${header}1.5,2\n# 3,4\n5,6\n`)), '[[1.5,2],[5,6]]');
});

test('a narrow table of whole numbers is asked about, whichever kind of array is wanted', async () => {
  for (const gap of [',', ' ', '\t']) {
    await assertAsks('4,1,0\n1,4,1\n0,1,4\n'.replaceAll(',', gap), { format: 'dense' }, '[[4,1,0],[1,4,1],[0,1,4]]');
    await assertAsks('1,2\n3,4\n5,6\n'.replaceAll(',', gap), { format: 'dense' }, '[[1,2],[3,4],[5,6]]');
    const ratings = '1,0,4,1289241911.7\n0,2,-1,1289241941.5\n'.replaceAll(',', gap);
    await assertAsks(ratings, { format: 'edges' }, '[[0,0,-1],[4,0,0],[0,0,0]]');
    await assertAsks(ratings, { format: 'triplets' }, '[[0,0,-1],[4,0,0]]');
  }
  await assertAsks('0.0e+00 1.0e+00 2.5e+00\n1.0e+00 0.0e+00 3.0e+00\n', { format: 'edges' }, '[[0,2.5],[3,0]]');
  await assertAsks('1::0::4::9783\n0::2::3::9784\n', { format: 'triplets' }, '[[0,0,3],[4,0,0]]');
  await assertAsks('uid,iid,stars,when\n0,1,4,9649\n', { format: 'triplets' }, '[[0,4]]');
  await assertAsks('ann,1,5\nann,0,3\nbo,1,2\n', { format: 'triplets' }, '[[3,5],[0,2]]');
  await assertAsks('ann,B1,5,9649\nbo,B2,3,9650\n', { format: 'triplets' }, '[[5,0],[0,3]]');
  await assertAsks('1 1 2 5.0\n2 1 1 6.0\n', { format: 'tns' }, '[[[0,5]],[[6,0]]]');
});

test('an edge list reads unaided if it lists many edges by vertex, or its name or a comment says what it is', async () => {
  const long = Array.from({ length: 40 }, (_, k) => `${k >> 1} ${k + 1}\n`).join('');
  assert.deepEqual((await read(bytes(long))).shape, [41, 41]);
  const points = Array.from({ length: 40 }, (_, k) => `${(7 * k) % 11} ${k + 1}\n`).join('');
  await assertRefused(points, undefined, /format: 'dense'.*format: 'edges'/);
  await assertAsks('V1,V2\n0,1\n1,1\n', { format: 'dense' }, '[[0,1],[1,1]]');
  await assertRefused(`40 40\n${long}`, undefined, /give the sizes/);
  assert.deepEqual((await read(bytes('0 1\n1 2\n'), { name: 'my_edges.txt' })).shape, [3, 3]);
  assert.deepEqual(await valuesOf('# target source\n0 1\n'), [
    [0, 0],
    [1, 0],
  ]);
});

test('a first row of numbers that could name the columns is asked about', async () => {
  await assertAsks('2019,2020,2021,2022\n1.5,2,3,4\n', { header: true }, '[[1.5,2,3,4]]');
  await assertAsks('land,2019,2021\nNO,1,2\n', { header: true }, '[[1,2]]');
  await assertAsks('0\n1.5\n2.5\n', { header: true }, '[[1.5],[2.5]]');
  await assertAsks('101,205,307\n0.5,0.7,0\n', { header: true }, '[[0.5,0.7,0]]');
  await assertAsks('10,20,30\n-1,5,2\n', { header: false }, '[[10,20,30],[-1,5,2]]');
  await assertAsks('0,1,2,3\n4,5,6,7\n', { format: 'dense', header: true }, '[[4,5,6,7]]');
  assert.deepEqual(await valuesOf('0,1,2,3\n4,5,6,7\n', { header: true }), [[4, 5, 6, 7]]);
  await assertRefused('0,1,2,3\n4,5,6,7\n', undefined, /header: true/, { format: 'dense' });
  await assertAsks('400.5,450.25,500\n0.1,0.2,0.3\n', { header: true }, '[[0.1,0.2,0.3]]');
  await assertAsks('4.5,3.5,2.5,1.5,0.5\n7,2,9,4,4\n', { header: true }, '[[7,2,9,4,4]]');
  await assertAsks('drug,0.1,1,10\na,5,2,3\n', { header: true }, '[[5,2,3]]');
  for (const gap of [',', ' '])
    await assertAsks('person,friend\na,b\nb,a\n'.replaceAll(',', gap), { header: true }, '[[0,1],[1,0]]');
});

test('a matrix whose first row could name its columns is written so that it reads back', async () => {
  const rows = [
    [400.5, 450.25, 500.5],
    [0.1, 0.2, 0.3],
  ];
  assert.deepEqual((await read(encode(dense.from(rows), { format: 'csv' }))).toArray(), rows);
});

test("a header is one row, and R's lacks its first cell", async () => {
  await assertRefused('x,y\nkg,m\n1.5,2\n3,4\n', 2, /"kg", not a number/);
  assert.equal(await labelled('"V1"\n"1" 0.5\n"2" 7\n'), '1/2 × V1: [[0.5],[7]]');
});

test('rows and columns of totals are asked about', async () => {
  await assertAsks(',a,b\nx,1,2\ny,3,4\nTotal,4,6\n', { totals: 'skip' }, '[[1,2],[3,4]]');
  await assertAsks('id,a,b\nx,1,2\ny,3,4\n,4,6\n', { totals: 'skip' }, '[[1,2],[3,4]]');
  await assertAsks(',a\nx,1\nTotal sales,1\n', { totals: 'skip' }, '[[1]]');
  await assertAsks('from,to\na,a\nTotal,Total\n', { totals: 'skip' }, '[[1]]');
  await assertAsks(',a,b,All\nx,1,2,3\nAll,1,2,3\n', { totals: 'skip' }, '[[1,2]]');
  await assertAsks(',a,b\nnet,1,2\ntotal,3,4\n', { totals: 'keep' }, '[[1,2],[3,4]]');
  await assertAsks('from,to,km\na,b,2\nb,a,3\nTOTAL,,5\n', { totals: 'skip' }, '[[0,2],[3,0]]');
  assert.deepEqual((await read(bytes('from,to\nsum,total\n'))).shape, [2, 2]);
});

test('a row of missing values is not taken for a gap', async () => {
  assert.deepEqual(await valuesOf('a,b\n,\n1.5,2\n', { missing: NaN }), [
    [NaN, NaN],
    [1.5, 2],
  ]);
  await assertRefused('1.5\n""\n2\n', 2, /missing/);
});

test('each choice that an error offers to a program settles its doubt', async () => {
  const files = [
    bytes('0,1,2\n4,5,6\n'),
    bytes('a,b,c\n1.5,,3\n4.5,5,6\n'),
    bytes('gene,a,b\nx,1.5,2\ny,1,2\nTotal,2.5,4\n'),
    bytes('from,to,km,minutes\n0,1,5,7\n1,2,6,8\n'),
    bytes('from,to\n0,99999999999\n'),
    zipSync({ 'a.csv': bytes('1.5,2\n'), 'b.csv': bytes('2.5,3\n') }),
  ];
  for (const file of files) {
    const choices = await read(file).then(() => [], choicesOf);
    assert.ok(choices.length > 0, String(file));
    for (const choice of choices) assert.equal((await read(file, choice)).shape.length, 2);
  }
});

test('prose is not a matrix', async () => {
  for (const text of [
    '# my-project\n\nComing soon.\n',
    'Version 2\n',
    'name: x\nversion: 1.0\n',
    'Not Found',
    'Hello there\nHello again\n',
    'To do\n2024\n',
    'a,b,c\n',
    'Error\n',
    '404 Not Found\n',
    '404 page\n',
    'Dear Ann,\n\nThank you for the 3 books. I read them all in 2 days.\nSee you soon,\nBob\n',
    '%PDF-1.7\n1 0 obj\n',
    'GIF89a\x01\0',
  ])
    await assert.rejects(read(bytes(text)), { name: 'FormatError', message: /not a matrix/ }, text);
});

test('text is UTF-8 unless a byte order mark or the option says otherwise', async () => {
  const text = ',a\ncafé\ufffd,1\n€,2\n';
  const wide = Buffer.from(`\ufeff${text}`, 'utf16le');
  for (const file of [bytes(text), bytes(`\ufeff${text}`), wide, Buffer.from(wide).swap16()])
    assert.equal(await labelled(file), 'café\ufffd/€ × a: [[1],[2]]');

  const legacy = Buffer.from(',a\nx,1\ncaf\xe9\x80,2\n', 'latin1');
  assert.equal(await labelled(legacy, { encoding: 'windows-1252' }), 'x/café€ × a: [[1],[2]]');
  const undecodable = { name: 'FormatError', message: /\{ encoding: / };
  await assert.rejects(read(legacy), { ...undecodable, line: 3 });
  await assert.rejects(read(Buffer.from('\n,\xe9\nx,1\n', 'latin1')), { ...undecodable, line: 2 });
  await assert.rejects(read(Buffer.from('\ufeff,a\nx,1\n\ud800,2\n', 'utf16le')), { ...undecodable, line: 3 });
  await assert.rejects(read(Buffer.from(text, 'utf16le')), { ...undecodable, line: 1 });
  await assert.rejects(read(legacy, { encoding: 'ansi' }), { name: 'ArgumentError' });
});

test('stray bytes in a comment do no harm', async () => {
  for (const text of [market('array real general', '% \xe9\xff\0', '1 1', '2.5'), '# \xe9\n2.5\n% \xff\n'])
    assert.deepEqual((await read(Buffer.from(text, 'latin1'))).toArray(), [[2.5]]);
});

test('an integer that no double equals is refused, in a small file and in a large one', async () => {
  const odd = '9007199254740993';
  const many = (last: string) =>
    market('coordinate integer general', '9 9 200001', '1 1 5\n'.repeat(200_000) + `2 2 ${last}`);
  for (const text of [
    market('array integer general', '1 1', odd),
    many(`-${odd}`),
    `i,j,x\n0,0,${odd}\n`,
    `1 1:${odd}\n`,
  ]) {
    await assert.rejects(read(bytes(text)), { name: 'DTypeError', message: /line \d+: .*9007199254740993.*dtype/ });
    await read(bytes(text), { dtype: 'f64' });
  }
  assert.equal((await read(bytes(many('9007199254740994')))).get(1, 1), 2 ** 53 + 2);
  await assert.rejects(read(bytes('1e300\n'), { dtype: 'f32' }), { name: 'DTypeError' });
});

test('an option that the file has no use for is refused', async () => {
  const mtx = bytes(market('coordinate real general', '1 1 1', '1 1 1'));
  const cases: [Uint8Array, ...ReadOptions[]][] = [
    [mtx, { shape: [2, 2] }, { header: true }, { member: 'A' }, { format: 'edges' }, { geneLabels: 'name' }],
    [zipSync({ 'a.mtx': mtx, README: mtx }), { indexBase: 0 }, { geneLabels: 'id' }],
    [encode(sparse.eye(2), { format: 'npz' }), { encoding: 'utf-8' }, { format: 'mtx' }],
    [encode(dense.ones([2]), { format: 'npz' }), { duplicates: 'last' }],
    [bytes('1.5,2\n'), { shape: [1, 2] }, { indexBase: 1 }],
    [bytes('from,to\na,b\n'), { shape: [5, 5] }],
  ];
  for (const [file, ...options] of cases) {
    for (const option of options)
      await assert.rejects(read(file, option), { name: 'ArgumentError', message: RegExp(Object.keys(option)[0]) });
  }
});

test('bytes and options are taken at the call', async () => {
  const [file, shape, columns] = [bytes('0 1 2.5\n'), [1, 2], [0, 1, 2]];
  const reading = read(file, { shape, columns });
  for (const list of [file, shape, columns]) list.fill(0);
  assert.deepEqual((await reading).toArray(), [[0, 2.5]]);
});
