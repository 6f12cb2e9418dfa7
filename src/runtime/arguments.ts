import type { Kernel } from '../compiler/builder/kernel.js';
import type { Slot } from '../compiler/builder/params.js';
import { imaginaryPart, realPart, type Scalar } from '../core/scalar.js';
import { DeviceBuffer } from './buffer.js';

type Argument = DeviceBuffer | number;

function checkedArgument(kernel: string, { name, param, element, part }: Slot, arg: unknown): Argument {
  if (param.kind === 'region') {
    if (arg instanceof DeviceBuffer && arg.type === element && arg.allocation.alive) return arg;
    throw new TypeError(`kernel ${kernel}: ${name} must be a live buffer of ${element}`);
  }
  const number = part === 0 ? realPart(arg as Scalar) : imaginaryPart(arg as Scalar);
  const fits = param.type === 'i32' ? (number | 0) === number : param.type !== 'u32' || number >>> 0 === number;
  if (fits) return number;
  throw new TypeError(`kernel ${kernel}: ${name} is ${number}, which is no ${param.type}`);
}

/**
 * A launch's arguments in the program's order. This is the last check before native or GPU code, which has none:
 * each buffer is alive and of the right type, each integer is in range, and nothing written is also passed elsewhere.
 */
export function bindArguments<Arguments>(
  kernel: Kernel<Arguments>,
  values: Arguments,
  scalars?: readonly Scalar[],
): Argument[] {
  const { name, slots, slotReader } = kernel;
  const args = slotReader.read(values, scalars) as Argument[];
  for (let k = 0; k < slots.length; k++) args[k] = checkedArgument(name, slots[k], args[k]);
  const { buffers, written } = slotReader;
  for (const k of written) {
    const { block } = args[k] as DeviceBuffer;
    for (const other of buffers) {
      if (other === k || (args[other] as DeviceBuffer).block !== block) continue;
      throw new TypeError(`kernel ${name}: ${slots[k].name} is written, and is also ${slots[other].name}`);
    }
  }
  return args;
}
