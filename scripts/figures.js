// npm run figures -- MATRICES...: runs every benchmark that this machine can, and rewrites its pages in docs/performance/.
//   --only PAGE[/RUN],...  just these, such as cuda or wasm/spmv; the rest of their pages stays as it is
//   --with=FLAGS           other flags for each run, such as --with='--dtype f64'
//   --save FOLDER          only measures, with dist/ as it is: for a machine without the development tools
//   --from FOLDER          only writes the pages, from what --save left
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { RUNS } from './figures/runs.js';
import { build, root, transpile } from './steps.js';

const { values: flags, positionals } = parseArgs({
  options: { only: { type: 'string' }, with: { type: 'string' }, save: { type: 'string' }, from: { type: 'string' } },
  allowPositionals: true,
});
const fromUser = (path) => path && resolve(process.env.INIT_CWD ?? '', path);
const LACUNA = [process.execPath, join(root, 'dist/cli/main.js')];

function execute(command, matrices, stdio) {
  const words = { lacuna: LACUNA, MATRICES: matrices };
  const [program, ...args] = command.split(' ').flatMap((word) => words[word] ?? word);
  return spawnSync(program, args, { encoding: 'utf8', maxBuffer: Infinity, stdio });
}

/** A command with more flags, which take the place of its own of the same names. */
function withFlags(command, more = '') {
  const kept = command.split(/ (?=--)/).filter((part) => !more.split(' ').includes(part.split(' ')[0]));
  return [...kept, more].join(' ').trim();
}

/** Saves each run that succeeds as PAGE.RUN.json. A wrong answer is never published. */
function measure(matrices, folder) {
  const devices = JSON.parse(execute('lacuna devices --json').stdout).filter(({ available }) => available);
  const isPresent = ({ needs }) => devices.some(({ name }) => name.startsWith(needs));
  const isChosen = ({ page, name }) => flags.only?.split(',').some((word) => [page, `${page}/${name}`].includes(word));
  mkdirSync(folder, { recursive: true });
  for (const usual of RUNS.filter(isPresent).filter((run) => isChosen(run) ?? true)) {
    const run = { ...usual, command: withFlags(usual.command, flags.with) };
    const [path, started] = [join(folder, `${run.page}.${run.name}.json`), Date.now()];
    const { status, stdout } = execute(`${run.command} --json`, matrices, ['ignore', 'pipe', 'inherit']);
    if (status === 0) writeFileSync(path, JSON.stringify({ ...run, ...JSON.parse(stdout) }));
    else process.exitCode = 1;
    console.error(
      `${run.command}: ${status === 0 ? 'done' : 'FAILED'} in ${Math.round((Date.now() - started) / 1000)} s\n`,
    );
  }
}

if (positionals.length > 0 === Boolean(flags.from)) {
  console.error(
    readFileSync(new URL(import.meta.url), 'utf8')
      .match(/^(\/\/ .*\n)+/)[0]
      .replaceAll('// ', ''),
  );
  process.exit(2);
}
const kept = fromUser(flags.save ?? flags.from);
const folder = kept ?? mkdtempSync(join(tmpdir(), 'lacuna-figures-'));
if (!flags.save && !flags.from) build({ types: false });
if (!flags.from) measure(positionals.map(fromUser), folder);
if (!flags.save) {
  await transpile();
  (await import('./figures/publish.js')).publish(folder);
}
if (!kept) rmSync(folder, { recursive: true });
