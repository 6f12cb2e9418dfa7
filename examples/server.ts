// A web server that solves a large linear system for each request, and answers its health checks meanwhile.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { cpu, dense, LacunaError, sparse } from 'lacuna';
import { solve } from 'lacuna/linalg';

const device = cpu({ background: true });

/** The sag at the centre of a unit membrane under a unit load: −∇²u = 1, on an odd number of points a side. */
async function sag(points: number): Promise<number> {
  using line = sparse.diags([-1, 2, -1], [-1, 0, 1], [points, points], { device });
  using identity = sparse.eye(points, { device });
  using A = device.scope(() => sparse.kron(line, identity).add(sparse.kron(identity, line)));
  using b = dense.full([points * points], 1 / (points + 1) ** 2, { device });
  using x = (await solve(A, b)).x;
  // Values cannot be had at once from a background device: read() waits for them.
  using peak = x.max();
  return (await peak.read()).item();
}

const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
  if (pathname === '/health') return void response.end('ok');
  const points = Number(searchParams.get('points'));
  if (!(points <= 2001)) return void response.writeHead(400).end('points must be at most 2001');
  try {
    response.end(String(await sag(points)));
  } catch (error) {
    response.writeHead(error instanceof LacunaError ? 400 : 500).end(String(error));
  }
});
await once(server.listen(0, '127.0.0.1'), 'listening');

// A client, which checks the server's health for as long as its own request takes.
const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const get = async (path: string): Promise<string> => (await fetch(origin + path)).text();
let answer: string | undefined;
void get('/sag?points=151').then((text) => (answer = text));
let [checks, slowest] = [0, 0];
for (; answer === undefined; checks++) {
  const start = performance.now();
  assert.equal(await get('/health'), 'ok');
  if (checks > 0) slowest = Math.max(slowest, performance.now() - start);
  await new Promise((resume) => setTimeout(resume, 10));
}
console.log(`The centre sags by ${Number(answer).toFixed(6)}.`);
console.log(`Meanwhile ${checks} health checks were answered, the slowest in ${slowest.toFixed(0)} ms.`);

// The Fourier series of the exact solution gives 0.0736713…
assert.ok(Math.abs(Number(answer) - 0.0736713) < 1e-5);
assert.match(await get('/sag?points=-3'), /Error/);
server.close();
server.closeAllConnections();
