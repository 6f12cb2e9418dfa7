/**
 * Fitting loops to sixteen vector registers. A kernel's sums are sized for vectors of 256 bits or more, so here there may be
 * too many; and V8 before version 13 makes all of a turn's loads before any of its arithmetic. Either way it would spill.
 */
import { sequence } from '../../core/shape.js';
import {
  type Instruction,
  type Instructions,
  instructionsOf,
  madeBy,
  operandsOf,
  type Program,
  type Register,
} from '../ir/program.js';
import { rewrite } from './tidy.js';

/** Of x64's registers, V8 keeps one for itself and a product needs one. */
const REGISTERS = 14;

/** A loop with more sums than the first runs once for each so many as the second. */
const [MOST_SUMS, SUMS_A_PASS] = [12, 8];

const isFloating = ({ type, lanes }: Register): boolean => lanes > 1 || type === 'f32' || type === 'f64';

export const isExit = (one: Instruction): boolean =>
  one.op === 'if' && one.then[0]?.op === 'break' && one.otherwise.length === 0;

const isPure = (one: Instruction): boolean => ['compute', 'load', 'declare', 'assign'].includes(one.op) || isExit(one);

/** The variables that a loop carries from turn to turn. */
function carriedBy(body: Instructions): Register[] {
  const all = [...instructionsOf(body)];
  const own = new Set(all.flatMap((one) => (one.op === 'declare' ? [one.variable.id] : [])));
  const assigned = all.flatMap((one) => (one.op === 'assign' && !own.has(one.variable.id) ? [one.variable] : []));
  return [...new Map(assigned.map((one) => [one.id, one])).values()];
}

/** The ids of the registers that a loop needs, to end when it should and to work out `wanted`. */
function neededFor(body: Instructions, wanted: readonly Register[]): Set<number> {
  const needed = new Set(wanted.map(({ id }) => id));
  const backwards = [...body].reverse();
  for (let known = -1; known < needed.size;) {
    known = needed.size;
    for (const one of backwards) {
      if (!isExit(one) && !madeBy(one).some(({ id }) => needed.has(id))) continue;
      for (const operand of operandsOf(one)) if (operand.kind === 'register') needed.add(operand.id);
    }
  }
  return needed;
}

/** The same program, in which a loop of many independent sums is run in several passes. Each sum keeps its order. */
export function splitLoops(program: Program): Program {
  let { ids } = program;

  /** The loop for some of the sums. The registers that it makes get new names, so that each is still defined once. */
  function passOf(body: Instructions, sums: readonly Register[], common: readonly Register[]): Instruction {
    const needed = neededFor(body, [...sums, ...common]);
    const kept = body.filter((one) => isExit(one) || madeBy(one).some(({ id }) => needed.has(id)));
    const made = kept.flatMap((one) => (one.op === 'assign' ? [] : madeBy(one)));
    const names = new Map(made.map((one) => [one.id, { ...one, id: ids++ }]));
    const rename = (part: unknown): unknown =>
      Array.isArray(part) ? part.map(rename) : (names.get((part as Register | undefined)?.id ?? -1) ?? part);
    const renamed = kept.map((one) =>
      Object.fromEntries(Object.entries(one).map(([key, part]) => [key, rename(part)])),
    );
    return { op: 'loop', body: renamed as Instruction[] };
  }

  /** Every pass works out, from the same start, the counters and whatever else one variable needs of another. */
  function split(body: Instructions): Instructions | undefined {
    const carried = body.every(isPure) ? carriedBy(body) : [];
    if (carried.filter(isFloating).length <= MOST_SUMS) return undefined;
    const needs = carried.map((one) => neededFor(body, [one]));
    const sums = carried.filter((one) => isFloating(one) && needs.filter((needed) => needed.has(one.id)).length === 1);
    if (sums.length <= SUMS_A_PASS) return undefined;
    const common = carried.filter((one) => !sums.includes(one));
    const starts = common.map((one): Register => ({ ...one, id: ids++ }));
    return [
      ...common.map((value, k): Instruction => ({ op: 'declare', variable: starts[k], value })),
      ...sequence(Math.ceil(sums.length / SUMS_A_PASS)).flatMap((pass) => [
        ...common.map((variable, k): Instruction => ({ op: 'assign', variable, value: starts[k] })),
        passOf(body, sums.slice(pass * SUMS_A_PASS, (pass + 1) * SUMS_A_PASS), common),
      ]),
    ];
  }

  const body = rewrite(program.body, (one) => (one.op === 'loop' && split(one.body)) || [one]);
  return { ...program, body, ids };
}

/**
 * The loads of a loop of sums that would find no register free, unless the sums so far are finished first. A way out of
 * the loop has that effect, though it is never taken. It must test a counter, or V8 would take it out of the loop.
 */
export function findFences(body: Instructions): Map<Instruction, Register> {
  const fences = new Map<Instruction, Register>();
  const carried = carriedBy(body);
  const [sums, counter] = [carried.filter(isFloating), carried.find((one) => !isFloating(one))];
  if (!counter) return fences;
  let [loaded, hasAdded] = [0, false];
  for (const one of instructionsOf(body)) {
    if (one.op === 'if') [loaded, hasAdded] = [0, false];
    if (one.op === 'assign') hasAdded ||= sums.some(({ id }) => id === one.variable.id);
    const count = one.op === 'load' ? one.results.filter(isFloating).length : 0;
    if (count > 0 && hasAdded && sums.length + loaded + count > REGISTERS) {
      fences.set(one, counter);
      loaded = 0;
    }
    if (count > 0) hasAdded = false;
    loaded += count;
  }
  return fences;
}
