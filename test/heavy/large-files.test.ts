/** Files past 2 and 4 GiB, and the limits on reading that are too large for the ordinary tests. */
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { closeSync, createReadStream, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, test } from 'node:test';
import { dense, type DenseArray } from '../../src/index.js';
import { encode, read, readDense, readLabelled, readSparse, write } from '../../src/io/index.js';
import { bytes, market, scratchFolder } from '../io/support.js';
import { launchers, scriptPath } from '../mpi/launch.js';
import { needs, needsScipy, python } from '../support/needs.js';

const GIB = 2 ** 30;
const path = join(scratchFolder(), 'large');
afterEach(() => rmSync(path, { force: true }));

/** Doubles that take just over 4 GiB, and places on both sides of 2 and 4 GiB. */
const LENGTH = 2 ** 29 + 1000;
const PLACES = [0, 2 ** 28 - 1, 2 ** 28, 2 ** 29 - 1, 2 ** 29, LENGTH - 1];

function assertCounts(array: DenseArray) {
  assert.deepEqual([array.shape, PLACES.map((place) => array.get(place))], [[LENGTH], PLACES]);
}

function runPython(code: string) {
  return execFileSync(python, ['-c', code, path], { encoding: 'utf8' }).trim();
}

test('an .npz past 4 GiB is written as zip64, and read back', needsScipy(), async () => {
  {
    using counts = dense.arange(LENGTH, { dtype: 'f64' });
    await write(path, counts, { format: 'npz' });
  }
  assert.equal(runPython('import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).testzip())'), 'None');
  using found = await readDense(path);
  assertCounts(found);
});

test("NumPy's .npy past 4 GiB is read as a stream of unknown length", needsScipy(), async () => {
  runPython(`import sys, numpy; numpy.save(open(sys.argv[1], 'wb'), numpy.arange(${LENGTH}.0))`);
  using found = await readDense(createReadStream(path, { highWaterMark: 2 ** 20 }));
  assertCounts(found);
  try {
    assert.equal(encode(found, { format: 'npy' }).length, statSync(path).size);
  } catch (error) {
    assert.match(String(error), /^LimitError: encode: .* Use write/);
  }
});

test('text past 4 GiB gives every entry, and the line of a mistake', async () => {
  const [count, width, batch] = [4_400_000, 1000, 1000];
  const file = openSync(path, 'w');
  writeSync(file, market('coordinate real general', `${count} 1 ${count}`));
  for (let first = 1; first <= count; first += batch) {
    writeSync(
      file,
      Array.from({ length: batch }, (_, k) => `${first + k} 1 ${first + k}`.padEnd(width) + '\n').join(''),
    );
  }
  assert.ok(statSync(path).size > 4 * GIB);
  const { values } = (await readSparse(path)).toCsr();
  assert.ok(values.length === count && values.every((value, k) => value === k + 1));
  writeSync(file, '1 1 1\n');
  closeSync(file);
  await assert.rejects(read(path), { name: 'FormatError', line: count + 3 });
});

test(
  'HDF5 is read past 2 GiB, and refused at 4',
  needs('h5py', spawnSync(python, ['-c', 'import h5py']).status === 0),
  async () => {
    const make = (gibs: number) =>
      runPython(
        `import sys, h5py\nwith h5py.File(sys.argv[1], 'w') as f: f.create_dataset('other', ${gibs * GIB}, 'u1')[-1] = 1; f['X'] = [[1.5, 2.5]]`,
      );
    make(2.25);
    assert.deepEqual((await read(path)).toArray(), [[1.5, 2.5]]);
    make(4);
    await assert.rejects(read(path), { name: 'LimitError', message: /4 GiB or more/ });
  },
);

test('a line may have 256 MiB, and no more', async () => {
  async function* withComment(length: number) {
    yield bytes(market('array real general', '1 1', '7'));
    yield new Uint8Array(length).fill('%'.charCodeAt(0));
    yield bytes('\n');
  }
  assert.deepEqual((await read(withComment(2 ** 28))).toArray(), [[7]]);
  await assert.rejects(read(withComment(2 ** 28 + 1), { limits: { maxLineBytes: Infinity } }), { name: 'LimitError' });
});

test('2²⁴ ids can be relabelled, and no more', async () => {
  async function* pairs(last: string) {
    for (let id = 0; id < 2 ** 24; id += 2 ** 16)
      yield Array.from({ length: 2 ** 15 }, (_, k) => `${id + 2 * k} ${id + 2 * k + 1}\n`).join('');
    yield `0 ${last}\n`;
  }
  const options = { format: 'edges', relabel: true } as const;
  assert.equal((await readLabelled(pairs('1'), options)).rowLabels?.length, 2 ** 24);
  await assert.rejects(read(pairs('99999999'), options), { name: 'LimitError', message: /16,777,216/ });
});

for (const { name, needs, run } of launchers) {
  test(`${name} carries a message past 2 GiB`, needs, () => {
    const { status, stderr } = run(2, [scriptPath('../heavy/long-message')]);
    assert.equal(status, 0, stderr);
  });
}
