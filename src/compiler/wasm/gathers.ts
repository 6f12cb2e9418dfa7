/**
 * A gather is a row of scalar loads, and then a `pack`. V8 keeps loads in their order, and would spill the scalars that
 * wait; so each load, and the sums and loads that make its index, are put off until its lane is filled.
 */
import {
  type Instructions,
  type Instruction,
  instructionsOf,
  type IrOperand,
  operandsOf,
  type Program,
  STORED_BYTES,
} from '../ir/program.js';

export type Deferred = Extract<Instruction, { op: 'load' | 'compute' }>;

/** The register that an instruction makes, if it is a scalar load or a sum of indices. */
export function deferrable(one: Instruction): number | undefined {
  if (one.op === 'load') return one.results.length === 1 && one.results[0].lanes === 1 ? one.results[0].id : undefined;
  const isSum = one.op === 'compute' && one.fn === 'add' && one.result.type === 'i32' && one.result.lanes === 1;
  return isSum ? one.result.id : undefined;
}

/** The instructions to emit where their result is read, by that result. Each is read once, with nothing changed between. */
export function findGathers({ body }: Program): Map<number, Deferred> {
  const reads = new Map<number, number>();
  for (const operand of [...instructionsOf(body)].flatMap(operandsOf)) {
    if (operand.kind === 'register') reads.set(operand.id, (reads.get(operand.id) ?? 0) + 1);
  }
  const deferred = new Map<number, Deferred>();
  const recent = new Map<number, Deferred>();

  function defer(operand: IrOperand): void {
    const maker = operand.kind === 'register' && reads.get(operand.id) === 1 && recent.get(operand.id);
    if (!maker) return;
    deferred.set(operand.id, maker);
    operandsOf(maker).forEach(defer);
  }

  function search(block: Instructions): void {
    for (const one of block) {
      const id = deferrable(one);
      if (id !== undefined) recent.set(id, one as Deferred);
      if (one.op === 'compute' && one.fn === 'pack') one.args.forEach(defer);
      if (one.op === 'compute' || one.op === 'load') continue;
      recent.clear();
      if (one.op === 'if') [one.then, one.otherwise].forEach(search);
      if (one.op === 'loop') search(one.body);
    }
    recent.clear();
  }

  search(body);
  return deferred;
}

/** The registers that are loaded only to fill every lane of vectors, which one instruction can do. */
export function findSplats({ body }: Program): Set<number> {
  const splats = new Set<number>();
  for (const one of instructionsOf(body)) {
    const id = one.op === 'load' && STORED_BYTES[one.region.stored] >= 4 ? deferrable(one) : undefined;
    if (id !== undefined) splats.add(id);
    const operands = operandsOf(one);
    if (one.op === 'compute' && one.fn === 'pack' && operands.every((other) => other === operands[0])) continue;
    for (const operand of operands) if (operand.kind === 'register') splats.delete(operand.id);
  }
  return splats;
}
