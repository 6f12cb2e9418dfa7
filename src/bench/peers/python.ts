/** The peers that live in Python: one process that stays up, with requests as lines of JSON and arrays as files. */
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { DenseArray, SparseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import * as sparse from '../../api/sparse.js';
import { bytesOf, type DType, hostArray } from '../../core/dtype.js';
import { environment } from '../../core/node.js';
import type { Backend } from '../../runtime/backend.js';
import { budgetOf, PEER_SPIN, summarise, type Timing } from '../timing.js';

/** Sources and built code lie at different depths, so the folder is found from the package's own manifest. */
function harnessPath(): string {
  return fileURLToPath(new URL('peers/harness.py', import.meta.resolve('lacuna/package.json')));
}

/** What a function in `peers/` usually returns: `measure(…)`, and its answer. */
export interface PythonTrial<Result = DenseArray> {
  readonly time: Timing;
  readonly result: Result;
}

/** Characters of the process's standard error that are kept, to explain its death. */
const LOG_LENGTH = 500;

/** The tagged forms in which values cross. `peers/harness.py` has the other half. */
type Packed =
  | { $: 'dense'; file: string; dtype: DType; shape: number[] }
  | { $: 'csr'; indptr: DenseArray; indices: DenseArray; values: DenseArray; shape: [number, number] }
  | { $: 'timing'; samples: number[] };

interface Running {
  readonly child: ChildProcessWithoutNullStreams;
  readonly replies: AsyncIterator<string>;
  log: string;
}

export class Python implements Disposable {
  private running: Running | undefined;
  private files = 0;

  constructor(
    private readonly device: Backend,
    private readonly budget = budgetOf(device),
  ) {}

  /**
   * Calls `name(**args)` in `peers/<module>.py`. Dense arrays arrive as NumPy's, matrices as SciPy's `csr_array`, and
   * other sparse arrays as a dict of `coords`, `values` and `shape`. Arrays in the reply come back on the CPU.
   */
  async call<T = PythonTrial>(module: string, name: string, args: Readonly<Record<string, unknown>> = {}): Promise<T> {
    const folder = mkdtempSync(join(tmpdir(), 'lacuna-peer-'));
    try {
      const request = { module, name, folder, budget: this.budget, args: await this.pack(args, folder) };
      const running = (this.running ??= this.start());
      running.child.stdin.write(`${JSON.stringify(request)}\n`);
      const line = await running.replies.next();
      if (line.done) {
        this.running = undefined;
        throw new Error(`Python did not answer (${running.log.trim()}). Set LACUNA_PYTHON to one that has the peers.`);
      }
      const reply = JSON.parse(line.value, (_, value) => (value?.$ ? unpack(value as Packed) : value));
      if ('error' in reply) throw new Error(reply.error);
      return reply.value as T;
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  [Symbol.dispose](): void {
    this.running?.child.stdin.end();
  }

  private start(): Running {
    const { schedule, workers } = this.device.capabilities;
    const threads = schedule === 'cpu' && { OMP_NUM_THREADS: String(workers), MKL_NUM_THREADS: String(workers) };
    const env = { ...process.env, ...threads, KMP_BLOCKTIME: String(PEER_SPIN) };
    const child = spawn(environment('LACUNA_PYTHON') ?? 'python3', ['-B', harnessPath()], { env });
    const lines = createInterface({ input: child.stdout });
    const running = { child, replies: lines[Symbol.asyncIterator](), log: '' };
    child.stderr.on('data', (text) => (running.log = (running.log + text).slice(-LOG_LENGTH)));
    // A broken pipe shows as a missing reply.
    child.stdin.on('error', () => {});
    child.on('error', ({ message }) => {
      running.log = message;
      lines.close();
    });
    return running;
  }

  private async pack(value: unknown, folder: string): Promise<unknown> {
    const save = (data: ArrayBufferView, dtype: DType, shape?: readonly number[]): unknown => {
      const file = join(folder, `in${this.files++}`);
      writeFileSync(file, new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
      return { $: 'dense', file, dtype, shape };
    };
    if (value instanceof DenseArray) {
      using host = await value.read();
      return save(host.toTypedArray(), host.dtype, host.shape);
    }
    if (value instanceof SparseArray) {
      using host = await value.read();
      const { dtype, shape } = host;
      if (shape.length !== 2) {
        const { coords, values } = host.toCoords();
        return { coords: coords.map((list) => save(list, 'i32')), values: save(values, dtype), shape };
      }
      const { indptr, indices, values } = host.toCsr();
      return {
        $: 'csr',
        indptr: save(indptr, 'i32'),
        indices: save(indices, 'i32'),
        values: save(values, dtype),
        shape,
      };
    }
    if (typeof value !== 'object' || value === null) return value;
    const members: [string, unknown][] = [];
    for (const [key, member] of Object.entries(value)) members.push([key, await this.pack(member, folder)]);
    return Array.isArray(value) ? members.map(([, member]) => member) : Object.fromEntries(members);
  }
}

function unpack(packed: Packed): unknown {
  if (packed.$ === 'timing') return summarise(packed.samples);
  if (packed.$ === 'csr') {
    const [indptr, indices, values] = [packed.indptr, packed.indices, packed.values].map((list) => list.toTypedArray());
    return sparse.fromCsr({ indptr, indices, values, shape: packed.shape }, { dtype: packed.values.dtype });
  }
  const { file, dtype, shape } = packed;
  const bytes = new Uint8Array(readFileSync(file));
  return dense.from(hostArray(dtype, bytes.length / bytesOf(dtype), bytes.buffer), { dtype, shape });
}
