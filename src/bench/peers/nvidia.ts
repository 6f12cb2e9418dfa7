/** cuSPARSE and cuBLAS, on our own buffers and our own stream, so that one clock times both sides. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { type DType, isComplex, realOf } from '../../core/dtype.js';
import { memo } from '../../core/memo.js';
import { environment } from '../../core/node.js';
import { CudaDevice } from '../../devices/cuda/device.js';
import type { Backend } from '../../runtime/backend.js';
import type { Bench } from '../bench.js';
import { csrOf, scratch } from '../buffers.js';
import { type Argument, Library, loadLibrary } from './library.js';

/** `cudaDataType`. */
export const CUDA_TYPES: Readonly<Record<DType, number>> = {
  f32: 0,
  f64: 1,
  f16: 2,
  c64: 4,
  c128: 5,
  i32: 10,
  bool: 8,
};

/** `cusparseOperation_t` and `cublasOperation_t`. */
export const [AS_IS, TRANSPOSED] = [0, 1];

/** The index types and base of a cuSPARSE matrix: 32-bit offsets and columns, counted from 0. */
export const INDEXING = [2, 2, 0] as const;

const ORDERS = { 'column-major': 1, 'row-major': 2 };

/** A pointer to alpha or beta. For f16 it is an f32, as the sums are. */
export function hostScalar(dtype: DType, value: number): ArrayBufferView {
  const parts = isComplex(dtype) ? [value, 0] : [value];
  return realOf(dtype) === 'f64' ? new Float64Array(parts) : new Float32Array(parts);
}

const LIBRARIES = {
  cusparse: { variable: 'LACUNA_CUSPARSE', versions: [12], suffix: '' },
  cublas: { variable: 'LACUNA_CUBLAS', versions: [13, 12], suffix: '_v2' },
};

const open = memo((name: keyof typeof LIBRARIES, device: Backend) => {
  if (!(device instanceof CudaDevice)) throw new Error(`it does not run on ${device.name}.`);
  const { variable, versions, suffix } = LIBRARIES[name];
  const files = versions.map((n) => (process.platform === 'win32' ? `${name}64_${n}.dll` : `lib${name}.so.${n}`));
  const loaded = loadLibrary([environment(variable), ...files], `Install it, or set ${variable} to its path.`);
  const library = new Library(loaded, name, (call) => device.context.within(call));
  const handle = library.create(`Create${suffix}`);
  library.call(`SetStream${suffix}`, handle, device.mainStream);
  return { library, handle };
});

/** For example, `library.prepare('Sgemm_v2', handle, …)`. */
export function cublas(bench: Bench): { library: Library; handle: number } {
  return open('cublas', bench.device);
}

/** `cublasComputeType_t`. Neither allows TF32. */
const [COMPUTE_F32, COMPUTE_F64] = [68, 70];
const DEFAULT_ALGORITHM = -1;

/** c = op(a)·op(b), all stored by rows. cuBLAS is column-major, so it is asked for cᵀ = op(b)ᵀ·op(a)ᵀ. */
export function cublasProduct(
  bench: Bench,
  a: DenseArray,
  b: DenseArray,
  c: DenseArray,
  transposes: readonly boolean[] = [false, false],
): () => void {
  const { library, handle } = cublas(bench);
  const [{ dtype }, [m, n], [opA, opB]] = [a, c.shape, transposes.map(Number)];
  const [type, one, zero] = [CUDA_TYPES[dtype], hostScalar(dtype, 1), hostScalar(dtype, 0)];
  const factors = [b, type, b.shape[1], a, type, a.shape[1]];
  const sums = [dtype === 'f64' ? COMPUTE_F64 : COMPUTE_F32, DEFAULT_ALGORITHM];
  return library.prepare(
    'GemmEx',
    handle,
    opB,
    opA,
    n,
    m,
    a.shape[1 - opA],
    one,
    ...factors,
    zero,
    c,
    type,
    n,
    ...sums,
  );
}

/** Descriptors and workspace last until the peer's turn ends. */
export class Cusparse {
  readonly library: Library;
  readonly handle: number;

  constructor(private readonly bench: Bench) {
    ({ library: this.library, handle: this.handle } = open('cusparse', bench.device));
  }

  /** A descriptor that the function `create` makes and `destroy` frees. */
  descriptor(create: string, destroy: string, ...args: Argument[]): number {
    const descriptor = this.library.create(create, ...args);
    this.bench.defer(() => this.library.call(destroy, descriptor));
    return descriptor;
  }

  csr(A: SparseArray): number {
    const { rows, cols, nnz, ptr, idx, values } = csrOf(A);
    const type = CUDA_TYPES[A.dtype];
    return this.descriptor('CreateCsr', 'DestroySpMat', rows, cols, nnz, ptr, idx, values, ...INDEXING, type);
  }

  vector(x: DenseArray): number {
    return this.descriptor('CreateDnVec', 'DestroyDnVec', x.shape[0], x, CUDA_TYPES[x.dtype]);
  }

  /** `order` says how X is stored: a transposed view is column-major. */
  matrix(X: DenseArray, order: keyof typeof ORDERS = 'row-major'): number {
    const [rows, cols] = X.shape;
    const stride = order === 'row-major' ? cols : rows;
    return this.descriptor('CreateDnMat', 'DestroyDnMat', rows, cols, stride, X, CUDA_TYPES[X.dtype], ORDERS[order]);
  }

  /** An operation such as `SpMV`, with its workspace and analysis done. `args` lie between the handle and the workspace. */
  analysed(operation: string, args: readonly Argument[], { preprocess = true } = {}): () => void {
    const { library, handle } = this;
    const workspace = scratch(this.bench.device, library.query(`${operation}_bufferSize`, handle, ...args));
    if (preprocess) library.call(`${operation}_preprocess`, handle, ...args, workspace);
    return library.prepare(operation, handle, ...args, workspace);
  }
}
