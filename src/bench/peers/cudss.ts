/** cuDSS, on our own buffers and our own stream. It orders on the host, with every core if it has its threading layer. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { isComplex } from '../../core/dtype.js';
import { memo } from '../../core/memo.js';
import { environment } from '../../core/node.js';
import { CudaDevice } from '../../devices/cuda/device.js';
import type { Factorization } from '../../linalg/factorisations.js';
import type { Backend } from '../../runtime/backend.js';
import type { Bench } from '../bench.js';
import { csrOf } from '../buffers.js';
import { type Argument, Library, loadLibrary } from './library.js';
import { cublas, CUDA_TYPES } from './nvidia.js';

/** `cudssPhase_t`. */
const PHASES = { analyse: 0b11, factor: 0b100, solve: 0b11_1111_0000 };

/** `cudssMatrixType_t`, for real and for complex values. */
const MATRIX_TYPES = { lu: [0, 0], ldl: [1, 2], cholesky: [3, 4] };

/** `cudssMatrixViewType_t`, `cudssIndexBase_t` and `cudssLayout_t`. */
const [WHOLE, UPPER, FROM_ZERO, COLUMN_MAJOR] = [0, 2, 0, 0];

/** `cudssConfigParam_t`, and `cudssDataParam_t`. */
const [USE_MATCHING, REFINEMENTS, HOST_THREADS, FACTOR_ENTRIES] = [3, 6, 15, 1];

/** With fewer entries than this, it orders sooner on one thread. */
const SMALLEST_THREADED = 2 ** 18;

const open = memo((device: Backend, isThreaded: boolean) => {
  if (!(device instanceof CudaDevice)) throw new Error(`it does not run on ${device.name}.`);
  const path = environment('LACUNA_CUDSS');
  const loaded = loadLibrary([path, 'libcudss.so.0', 'cudss64_0.dll'], 'Install it, or set LACUNA_CUDSS to its path.');
  const library = new Library(loaded, 'cudss', (call) => device.context.within(call));
  const handle = library.create('Create');
  library.call('SetStream', handle, device.mainStream);
  const threads = isThreaded && path && join(dirname(path), 'libcudss_mtlayer_gomp.so.0');
  if (threads && existsSync(threads)) library.call('SetThreadingLayer', handle, Buffer.from(`${threads}\0`));
  return { library, handle };
});

export interface CudssSystem {
  /** Orders, analyses and factors, and frees it all again. */
  factor(): void;
  refactor(): void;
  solve(): void;
  /** The entries of the factors, as cuDSS counts them. */
  readonly entries: number;
}

/** A·x = b, factored until the peer's turn ends. A `careful` one is matched and refined, which a weak diagonal needs. */
export function cudssSystem(
  bench: Bench,
  method: Factorization['method'],
  { A, x, b }: { A: SparseArray; x: DenseArray; b: DenseArray },
  careful: boolean,
): CudssSystem {
  // It links to cuBLAS, which may be where only we know to look.
  cublas(bench);
  const isThreaded = A.nnz >= SMALLEST_THREADED;
  const { library, handle } = open(bench.device, isThreaded);
  const owned = (create: string, destroy: string, ...args: Argument[]): number => {
    const object = library.create(create, ...args);
    bench.defer(() => library.call(destroy, object));
    return object;
  };
  const [{ rows, nnz, ptr, idx, values }, type] = [csrOf(A), CUDA_TYPES[A.dtype]];
  const kind = [MATRIX_TYPES[method][Number(isComplex(A.dtype))], method === 'lu' ? WHOLE : UPPER, FROM_ZERO];
  const operands = [
    owned('MatrixCreateCsr', 'MatrixDestroy', rows, rows, nnz, ptr, 0, idx, values, CUDA_TYPES.i32, type, ...kind),
    ...[x, b].map((vector) => owned('MatrixCreateDn', 'MatrixDestroy', rows, 1, rows, vector, type, COLUMN_MAJOR)),
  ];
  const config = owned('ConfigCreate', 'ConfigDestroy');
  const set = (parameter: number, value: number): void =>
    library.call('ConfigSet', config, parameter, Int32Array.of(value), Int32Array.BYTES_PER_ELEMENT);
  if (isThreaded) set(HOST_THREADS, bench.device.host.capabilities.workers);
  if (careful) {
    set(USE_MATCHING, 1);
    set(REFINEMENTS, 2);
  }
  const step = (phase: number, data: number): (() => void) =>
    library.prepare('Execute', handle, phase, config, data, ...operands);
  const factored = (): number => {
    const data = library.query('DataCreate', handle);
    for (const phase of [PHASES.analyse, PHASES.factor]) step(phase, data)();
    return data;
  };

  const data = factored();
  bench.defer(() => library.call('DataDestroy', handle, data));
  const entries = new BigInt64Array(1);
  library.query('DataGet', handle, data, FACTOR_ENTRIES, entries, entries.byteLength);
  return {
    factor: () => library.call('DataDestroy', handle, factored()),
    refactor: step(PHASES.factor, data),
    solve: step(PHASES.solve, data),
    entries: Number(entries[0]),
  };
}
