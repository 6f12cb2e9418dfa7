import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cpu } from '../../src/index.js';
import { readDense } from '../../src/io/index.js';
import { randomStream } from '../support/generate.js';
import { bytes, market } from './support.js';

const random = randomStream(7);
const below = (limit: number) => Math.floor(random() * limit);

function anyDouble() {
  return new Float64Array(Uint32Array.of(below(2 ** 32), below(0x7ff00000)).buffer)[0];
}

/** The point halfway between two doubles, cut to some digits, so that it lies on or just below the tie. */
function nearTie() {
  const odd = (1n << 53n) + 2n * BigInt(below(2 ** 32)) * BigInt(below(2 ** 20)) + 1n;
  const places = below(40);
  const digits = String(odd * 5n ** BigInt(places));
  const kept = Math.min(digits.length, 17 + below(30));
  return `${digits.slice(0, kept)}e${digits.length - kept - places}`;
}

const ORDINARY = [
  () => String(random() - 0.5),
  () => ((random() - 0.5) * 10 ** (below(400) - 200)).toExponential(below(21)),
  () => (random() * 1e6).toFixed(below(12)),
  () => String(below(1e15)),
];
const HARD = [() => String(anyDouble()), () => anyDouble().toExponential(below(40)), nearTie];
const EDGES =
  '0 -0 -0.0 0e999 5e-324 2e-324 2.2250738585072011e-308 1.7976931348623157e308 1.8e308 1e23 8.5e22 9007199254740993 ' +
  '9007199254740993.0000000000000000001 0.000000000000000000000000000000000001 1e-99999999999 1e4294967297 .5 5. +1E+02';

async function assertNearest(words: string[], tier?: 'js') {
  const text = market('array real general', `${words.length} 1`, words.join('\n'));
  const values = (await readDense(bytes(text), { device: cpu({ tier }) })).toTypedArray();
  words.forEach((word, k) => Object.is(values[k], Number(word)) || assert.fail(`${word} was read as ${values[k]}`));
}

test('numbers parse to the nearest double, near ties and at the ends of the range too', async () => {
  const spellings = [...ORDINARY, ...HARD];
  await assertNearest([...EDGES.split(' '), ...Array.from({ length: 30_000 }, (_, k) => spellings[k % 7]())]);
});

test('numbers in a file large enough for the kernel parse to the nearest double', async () => {
  // One hard number to a segment, since the scanner takes over from the kernel at the first.
  const odd = [...EDGES.split(' '), ...Array.from({ length: 180 }, (_, k) => HARD[k % 3]())];
  const words = odd.flatMap((word) => [...Array.from({ length: 1000 }, (_, k) => ORDINARY[k % 4]()), word]);
  await assertNearest(words);
  await assertNearest(words, 'js');
});

test('Fortran exponents, inf and nan are numbers', async () => {
  const text = market('array real general', '7 1', '1.0D+02', '-2.5d-1', 'inf', '-Infinity', '+INF', 'NaN', '−3');
  assert.deepEqual(
    [...(await readDense(bytes(text))).toTypedArray()],
    [100, -0.25, Infinity, -Infinity, Infinity, NaN, -3],
  );
});

test('what only starts like a number is refused', async () => {
  for (const word of ['1e', '1e+', '.', '-', '1.2.3', '0x10', '1_000', '1,5', '--1', 'infinite', '1f', '1\0']) {
    await assert.rejects(
      readDense(bytes(market('array real general', '1 1', word))),
      { name: 'FormatError', line: 3 },
      word,
    );
  }
});
