import { DeviceError } from '../core/errors.js';
import { SUBGROUP } from '../compiler/builder/workgroup.js';
import { type Instruction, instructionsOf, type Program, workgroupBytes } from '../compiler/ir/program.js';
import { isSubgroupOperation } from '../compiler/wgsl/printer.js';
import type { Backend, Launch } from '../runtime/backend.js';

function usesF64(program: Program, steps: readonly Instruction[]): boolean {
  const types = [
    ...[...program.params, ...program.regions].map((param) => (param.kind === 'region' ? param.stored : param.type)),
    ...steps.flatMap((step) => (step.op === 'compute' ? [step.result, ...step.args].map(({ type }) => type) : [])),
    ...steps.flatMap((step) => (step.op === 'declare' ? [step.variable.type] : [])),
  ];
  return types.includes('f64');
}

/** Throws if a program needs more than a GPU's capabilities offer. */
export function checkRequirements({ operation, program }: Launch, { name, capabilities }: Backend): void {
  const refuse = (need: string): never => {
    throw new DeviceError(`${operation}: kernel ${program.name} needs ${need}, which ${name} does not have.`);
  };
  const atMost = (needed: number, most: number, what: string): void => {
    if (needed > most) refuse(`${needed} ${what} (the limit is ${most})`);
  };
  const steps = [...instructionsOf(program.body)];
  const threads = program.groupSize ?? 1;
  atMost(threads, capabilities.groupSize, 'threads a workgroup');
  atMost(workgroupBytes(program), capabilities.groupBytes, 'bytes of workgroup memory');
  atMost(program.params.filter((param) => param.kind === 'region').length, capabilities.buffers, 'buffers');
  if (!capabilities.f64 && usesF64(program, steps)) refuse('f64');
  if (!capabilities.tensorCores && steps.some((step) => step.op === 'tensor')) refuse('tensor cores');
  if (steps.some(isSubgroupOperation)) {
    if (!capabilities.subgroups) refuse('subgroups');
    if (threads % SUBGROUP !== 0) refuse(`subgroups that divide ${threads} threads`);
  }
}
