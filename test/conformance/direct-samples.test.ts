// Every sample matrix is solved to a backward error at rounding level, or is refused as singular.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { it } from 'node:test';
import { isComplex } from '../../src/core/dtype.js';
import { cpu, dense, type DenseArray, type SparseArray } from '../../src/index.js';
import { readDense, readSparse } from '../../src/io/index.js';
import { cholesky, ldl, lu, solve } from '../../src/linalg/index.js';
import { describeDevices } from '../support/devices.js';
import { needsSamples, samplePath } from '../support/needs.js';

const DEFINITE = ['ani4', 'anisotropic', 'bcsstk13', 'bcsstk16', 'mhd1280b'];
const INDEFINITE = ['4elt', 'hangGlider_2', 'kkt-CONT-101', 'kkt-STCQP2', 'kkt-UBH1', 'stokes-3d'];
const SINGULAR = ['bcspwr10', 'beam', 'ca-CondMat', 'lap_25', 'mbeacxc', 'pubmed', 'rajat01', 'zenios'];
const RECTANGULAR = ['bundle', 'curve-fit', 'farm', 'Franz6_id1959_aug', 'lp_afiro', 'lp_e226'];

const ROUNDING_LEVEL = 16 * Number.EPSILON;

const largest = (vector: DenseArray) => vector.abs().max().item();

/** ‖b − A·x‖ / (‖A‖·‖x‖ + ‖b‖), in the ∞-norm. */
function backwardError(A: SparseArray, x: DenseArray, b: DenseArray) {
  return largest(b.sub(A.matmul(x))) / (largest(A.abs().sum({ axis: 1 }) as DenseArray) * largest(x) + largest(b));
}

const { skip } = needsSamples();
const files = (skip ? [] : ['matrices', 'systems', 'formats/harwell-boeing']).flatMap((folder) =>
  readdirSync(samplePath(folder))
    .filter((file) => !file.endsWith('.npy'))
    .map((file) => ({ name: file.split('.')[0], file, path: samplePath(`${folder}/${file}`) })),
);

describeDevices('sample systems', ({ device, name: target }) => {
  const options = {
    skip: skip || (target !== 'native' && target !== 'cuda' && 'at these sizes it would take minutes'),
  };
  for (const { name, file, path } of files.filter(({ name }) => !RECTANGULAR.includes(name))) {
    it(`${file} is ${SINGULAR.includes(name) ? 'refused' : 'solved to rounding level'}`, options, async () => {
      const read = await readSparse(path);
      const A = read.astype(isComplex(read.dtype) ? 'c128' : 'f64');
      const there = A.to(device);
      if (SINGULAR.includes(name)) return assert.throws(() => lu(there), { name: 'SingularError' });
      // An arbitrary b often has a huge solution, beside which any residual is small. So one side has a modest one.
      const arbitrary = dense.normal([A.shape[0]], { seed: 1 });
      const sides = [arbitrary, A.matmul(arbitrary)];
      for (const factor of DEFINITE.includes(name) ? [cholesky, lu] : INDEFINITE.includes(name) ? [ldl, lu] : [lu]) {
        const F = factor(there);
        for (const stage of ['first', 'second']) {
          for (const b of sides) {
            const error = backwardError(A, F.solve(b.to(device)).to(cpu()), b);
            assert.ok(error <= ROUNDING_LEVEL, `the ${stage} ${F.method} leaves ${error}`);
          }
          if (stage === 'first') F.refactor(there);
        }
      }
    });
  }

  for (const name of ['bundle', 'curve-fit']) {
    it(`${name} has the least-squares solution that is stored with it`, options, async () => {
      const A = await readSparse(samplePath(`systems/${name}.npz`));
      const [b, expected] = await Promise.all(
        ['b', 'x'].map((part) => readDense(samplePath(`systems/${name}-${part}.npy`))),
      );
      const { x } = await solve(A.to(device), b.to(device));
      assert.ok(largest(x.to(cpu()).sub(expected)) <= 1e-7 * largest(expected));
    });
  }
});
