/**
 * `koffi` aborts the process if its thread is stopped while it is loading, declaring a function or making a view. A
 * thread that exits stops its workers, so it first closes a latch, which they hold during those calls.
 */

const [CLOSED, HOLDERS] = [0, 1];

/** Far longer than any of those calls. */
const PATIENCE_MS = 5000;

let own: Int32Array | undefined;
let parents: Int32Array | undefined;

/** The latch to give to this thread's workers. */
export function exitLatch(): Int32Array {
  if (own) return own;
  const latch = new Int32Array(new SharedArrayBuffer(8));
  process.on('exit', () => {
    Atomics.store(latch, CLOSED, 1);
    for (let holders = Atomics.load(latch, HOLDERS); holders > 0; holders = Atomics.load(latch, HOLDERS)) {
      if (Atomics.wait(latch, HOLDERS, holders, PATIENCE_MS) === 'timed-out') return;
    }
  });
  return (own = latch);
}

/** In a worker, takes the parent's latch. */
export function heedLatch(latch: Int32Array): void {
  parents = latch;
}

/** Runs `work` to its end before the parent exits, or not at all. Calls do not nest. */
export function uninterrupted<T>(work: () => T): T {
  if (!parents) return work();
  Atomics.add(parents, HOLDERS, 1);
  try {
    if (!Atomics.load(parents, CLOSED)) return work();
  } finally {
    Atomics.sub(parents, HOLDERS, 1);
    Atomics.notify(parents, HOLDERS);
  }
  for (;;) Atomics.wait(parents, CLOSED, 1);
}
