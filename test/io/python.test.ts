import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { DTYPES } from '../../src/core/dtype.js';
import { type AnyArray, dense, sparse } from '../../src/index.js';
import { read, readLabelled, write, type WriteOptions } from '../../src/io/index.js';
import { needs, needsScipy, python, root } from '../support/needs.js';
import { scratchFolder } from './support.js';

const M = [
  [1, 0, 0, 2],
  [0, 0, -3, 0],
];
const scipy = needsScipy();
const h5py = needs('h5py', spawnSync(python, ['-c', 'import h5py']).status === 0);

function runPython(command: string, folder: string) {
  return execFileSync(python, ['-W', 'ignore', join(root, 'test/io/python_files.py'), command, folder], {
    encoding: 'utf8',
  });
}

test('what SciPy, NumPy and tar write is read', scipy, async () => {
  const folder = scratchFolder();
  runPython('make', folder);
  const open = (name: string, options = {}) => read(join(folder, name), options);
  const same = readdirSync(folder).filter((name) => name.startsWith('same-'));
  assert.equal(same.length, 35);
  for (const name of same) assert.deepEqual((await open(name, { dtype: 'f64' })).toArray(), M, name);

  const dtypes = { f2: 'f16', f4: 'f32', i2: 'i32', i8: 'f64', c8: 'c64' };
  for (const [code, dtype] of Object.entries(dtypes)) assert.equal((await open(`same-${code}.npy`)).dtype, dtype);
  assert.deepEqual((await open('tensor.npz')).toArray(), [
    [
      [1, 0],
      [0, 2],
    ],
    [
      [0, 0],
      [-3, 0],
    ],
  ]);
  assert.deepEqual((await open('two.npz', { member: 'b' })).toArray(), [7]);
  assert.deepEqual((await open('same-1.tar.gz', { member: `${'n'.repeat(70)}_b.mtx` })).toArray(), [[1], [1]]);
  await assert.rejects(open('two.npz'), /Choose one with \{ member \}/);
  await assert.rejects(open('pickled.npy'), { name: 'FormatError', message: /pickled/ });
  await assert.rejects(open('future.npz'), /version 2/);
  await assert.rejects(open('outside.npz'), /4294967296 is out of range/);
  await assert.rejects(open('huge.npy'), { name: 'DTypeError', message: /9007199254740993/ });
});

test('10x and AnnData files give their matrix and labels', h5py, async () => {
  const folder = scratchFolder();
  runPython('make_hdf5', folder);
  for (const name of ['v3.h5', 'v2.h5', 'csr.h5ad', 'csc.h5ad', 'dense.h5ad']) {
    const { array, rowLabels, columnLabels } = await readLabelled(join(folder, name));
    assert.deepEqual([array.toArray(), rowLabels, columnLabels], [M, ['r0', 'r1'], ['c0', 'c1', 'c2', 'c3']], name);
  }
  const part = (member: string) => readLabelled(join(folder, 'dense.h5ad'), { member });
  const [pca, loadings] = [await part('obsm/pca'), await part('varm/loadings')];
  assert.deepEqual([pca.rowLabels, pca.columnLabels], [['r0', 'r1'], undefined]);
  assert.deepEqual([loadings.rowLabels, loadings.columnLabels], [['c0', 'c1', 'c2', 'c3'], undefined]);
  assert.deepEqual((await part('layers/complex')).array.get(0, 3), { re: 0, im: 2 });
  assert.deepEqual((await read(join(folder, 'block.h5'))).toArray(), M);
  await assert.rejects(read(readFileSync(join(folder, 'v3.h5')).subarray(0, 2000)), { name: 'FormatError' });
  await assert.rejects(read(join(folder, 'csr.h5ad'), { member: 'layers/counts' }), /no matrix at "layers\/counts"/);
});

test('HDF5 with damaged strings is refused, however often, and a sound file is still read', h5py, async () => {
  const folder = scratchFolder();
  runPython('make_hdf5', folder);
  const sound = readFileSync(join(folder, 'csr.h5ad'));
  const heap = sound.indexOf('GCOL');
  const damages = [
    [heap, heap + 4],
    [heap + 16, heap + 32],
  ];
  for (let turn = 0; turn < 400; turn++) {
    const damaged = Uint8Array.from(sound).fill(0, ...damages[turn % 2]);
    await assert.rejects(readLabelled(damaged), { name: 'FormatError' });
    if (turn % 10 === 9) assert.deepEqual((await readLabelled(sound)).array.toArray(), M);
  }
});

test('a .mat file of either version gives its one sparse matrix, or the variable that is named', h5py, async () => {
  const folder = scratchFolder();
  runPython('make_mat', folder);
  for (const name of ['plain', 'packed', 'problem', 'dense', 'cell', 'hdf5'])
    assert.deepEqual((await read(join(folder, `same-${name}.mat`))).toArray(), M, name);
  assert.deepEqual((await read(join(folder, 'same-problem.mat'), { member: 'Problem.aux.c' })).toArray(), M);
  await assert.rejects(read(join(folder, 'fourth.mat')), /FormatError.*version 4, save it again/);
  await assert.rejects(read(join(folder, 'kinds.mat')), /several matrices.*"Z", "L", "E"/);
  for (const name of ['kinds.mat', 'same-hdf5.mat']) {
    const [Z, L, T, E] = await Promise.all([...'ZLTE'].map((member) => read(join(folder, name), { member })));
    assert.deepEqual([Z.get(0, 3), L.dtype, L.sum().item(), E.shape], [{ re: 0, im: 2 }, 'bool', 3, [2, 4]]);
    assert.deepEqual([T.dtype, JSON.stringify(T.toArray())], ['f32', '[[[1,0],[0,2]],[[0,0],[-3,0]]]']);
    await assert.rejects(read(join(folder, name), { member: 'Q' }), /no matrix "Q"/);
    await assert.rejects(read(readFileSync(join(folder, name)).subarray(0, -9)), { name: 'FormatError' });
  }
});

test('SciPy and NumPy read back what is written', scipy, async () => {
  const folder = scratchFolder();
  const expected: Record<string, unknown> = {};
  const zerosLike = (list: unknown): unknown => (Array.isArray(list) ? list.map(zerosLike) : 0);
  const save = async (name: string, array: AnyArray, re: unknown, im = zerosLike(re), options?: WriteOptions) => {
    await write(join(folder, name), array, options);
    expected[name] = [re, im];
  };
  const bits = [
    [1, 0, 1],
    [0, 0, 1],
  ];
  for (const dtype of DTYPES) {
    const D = dense.from(bits.flat(), { dtype, shape: [2, 3] });
    for (const name of [`${dtype}.npy`, `dense-${dtype}.npz`, `dense-${dtype}.mtx`]) await save(name, D, bits);
    for (const name of [`${dtype}.npz`, `${dtype}.mtx.gz`]) await save(name, sparse.fromDense(D), bits);
  }
  for (const format of ['csc', 'dcsr', 'coo'] as const) {
    await save(`${format}.npz`, sparse.fromDense(M).asFormat(format), M, undefined, { compress: true });
  }
  await save('tensor.npz', sparse.fromDense([M, M]), [M, M]);
  await save(
    'thirds.csv',
    dense.from([
      [1 / 3, 2],
      [3, 1e-300],
    ]),
    [
      [1 / 3, 2],
      [3, 1e-300],
    ],
  );
  const H = dense.from([1, 0, 2, -3, 2, 3, 4, 0], { dtype: 'c128', shape: [2, 2] });
  const K = dense.from([
    [0, -2],
    [2, 0],
  ]);
  for (const [kind, convert] of Object.entries({ array: (D: AnyArray) => D, coordinate: sparse.fromDense })) {
    await save(
      `hermitian-${kind}.mtx`,
      convert(H),
      [
        [1, 2],
        [2, 4],
      ],
      [
        [0, -3],
        [3, 0],
      ],
      { symmetry: 'hermitian' },
    );
    await save(
      `skew-${kind}.mtx`,
      convert(K),
      [
        [0, -2],
        [2, 0],
      ],
      undefined,
      { symmetry: 'skew-symmetric' },
    );
  }
  await write(join(folder, 'filled.npz'), sparse.fromDense(M, { fill: 1 }));
  const withoutNegativeZeros = (_: string, value: unknown) => (value === 0 ? 0 : value);
  assert.deepEqual(JSON.parse(runPython('load', folder), withoutNegativeZeros), {
    ...expected,
    'filled.npz': 'refused',
  });
});
