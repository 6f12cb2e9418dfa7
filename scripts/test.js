// npm test [-- WORD...]: runs the quick part of the suite, or the whole of each file whose path holds one of the words.
//   --slow          the other part: MPI, the playground, WebGPU, and the native kernels that take longest to compile
//   --gpu           the conformance suite on CUDA alone; fails if there is no GPU
//   --heavy         test/heavy instead: soaks, and buffers of several GiB
//   --install       test/install instead: the package as npm installs it, which needs the registry
//   --prebuilt      uses .build/ as it is, for a machine without the development tools
//   --with COMMAND  runs each file with a shell command, such as `bun test`, in the order of the words
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, sep } from 'node:path';
import { parseArgs } from 'node:util';
import { filesIn, root, run, stagePackage, transpile } from './steps.js';

/** Folders of `test/` that run only when their flag is given. */
const APART = ['heavy', 'install'];

/** Folders that are all in the slow part. test/support/devices.ts divides the files that run on every device. */
const SLOW = ['mpi', 'platforms', 'playground'];

/** Most kernels in a test run briefly, and optimising each as it warms up would cost more than running it. */
const OPTIMISE_LATE = '--interrupt-budget=2000000';

/** A file that takes this long, even under emulation, has hung. */
const HUNG_MS = 900_000;

const { values: flags, positionals } = parseArgs({
  options: {
    ...Object.fromEntries(['slow', 'gpu', 'prebuilt', ...APART].map((name) => [name, { type: 'boolean' }])),
    with: { type: 'string' },
  },
  allowPositionals: true,
});
const words = positionals.length > 0 ? positionals : flags.gpu ? ['conformance', 'cuda'] : [];
const isWhole = words.length > 0 || APART.some((name) => flags[name]);
const part = flags.slow ? 'slow' : isWhole ? undefined : 'quick';
const atOnce = flags.heavy ? 1 : availableParallelism();
const env = {
  ...(flags.gpu && { LACUNA_TEST_DEVICES: 'cuda' }),
  ...(part && { LACUNA_TEST_PART: part }),
  ...process.env,
};

function chooseFiles() {
  const isIn = (path, folder) => path.startsWith(`.build/test/${folder}/`);
  const isSlow = (path) => SLOW.some((folder) => isIn(path, folder));
  const isInPart = {
    quick: (path) => !isSlow(path),
    slow: (path) => isSlow(path) || readFileSync(join(root, path), 'utf8').includes('describeDevices('),
  };
  const files = filesIn('.build/test')
    .map((path) => path.replaceAll(sep, '/'))
    .filter((path) => path.endsWith('.test.js') && APART.every((name) => isIn(path, name) === Boolean(flags[name])))
    .filter((path) => !part || isInPart[part](path));
  const matching = (word) => {
    const found = files.filter((path) => path.includes(word.replaceAll(sep, '/')));
    if (found.length > 0) return found;
    console.error(`No test file matches ${word}.`);
    process.exit(2);
  };
  return words.length > 0 ? [...new Set(words.flatMap(matching))] : files;
}

function runInNode(files) {
  // Reading source maps doubles the time to load the sources.
  const engine = process.env.CI ? [] : ['--enable-source-maps'];
  if (!flags.heavy && process.versions.node.startsWith('20.')) engine.push(OPTIMISE_LATE);
  run(process.execPath, [...engine, '--test', '--test-reporter=spec', `--test-concurrency=${atOnce}`, ...files], {
    env,
  });
}

/** The output goes to a file, since Node under Wine cannot write to a pipe. */
async function runWith(command, file) {
  const [log, start] = [join(root, `${file}.${process.pid}.log`), Date.now()];
  const output = openSync(log, 'w');
  const options = { cwd: root, env, shell: true, stdio: ['ignore', output, output], timeout: HUNG_MS };
  const [status] = await once(spawn(`exec ${command} ./${file}`, { ...options, killSignal: 'SIGKILL' }), 'exit');
  closeSync(output);
  if (status !== 0) {
    console.log(readFileSync(log, 'utf8'));
    process.exitCode = 1;
  }
  console.log(`${status === 0 ? '✔' : '✖'} ${file} (${Math.round((Date.now() - start) / 1000)} s)`);
}

if (!flags.prebuilt) {
  await transpile();
  stagePackage();
}
const files = chooseFiles();
if (flags.with) {
  const work = async () => {
    while (files.length > 0) await runWith(flags.with, files.shift());
  };
  await Promise.all(Array.from({ length: atOnce }, work));
} else runInNode(files);
