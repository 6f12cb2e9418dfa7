import assert from 'node:assert/strict';
import { it } from 'node:test';
import { cpu, dense } from '../../src/index.js';
import { needsProgram } from '../support/needs.js';

for (const [dtype, bytes, parts] of [
  ['f32', 4, 1],
  ['c128', 16, 2],
] as const) {
  it(`a result in ${dtype} that is stored past the caches is right to its odd end`, needsProgram('cc'), () => {
    const length = 2 ** 26 / bytes + 3;
    const numbers = new Float32Array(length * parts);
    for (let k = 0; k < numbers.length; k++) numbers[k] = k % 1021;
    const x = dense.from(numbers, { dtype, device: cpu({ tier: 'native' }) });
    const found = x.neg().toTypedArray();
    assert.equal(found.length, numbers.length);
    assert.equal(
      found.findIndex((value, k) => value !== -numbers[k]),
      -1,
    );
  });
}
