import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { read, type ReadOptions } from '../../src/io/index.js';

export function bytes(text: string) {
  return new TextEncoder().encode(text);
}

export async function valuesOf(text: string, options?: ReadOptions) {
  return (await read(bytes(text), options)).toArray();
}

/** A Matrix Market file of this kind, with these lines after its banner. */
export function market(kind: string, ...lines: string[]) {
  return `%%MatrixMarket matrix ${kind}\n${lines.join('\n')}\n`;
}

export function assertRefused(text: string, line: number | undefined, message: RegExp, options?: ReadOptions) {
  return assert.rejects(read(bytes(text), options), { name: 'FormatError', line, message });
}

/** A folder that lasts as long as the test file. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'lacuna-io-'));
  after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function* inPieces(data: Uint8Array, size: number) {
  for (let at = 0; at < data.length; at += size) yield data.subarray(at, at + size);
}
