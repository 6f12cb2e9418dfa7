/**
 * `koffi`, which calls C. Lacuna depends on the packages that hold its binaries, and not on `koffi` itself: that adds only
 * an install script, which pnpm refuses to run, and which fails where optional dependencies are left out.
 */
import type Koffi from 'koffi';
import { DeviceError } from '../core/errors.js';
import { BUNDLING_ADVICE, findWorker, isForbidden, requirePackage } from '../core/node.js';
import { uninterrupted } from './cpu/native/latch.js';

export type { Koffi };

let loaded: typeof Koffi | undefined;

/** Bun crashes when it collects one of koffi's libraries, so none is let go. */
function keepingLibraries(koffi: typeof Koffi): typeof Koffi {
  const kept: ReturnType<typeof Koffi.load>[] = [];
  return { ...koffi, load: (...args) => kept[kept.push(koffi.load(...args)) - 1] };
}

function explain(name: string, error: NodeJS.ErrnoException): string {
  if (isForbidden(error)) return error.message;
  if (!findWorker()) return `A bundle cannot hold it. ${BUNDLING_ADVICE}`;
  if (error.code !== 'MODULE_NOT_FOUND') return error.message.split('\n')[0];
  return `Install Lacuna on this kind of machine, and without --omit=optional, to get ${name}.`;
}

/** @throws DeviceError that says how to get it. */
export function loadKoffi(operation: string): typeof Koffi {
  const name = `@koromix/koffi-${process.platform}-${process.arch}`;
  try {
    return (loaded ??= keepingLibraries(uninterrupted(() => requirePackage<typeof Koffi>(name))));
  } catch (cause) {
    throw new DeviceError(`${operation}: koffi's binary did not load. ${explain(name, cause as Error)}`, { cause });
  }
}
