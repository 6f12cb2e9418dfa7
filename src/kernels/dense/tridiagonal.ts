/**
 * A = Q·T·Qᴴ, where A is Hermitian and T is real and tridiagonal. Reflector j changes A by −v·wᴴ − w·vᴴ, where w comes
 * from A·v. One pass over the rest of A makes the last step's change and this step's product, so A is read once a step.
 */
import { type BoundOf, constant, memo, output, type Value, when } from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { type Submatrix, submatrix } from './matrix.js';
import {
  ALIGNMENT,
  columnsACrew,
  makeReflector,
  neighbours,
  newReflectors,
  REDUCING_TEAM,
  type Reflectors,
  reflectorsParam,
} from './reflectors.js';
import { runReduction, type Stage, Staged } from './stages.js';

const reduction = memo((device: Capabilities, type: DType) => {
  const params = {
    A: submatrix(type, 'output'),
    H: reflectorsParam(type, 'output'),
    band: output(realOf(type)),
    /** A·v, and w. At step 0 they are zero, so that no change is pending. */
    product: output(type),
    w: output(type),
  };
  type Args = BoundOf<typeof params>;
  const zero: Value = constant(type, 0);
  const width = columnsACrew(device, type);

  const finishColumn: Stage<Args> = ({ A, H, band, product, w }, j, { all, sync }) => {
    const [n, column, before] = [A.rows, A.indexOf(0, j), j.sub(1).max(0)];
    const [v, tau] = [H.vectorAt(before), H.taus.at(before)];
    // w = τ·A·v − ½·|τ|²·(vᴴ·A·v)·v.
    const [form] = all.sum(j, n, [zero], (run) => [run.load(H.vectors, v).conj().mul(run.load(product))]);
    const half = form.parts[0].mul(tau.abs2()).mul(0.5);
    const wOf = (image: Value, entry: Value): Value => image.mul(tau).sub(entry.mul(half));
    const vj = H.vectors.at(v.add(j));
    const wj = wOf(product.at(j), vj);
    all.forRuns(j, n, (run) => {
      const vi = run.load(H.vectors, v);
      const wi = wOf(run.load(product), vi);
      run.store(w, 0, wi);
      run.store(A.buffer, column, run.load(A.buffer, column).sub(vi.mul(wj.conj()).add(wi.mul(vj.conj()))));
    });
    sync();
    all.once(() => band.store(j, A.at(j, j).parts[0]));
    when(j.add(1).lt(n), () => {
      const { beta } = makeReflector(all, H, j, [A.buffer, column], j.add(1));
      all.once(() => band.store(n.add(j), beta));
    });
  };

  const updateRest: Stage<Args> = ({ A, H, product, w }, j, { crew, byCrews }) => {
    const [v, next] = [H.vectorAt(j.sub(1).max(0)), H.vectorAt(j)];
    byCrews(A.cols.sub(j).sub(1).ceilDiv(width), (task) => {
      const taken = neighbours(task.mul(width).add(j).add(1), width, A.cols);
      const columns = taken.map((c) => A.indexOf(0, c));
      const [vc, wc] = [taken.map((c) => H.vectors.at(v.add(c)).conj()), taken.map((c) => w.at(c).conj())];
      // The finished rows that make the start aligned are never used again, and the next v is zero there.
      const sums = crew.sum(j.add(1).and(-ALIGNMENT), A.rows, Array<Value>(width).fill(zero), (run) => {
        const [vi, wi, nextV] = [run.load(H.vectors, v), run.load(w), run.load(H.vectors, next)];
        const entries = columns.map((column, k) => run.load(A.buffer, column).sub(vi.mul(wc[k]).add(wi.mul(vc[k]))));
        entries.forEach((entry, k) => run.store(A.buffer, columns[k], entry));
        return entries.map((entry) => entry.conj().mul(nextV));
      });
      crew.once(() => taken.forEach((c, k) => product.store(c, sums[k])));
    });
  };

  return new Staged('tridiagonalise', device, REDUCING_TEAM, params, [finishColumn, updateRest]);
});

/** Uses up a working copy. `band` has T's diagonal, and then the n − 1 entries beside it and a zero. */
export function tridiagonalise(job: Job, A: Submatrix): { Q: Reflectors; band: DeviceBuffer<DType> } {
  const [{ type }, n] = [A.buffer, A.rows];
  const H = newReflectors(job, type, n, n);
  const [band, product, w] = [job.zeros(realOf(type), 2 * n), job.zeros(type, n), job.alloc(type, n)];
  const staged = reduction(job.capabilities, type);
  runReduction(job, staged, { A, H, band, product, w }, A, staged.crews * columnsACrew(job.capabilities, type));
  job.free(A.buffer, product, w);
  return { Q: H, band };
}
