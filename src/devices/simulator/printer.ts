/** IR → JavaScript that checks itself. Region `m3` has the shadow `s3`. */
import type { HostArray } from '../../core/dtype.js';
import { type Instruction, type Program, type ShuffleMode } from '../../compiler/ir/program.js';
import { scalarize } from '../../compiler/ir/scalarize.js';
import { printOperand } from '../../compiler/js/expressions.js';
import { evaluate, printBlock, printInstruction, printParams } from '../../compiler/js/printer.js';
import { SUBGROUP } from '../../compiler/builder/workgroup.js';
import type { Clock } from './clock.js';
import type { Shadow } from './shadow.js';
import { Background, fragmentTerms, isForTeam, printArrival, printFragmentProduct, printTensor } from './tensor.js';

/** An instruction at which threads wait for each other. */
export type Meeting = Extract<Instruction, { op: 'barrier' | 'shuffle' | 'ballot' | 'tensor' }>;

/** What each thread brings to a meeting, the lane that it asks for, and what it is given. */
export interface Exchange {
  readonly sent: Float64Array;
  readonly wanted: Int32Array;
  readonly received: Float64Array;
  /** Each thread's fragments or places as it brings them, and as they stood when its subgroup last met. */
  readonly shown: number[][];
  readonly held: number[][];
}

/** A workgroup or private array. */
export interface Scratch {
  readonly data: HostArray;
  readonly shadow: Shadow;
}

/** Runs one item or thread. If the program has meetings it is a generator, which yields the number of each. */
export type Thread = (thread: number, group: number, scratch: readonly Scratch[]) => Iterator<number, undefined>;

export interface Printed {
  readonly meetings: readonly Meeting[];
  bind(args: readonly (HostArray | number)[], shadows: readonly (Shadow | undefined)[]): Thread;
}

/** A card reads only the low bits of a distance, so a negative one does not reach the other way. */
const SOURCE_LANE: Record<ShuffleMode, (lane: string) => string> = {
  index: (lane) => lane,
  up: (lane) => `${lane} < 0 ? -1 : thread % ${SUBGROUP} - ${lane}`,
  down: (lane) => `${lane} < 0 ? -1 : thread % ${SUBGROUP} + ${lane}`,
  xor: (lane) => `thread % ${SUBGROUP} ^ ${lane}`,
};

/** The test that an integer operation is one that the IR gives a meaning. */
function printGuard({ fn, result, args }: Extract<Instruction, { op: 'compute' }>): string {
  if (result.type !== 'i32' && result.type !== 'u32') return '';
  const [a, b] = args.map(printOperand);
  if (fn === 'div' || fn === 'rem') {
    return `if (${b} === 0 || (${b} === -1 && ${a} === ${-(2 ** 31)})) clock.fail('divides ' + ${a} + ' by ' + ${b});`;
  }
  return fn === 'shl' || fn === 'shr' ? `if (${b} >>> 0 > 31) clock.fail('shifts by ' + ${b});` : '';
}

function printAccess(step: Extract<Instruction, { op: 'load' | 'store' | 'atomic' }>): string {
  const [data, shadow, index] = [`m${step.region.id}`, `s${step.region.id}`, printOperand(step.index)];
  const plain = printInstruction(step);
  if (step.op === 'load') return `${shadow}.load(${index}, ${step.results.length}, ${!!step.aligned});\n${plain}`;
  if (step.op === 'atomic') {
    return `${shadow}.reach('atomically updates', ${index}, 1, false);\n${plain}
      ${shadow}.updated(${index}, v${step.result.id} === ${data}[${index}]);`;
  }
  const before = step.values.map((_, k) => `const old${k} = ${data}[${index} + ${k}];`);
  const after = step.values.map(
    (_, k) => `${shadow}.stored(${index} + ${k}, Object.is(old${k}, ${data}[${index} + ${k}]));`,
  );
  const reach = `${shadow}.reach('writes', ${index}, ${step.values.length}, ${!!step.aligned});`;
  return ['{', reach, ...before, plain, ...after, '}'].join('\n');
}

function printMeeting(step: Meeting, number: number): string {
  if (step.op === 'barrier') return `yield ${number};`;
  if (step.op === 'tensor') {
    if (step.action === 'multiplyFragments') return printFragmentProduct(step, `yield ${number};`);
    return `${printArrival(step)} yield ${number}; ${printTensor(step)}`;
  }
  const send =
    step.op === 'ballot'
      ? `sent[thread] = +${printOperand(step.condition)};`
      : `sent[thread] = ${printOperand(step.value)}; wanted[thread] = ${SOURCE_LANE[step.mode](printOperand(step.lane))};`;
  return `${send} yield ${number}; const v${step.result.id} = received[thread];`;
}

export function printChecked(original: Program, clock: Clock, exchange: Exchange): Printed {
  const program = scalarize(original);
  const meetings: Meeting[] = [];
  const body = printBlock(program.body, (step) => {
    switch (step.op) {
      case 'compute':
        return printGuard(step) + printInstruction(step);
      case 'load':
      case 'store':
      case 'atomic':
        return printAccess(step);
      case 'barrier':
      case 'shuffle':
      case 'ballot':
        return printMeeting(step, meetings.push(step) - 1);
      case 'tensor':
        return step.action === 'multiplyFragments' || isForTeam(step)
          ? printMeeting(step, meetings.push(step) - 1)
          : printTensor(step);
      case 'prefetch':
        // A card runs those of workgroup kernels, and PTX does not say that a wild one is harmless.
        if (program.groupSize === undefined) return undefined;
        return `s${step.region.id}.reach('prefetches', ${printOperand(step.index)}, 1, false);`;
      default:
        return undefined;
    }
  });
  const shadows = program.params.map((param, k) =>
    param.kind === 'region' ? `const s${param.id} = shadows[${k}];` : '',
  );
  const scratch = program.regions.map(({ id }, k) => `const { data: m${id}, shadow: s${id} } = scratch[${k}];`);
  // One function serves every launch: a generator function that is made afresh each time is never optimised.
  const declared = [printParams(program), ...shadows].join('\n');
  const names = program.params.flatMap(({ kind, id }) => (kind === 'region' ? [`m${id}`, `s${id}`] : [`v${id}`]));
  const source = `var ${['worker = 0', ...names].join(', ')};
    function${meetings.length > 0 ? '*' : ''} ${program.name}_(thread, group, scratch) {
      const item = thread;
      let background;
      ${scratch.join('\n')}
      ${body}
    }
    return (args, shadows) => {
      ${declared.replaceAll('const ', '')}
      return ${program.name}_;
    };`;
  return { meetings, bind: evaluate(source, { clock, Background, fragmentTerms, ...exchange }) };
}
