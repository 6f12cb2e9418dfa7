// npm test [-- WORD...]: runs the test files whose paths hold one of the words, or all of them.
//   --gpu       the conformance suite on CUDA alone; fails if there is no GPU
//   --heavy     the soaks and the tests with buffers of several GiB, which no other run includes
//   --prebuilt  uses .build/ as it is, for a machine without the development tools
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { filesIn, run, transpile } from './steps.js';

const { values: flags, positionals } = parseArgs({
  options: { gpu: { type: 'boolean' }, heavy: { type: 'boolean' }, prebuilt: { type: 'boolean' } },
  allowPositionals: true,
});
if (!flags.prebuilt) await transpile();

const words = positionals.length > 0 ? positionals : flags.gpu ? ['conformance', 'cuda'] : [''];
const files = filesIn('.build/test')
  .filter((path) => path.endsWith('.test.js') && path.includes('heavy') === Boolean(flags.heavy))
  .filter((path) => words.some((word) => path.includes(word)));
if (files.length === 0) {
  console.error(`No test file matches ${words.join(' or ')}.`);
  process.exit(2);
}
const atOnce = flags.heavy ? 1 : availableParallelism();
const runner = ['--test', '--test-reporter=spec', `--test-concurrency=${atOnce}`];
run(process.execPath, ['--enable-source-maps', ...runner, ...files], {
  env: { ...(flags.gpu && { LACUNA_TEST_DEVICES: 'cuda' }), ...process.env },
});
