import { dirname } from 'node:path';
import { Command } from 'commander';
import type { BenchOptions } from '../../bench/bench.js';
import { openDevice, presentDevices } from '../../bench/devices.js';
import { LAYOUT_CHOICES } from '../../bench/layouts.js';
import { reportPage } from '../../bench/report.js';
import { runSuites } from '../../bench/run.js';
import { loadSuite, type Suite, suiteNames } from '../../bench/suite.js';
import { REAL_FORMS } from '../../bench/workloads/real.js';
import { VALUE_KINDS } from '../../bench/workloads/workload.js';
import { DTYPES } from '../../core/dtype.js';
import { TIER_NAMES, type TierName } from '../../devices/cpu/tier.js';
import { writeAtomically } from '../../io/bytes/draft.js';
import { inspectPath } from '../../io/bytes/file.js';
import type { World } from '../../mpi/index.js';
import { BenchTable } from '../bench-table.js';
import { asRank, deviceOfRank, mpiOption } from '../mpi.js';
import { deviceName, examples, listOf, oneOf, positiveNumber, threadsOption, wholeNumber } from '../options.js';
import { print, printError, printFacts, toJson } from '../terminal.js';

interface Flags extends Pick<BenchOptions, 'real' | 'values' | 'scale' | 'seed' | 'budget'> {
  readonly mpi?: boolean;
  readonly suite?: string[];
  readonly list?: boolean;
  readonly device?: string[];
  readonly threads?: number;
  readonly tier?: TierName;
  readonly workload?: string[];
  readonly dtype?: BenchOptions['dtypes'];
  readonly layout?: BenchOptions['layouts'];
  readonly peers?: boolean;
  readonly json?: true | string;
  readonly report?: string;
}

async function loadSuites(names: readonly string[]): Promise<Map<string, Suite>> {
  return new Map(await Promise.all(names.map(async (name) => [name, await loadSuite(name)] as const)));
}

async function bench(files: string[], flags: Flags, world?: World): Promise<void> {
  if (flags.list) {
    const suites = [...(await loadSuites(suiteNames()))];
    return printFacts(Object.fromEntries(suites.map(([name, { summary }]) => [name, summary])));
  }
  const { json, threads, tier, real, values, scale, seed, budget, peers = false } = flags;
  if (typeof json === 'string' && json !== '-' && !/\.json$/i.test(json)) {
    command.error(`error: --json saves to a name that ends in .json, not to ${json}. Put matrices before --json.`);
  }
  for (const file of files) if (file !== '-') await inspectPath(file);
  // A long run must not be lost to a misspelt folder.
  for (const path of [json, flags.report]) if (typeof path === 'string') await inspectPath(dirname(path));

  const suites = await loadSuites(flags.suite ?? [files.length > 0 ? 'layouts' : 'quick']);
  const devices = await (flags.device
    ? Promise.all(flags.device.map((name) => openDevice(name, { threads, tier })))
    : presentDevices({ threads, tier }));
  const choices = { workloads: flags.workload, dtypes: flags.dtype, layouts: flags.layout };
  const jsonOnly = json === true || json === '-';
  const options = { files, real, values, scale, seed, budget, peers, sharers: world?.localSize, ...choices };
  if (world && world.rank > 0) {
    const failure = (text: string): void => printError(`Failed on rank ${world.rank}: ${text}`);
    if (!(await runSuites(suites, devices, options, { failure })).passed) process.exitCode = 1;
    return;
  }
  const results = await runSuites(suites, devices, options, new BenchTable(jsonOnly ? process.stderr : process.stdout));

  if (jsonOnly) print(toJson(results));
  else if (json) await writeAtomically(json, [Buffer.from(`${toJson(results)}\n`)]);
  if (flags.report) await writeAtomically(flags.report, [Buffer.from(await reportPage(results))]);
  if (!results.passed) process.exitCode = 1;
}

function benchAsRank(files: string[], flags: Flags): Promise<void> {
  return asRank((world) => {
    const device = (flags.device ?? ['cpu']).map((name) => deviceOfRank(world, name));
    return bench(files, { ...flags, suite: ['mpi'], device }, world);
  });
}

export const command = new Command('bench')
  .summary('measure and check products, beside other libraries')
  .description(
    'Measures and checks Lacuna on every device present. With files it shows each layout; with none, a short tour.',
  )
  .argument('[files...]', 'matrices, or folders of them')
  .option('--suite <names>', 'which suites to run (see --list)', listOf(oneOf(suiteNames())))
  .option('--list', 'list the suites')
  .option('--peers', 'measure the other libraries that are installed, too')
  .option('--device <names>', 'cpu, cuda, cuda:N or webgpu (default: all that are present)', listOf(deviceName))
  .addOption(threadsOption())
  .addOption(mpiOption('suite', 'list', 'peers', 'real', 'values', 'layout', 'budget', 'workload'))
  .option('--tier <tier>', `pin the CPU to a tier: ${TIER_NAMES.join(', ')}`, oneOf(TIER_NAMES))
  .option('--workload <names>', 'only these workloads, or the kinds generated and real', listOf(String))
  .option('--real <forms>', `how a suite uses the files: ${REAL_FORMS.join(', ')}`, listOf(oneOf(REAL_FORMS)))
  .option('--values <kinds>', `for planned products, only: ${VALUE_KINDS.join(', ')}`, listOf(oneOf(VALUE_KINDS)))
  .option('--dtype <types>', 'only these dtypes', listOf(oneOf(DTYPES)))
  .option('--layout <names>', `only these: ${LAYOUT_CHOICES.join(', ')}`, listOf(oneOf(LAYOUT_CHOICES)))
  .option('--scale <factor>', "multiply each workload's entries", positiveNumber, 1)
  .option('--seed <number>', 'draw other random values', wholeNumber(0, 2 ** 20))
  .option('--budget <ms>', 'time for each measurement', positiveNumber)
  .option('--json [file]', 'save the results to a .json file, or print them')
  .option('--report <file>', 'save the results as a page of HTML, with charts')
  .addHelpText(
    'after',
    examples(
      'lacuna bench',
      'lacuna bench bridge.mtx.gz --peers',
      'mpirun -n 4 lacuna bench --mpi',
      'lacuna bench --suite hybrid --device cuda',
      'lacuna bench matrices/ --suite spmv --peers --real tiled,own --report spmv.html',
    ),
  )
  .action((files: string[], flags: Flags) => (flags.mpi ? benchAsRank : bench)(files, flags));
