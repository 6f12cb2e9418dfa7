/** The optional package h5wasm: loading it, and keeping it usable after a damaged file. */
import type { Group } from 'h5wasm';
import { FileError, LacunaError } from '../../core/errors.js';
import { inNode } from '../../core/node.js';
import { files } from '../bytes/file.js';
import { type ByteInput, holds } from '../bytes/input.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord } from '../record.js';
import { startsDamagedHeap } from './hdf5-heaps.js';

export const HDF5_MAGIC = '\x89HDF\r\n\x1a\n';

type H5wasm = typeof import('h5wasm');
type ReadFile = (stream: unknown, target: Int8Array, offset: number, length: number, position: number) => number;
type FileNode = { stream_ops: { read: ReadFile } };

/** With the parts of Emscripten that its types leave out. */
type Library = Awaited<H5wasm['ready']> & {
  _calloc: (count: number, size: number) => number;
  FS: { ErrnoError: new (errno: number) => Error; streams: (object | null)[] };
};

/** Emscripten's `EIO`. */
const CANNOT_READ = 29;

/** Why lzf cannot be read. npm refuses its package beside any later h5wasm. */
const NO_LZF = {
  package: 'reading lzf needs another package. Run: npm install h5wasm@0.8 h5wasm-plugins',
  file: "the file of h5wasm-plugins that reads lzf is missing. In a server's bundle, mark that package external.",
};

let lzfFault: string | undefined = NO_LZF.package;
let filesOpened = 0;

export function checkLzf(origin: Origin): void {
  if (lzfFault) throw new FileError(origin.describe(lzfFault));
}

async function loadH5wasm(origin: Origin): Promise<H5wasm> {
  try {
    return await import('h5wasm');
  } catch (cause) {
    throw new FileError(origin.describe('reading HDF5 needs another package. Run: npm install h5wasm'), { cause });
  }
}

/** Gives the library its filter for lzf, if the optional package h5wasm-plugins is there. */
async function addLzf(library: Library): Promise<void> {
  try {
    const plugins = await import('h5wasm-plugins');
    lzfFault &&= NO_LZF.file;
    const url = new URL(`${plugins.base_url}/plugins/libH5Zlzf.so`);
    const plugin = inNode ? await files('read').readFile(url) : new Uint8Array(await (await fetch(url)).arrayBuffer());
    const [folder] = library.get_plugin_search_paths();
    library.FS.mkdirTree(folder);
    library.FS.writeFile(`${folder}/libH5Zlzf.so`, plugin);
    if (holds(plugin, '\0asm')) lzfFault = undefined;
  } catch {
    // A file that needs it says so.
  }
}

/** Puts a file in the library's file system, where reading a damaged heap fails. */
function mount({ FS }: Library, path: string, bytes: Uint8Array): void {
  FS.writeFile(path, bytes, { canOwn: true } as never);
  const node = FS.lookupPath(path, {}).node as unknown as FileNode;
  const usual = node.stream_ops;
  const read: ReadFile = (stream, target, offset, length, position) => {
    if (startsDamagedHeap(bytes, position)) throw new FS.ErrnoError(CANNOT_READ);
    return usual.read(stream, target, offset, length, position);
  };
  node.stream_ops = { ...usual, read };
}

/**
 * The library's errors are thrown through its C, and some dozens would leave it unable to read anything. It does not
 * unwind its stack, which `ccall` puts back if it passes a string; it frees the strings that a failed read never wrote,
 * which does no harm if their pointers start as zeros; and it leaves files open.
 */
function throwing<T>(library: Library, work: () => T): T {
  const { FS, _malloc, _calloc } = library;
  const wereOpen = new Set(FS.streams);
  let outcome!: { value: T } | { error: unknown };
  const _lacunaWork = (): void => {
    try {
      outcome = { value: work() };
    } catch (error) {
      outcome = { error };
    }
  };
  Object.assign(library, { _lacunaWork, _malloc: (bytes: number) => _calloc(bytes, 1) });
  library.activate_throwing_error_handler();
  library.ccall('lacunaWork', null, ['string'], ['']);
  Object.assign(library, { _lacunaWork: undefined, _malloc });
  library.deactivate_throwing_error_handler();
  for (const stream of FS.streams) if (stream && !wereOpen.has(stream)) FS.close(stream as never);
  if ('error' in outcome) throw outcome.error;
  return outcome.value;
}

/** The file is copied to h5wasm's file system in memory, so that links inside it can reach nothing on disk. */
export async function readHdf5(
  input: ByteInput,
  readMatrix: (origin: Origin, root: Group) => ArrayRecord,
): Promise<ArrayRecord> {
  const { origin } = input;
  const h5 = await loadH5wasm(origin);
  const library = (await h5.ready) as Library;
  if (lzfFault) await addLzf(library);
  const bytes = await input.whole('HDF5 is held in memory: save the matrix alone, as with scipy.sparse.save_npz.');
  const path = `/lacuna-${filesOpened++}.h5`;
  mount(library, path, bytes);
  try {
    return throwing(library, () => {
      const file = new h5.File(path, 'r');
      try {
        return readMatrix(origin, file);
      } finally {
        file.close();
      }
    });
  } catch (cause) {
    if (cause instanceof LacunaError) throw cause;
    throw origin.error('it is truncated or corrupt, or too new for this version of h5wasm.', undefined, cause);
  } finally {
    library.FS.unlink(path);
  }
}
