/**
 * A worker that is terminated runs no more JavaScript, so it cannot remove its scratch files. But Node closes its
 * sockets, and closing one removes whatever is at the path that it was bound to.
 */
import { nodeModule } from './node.js';

/** A socket's path is cut short past this, on some systems. */
const LONGEST_PATH = 103;

/**
 * Has a file at `path` removed if this thread is terminated. There is none yet, and it must be made synchronously. The
 * function returned ends that, and may remove it too.
 */
export function removeWithThread(path: string): () => void {
  if (nodeModule('worker_threads').isMainThread || process.platform === 'win32') return () => {};
  const [fs, { basename, dirname }] = [nodeModule('fs'), nodeModule('path')];
  const server = nodeModule('net').createServer().unref();
  let folder: number | undefined;
  try {
    if (process.platform === 'linux') folder = fs.openSync(dirname(path), 'r');
    const address = folder === undefined ? path : `/proc/self/fd/${folder}/${basename(path)}`;
    if (Buffer.byteLength(address) <= LONGEST_PATH)
      server.on('error', () => {}).listen({ path: address, exclusive: true });
    if (server.listening) fs.unlinkSync(path);
  } catch {
    // Making the file will fail too, with an error that the caller can explain.
  }
  return () => {
    if (server.listening) server.close();
    if (folder !== undefined) fs.closeSync(folder);
  };
}
