/**
 * IR → WGSL. Binding 0 is a uniform of 32-bit words: the count of items or workgroups, a zero, and then the scalars.
 * The buffers follow from binding 1. Workgroups are numbered row by row over a grid, which may have some to spare.
 */
import { SUBGROUP } from '../builder/workgroup.js';
import {
  type Instructions,
  type Builtin,
  type Instruction,
  instructionsOf,
  type Place,
  type Program,
  type Region,
  type ShuffleMode,
} from '../ir/program.js';
import { scalarize } from '../ir/scalarize.js';
import { OPAQUE_ZERO, Operands, printCompute } from './expressions.js';
import { helpersFor } from './helpers.js';
import { RegionAccess, RELAY } from './memory.js';

/** Items a workgroup of an item kernel. WebGPU promises no more, and fewer leave a large card waiting for workgroups. */
export const ITEMS_A_GROUP = 256;

/** The words of the uniform that come before the scalars. */
export const HEADER_WORDS = 2;

const BUILTINS: Record<Builtin, string> = {
  item: 'i32(item)',
  worker: '0i',
  group: 'i32(group)',
  thread: 'i32(thread)',
};
const SOURCE_LANE: Record<ShuffleMode, string> = { index: '', up: 'lane - ', down: 'lane + ', xor: 'lane ^ ' };

export function isSubgroupOperation(step: Instruction): boolean {
  return step.op === 'shuffle' || step.op === 'ballot' || (step.op === 'barrier' && step.scope === 'subgroup');
}

const indent = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

class BodyPrinter {
  readonly operands = new Operands();
  private readonly layouts = new Map<Region, RegionAccess>();
  /**
   * WGSL has no subgroup barrier. In its place a ballot brings the subgroup together, and yields `fence`, an opaque
   * zero that is added to later indices, so that no access can be moved to the other side of it.
   */
  readonly fenced: boolean;

  constructor(private readonly steps: readonly Instruction[]) {
    this.fenced = steps.some((step) => step.op === 'barrier' && step.scope === 'subgroup');
  }

  layout(region: Region): RegionAccess {
    const layout = this.layouts.get(region) ?? new RegionAccess(region, this.steps);
    this.layouts.set(region, layout);
    return layout;
  }

  block(block: Instructions): string[] {
    return block.flatMap((step) => this.instruction(step));
  }

  private index({ region, index, uniform }: Place & { uniform?: boolean }): string {
    const plain = `u32(${this.operands.print(index)})`;
    return this.fenced && region.written && region.space !== 'private' && !uniform ? `(${plain} + fence)` : plain;
  }

  private instruction(step: Instruction): string[] {
    const { print } = this.operands;
    switch (step.op) {
      case 'compute':
        return [`let ${print(step.result)} = ${printCompute(step.fn, step.result.type, step.args, print)};`];
      case 'builtin':
        return [`let ${print(step.result)} = ${BUILTINS[step.name]};`];
      case 'declare':
      case 'assign':
        return [`${step.op === 'declare' ? 'var ' : ''}${print(step.variable)} = ${print(step.value)};`];
      case 'load':
        return this.layout(step.region).load(this.index(step), step.results.map(print), !!step.uniform);
      case 'store':
        return this.layout(step.region).store(this.index(step), step.values.map(print), !!step.aligned);
      case 'atomic':
        return this.layout(step.region).update(this.index(step), print(step.result), step.fn, step.args.map(print));
      case 'prefetch':
        return [];
      case 'if': {
        const otherwise = step.otherwise.length > 0 ? ['} else {', ...indent(this.block(step.otherwise))] : [];
        return [`if (${print(step.condition)}) {`, ...indent(this.block(step.then)), ...otherwise, '}'];
      }
      case 'loop':
        return ['loop {', ...indent(this.block(step.body)), '}'];
      case 'break':
        return ['break;'];
      case 'barrier':
        if (step.scope === 'subgroup') return [`fence = subgroupBallot(fence == 0u).x & ${OPAQUE_ZERO};`];
        return step.global ? ['storageBarrier();', 'workgroupBarrier();'] : ['workgroupBarrier();'];
      case 'shuffle': {
        const source = `(${SOURCE_LANE[step.mode]}u32(${print(step.lane)})) & ${SUBGROUP - 1}u`;
        return [`let ${print(step.result)} = subgroupShuffle(${print(step.value)}, ${source});`];
      }
      case 'ballot':
        return [`let ${print(step.result)} = subgroupBallot(${print(step.condition)}).x;`];
      case 'tensor':
        throw new TypeError('WGSL has no tensor cores.');
    }
  }
}

/** A module whose entry point is `main`. */
export function printWgsl(original: Program): string {
  const program = scalarize(original);
  const steps = [...instructionsOf(program.body)];
  const printer = new BodyPrinter(steps);
  const body = printer.block(program.body);
  const subgroups = steps.some(isSubgroupOperation);
  const scalars = program.params.filter((param) => param.kind === 'register');
  const buffers = program.params.filter((param) => param.kind === 'region');
  const place = subgroups
    ? '@builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32'
    : '@builtin(local_invocation_index) thread: u32';
  const main = [
    `@compute @workgroup_size(${program.groupSize ?? ITEMS_A_GROUP})`,
    `fn main(@builtin(workgroup_id) cell: vec3u, @builtin(num_workgroups) grid: vec3u, ${place}) {`,
    ...indent([
      'let group = cell.y * grid.x + cell.x;',
      ...(subgroups ? [`let thread = subgroup * ${SUBGROUP}u + lane;`] : []),
      ...(program.groupSize ? [] : [`let item = group * ${ITEMS_A_GROUP}u + thread;`]),
      `if (${program.groupSize ? 'group' : 'item'} >= launch.count) { return; }`,
      ...(printer.fenced ? ['var fence = 0u;'] : []),
      ...scalars.map(({ id }) => `let v${id} = launch.v${id};`),
      ...printer.operands.declarations(),
      ...body,
    ]),
    '}',
  ].join('\n');
  return [
    `// ${program.name}`,
    ...(subgroups ? ['enable subgroups;', 'diagnostic(off, subgroup_uniformity);'] : []),
    `struct Launch { ${['count: u32', 'zero: u32', ...scalars.map(({ id, type }) => `v${id}: ${type}`)].join(', ')} }`,
    '@group(0) @binding(0) var<uniform> launch: Launch;',
    ...buffers.map((region, k) => printer.layout(region).declare(k + 1)),
    ...program.regions.map((region) => printer.layout(region).declare()),
    ...(main.includes(RELAY.name) ? [RELAY.declaration] : []),
    ...helpersFor(main),
    main,
  ].join('\n');
}
