import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer, type OutgoingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname, join } from 'node:path';
import { needs } from './needs.js';

const executablePath = process.env.LACUNA_TEST_CHROMIUM ?? '/usr/bin/chromium';

export const needsChromium = () => needs('Chromium (set LACUNA_TEST_CHROMIUM)', existsSync(executablePath));

/** With `webgpu`, it has SwiftShader for an adapter. */
export async function launchChromium({ webgpu = false } = {}) {
  const args = webgpu ? ['--enable-unsafe-webgpu', '--use-webgpu-adapter=swiftshader'] : [];
  return (await import('playwright-core')).chromium.launch({ executablePath, args });
}

export const ISOLATED = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

const TYPES: Record<string, string> = { '.js': 'text/javascript', '.css': 'text/css', '.svg': 'image/svg+xml' };

/** Serves a folder on a free port of this machine, and `pages` beside it. `requests` lists all that it is asked for. */
export async function serveFolder(
  folder: string,
  {
    pages = {},
    headersFor = () => ({}),
  }: { pages?: Record<string, string>; headersFor?: (path: string) => OutgoingHttpHeaders } = {},
) {
  const requests: string[] = [];
  const server = createServer(({ method, url = '' }, response) => {
    requests.push(`${method} ${url}`);
    const { pathname } = new URL(url, 'http://127.0.0.1');
    const file = join(folder, pathname);
    const body = pages[pathname] ?? (statSync(file, { throwIfNoEntry: false })?.isFile() && readFileSync(file));
    const headers = { ...headersFor(pathname), 'Content-Type': TYPES[extname(pathname)] ?? 'text/html' };
    response.writeHead(body ? 200 : 404, headers).end(body || undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    close: () => server.close(),
  };
}
