import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Python } from '../../src/bench/peers/python.js';
import { type Group, meansOf, rowOf } from '../../src/bench/results.js';
import { summarise, time } from '../../src/bench/timing.js';
import { cpu, dense } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { needsScipy } from '../support/needs.js';

const timed = (median: number, passed = true) => ({ time: { median, spread: 0, samples: 3 }, check: { passed } });

function row(workload: string, group: Group, ours: ReturnType<typeof timed>, ...peers: ReturnType<typeof timed>[]) {
  const named = peers.map((peer, k) => ({ name: `peer ${k}`, ...peer }));
  return rowOf({ workload, group, dtype: 'f64', entries: 1 }, { variant: 'auto', ...ours, peers: named });
}

describe('benchmark results', () => {
  it('give the median, and the quartiles as the spread', () => {
    assert.deepEqual(summarise([1000, 9, 10, 1, 12]), { median: 10, spread: 0.3, samples: 5 });
  });

  it('come from a call for which the device counts no time', async (context) => {
    const device = cpu({ tier: 'js' }) as Backend;
    context.mock.method(device, 'stopwatch', () => async () => 0);
    assert.ok((await time(device, () => {}, { budget: 1 })).median > 0);
  });

  it('rate a right answer against the fastest peer that is right too', () => {
    const { best, ratio } = row('a', 'real', timed(10), timed(1, false), timed(40), timed(30));
    assert.deepEqual([best, ratio], ['peer 2', 3]);
    assert.equal(row('a', 'real', timed(10, false), timed(40)).ratio, undefined);
  });

  it('count the real matrices for half of a mean, and keep other forms apart', () => {
    const [standard, permuted] = meansOf([
      row('grid', 'generated', timed(1), timed(16)),
      ...[0.5, 1, 2].map((ratio) => row(`real ${ratio}`, 'real', timed(1), timed(ratio))),
      row('shuffled', 'permuted', timed(1), timed(1)),
    ]);
    assert.ok(Math.abs(standard.ratio - 4) < 1e-12);
    assert.deepEqual([standard.worst, permuted.ratio], [{ workload: 'real 0.5', ratio: 0.5 }, 1]);
  });
});

describe('the Python peers', () => {
  it('pass on an error, and answer the next request', needsScipy(), async () => {
    using python = new Python(cpu() as Backend, 0.1);
    await assert.rejects(python.call('spmv', 'with_scipy', { A: dense.ones([2]), x: dense.ones([3]) }), /ValueError/);
    const { result } = await python.call('spmv', 'with_scipy', { A: dense.full([1, 2], 3), x: dense.from([1, 10]) });
    assert.deepEqual(result.toArray(), [33]);
  });
});
