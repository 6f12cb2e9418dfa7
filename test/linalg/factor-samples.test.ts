// Matrices from applications, against SciPy.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { isComplex } from '../../src/core/dtype.js';
import { dense, SingularError } from '../../src/index.js';
import { readSparse } from '../../src/io/index.js';
import { cholesky, lu } from '../../src/linalg/factorisations.js';
import { eigs, eigsh, svds } from '../../src/linalg/spectra.js';
import { needsSamples, needsScipy, python, samplePath } from '../support/needs.js';
import { assertValues } from './plain-matrices.js';

const pathOf = (name: string) => samplePath(`matrices/${name}.mtx.gz`);

async function load(name: string) {
  const A = await readSparse(pathOf(name));
  return A.astype(isComplex(A.dtype) ? 'c128' : 'f64');
}

/** The value of a Python expression for each name, in which `A` is that matrix. */
function scipy<T>(expressions: Record<string, string>): Record<string, T> {
  const program = `
import json, sys, numpy as np, scipy.io, scipy.sparse as sp, scipy.sparse.linalg as la
load = lambda path: sp.csc_array(scipy.io.mmread(path)) * 1.0
fill = lambda F: F.L.nnz + F.U.nnz - F.shape[0]
symmetric = dict(permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.001, options=dict(SymmetricMode=True))
print(json.dumps({name: eval(text, {**globals(), "A": load(path)}) for name, path, text in json.load(sys.stdin)}))`;
  const input = JSON.stringify(Object.entries(expressions).map(([name, text]) => [name, pathOf(name), text]));
  return JSON.parse(execFileSync(python, ['-W', 'ignore', '-c', program], { input, encoding: 'utf8' }));
}

const DEFINITE = ['bcsstk13', 'bcsstk16', 'mhd1280b'];
const WITH_DIAGONAL = [...DEFINITE, 'ani4', 'helmholtz_2D', 'watt_2', 'young1c'];
const NON_SINGULAR = [...WITH_DIAGONAL, '4elt', 'bayer10', 'hangGlider_2'];
const SINGULAR = ['bcspwr10', 'mbeacxc', 'rajat01', 'zenios'];

describe('sample matrices', needsSamples(), () => {
  it('are solved to a backward error of 1e-14, or refused as singular', async () => {
    for (const name of NON_SINGULAR) {
      const A = await load(name);
      const b = dense.normal([A.shape[0]], { seed: 1 });
      for (const factor of DEFINITE.includes(name) ? [cholesky, lu] : [lu]) {
        const x = factor(A).solve(b);
        const scale = A.abs().sum({ axis: 1 }).max().item() * x.abs().max().item();
        assert.ok(b.sub(A.matmul(x)).abs().max().item() <= 1e-14 * scale, `${factor.name} of ${name}`);
      }
    }
    for (const name of SINGULAR) await assert.rejects(async () => lu(await load(name)), SingularError);
  });

  it('fill in at most 1.2 times as much as with SuperLU', needsScipy(), async () => {
    const settings = (name: string) => (WITH_DIAGONAL.includes(name) ? '**symmetric' : '');
    const fills = scipy<number>(
      Object.fromEntries(NON_SINGULAR.map((name) => [name, `fill(la.splu(A, ${settings(name)}))`])),
    );
    for (const name of NON_SINGULAR) {
      const { nnz } = lu(await load(name));
      assert.ok(nnz <= 1.2 * fills[name], `${name}: ${nnz} against ${fills[name]}`);
    }
  });

  it('have the spectra that SciPy finds', needsScipy(), async () => {
    const expected = scipy<number[]>({
      bcspwr10: 'sorted(la.eigsh(A, 5, which="LA")[0])',
      bcsstk13: 'sorted(la.eigsh(A, 5, sigma=0)[0])',
      mhd1280b: 'sorted(la.eigsh(A, 4, which="LA")[0])',
      young1c: 'sorted(abs(la.eigs(A, 4)[0]), reverse=True)',
      lp_e226: 'list(np.linalg.svd(A.toarray() - A.toarray().mean(0))[1][:5])',
    });
    const found = {
      bcspwr10: (await eigsh(await load('bcspwr10'), { k: 5 })).values,
      bcsstk13: (await eigsh(await load('bcsstk13'), { k: 5, sigma: 0 })).values,
      mhd1280b: (await eigsh(await load('mhd1280b'), { k: 4 })).values,
      young1c: (await eigs(await load('young1c'), { k: 4 })).values.abs(),
      lp_e226: (await svds(await load('lp_e226'), { k: 5, center: true })).s,
    };
    for (const [name, values] of Object.entries(found)) {
      assertValues(values, expected[name], 1e-9 * Math.max(...expected[name]));
    }
  });
});
