/** Variables, branches and loops. A plain JavaScript loop in a kernel unrolls. */
import type { Builtin, Register } from '../ir/program.js';
import { coerce, Expr, literal, type Value } from './expr.js';
import { recorder } from './recorder.js';

/** Wherever a variable is used, it stands for its value at that point. `get` keeps the value that it has now. */
export type Variable<V extends Value = Expr> = V & {
  set(value: Value | number): void;
  get(): V;
};

/** A variable. A bare number makes an i32. */
export function variable(initial: number | Expr): Variable;
export function variable<V extends Value>(initial: V): Variable<V>;
export function variable(initial: Value | number): Variable<Value> {
  const self = snapshot(typeof initial === 'number' ? literal('i32', initial) : initial);
  return Object.assign(self, {
    get: () => snapshot(self),
    set(value: Value | number): void {
      // The new value's imaginary part may be the old real part.
      const next = self.parts.length > 1 ? snapshot(self.like(value)) : self.like(value);
      self.parts.forEach((part, k) => {
        const [target, source] = [part.operand as Register, next.parts[k].operand];
        recorder().emit({ op: 'assign', variable: target, value: source }, [target, source]);
      });
    },
  });
}

function snapshot<V extends Value>(value: V): V {
  return value.mapParts((part) => {
    const copy = recorder().register(part.type, part.lanes);
    recorder().emit({ op: 'declare', variable: copy, value: part.operand }, [part.operand]);
    return new Expr(copy);
  });
}

export function when(condition: Expr, then: () => void, otherwise: () => void = () => {}): void {
  const active = recorder();
  const { operand } = coerce(condition, 'bool');
  active.require(operand.lanes === 1, 'a branch takes one condition, not a vector');
  active.emit({ op: 'if', condition: operand, then: active.block(then), otherwise: active.block(otherwise) }, [
    operand,
  ]);
}

/** condition ? then() : otherwise, where `then` runs only if it is chosen. */
export function choose<V extends Value>(condition: Expr, then: () => Value | number, otherwise: V): V;
export function choose(condition: Expr, then: () => Value | number, otherwise: number): Expr;
export function choose(condition: Expr, then: () => Value | number, otherwise: Value | number): Value {
  const result = variable(typeof otherwise === 'number' ? literal('i32', otherwise) : otherwise);
  when(condition, () => result.set(then()));
  return result.get();
}

/** Repeats `body` until it breaks. */
export function loop(body: () => void): void {
  recorder().emit({ op: 'loop', body: recorder().block(body) });
}

/** Leaves the innermost loop if `condition` holds. */
export function breakIf(condition: Expr): void {
  when(condition, () => recorder().emit({ op: 'break' }));
}

export function whileLoop(condition: () => Expr, body: () => void): void {
  loop(() => {
    breakIf(condition().not());
    body();
  });
}

/** for (i = begin; i < end; i += step) body(i), in i32. `end` is read once. */
export function forRange(
  begin: Expr | number,
  end: Expr | number,
  body: (index: Expr) => void,
  step: Expr | number = 1,
): void {
  const last = snapshot(coerce(end, 'i32'));
  const index = variable(begin);
  whileLoop(
    () => index.lt(last),
    () => {
      body(index.get());
      index.set(index.add(step));
    },
  );
}

/** The first index in [begin, end) at which `isPast` holds, or `end`. It must be false up to there, and true after. */
export function bisect(begin: Expr | number, end: Expr | number, isPast: (index: Expr) => Expr): Expr {
  const [low, high] = [variable(begin), variable(end)];
  whileLoop(
    () => low.lt(high),
    () => {
      const middle = low.add(high.sub(low).shr(1));
      const past = isPast(middle);
      high.set(past.select(middle, high));
      low.set(past.select(low, middle.add(1)));
    },
  );
  return low.get();
}

export function builtin(name: Builtin): Expr {
  const result = recorder().register('i32');
  recorder().emit({ op: 'builtin', result, name });
  return new Expr(result);
}

/** Which CPU thread runs this item, for picking scratch space. No result may depend on it. */
export function workerIndex(): Expr {
  return builtin('worker');
}
