// LACUNA_TEST_DIGESTS names a file of results. The first run writes it, and runs on other platforms must agree with it.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { it } from 'node:test';
import { needsNative } from '../support/needs.js';
import { digestsOn } from './digests.js';

const file = process.env.LACUNA_TEST_DIGESTS;
const isRecorded = file !== undefined && existsSync(file);
const expected = isRecorded ? JSON.parse(readFileSync(file, 'utf8')) : await digestsOn('js');
if (file && !isRecorded) writeFileSync(file, JSON.stringify(expected));

const named = process.env.LACUNA_TEST_DEVICES?.split(',');
for (const tier of ['js', 'wasm', 'native'] as const) {
  if ((named && !named.includes(tier)) || (tier === 'js' && !isRecorded)) continue;
  it(`every operation gives the expected bits on ${tier}`, tier === 'native' ? needsNative() : {}, async () => {
    const found = await digestsOn(tier);
    const differing = Object.keys({ ...expected, ...found }).filter((name) => found[name] !== expected[name]);
    assert.equal(differing.join('; '), '');
  });
}
