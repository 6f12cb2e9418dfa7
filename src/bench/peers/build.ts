/** The peers' triplets → CSR, and transpose. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import * as dense from '../../api/dense.js';
import * as sparse from '../../api/sparse.js';
import { makeSparse } from '../../arrays/array.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { gather } from '../../kernels/primitives/move.js';
import type { Bench, PeerTrial } from '../bench.js';
import { bufferOf, csrOf, scratch, vectorFrom } from '../buffers.js';
import type { Check } from '../check.js';
import type { PeerResult } from '../results.js';
import type { MatrixShape, Positions } from '../workloads/patterns.js';
import { real } from './library.js';
import * as mkl from './mkl.js';
import { CUDA_TYPES, Cusparse } from './nvidia.js';

export interface Triplets extends Positions {
  readonly values: DenseArray;
}

/** A vector, and the check of a result's product with it. */
export interface Probe {
  readonly x: DenseArray;
  readonly check: (y: DenseArray) => Promise<Check>;
}

/** With longer rows than this, MKL is many times slower than SciPy, and can take minutes. */
const LONGEST_FOR_MKL = 256;

const FROM_ZERO = 0;
/** `CUSPARSE_ACTION_NUMERIC` and `CUSPARSE_CSR2CSC_ALG1`. */
const [WITH_VALUES, ALGORITHM] = [1, 1];

function inPython(bench: Bench, name: string, args: object, { x, check }: Probe): PeerTrial {
  return async () => {
    const { time, result } = await bench.python.call('build', name, { ...args, x });
    return { time, check: await check(result) };
  };
}

/** A peer's buffers as a matrix, only to be multiplied. */
function matrixOf(
  bench: Bench,
  [rows, cols]: MatrixShape,
  ptr: DenseArray,
  idx: DenseArray,
  values: DenseArray,
): SparseArray {
  const layout = { ...CSR, device: bench.device, dtype: values.dtype, shape: [rows, cols], fill: 0 };
  const lists = { ptr: bufferOf(ptr).as('i32'), idx: bufferOf(idx).as('i32'), values: bufferOf(values) };
  return call('bench', [], takes(0), () =>
    makeSparse('bench', layout, (job) => Entries.ofCsr(job, { rows, cols, ...lists })),
  );
}

/** MKL's turn. `convert` prepares a call that returns a new handle. */
function mklConversion(
  bench: Bench,
  rows: number,
  { x, check }: Probe,
  convert: (peer: mkl.Mkl) => () => number,
): PeerTrial {
  return async () => {
    const peer = new mkl.Mkl(bench);
    const [{ library }, { dtype, device }, make] = [peer, x, convert(peer)];
    const time = await bench.time(() => library.call('destroy', make()));
    const [result, y] = [make(), dense.zeros([rows], { dtype, device })];
    library.call(peer.typed(dtype, 'mv'), mkl.AS_IS, real(dtype, 1), result, peer.general, x, real(dtype, 0), y);
    library.call('destroy', result);
    return { time, check: await check(y) };
  };
}

export function tripletPeers(bench: Bench, triplets: Triplets, probe: Probe): Promise<PeerResult[]> {
  const { rows, cols, values, shape } = triplets;
  const [{ dtype, device }, [count]] = [values, values.shape];

  // It sorts in place, so it starts from copies; and it leaves duplicates unsummed.
  const cusparse: PeerTrial = async () => {
    const { library, handle } = new Cusparse(bench);
    const identity = dense.arange(count, { dtype: 'i32', device });
    const [i, j, order, ptr] = [count, count, count, shape[0] + 1].map((n) =>
      dense.zeros([n], { dtype: 'i32', device }),
    );
    const args = [handle, ...shape, count, i, j];
    const workspace = scratch(bench.device, library.query('Xcoosort_bufferSizeExt', ...args));
    const sort = library.prepare('XcoosortByRow', ...args, order, workspace);
    const compress = library.prepare('Xcoo2csr', handle, i, count, shape[0], ptr, FROM_ZERO);
    const build = (): DenseArray => {
      [rows, cols, identity].forEach((source, k) => [i, j, order][k].copyFrom(source));
      sort();
      compress();
      return vectorFrom(bench.device, dtype, count, (job) => gather(job, bufferOf(values), bufferOf(order).as('i32')));
    };
    const time = await bench.time(build);
    return { time, check: await probe.check(matrixOf(bench, shape, ptr, j, build()).matmul(probe.x)) };
  };

  const byMkl = mklConversion(bench, shape[0], probe, (peer) => {
    const { library } = peer;
    const longest = sparse.fromTriplets(triplets).countNonzero({ axis: 1 }).max().item();
    if (longest > LONGEST_FOR_MKL) throw new Error('it is far too slow on triplets with long rows.');
    const coo = library.create(peer.typed(dtype, 'create_coo'), FROM_ZERO, ...shape, count, rows, cols, values);
    bench.defer(() => library.call('destroy', coo));
    return () => {
      const csr = library.query('convert_csr', coo, mkl.AS_IS);
      library.call('order', csr);
      return csr;
    };
  });

  return bench.peers({
    cuSPARSE: bench.onCuda && cusparse,
    PyTorch: bench.onCuda && inPython(bench, 'triplets_with_torch', { ...triplets, device: device.name }, probe),
    MKL: bench.onCpu && byMkl,
    GraphBLAS: bench.onCpu && inPython(bench, 'triplets_with_graphblas', triplets, probe),
    SciPy: bench.onCpu && inPython(bench, 'triplets_with_scipy', triplets, probe),
  });
}

export function transposePeers(bench: Bench, A: SparseArray, probe: Probe): Promise<PeerResult[]> {
  const { rows, cols, nnz, ptr, idx, values } = csrOf(A);
  const { dtype, device } = A;

  const cusparse: PeerTrial = async () => {
    const { library, handle } = new Cusparse(bench);
    const [toPtr, toIdx] = [cols + 1, nnz].map((n) => dense.zeros([n], { dtype: 'i32', device }));
    const toValues = dense.zeros([nnz], { dtype, device });
    const args = [
      handle,
      rows,
      cols,
      nnz,
      values,
      ptr,
      idx,
      toValues,
      toPtr,
      toIdx,
      CUDA_TYPES[dtype],
      WITH_VALUES,
      FROM_ZERO,
      ALGORITHM,
    ];
    const workspace = scratch(bench.device, library.query('Csr2cscEx2_bufferSize', ...args));
    const time = await bench.time(library.prepare('Csr2cscEx2', ...args, workspace));
    return { time, check: await probe.check(matrixOf(bench, [cols, rows], toPtr, toIdx, toValues).matmul(probe.x)) };
  };

  const byMkl = mklConversion(bench, cols, probe, (peer) => {
    const csr = peer.csr(A);
    return () => peer.library.query('convert_csr', csr, mkl.TRANSPOSED);
  });

  return bench.peers({
    cuSPARSE: bench.onCuda && cusparse,
    MKL: bench.onCpu && byMkl,
    GraphBLAS: bench.onCpu && inPython(bench, 'transpose_with_graphblas', { A }, probe),
    SciPy: bench.onCpu && inPython(bench, 'transpose_with_scipy', { A }, probe),
  });
}
