import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { it } from 'node:test';
import { promisify } from 'node:util';
import { needsSamples, root, samplePath } from '../support/needs.js';

it(
  'the example of modal analysis finds the modes of a clamped beam that is given in files',
  needsSamples(),
  async () => {
    const files = ['beam.npz', 'beam-mass.npz', 'beam-fixed.npy'].map((name) => samplePath(`systems/${name}`));
    const { stdout } = await promisify(execFile)(process.execPath, [
      join(root, '.build/package/examples/modes.js'),
      ...files,
    ]);
    assert.deepEqual(stdout.match(/(?<=λ = )[\d.]+/g), ['6095.978', '19108.43', '238454.3']);
  },
);
