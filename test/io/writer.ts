/** A program that writes a long file to a path, and prints how that ended. The second argument is its temperament. */
import { cpu, dense } from '../../src/index.js';
import { write } from '../../src/io/index.js';

const [path, manner, value = '1', length = '4000000'] = process.argv.slice(2);
const controller = new AbortController();
if (manner === 'exits') process.on('SIGINT', () => process.exit(3));
if (manner === 'cancels') process.once('SIGINT', () => controller.abort());
const array = dense.full([Number(length)], Number(value), {
  dtype: 'i32',
  device: cpu({ background: manner === 'background' }),
});
const outcome = await write(path, array, { format: 'mtx', signal: controller.signal }).catch((error: Error) => error);
console.log(outcome ? `${outcome.name}: ${outcome.message}` : 'written');
