/** More operands than a device can bind to one kernel. */
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Formula } from './formula.js';
import { type Domain, type WalkOperand, Walk } from './walk.js';

/** Each copy starts at a multiple of this many elements, so that wide loads stay aligned. */
const ALIGNMENT = 16;

/**
 * The walk of a domain that leaves `spare` bindings, and one for the overflow flag if the formulas take it. If need be,
 * operands of one dtype are copied into one buffer.
 */
export function walkWithin(
  job: Job,
  domain: Domain,
  formulas: readonly Formula[],
  targets: readonly WalkOperand[],
  spare: number,
): Walk {
  const walk = new Walk(domain, targets);
  const flags = Number(formulas.some((formula) => formula.isChecked));
  if (walk.args.buffers.length + spare + flags <= job.capabilities.buffers) return walk;
  const movable = ({ buffer, through }: WalkOperand): boolean =>
    !through && targets.every((target) => target.buffer?.allocation !== buffer?.allocation);
  const buffers = new Set(domain.operands.filter(movable).flatMap(({ buffer }) => buffer ?? []));
  const places = new Map<DeviceBuffer | undefined, { buffer: DeviceBuffer; start: number }>();
  for (const type of new Set([...buffers].map((buffer) => buffer.type))) {
    const alike = [...buffers].filter((buffer) => buffer.type === type);
    let length = 0;
    const starts = alike.map((one) => {
      const start = length;
      length += Math.ceil(one.length / ALIGNMENT) * ALIGNMENT;
      return start;
    });
    const buffer = job.alloc(type, length);
    alike.forEach((one, k) => {
      job.copy(one, buffer, { to: starts[k] });
      places.set(one, { buffer, start: starts[k] });
    });
  }
  const operands = domain.operands.map((operand) => {
    const place = movable(operand) ? places.get(operand.buffer) : undefined;
    return place ? { ...operand, buffer: place.buffer, offset: place.start + (operand.offset ?? 0) } : operand;
  });
  return new Walk({ ...domain, operands }, targets);
}
