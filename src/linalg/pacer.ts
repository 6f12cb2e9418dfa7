/** How long the event loop may have to wait. The clock decides nothing else. */
const PAUSE_EVERY_MS = 20;

/** A function for a long loop to await at each step. It lets the event loop turn now and then, and throws if cancelled. */
export function pacer(signal: AbortSignal | undefined): () => Promise<void> {
  let lastPause = performance.now();
  return async () => {
    if (performance.now() - lastPause > PAUSE_EVERY_MS) {
      await new Promise((resume) => (globalThis.setImmediate ?? setTimeout)(resume));
      lastPause = performance.now();
    }
    signal?.throwIfAborted();
  };
}
