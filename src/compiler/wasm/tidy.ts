/** What a C compiler does unasked, and V8 does not. */
import {
  assignedIn,
  type Instruction,
  type Instructions,
  instructionsOf,
  type IrOperand,
  madeBy,
  operandsOf,
  type Primitive,
  type Program,
  type Register,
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

/**
 * A choice between floats, by comparing floats, is made in vectors. On scalars V8 would branch, and in a heap or a search
 * it would often guess wrong.
 */
export function withoutFloatBranches(program: Program): Program {
  let { ids } = program;
  const comparisons = new Map<IrOperand, IrOperand>();
  /** The vector that stands for each comparison that a choice depends on. */
  const masks = new Map<IrOperand, Register>();
  const isChoice = ({ fn, result, args }: Instruction & { op: 'compute' }): boolean =>
    fn === 'select' && comparisons.get(args[0])?.type === result.type;
  const vectorOf = (type: Primitive, beside = type): Register => ({
    kind: 'register',
    id: ids++,
    type,
    lanes: beside === 'f64' ? 2 : 4,
  });
  for (const one of instructionsOf(program.body)) {
    if (one.op !== 'compute' || one.result.lanes > 1) continue;
    if (one.fn === 'lt' && ['f32', 'f64'].includes(one.args[0].type)) comparisons.set(one.result, one.args[0]);
    if (isChoice(one)) masks.set(one.args[0], vectorOf('bool', one.result.type));
  }
  function splat(scalar: IrOperand): Instruction & { op: 'compute' } {
    const result = vectorOf(scalar.type);
    return { op: 'compute', fn: 'pack', result, args: Array<IrOperand>(result.lanes).fill(scalar) };
  }
  const body = rewrite(program.body, (one) => {
    if (one.op !== 'compute') return [one];
    const mask = masks.get(isChoice(one) ? one.args[0] : one.result);
    if (!mask) return [one];
    const splats = one.args.slice(-2).map(splat);
    const args = splats.map(({ result }) => result);
    if (one.fn === 'lt') return [one, ...splats, { ...one, result: mask, args }];
    const [chosen, first] = [vectorOf(one.result.type), { kind: 'constant', type: 'i32', value: 0, lanes: 1 } as const];
    return [
      ...splats,
      { ...one, result: chosen, args: [mask, ...args] },
      { ...one, fn: 'lane', args: [chosen, first] },
    ];
  });
  return { ...program, body, ids };
}
