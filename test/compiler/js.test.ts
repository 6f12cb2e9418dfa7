import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LONGEST_FUNCTION } from '../../src/compiler/js/outline.js';
import { compileJs } from '../../src/compiler/js/printer.js';
import { breakIf, forRange, kernel, output, variable, when } from '../../src/compiler/language.js';

test('a kernel too long for V8 to optimise is cut into functions, which keep its variables and its breaks', () => {
  const STEPS = 1500;
  const long = kernel('long', { y: output('i32') }, ({ y }, item) => {
    const [total, turns] = [variable(0), variable(0)];
    const addOften = (by: number) => () => {
      for (let step = 0; step < STEPS; step++) total.set(total.add(item.add(by)));
    };
    forRange(0, 5, (turn) => {
      when(turn.lt(3), () => {
        when(turn.eq(0), addOften(1), addOften(10));
        addOften(100)();
      });
      when(turn.eq(3), () => {
        addOften(1000)();
        breakIf(item.eq(0));
      });
      turns.set(turns.add(1));
    });
    y.store(item.mul(2), total);
    y.store(item.mul(2).add(1), turns);
  });
  const [run, y] = [compileJs(long.program), new Int32Array(4)];
  run([y], 0, 2);
  assert.deepEqual([...y], [STEPS * 1321, 3, STEPS * (1321 + 7), 5]);
  // Only the branch that breaks is left in it, of the four that are each over half of that length.
  assert.ok(String(run).length < 2 * LONGEST_FUNCTION, String(String(run).length));
});
