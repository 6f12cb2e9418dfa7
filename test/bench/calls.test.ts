import assert from 'node:assert/strict';
import { it } from 'node:test';
import { ARRAY_CALLS } from '../../src/bench/calls/arrays.js';
import { commandCalls, fileCalls } from '../../src/bench/calls/files.js';
import { SOLVER_CALLS } from '../../src/bench/calls/solvers.js';
import { modulesIn } from '../../src/bench/folders.js';
import * as graph from '../../src/graph/index.js';
import * as lacuna from '../../src/index.js';
import * as io from '../../src/io/index.js';
import * as linalg from '../../src/linalg/index.js';
import * as plot from '../../src/plot/index.js';

/** These do no work on arrays, or none that grows with them. */
const UNTIMED = 'bench constructor cpu devices dispose fromGpuBuffer gpuBuffer profile ready to toString tree'.split(
  ' ',
);

function methodsOf(prototype: object): string[] {
  if (prototype === Object.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([, { value }]) => value);
  return [...own.map(([name]) => name), ...methodsOf(Object.getPrototypeOf(prototype))];
}

it('the calls suite times every function, array method and command', () => {
  const timed = Object.keys({
    ...ARRAY_CALLS,
    ...SOLVER_CALLS,
    ...fileCalls('', undefined),
    ...commandCalls(''),
  }).flatMap((name) => name.split(/\W+/));
  const functions = [lacuna, lacuna.dense, lacuna.sparse, io, linalg, graph, plot]
    .flatMap((module) => Object.entries(module))
    .filter(([name, value]) => typeof value === 'function' && /^[a-z]/.test(name))
    .map(([name]) => name);
  const methods = [lacuna.DenseArray, lacuna.SparseArray].flatMap(({ prototype }) => methodsOf(prototype));
  const untimed = [...functions, ...methods, ...modulesIn('cli/commands')].filter((name) => !timed.includes(name));
  assert.deepEqual([...new Set(untimed)].sort(), UNTIMED);
});
