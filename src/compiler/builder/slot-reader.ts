import type { Slot } from './params.js';

type Read = (values: unknown, scalars: unknown) => unknown[];

/** Launches after which code for one kernel's paths pays: a loop that follows every kernel's is several times slower. */
const LAUNCHES_TO_GENERATE = 200;

/** Finds what a launch gives for each of a kernel's slots. */
export class SlotReader {
  /** Which slots are buffers, and which of those are written. */
  readonly buffers: readonly number[];
  readonly written: readonly number[];
  private launches = 0;
  private generated: Read | undefined;

  constructor(private readonly slots: readonly Slot[]) {
    this.buffers = slots.flatMap(({ param }, k) => (param.kind === 'region' ? [k] : []));
    this.written = slots.flatMap(({ param }, k) => (param.kind === 'region' && param.written ? [k] : []));
  }

  read(values: unknown, scalars: unknown): unknown[] {
    if (this.generated) return this.generated(values, scalars);
    if (++this.launches === LAUNCHES_TO_GENERATE) this.generated = this.generate();
    return this.slots.map(({ path, isOfCall }) =>
      path.reduce((holder, key) => (holder as Record<string, unknown>)[key], isOfCall ? scalars : values),
    );
  }

  private generate(): Read | undefined {
    const paths = this.slots.map(
      ({ path, isOfCall }) => (isOfCall ? 'scalars' : 'values') + path.map((key) => JSON.stringify([key])).join(''),
    );
    try {
      return new Function('values', 'scalars', `return [${paths.join(', ')}];`) as Read;
    } catch (error) {
      // A page's policy may allow WebAssembly and WebGPU, and still forbid generated JavaScript.
      if (error instanceof EvalError) return undefined;
      throw error;
    }
  }
}
