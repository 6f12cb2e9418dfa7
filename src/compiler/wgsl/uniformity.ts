/**
 * WGSL accepts a barrier only where it can prove that the whole workgroup arrives. This follows its analysis (WGSL
 * specification, "Uniformity"), except that a variable which may once differ between threads is taken to stay so.
 */
import type { Instructions, IrOperand, Program } from '../ir/program.js';

export function hasUnprovenBarrier(program: Program): boolean {
  const varying = new Set<number>();
  const varies = (operand: IrOperand): boolean => operand.kind === 'register' && varying.has(operand.id);
  let found = false;

  /** Returns whether some threads may break out of the enclosing loop without the others. */
  function visit(block: Instructions, divergentAtEntry: boolean): boolean {
    let someLeft = false;
    for (const step of block) {
      const divergent: boolean = divergentAtEntry || someLeft;
      switch (step.op) {
        case 'builtin':
          if (step.name === 'thread') varying.add(step.result.id);
          break;
        case 'compute':
          if (step.args.some(varies)) varying.add(step.result.id);
          break;
        case 'declare':
        case 'assign':
          if (divergent || varies(step.value)) varying.add(step.variable.id);
          break;
        case 'load':
          if (step.uniform && step.region.space === 'workgroup') found ||= divergent || varies(step.index);
          else if (step.region.written || varies(step.index)) step.results.forEach(({ id }) => varying.add(id));
          break;
        case 'atomic':
        case 'shuffle':
        case 'ballot':
          varying.add(step.result.id);
          break;
        case 'if':
          for (const branch of [step.then, step.otherwise]) {
            if (visit(branch, divergent || varies(step.condition))) someLeft = true;
          }
          break;
        case 'loop':
          visitLoop(step.body, divergent);
          break;
        case 'break':
          return divergent;
        case 'barrier':
          found ||= divergent && step.scope === 'workgroup';
      }
    }
    return someLeft;
  }

  function visitLoop(body: Instructions, divergentAtEntry: boolean): void {
    for (let divergent = divergentAtEntry; ;) {
      const known = varying.size;
      const someLeft = visit(body, divergent);
      if (varying.size === known && (divergent || !someLeft)) return;
      divergent ||= someLeft;
    }
  }

  visit(program.body, false);
  return found;
}
