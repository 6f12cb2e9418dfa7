import { sequence } from '../../core/shape.js';
import type { Block, Instruction, Operand, Program, Register } from './program.js';

/** The same program with each vector split into scalars, for targets that have no vector registers. */
export function scalarize(program: Program): Program {
  let ids = program.ids;
  const split = new Map<number, Register[]>();

  function lanesOf(register: Register): Register[] {
    if (register.lanes === 1) return [register];
    const lanes =
      split.get(register.id) ?? sequence(register.lanes).map((): Register => ({ ...register, id: ids++, lanes: 1 }));
    split.set(register.id, lanes);
    return lanes;
  }

  const valuesOf = (operand: Operand): Operand[] => (operand.kind === 'constant' ? [operand] : lanesOf(operand));
  const copy = (op: 'declare' | 'assign', to: Register, values: readonly Operand[]): Instruction[] =>
    lanesOf(to).map((variable, lane) => ({ op, variable, value: values[lane] }));

  function lower(instruction: Instruction): Instruction[] {
    switch (instruction.op) {
      case 'compute': {
        const { fn, result, args } = instruction;
        if (fn === 'pack') return copy('declare', result, args);
        if (fn === 'lane' && args[1].kind === 'constant')
          return copy('declare', result, [valuesOf(args[0])[args[1].value]]);
        return lanesOf(result).map((part, lane) => ({
          ...instruction,
          result: part,
          args: args.map((arg) => valuesOf(arg)[lane]),
        }));
      }
      case 'declare':
      case 'assign':
        return copy(instruction.op, instruction.variable, valuesOf(instruction.value));
      case 'load':
        return [{ ...instruction, results: instruction.results.flatMap(lanesOf) }];
      case 'store':
        return [{ ...instruction, values: instruction.values.flatMap(valuesOf) }];
      case 'if':
        return [{ ...instruction, then: lowerAll(instruction.then), otherwise: lowerAll(instruction.otherwise) }];
      case 'loop':
        return [{ op: 'loop', body: lowerAll(instruction.body) }];
      default:
        return [instruction];
    }
  }

  const lowerAll = (block: Block): Block => block.flatMap(lower);
  const body = lowerAll(program.body);
  return { ...program, body, ids };
}
