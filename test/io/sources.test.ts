import assert from 'node:assert/strict';
import { createReadStream, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { read, type ReadProgress } from '../../src/io/index.js';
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
  await assertRefused('\x01\0\0\0\x02', undefined, /not text/);
});

test('a truncated or altered gzip file is refused', async () => {
  const packed = gzipSync(text);
  const altered = packed.map((byte, at) => (at === packed.length - 6 ? byte ^ 1 : byte));
  for (const data of [packed.subarray(0, -3), altered])
    await assert.rejects(read(data), { name: 'FormatError', message: /corrupt/ });
});

test('limits hold after decompression', async () => {
  const limited = (source: Uint8Array, limits: object) =>
    assert.rejects(read(source, { limits }), { name: 'LimitError' });
  await limited(gzipSync(long), { maxBytes: 100_000 });
  await limited(zipSync({ 'a.mtx': long }), { maxBytes: 100_000 });
  await limited(long, { maxEntries: 599_999 });
  await limited(bytes(`${text}%${'x'.repeat(100)}\n`), { maxLineBytes: 100 });
  await limited(bytes('0 1\n1 2\n2 3\n'), { maxEntries: 2 });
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
