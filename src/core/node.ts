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

/** An environment variable; undefined if it is empty or there is no environment. */
export function environment(name: string): string | undefined {
  return host?.env?.[name] || undefined;
}
