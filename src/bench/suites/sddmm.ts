/** S ∘ (X·Yᵀ), with X and Y row-major. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { sddmm } from '../../api/products.js';
import { epsilonOf } from '../../core/dtype.js';
import type { Bench, PeerTrial } from '../bench.js';
import { bytesIn, csrOf, uncached, vectorFrom, backendOf } from '../buffers.js';
import { checkClose } from '../check.js';
import { AS_IS, CUDA_TYPES, Cusparse, hostScalar, TRANSPOSED } from '../peers/nvidia.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { type WideWorkload, wideWorkloads } from '../workloads/products.js';

/** `CUSPARSE_SDDMM_ALG_DEFAULT`, the only one. */
const ALGORITHM = 0;
/** All terms are positive, so two sums agree to about this many epsilons. */
const AGREEMENT = 500;

function valuesOf(A: SparseArray): DenseArray {
  return vectorFrom(backendOf(A), A.dtype, A.nnz, () => csrOf(A).values);
}

async function measure(bench: Bench, S: SparseArray, depth: number): Promise<Measurement> {
  const { dtype } = S;
  const tolerance = { rtol: AGREEMENT * epsilonOf(dtype) };
  const [X, Y] = S.shape.map((size, seed) => bench.random([size, depth], dtype, seed + 1));
  const turned = Y.T;
  const first = (await bench.time(() => sddmm(uncached(S), X, turned), { budget: 0 })).median;
  const time = await bench.time(() => sddmm(S, X, turned));
  const ours = await sddmm(S, X, turned).ready();
  // Row i of the result sums to ⟨xᵢ, (S·Y)ᵢ⟩, which other kernels compute.
  const check = await checkClose(ours.sum({ axis: 1 }), X.mul(S.matmul(Y)).sum({ axis: 1 }), tolerance);

  // cuSPARSE leaves out the multiplication by S's values, which is done here for the check and is not timed.
  const cusparse: PeerTrial = async () => {
    const peer = new Cusparse(bench);
    const sampled = S.withValues(valuesOf(S));
    const operands = [hostScalar(dtype, 1), peer.matrix(X), peer.matrix(Y), hostScalar(dtype, 0), peer.csr(sampled)];
    const taken = await bench.time(
      peer.analysed('SDDMM', [AS_IS, TRANSPOSED, ...operands, CUDA_TYPES[dtype], ALGORITHM]),
    );
    return { time: taken, check: await checkClose(valuesOf(sampled).mul(valuesOf(S)), valuesOf(ours), tolerance) };
  };
  return {
    ...{ variant: 'sddmm', time, check, details: { k: depth }, phases: { 'first call': first } },
    ...{ bytes: bytesIn(S, X, Y, valuesOf(ours)), flops: 2 * S.nnz * depth },
    peers: await bench.peers({ cuSPARSE: bench.onCuda && cusparse }),
  };
}

export const suite: Suite = {
  summary: 'the sampled product S ∘ (X·Y), beside cuSPARSE',
  run: (bench) =>
    bench.forEachMatrix(wideWorkloads(bench), ['f32'], async (S, report, workload) =>
      report(await measure(bench, S, (workload as WideWorkload).columns)),
    ),
};
