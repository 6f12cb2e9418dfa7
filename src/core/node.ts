/** Node's modules, reached without `import`, so that the same files load in a browser and bundle with no shims. */

interface Builtins {
  child_process: typeof import('node:child_process');
  crypto: typeof import('node:crypto');
  fs: typeof import('node:fs');
  module: typeof import('node:module');
  net: typeof import('node:net');
  os: typeof import('node:os');
  path: typeof import('node:path');
  stream: typeof import('node:stream');
  url: typeof import('node:url');
  util: typeof import('node:util');
  v8: typeof import('node:v8');
  vm: typeof import('node:vm');
  worker_threads: typeof import('node:worker_threads');
  zlib: typeof import('node:zlib');
}

const host = globalThis.process as NodeJS.Process | undefined;

export const inNode = typeof host?.getBuiltinModule === 'function';

/** One of Node's own modules. Check `inNode` first. */
export function nodeModule<Name extends keyof Builtins>(name: Name): Builtins[Name] {
  return process.getBuiltinModule(name) as Builtins[Name];
}

/** Loads an installed package at once. It throws if the package is missing. */
export function requirePackage<T>(name: string): T {
  return nodeModule('module').createRequire(import.meta.url)(name) as T;
}

/** The path of the package's `worker.js`. There is none if a bundler has taken this code out of the package. */
export function findWorker(): string | undefined {
  try {
    return nodeModule('module')
      .createRequire(import.meta.url)
      .resolve('#lacuna-worker');
  } catch (error) {
    if (isForbidden(error)) throw error;
    return undefined;
  }
}

export const BUNDLING_ADVICE =
  'Mark lacuna as external (--external:lacuna in esbuild, serverExternalPackages in Next), and deploy it in node_modules.';

/** Whether Deno, or Node under `--permission`, refused a call. The error's message names the flag that would allow it. */
export function isForbidden(error: unknown): boolean {
  const { name, code } = (error ?? {}) as NodeJS.ErrnoException;
  return name === 'NotCapable' || code === 'ERR_ACCESS_DENIED' || code === 'ERR_DLOPEN_DISABLED';
}

/** What the system says of itself, or undefined if this program is not allowed to ask. */
export function ifAllowed<T>(ask: () => T): T | undefined {
  try {
    return ask();
  } catch (error) {
    if (isForbidden(error)) return undefined;
    throw error;
  }
}

/** The bytes of memory that this process may have, if the platform tells. */
export function totalMemory(): number | undefined {
  if (!inNode) return undefined;
  return ifAllowed(() => Math.min(nodeModule('os').totalmem(), process.constrainedMemory() || Infinity));
}

/** An environment variable; undefined if it is empty, or there is no environment that may be read. */
export function environment(name: string): string | undefined {
  return ifAllowed(() => host?.env?.[name]) || undefined;
}
