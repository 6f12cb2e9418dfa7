/**
 * Fitting loops to sixteen vector registers. A kernel's sums are sized for vectors of 256 bits or more, so here there may be
 * too many; and V8 before version 13 makes all of a turn's loads before any of its arithmetic. Either way it would spill.
 */
import { sequence } from '../../core/shape.js';
import { type Instruction, type Instructions, operandsOf, type Program, type Register } from '../ir/program.js';

/** Of x64's registers, V8 keeps one for itself and a product needs one. */
const REGISTERS = 14;

/** A loop with more sums than the first runs once for each so many as the second. */
const [MOST_SUMS, SUMS_A_PASS] = [12, 8];

const isFloating = ({ type, lanes }: Register): boolean => lanes > 1 || type === 'f32' || type === 'f64';

export const isExit = (one: Instruction): boolean =>
  one.op === 'if' && one.then[0]?.op === 'break' && one.otherwise.length === 0;

/** The registers that an instruction gives a value. */
function madeBy(one: Instruction): readonly Register[] {
  return 'results' in one ? one.results : 'result' in one ? [one.result] : 'variable' in one ? [one.variable] : [];
}

/** The variables that a loop carries from turn to turn, if it has no other effect. */
function carriedBy(body: Instructions): { sums: Register[]; counters: Register[] } | undefined {
  const isPure = ({ op }: Instruction): boolean => ['compute', 'load', 'prefetch', 'declare', 'assign'].includes(op);
  if (!body.every((one) => isPure(one) || isExit(one))) return undefined;
  const own = new Set(body.flatMap((one) => (one.op === 'declare' ? [one.variable.id] : [])));
  const assigned = body.flatMap((one) => (one.op === 'assign' && !own.has(one.variable.id) ? [one.variable] : []));
  const carried = [...new Map(assigned.map((one) => [one.id, one])).values()];
  return { sums: carried.filter(isFloating), counters: carried.filter((one) => !isFloating(one)) };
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

  /** A loop with new names for the registers that it makes, so that each is still defined once. */
  function passOf(body: Instructions, needed: ReadonlySet<number>): Instruction {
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

  function split(body: Instructions): Instructions | undefined {
    const { sums, counters } = carriedBy(body) ?? { sums: [], counters: [] };
    if (sums.length <= MOST_SUMS) return undefined;
    const groups = sequence(Math.ceil(sums.length / SUMS_A_PASS)).map((k) =>
      sums.slice(k * SUMS_A_PASS, (k + 1) * SUMS_A_PASS),
    );
    const needs = groups.map((group) => neededFor(body, [...group, ...counters]));
    if (groups.some((group, k) => sums.some((sum) => needs[k].has(sum.id) && !group.includes(sum)))) return undefined;
    const starts = counters.map((counter): Register => ({ ...counter, id: ids++ }));
    return [
      ...counters.map((value, k): Instruction => ({ op: 'declare', variable: starts[k], value })),
      ...needs.flatMap((needed) => [
        ...counters.map((variable, k): Instruction => ({ op: 'assign', variable, value: starts[k] })),
        passOf(body, needed),
      ]),
    ];
  }

  const lower = (block: Instructions): Instructions =>
    block.flatMap((one) => {
      if (one.op === 'if') return [{ ...one, then: lower(one.then), otherwise: lower(one.otherwise) }];
      return one.op === 'loop' ? (split(one.body) ?? [{ ...one, body: lower(one.body) }]) : [one];
    });
  const body = lower(program.body);
  return { ...program, body, ids };
}

/**
 * The loads of a loop of sums that would find no register free, unless the sums so far are finished first. A way out of
 * the loop has that effect, though it is never taken. It must test a counter, or V8 would take it out of the loop.
 */
export function findFences(body: Instructions): Map<Instruction, Register> {
  const fences = new Map<Instruction, Register>();
  const { sums, counters } = carriedBy(body) ?? { sums: [], counters: [] };
  if (counters.length === 0) return fences;
  let [loaded, hasAdded] = [0, false];
  for (const one of body) {
    if (one.op === 'assign') hasAdded ||= sums.some(({ id }) => id === one.variable.id);
    const count = one.op === 'load' ? one.results.filter(isFloating).length : 0;
    if (count > 0 && hasAdded && sums.length + loaded + count > REGISTERS) {
      fences.set(one, counters[0]);
      loaded = 0;
    }
    if (count > 0) hasAdded = false;
    loaded += count;
  }
  return fences;
}
