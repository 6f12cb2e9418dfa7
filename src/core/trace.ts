/** The hook through which every layer tells a profiler what it does. With no profiler it costs one comparison. */

export interface TraceEvent {
  readonly kind: 'operation' | 'kernel' | 'compile' | 'allocation' | 'transfer';
  readonly name: string;
  /** The device's name, with the tier where it has several. */
  readonly device: string;
  /** Host time in milliseconds, by `performance.now()`. */
  readonly start: number;
  /** Milliseconds. A GPU reports a kernel's time later. */
  readonly duration: number | Promise<number>;
  readonly bytes?: number;
}

export const trace: { listener?: (event: TraceEvent) => void } = {};

/** Runs `work`, and reports its time on the host. */
export function traced<T>(kind: TraceEvent['kind'], name: string, device: string, work: () => T, bytes?: number): T {
  if (!trace.listener) return work();
  const start = performance.now();
  const result = work();
  trace.listener?.({ kind, name, device, start, duration: performance.now() - start, bytes });
  return result;
}
