/** Folders whose modules are found by name. The build keeps each such module at its path, and moves all others. */
import { readdirSync } from 'node:fs';

type Folder = 'bench/suites' | 'cli/commands';

function inPackage(path: string): URL {
  return new URL(path, import.meta.resolve('lacuna'));
}

export function modulesIn(folder: Folder): string[] {
  return readdirSync(inPackage(folder))
    .filter((file) => file.endsWith('.js'))
    .map((file) => file.slice(0, -'.js'.length))
    .sort();
}

/** `name` must be one of `modulesIn(folder)`. */
export function loadModule<Exports>(folder: Folder, name: string): Promise<Exports> {
  return import(inPackage(`${folder}/${name}.js`).href) as Promise<Exports>;
}
