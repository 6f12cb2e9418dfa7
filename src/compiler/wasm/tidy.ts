/** What a C compiler does unasked, and V8 does not. */
import {
  assignedIn,
  type Instruction,
  type Instructions,
  instructionsOf,
  type IrOperand,
  madeBy,
  operandsOf,
  type Program,
} from '../ir/program.js';

export const isInnermost = (body: Instructions): boolean => ![...instructionsOf(body)].some(({ op }) => op === 'loop');

/** A block in which `change` has replaced each instruction, the inner ones first. */
export function rewrite(block: Instructions, change: (one: Instruction) => Instructions): Instructions {
  return block.flatMap((one) => {
    if (one.op === 'loop') return change({ ...one, body: rewrite(one.body, change) });
    if (one.op !== 'if') return change(one);
    return change({ ...one, then: rewrite(one.then, change), otherwise: rewrite(one.otherwise, change) });
  });
}

/** WebAssembly has no prefetch. The loads that led to one must go with it, since V8 keeps any load that could trap. */
export function withoutPrefetches(program: Program): Program {
  const read = new Set<number>();
  const isIdle = (one: Instruction): boolean => {
    if (one.op === 'if') return one.then.length + one.otherwise.length === 0;
    return (
      one.op === 'prefetch' ||
      ((one.op === 'load' || one.op === 'compute') && madeBy(one).every(({ id }) => !read.has(id)))
    );
  };
  /** Only a variable is read before the place where it gets its value, so one pass backwards finds all else. */
  function prune(block: Instructions): Instructions {
    const kept: Instruction[] = [];
    for (let one of [...block].reverse()) {
      if (one.op === 'loop') one = { ...one, body: prune(one.body) };
      if (one.op === 'if') one = { ...one, then: prune(one.then), otherwise: prune(one.otherwise) };
      if (isIdle(one)) continue;
      for (const operand of operandsOf(one)) if (operand.kind === 'register') read.add(operand.id);
      kept.push(one);
    }
    return kept.reverse();
  }
  return { ...program, body: prune(program.body) };
}

/** The ids of the registers that get a value in a loop. */
export const changedIn = (body: Instructions): Set<number> =>
  new Set([...instructionsOf(body)].flatMap(madeBy).map(({ id }) => id));

/** Moves the arithmetic that is the same at every turn of an innermost loop ahead of it. */
export function hoistInvariants(program: Program): Program {
  const assigned = assignedIn(program.body);
  const body = rewrite(program.body, (loop) => {
    if (loop.op !== 'loop' || !isInnermost(loop.body)) return [loop];
    const changed = changedIn(loop.body);
    const isFixed = (operand: IrOperand): boolean => operand.kind === 'constant' || !changed.has(operand.id);
    const [ahead, rest]: Instruction[][] = [[], []];
    for (const one of loop.body) {
      // A division may trap in a loop that would never have run.
      const isPure =
        one.op === 'compute'
          ? one.fn !== 'div' && one.fn !== 'rem'
          : one.op === 'declare' && !assigned.has(one.variable.id);
      const moves = isPure && operandsOf(one).every(isFixed);
      (moves ? ahead : rest).push(one);
      if (moves) changed.delete(madeBy(one)[0].id);
    }
    return [...ahead, { ...loop, body: rest }];
  });
  return { ...program, body };
}
