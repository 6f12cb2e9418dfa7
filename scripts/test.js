// npm test [-- WORD...]: runs the test files whose paths hold one of the words, or all of them.
//   --gpu       the conformance suite on CUDA alone; fails if there is no GPU
//   --prebuilt  uses .build/ as it is, for a machine without the development tools
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { filesIn, run, transpile } from './steps.js';

const { values: flags, positionals } = parseArgs({
  options: { gpu: { type: 'boolean' }, prebuilt: { type: 'boolean' } },
  allowPositionals: true,
});
if (!flags.prebuilt) await transpile();

const words = positionals.length > 0 ? positionals : flags.gpu ? ['conformance', 'cuda'] : [''];
const files = filesIn('.build/test').filter(
  (path) => path.endsWith('.test.js') && words.some((word) => path.includes(word)),
);
if (files.length === 0) {
  console.error(`No test file matches ${words.join(' or ')}.`);
  process.exit(2);
}
const runner = ['--test', '--test-reporter=spec', `--test-concurrency=${availableParallelism()}`];
run(process.execPath, ['--enable-source-maps', ...runner, ...files], {
  env: { ...(flags.gpu && { LACUNA_TEST_DEVICES: 'cuda' }), ...process.env },
});
