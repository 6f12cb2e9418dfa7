/** Intel's MKL, in this process, on our own buffers and with as many threads as we have. */
import type { SparseArray } from '../../api/arrays.js';
import type { DType } from '../../core/dtype.js';
import { memo } from '../../core/memo.js';
import { environment } from '../../core/node.js';
import type { Bench } from '../bench.js';
import { backendOf, csrOf } from '../buffers.js';
import { PEER_SPIN } from '../timing.js';
import { type Argument, ByValue, koffi, Library, loadLibrary } from './library.js';

/** `sparse_operation_t` and `sparse_layout_t`. */
export const [AS_IS, TRANSPOSED] = [10, 11];
export const [ROW_MAJOR, COLUMN_MAJOR] = [101, 102];

/** What a hint promises, so that MKL spares no effort. */
export const MANY_CALLS = 1_000_000;

const FROM_ZERO = 0;
const AGGRESSIVE_MEMORY = 81;
const GENERAL = { type: 20, mode: 42, diag: 50 };
const LETTERS: Partial<Record<DType, string>> = { f32: 's', f64: 'd', c64: 'c', c128: 'z' };

const open = memo(() => {
  // By default its threads spin for 200 ms after a call, and would take cores from whatever is measured next.
  process.env.KMP_BLOCKTIME = String(PEER_SPIN);
  const loaded = loadLibrary([environment('MKL_RT'), 'libmkl_rt.so', 'mkl_rt.2.dll'], 'Set MKL_RT to its path.');
  loaded.func('void MKL_Set_Dynamic(int)')(0);
  return {
    library: new Library(loaded, 'mkl_sparse_'),
    setThreads: loaded.func('void MKL_Set_Num_Threads(int)'),
    general: new ByValue(koffi().struct({ type: 'int', mode: 'int', diag: 'int' }), GENERAL),
  };
});

/** The inspector–executor routines, named without `mkl_sparse_`. Handles last until the peer's turn ends. */
export class Mkl {
  readonly library: Library;
  /** The `matrix_descr` of a general matrix. */
  readonly general: ByValue;

  constructor(private readonly bench: Bench) {
    const { library, general, setThreads } = open();
    setThreads(bench.device.capabilities.workers);
    [this.library, this.general] = [library, general];
  }

  /** A routine's name for a dtype, such as `d_mv`. */
  typed(dtype: DType, name: string): string {
    if (!LETTERS[dtype]) throw new Error(`it has no ${dtype}.`);
    return `${LETTERS[dtype]}_${name}`;
  }

  csr(A: SparseArray): number {
    const { rows, cols, ptr, idx, values } = csrOf(A);
    const ends = backendOf(A).view?.(ptr, 'read').subarray(1);
    if (!ends) throw new Error(`it does not run on ${A.device.name}.`);
    const handle = this.library.create(
      this.typed(A.dtype, 'create_csr'),
      FROM_ZERO,
      rows,
      cols,
      ptr,
      ends,
      idx,
      values,
    );
    this.bench.defer(() => this.library.call('destroy', handle));
    return handle;
  }

  /** A handle that is optimised for a hint such as `set_mv_hint`, whose `args` follow the handle. */
  optimised(A: SparseArray, hint: string, ...args: Argument[]): number {
    const handle = this.csr(A);
    this.library.call(hint, handle, ...args);
    this.library.call('set_memory_hint', handle, AGGRESSIVE_MEMORY);
    this.library.call('optimize', handle);
    return handle;
  }
}
