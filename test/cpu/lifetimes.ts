/** Programs that the tests run in processes of their own, with `gc` exposed. Each prints its findings as JSON. */
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { cpu, dense } from '../../src/index.js';
import { write } from '../../src/io/index.js';

const LENGTH = 2 ** 17;

/** Drops 200 arrays of 1 MiB in a loop that never yields, and gives the MiB that are then counted as used. */
async function garbage(options: string) {
  const device = cpu(JSON.parse(options));
  const x = dense.ones([LENGTH], { device });
  for (let turn = 0; turn < 200; turn++) x.add(turn);
  const { peak } = device.memory();
  if (options.includes('background')) await device.sync();
  gc!();
  return { peak: peak / 2 ** 20, used: device.memory().used / 2 ** 20, sum: (await x.sum().read()).item() };
}

/** The same with 4 MiB arrays beside a large one that is seldom summed. It gives the MiB that are counted. */
function dropped() {
  const [x, large] = [dense.ones([4 * LENGTH]), dense.ones([32 * LENGTH])];
  for (let turn = 0; turn < 300; turn++) {
    x.add(turn);
    if (turn % 100 === 0) large.sum().item();
  }
  const { used, pooled } = cpu().memory();
  return { used: used / 2 ** 20, pooled: pooled / 2 ** 20 };
}

/** Keeps a view of every seventh of many 8 MiB results, and gives the mean of each of those at the end. */
function survivors() {
  const x = dense.zeros([8 * LENGTH], { device: cpu({ tier: 'native' }) });
  const kept = [];
  for (let turn = 0; turn < 70; turn++) {
    const view = x.add(turn).reshape([8, LENGTH]);
    if (turn % 7 === 0) kept.push(view);
    if (turn % 5 === 0) gc!();
  }
  return kept.map((view) => view.mean().item());
}

/** Terminates workers at various points of `job`, and lists what is then in `folder`, each time. */
async function terminate(job: string, folder: string) {
  const listings: string[] = [];
  for (const delay of [0, 10, 40]) {
    const worker = new Worker(new URL(import.meta.url), { workerData: { job, folder } });
    await once(worker, 'message');
    await sleep(delay);
    await worker.terminate();
    listings.push(fs.readdirSync(folder).join());
  }
  return listings;
}

async function work({ job, folder }: { job: string; folder: string }) {
  const device = cpu({ background: job === 'background' });
  const turn = async () => {
    const x = dense.ones([8 * LENGTH], { device }).add(1);
    await (job === 'write' ? write(join(folder, 'x.npy'), x) : device.sync());
  };
  if (job !== 'start') await turn();
  // No moment is safe while `koffi` loads, so it must not.
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  if (sharedObjects.some((path) => path.includes('koffi'))) throw new Error('koffi was loaded in a worker');
  parentPort!.postMessage('ready');
  for (;;) await turn();
}

if (!isMainThread) await work(workerData);
else {
  const [name, first, second] = process.argv.slice(2);
  const programs = { garbage, dropped, survivors, terminate };
  console.log(JSON.stringify(await programs[name as keyof typeof programs](first, second)));
}
