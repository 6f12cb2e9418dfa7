import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callScalar, int, kernel, list, output, struct } from '../../src/compiler/language.js';
import { cpu } from '../../src/index.js';
import { bindArguments } from '../../src/runtime/arguments.js';
import type { Backend } from '../../src/runtime/backend.js';
import { fetchNow } from '../../src/runtime/perform.js';

test("a kernel's arguments are found and checked alike at its first launch and its thousandth", () => {
  const params = { outs: list([output('i32'), output('i32')]), sizes: struct({ "it's": int }) };
  const both = kernel('both', params, ({ outs, sizes }) =>
    outs.forEach((out) => out.store(sizes["it's"], callScalar('i32', 1))),
  );
  fetchNow('test', cpu() as Backend, (job) => {
    const [x, y] = [job.alloc('i32', 1), job.alloc('i32', 1)];
    const bind = (outs: (typeof x)[], size: number) => bindArguments(both, { outs, sizes: { "it's": size } }, [0, 7]);
    for (let launch = 0; launch < 1000; launch++) {
      assert.deepEqual(bind([x, y], launch), [x, y, launch, 7]);
      if (launch % 999 !== 0) continue;
      assert.throws(() => bind([x, y], 0.5), /sizes.it's is 0.5, which is no i32/);
      assert.throws(() => bind([x], 0), /outs.1 must be a live buffer/);
      assert.throws(() => bind([x, x], 0), /outs.0 is written, and is also outs.1/);
    }
  });
});
