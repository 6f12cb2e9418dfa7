import assert from 'node:assert/strict';
import { createReadStream, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { dense } from '../../src/index.js';
import { encode, read, readDense, type ReadProgress } from '../../src/io/index.js';
import { assertRefused, bytes, inPieces, market, scratchFolder } from './support.js';

const folder = scratchFolder();
const text = market('coordinate real general', '1 2 1', '1 2 5');
const long = bytes(market('array real general', '600000 1', '1.5\n'.repeat(600_000)));

test('every kind of source reads the same, plain, gzipped or zipped', async () => {
  const inParts = Buffer.concat([gzipSync(text.slice(0, 20)), gzipSync(text.slice(20))]);
  for (const content of [
    bytes(text),
    gzipSync(text),
    inParts,
    zipSync({ '-': bytes(text) }),
    zipSync({ 'README.md': bytes('x'), 'a.mtx': bytes(text) }),
  ]) {
    const data = new Uint8Array(content);
    const path = join(folder, 'misnamed.csv');
    writeFileSync(path, data);
    const offset = new DataView(Uint8Array.of(0, ...data).buffer, 1);
    const streams = [new Blob([data]).stream(), createReadStream(path), Readable.from([data]), inPieces(data, 1)];
    for (const source of [
      path,
      pathToFileURL(path),
      data,
      data.buffer,
      offset,
      new Blob([data]),
      new Response(data),
      ...streams,
    ]) {
      assert.deepEqual((await read(source)).toArray(), [[0, 5]]);
    }
  }
});

test('a large .npy or .mat file is read whole, with its progress, and refused if it is cut short', async () => {
  const values = Float64Array.from({ length: 50_000 }, (_, k) => k / 3);
  const npy = encode(dense.from(values), { format: 'npy' });
  // The tags of a matrix, and of its class, its shape, its name and its values.
  const tags = [14, 48 + values.byteLength, 6, 8, 6, 0, 5, 8, values.length, 1, 0x10001, 65, 9, values.byteLength];
  const mat = Buffer.concat([
    bytes(`${'MATLAB 5.0 MAT-file'.padEnd(124)}\0\x01IM`),
    ...[Uint32Array.from(tags), values].map(({ buffer }) => new Uint8Array(buffer)),
  ]);
  const path = join(folder, 'large');
  for (const content of [npy, mat]) {
    const seen: number[] = [];
    writeFileSync(path, content);
    const array = await readDense(path, { onProgress: ({ bytesRead }) => seen.push(bytesRead) });
    assert.deepEqual(array.toTypedArray(), values);
    assert.deepEqual(
      seen,
      seen.toSorted((a, b) => a - b),
    );
    assert.equal(seen.at(-1), content.length);
    writeFileSync(path, content.subarray(0, -8));
    await assert.rejects(read(path), { name: 'FormatError', message: /truncated/ });
  }
});

test('a source that cannot be read gives a typed error', async () => {
  await assert.rejects(read(join(folder, 'absent.mtx')), {
    name: 'FileError',
    message: /absent.mtx: there is no such file/,
  });
  await assert.rejects(read(new Response('gone', { status: 404 })), { name: 'FileError', message: /404/ });
  await assert.rejects(read(createReadStream(join(folder, 'absent.mtx'))), { name: 'FileError' });
  await assert.rejects(read(42 as never), { name: 'ArgumentError' });
  await assert.rejects(read(bytes(text), { limits: { bytes: 1 } as never }), { name: 'ArgumentError' });
  await assert.rejects(read(bytes(text), { format: 'xls' as never }), { name: 'ArgumentError' });
  await assertRefused('', undefined, /empty/);
  await assertRefused('<!DOCTYPE html>', undefined, /web page/);
  await assertRefused('\x01\0\0\0\x02', 1, /not text/);
});

test('a truncated or altered gzip file is refused', async () => {
  const packed = gzipSync(text);
  const altered = packed.map((byte, at) => (at === packed.length - 6 ? byte ^ 1 : byte));
  for (const data of [packed.subarray(0, -3), altered])
    await assert.rejects(read(data), { name: 'FormatError', message: /corrupt/ });
});

test('each limit admits just as much as it says, after decompression', async () => {
  const comment = bytes(`${text}%${'x'.repeat(100)}\n`);
  for (const [source, limit, most] of [
    [gzipSync(long), 'maxBytes', long.length],
    [zipSync({ 'a.mtx': long }, { level: 1 }), 'maxBytes', long.length],
    [long, 'maxEntries', 600_000],
    [bytes('from to\n0 1\n1 2\n2 3\n'), 'maxEntries', 3],
    [bytes(market('coordinate real symmetric', '2 2 2', '1 1 1', '2 1 1')), 'maxEntries', 3],
    [encode(dense.ones([5]), { format: 'npz' }), 'maxEntries', 5],
    [comment, 'maxLineBytes', 101],
  ] as const) {
    await read(source, { limits: { [limit]: most } });
    await assert.rejects(read(source, { limits: { [limit]: most - 1 } }), {
      name: 'LimitError',
      message: RegExp(limit),
    });
  }
});

test('by default a header may promise 2³¹ − 2²⁰ entries and 64 GiB, and no more', async () => {
  const npy = (count: number) => {
    const header = `{'descr': '|b1', 'fortran_order': False, 'shape': (${count},), }\n`;
    return Buffer.from(`\x93NUMPY\x01\0${String.fromCharCode(header.length)}\0${header}`, 'latin1');
  };
  const tar = (size: number) => {
    const header = Buffer.alloc(512);
    header.write('a.mtx');
    // A size of 8 GiB or more is in base 256, behind a flag.
    header.fill(0, 124, 136).fill(0x80, 124, 125).fill(' ', 148, 156).writeUIntBE(size, 130, 6);
    header.write(`${header.reduce((sum, byte) => sum + byte, 0).toString(8)}\0`, 148);
    return header;
  };
  const entries = 2 ** 31 - 2 ** 20;
  for (const [headerOf, limit, most] of [
    [(count: number) => bytes(market('coordinate real general', `9 9 ${count}`)), 'maxEntries', entries],
    [(count: number) => bytes(market('array real general', `${count} 1`)), 'maxEntries', entries],
    [(count: number) => bytes(`title\n1 1 1 1\nRUA 9 9 ${count} 0\n(9I9) (9I9) (3E9.1)\n`), 'maxEntries', entries],
    [(count: number) => bytes(`9, 9, ${count}\n0 `), 'maxEntries', entries],
    [npy, 'maxEntries', entries],
    [tar, 'maxBytes', 2 ** 36],
  ] as const) {
    // Within the limit, reading goes on, and finds that the rest is missing.
    await assert.rejects(read(headerOf(most)), { name: 'FormatError', message: /truncated/ });
    await assert.rejects(read(headerOf(most + 1)), { name: 'LimitError', message: RegExp(limit) });
  }
});

test('an axis may be 2³¹ − 1 long, and no longer', async () => {
  const tall = (rows: number) => bytes(market('coordinate real general', `${rows} 1 1`, `${rows} 1 5`));
  assert.equal((await read(tall(2 ** 31 - 1))).get(2 ** 31 - 2, 0), 5);
  await assert.rejects(read(tall(2 ** 31)), { name: 'LimitError' });
});

test('a file gives the same entries wherever its chunks end, with lines shorter and longer than their margins', async () => {
  const path = join(folder, 'chunked.mtx');
  const lines = Array.from({ length: 150_000 }, (_, k) => `${k + 1} 1 ${k}.5${' '.repeat(k % 500 ? 0 : 9000)}\r`);
  writeFileSync(path, market('coordinate real general', '150000 1 150000', lines.join('\n')));
  const values = (await readDense(path)).toTypedArray();
  assert.deepEqual(
    values,
    Float64Array.from(lines, (_, k) => k + 0.5),
  );
});

test('progress rises to the size of the source', async () => {
  const seen: ReadProgress[] = [];
  await read(long, { onProgress: (progress) => seen.push(progress) });
  assert.ok(seen.length > 2 && seen.every(({ bytesRead }, k) => bytesRead > (seen[k - 1]?.bytesRead ?? 0)));
  assert.deepEqual(seen.at(-1), { bytesRead: long.length, totalBytes: long.length });
});

test('a signal stops reading with its own reason, even on a stalled stream', async () => {
  const reason = new Error('enough');
  const midway = new AbortController();
  await assert.rejects(read(long, { signal: midway.signal, onProgress: () => midway.abort(reason) }), reason);
  for (const start of [long.subarray(0, 9999), gzipSync(long).subarray(0, 999)]) {
    const [stalled, controller] = [new PassThrough(), new AbortController()];
    stalled.write(start);
    setTimeout(() => controller.abort(reason), 20);
    await assert.rejects(read(stalled, { signal: controller.signal }), reason);
    assert.ok(stalled.destroyed);
  }
});

test('a failed read closes its file', { skip: process.platform !== 'linux' }, async () => {
  const path = join(folder, 'bad.mtx.gz');
  writeFileSync(path, gzipSync(Buffer.concat([bytes(`${text}oops\n`), long]), { level: 0 }));
  const before = readdirSync('/proc/self/fd').length;
  for (let k = 0; k < 5; k++) await assert.rejects(read(path), { name: 'FormatError', line: 4 });
  assert.equal(readdirSync('/proc/self/fd').length, before);
});

test('an archive of several matrices asks which', async () => {
  const archive = zipSync({ 'a.mtx': bytes(text), 'b.csv': bytes('1.5\n') });
  await assert.rejects(read(archive), { message: /several matrices.*"a.mtx", "b.csv"/ });
  assert.deepEqual((await read(archive, { member: 'b.csv' })).toArray(), [[1.5]]);
});

test('control characters in a name or a file never reach a message', async () => {
  await assertRefused(`${text}\x1b[2J\x9b\n`, 4, /^\P{Cc}*$/u, { name: '\x1b]0;title\x07' });
});
