// Mutates small files of every format. For a long run: LACUNA_FUZZ_RUNS=100000 LACUNA_TEST_SEED=5 npm test -- fuzz
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { deflateSync, gzipSync } from 'node:zlib';
import { unzipSync, zipSync } from 'fflate';
import { deviceOf } from '../../src/arrays/input.js';
import { dense, LacunaError, sparse, SparseArray } from '../../src/index.js';
import { encode, read } from '../../src/io/index.js';
import { encodeNpy, encodeNpyText } from '../../src/io/formats/npy.js';
import { checkSettings } from '../../src/io/options.js';
import { parseSource } from '../../src/io/parse.js';
import { entriesOf } from '../support/arrays.js';
import { randomStream } from '../support/generate.js';
import { bytes, market } from './support.js';

const RUNS = Number(process.env.LACUNA_FUZZ_RUNS ?? 100);
const random = randomStream(Number(process.env.LACUNA_TEST_SEED ?? 1));
const below = (limit: number) => Math.floor(random() * limit);

const TOKENS =
  '\n|\r|\0| |\t|,|;|"|#|%|:|-|.|e|0|9|-1|nan|1e999|2147483647|4294967296|99999999999999999999|(|\xff\xff\xff\x7f'
    .split('|')
    .map((token) => Buffer.from(token, 'latin1'));

function mutate(file: Uint8Array): Uint8Array {
  const at = below(file.length);
  const token = TOKENS[below(TOKENS.length)];
  const splice = (removed: number, added: Uint8Array) =>
    Buffer.concat([file.subarray(0, at), added, file.subarray(at + removed)]);
  const changes = [
    () => file.subarray(0, at),
    () => splice(1, Uint8Array.of(file[at] ^ (1 << below(8)))),
    () => splice(1 + below(8), new Uint8Array(0)),
    () => splice(0, token),
    () => splice(token.length, token),
    () => splice(0, file.subarray(below(file.length)).subarray(0, below(40))),
  ];
  const changed = changes[below(changes.length)]();
  return random() < 0.4 ? mutate(changed) : changed;
}

/** Changes one member and packs it again, to get past the archive's checksums. */
function mutateMember(archive: Uint8Array) {
  const members = unzipSync(archive);
  const name = Object.keys(members)[below(Object.keys(members).length)];
  const member = members[name];
  const cut = random() < 0.6 ? member.indexOf(10, 10) + 1 : 0;
  return zipSync(
    { ...members, [name]: Buffer.concat([member.subarray(0, cut), mutate(member.subarray(cut))]) },
    { level: 0 },
  );
}

function scipyArchive(format: string, dataShape: number[], lists: Record<string, number[]>) {
  const members = {
    format: encodeNpyText(format),
    data: encodeNpy('f64', dataShape, Float64Array.of(1, 2, 3, 4)),
    ...Object.fromEntries(
      Object.entries(lists).map(([key, list]) => [key, encodeNpy('i32', [list.length], Int32Array.from(list))]),
    ),
  };
  return zipSync(
    Object.fromEntries(Object.entries(members).map(([key, chunks]) => [`${key}.npy`, Buffer.concat([...chunks])])),
  );
}

function tarOf(name: string, content: Uint8Array) {
  const archive = Buffer.alloc(2048);
  const fields = { 0: name, 124: content.length.toString(8), 148: '        ', 156: '0', 257: 'ustar' };
  for (const [at, field] of Object.entries(fields)) archive.write(field, Number(at));
  archive.write(archive.reduce((sum, byte) => sum + byte).toString(8), 148);
  archive.set(content, 512);
  return archive;
}

/** An element of a .mat file: its type, its length, and its parts, padded to eight bytes. */
function tagged(type: number, ...parts: ArrayBufferView[]) {
  const body = Buffer.concat(parts.map((part) => new Uint8Array(part.buffer, part.byteOffset, part.byteLength)));
  return Buffer.concat([
    new Uint8Array(Uint32Array.of(type, body.length).buffer),
    body,
    Buffer.alloc(-body.length & 7),
  ]);
}

const integers = (...list: number[]) => tagged(5, Int32Array.from(list));
const doubles = (...list: number[]) => tagged(9, Float64Array.from(list));
const variable = (name: string, flags: number, shape: number[], ...parts: Uint8Array[]) =>
  tagged(14, tagged(6, Uint32Array.of(flags, 0)), integers(...shape), tagged(1, bytes(name)), ...parts);
const matFile = (element: Uint8Array) =>
  Buffer.concat([bytes(`${'MATLAB 5.0 MAT-file'.padEnd(124)}\0\x01IM`), element]);
const packedMatFile = (element: Uint8Array) => {
  const packed = deflateSync(element);
  return matFile(tagged(15, packed).subarray(0, 8 + packed.length));
};

/** MATLAB's variables. Classes 1, 2, 5 and 6 are cell, struct, sparse and double; 0x200 is logical, and 0x800 complex. */
const PATTERN = [integers(0, 1, 0), integers(0, 1, 2, 3)];
const VARIABLES = {
  dense: variable('D', 6, [2, 2], tagged(3, Int16Array.of(1, -2, 3, 4))),
  complex: variable('Z', 0x805, [2, 3], ...PATTERN, doubles(1, 2, 3), doubles(4, 5, 6)),
  nested: variable(
    'S',
    2,
    [1, 1],
    integers(2),
    tagged(1, bytes('A\0')),
    variable('', 1, [1, 1], variable('', 0x205, [2, 3], ...PATTERN, tagged(2, Uint8Array.of(1, 1, 1)))),
  ),
};

/** Changes words of four bytes, which leaves the elements where their tags say that they are. */
function mutateWords(element: Uint8Array) {
  const words = new Int32Array(Uint8Array.from(element).buffer);
  do {
    const at = below(words.length);
    words[at] = [below(17), words[at] + 1, words[at] - 8, words[at] ^ (1 << below(32)), -1, 2 ** 31 - 1][below(6)];
  } while (random() < 0.4);
  return new Uint8Array(words.buffer);
}

const A = sparse.fromDense([
  [1.5, 0, 2],
  [0, -3e-7, 0],
]);
const symmetric = bytes(market('coordinate complex hermitian', '3 3 3', '1 1 4 0', '3 1 -2 1', '3 2 5e3 .5'));
const FILES = {
  'Matrix Market': symmetric,
  'Matrix Market array': bytes(market('array real skew-symmetric', '3 3', '1', '2.5', '-3')),
  'Harwell-Boeing': bytes('title\n 3 1 1 1 0\nRSA 2 2 2 0\n(3I2) (2I2) (1P2D9.2)\n 1 2 3\n 2 2\n 1.25D+01-5.00D-01\n'),
  'dense table': bytes('Title\n;"a";b\nx;1,5;2\n"y ""z""";3;4e2\n'),
  'edge list': bytes('# shape: 4 4\n0\t1\t2.5\n3\t2\t1\n'),
  'named edges': bytes('source,target,weight\nann,bo,1\nbo,"c y",2\n'),
  tensor: bytes('# tensor\n1 2 3 4.5\n2 1 1 -1.0\n'),
  svmlight: bytes('1 qid:2 1:0.5 3:2 # note\n-1 2:1e3\n'),
  smtx: bytes('2, 3, 3\n0 2 3\n0 2 1\n'),
  METIS: bytes('% metis\n3 2 1\n2 5\n1 5 3 1\n2 1\n'),
  KONECT: bytes('% sym weighted\n% 2 3 3\n1 2 4\n3 2 1\n'),
  DIMACS: bytes('c roads\np sp 3 2\na 1 2 7\na 3 1 4\n'),
  'Matrix Market tensor': bytes('%%MatrixMarket tensor coordinate real general\n2 3 2 1\n1 3 2 5\n'),
  npy: encode(dense.ones([2, 3], { dtype: 'c64' }), { format: 'npy' }),
  gzip: gzipSync(symmetric),
  tar: tarOf('a/a.mtx', symmetric),
  zip: encode(A, { format: 'npz', compress: true }),
};
const ARCHIVES = {
  csr: encode(A, { format: 'npz' }),
  levels: encode(sparse.fromDense([[[1, 2]], [[3, 1]]], { fill: 1 }).asFormat(['dense', 'compressed', 'dense']), {
    format: 'npz',
  }),
  bsr: scipyArchive('bsr', [2, 1, 2], { shape: [2, 4], indptr: [0, 1, 2], indices: [1, 0] }),
  dia: scipyArchive('dia', [2, 2], { shape: [2, 2], offsets: [0, -1] }),
};

/** A file gives a well-formed array or a typed error. The limit keeps a mutated size from being a large one. */
async function check(file: Uint8Array, name: string) {
  try {
    const array = await read(file, { name, limits: { maxEntries: 10_000 } });
    if (array instanceof SparseArray && array.shape.every((size) => size < 1000)) await entriesOf(array);
  } catch (error) {
    if (!(error instanceof LacunaError))
      assert.fail(`${(error as Error).stack}\nfrom ${Buffer.from(file).toString('base64')}`);
  }
}

for (const [files, change] of [
  [FILES, mutate],
  [ARCHIVES, mutateMember],
] as const) {
  for (const [name, file] of Object.entries(files)) {
    test(`mutated files are read or refused with a typed error: ${name}`, async () => {
      const fileName = name === 'METIS' ? 'a.graph' : 'a';
      await read(file, { name: fileName });
      for (let run = 0; run < RUNS; run++) await check(change(file), fileName);
    });
  }
}

for (const [name, element] of Object.entries(VARIABLES)) {
  test(`mutated .mat files are read or refused with a typed error: ${name}`, async () => {
    for (const fileOf of [matFile, packedMatFile]) {
      await read(fileOf(element));
      for (let run = 0; run < RUNS; run++) await check(fileOf((run % 4 ? mutateWords : mutate)(element)), 'a');
    }
  });
}

test('the kernel and the scanner agree on mutated lines of a large file', async () => {
  const host = deviceOf('test', {});
  const outcome = (file: Uint8Array, cpu?: typeof host) =>
    parseSource('read', file, { ...checkSettings('read', {}), cpu }).then(({ record }) => record, String);
  const count = 40_000;
  const files = [
    [market('coordinate real general', `${count} 99 ${count + 2}`), ' '],
    ['row,col,value\n', ','],
    ['# from to weight\n', '\t'],
  ];
  for (const [header, gap] of files) {
    const line = (k: number) => `${k + 1}${gap}${(k % 99) + 1}${gap}${(k / 7).toExponential(16)}\n`;
    const [before, after] = [0, 1].map((half) =>
      bytes(Array.from({ length: count / 2 }, (_, k) => line(2 * k + half)).join('')),
    );
    for (let run = 0; run < RUNS / 20; run++) {
      const file = Buffer.concat([bytes(header), before, mutate(bytes(line(98) + line(5))), after]);
      assert.deepEqual(await outcome(file, host), await outcome(file));
    }
  }
});
