/** WebGPU reports an error some time after the call that caused it, and only to a scope that was open for that call. */
import { DeviceError, type LacunaError, OutOfMemoryError } from '../../core/errors.js';
import { showBytes } from '../../core/show.js';

/** Something of the device's that may turn out to be unusable. */
export interface Fallible {
  /** Why it could not be made. */
  readonly broken?: LacunaError;
  /** That, or why its present content is wrong. */
  readonly fault?: LacunaError;
}

/** What an error scope caught. */
export interface GpuFailure {
  readonly message: string;
  readonly isOutOfMemory: boolean;
}

const FILTERS: readonly GPUErrorFilter[] = ['out-of-memory', 'validation', 'internal'];

export class Faults {
  /** Resolves once every call so far has been judged. */
  settled: Promise<void> = Promise.resolve();
  lost: DeviceError | undefined;
  private readonly reported = new WeakSet<LacunaError>();

  constructor(
    private readonly device: GPUDevice,
    private readonly onFault: (error: LacunaError) => void,
  ) {
    void device.lost.then(({ reason, message }) => {
      this.lost = new DeviceError(
        `the WebGPU device was lost (${message.trim() || reason}), and its arrays with it. ` +
          'Call webgpu() for a new one, and upload them again.',
      );
    });
  }

  checkAlive(operation: string): void {
    if (this.lost) throw new DeviceError(`${operation}: ${this.lost.message}`);
  }

  /** Makes calls to WebGPU. Later, and in order, `judge` is given one of their errors, if they had any. */
  watch<T>(calls: () => T, judge: (failure: GpuFailure | undefined) => void): T {
    // No scope stays open, since the device may be a renderer's too.
    for (const filter of FILTERS.toReversed()) this.device.pushErrorScope(filter);
    try {
      return calls();
    } finally {
      const caught = FILTERS.map(() => this.device.popErrorScope().catch(() => null));
      this.settled = Promise.all([this.settled, ...caught]).then(([, ...errors]) => {
        const first = errors.findIndex((error) => error !== null);
        const error = errors[first];
        judge(error ? { message: error.message, isOutOfMemory: FILTERS[first] === 'out-of-memory' } : undefined);
      });
    }
  }

  /** Passes an error to the next `read` or `sync`, unless it has been passed already. */
  report(error: LacunaError): LacunaError {
    if (!this.reported.has(error)) this.onFault(error);
    this.reported.add(error);
    return error;
  }
}

/** `needed` is 0 if WebGPU does not tell. It never tells what is free. */
export function outOfMemory(operation: string, needed = 0): OutOfMemoryError {
  const size = needed > 0 ? `: it needs ${showBytes(needed)}` : '';
  const message = `${operation}: out of memory on webgpu${size}. Dispose of some arrays, and try again.`;
  return new OutOfMemoryError(message, needed, 0);
}
