import type { Kernel } from '../compiler/builder/kernel.js';
import { DeviceBuffer } from './buffer.js';

/**
 * A launch's arguments in the program's order. This is the last check before native or GPU code, which has none:
 * each buffer is alive and of the right type, each integer is in range, and nothing written is also passed elsewhere.
 */
export function bindArguments<Arguments>(kernel: Kernel<Arguments>, values: Arguments): (DeviceBuffer | number)[] {
  const { slots } = kernel;
  const args = slots.map(({ name, param, element, pick }) => {
    const arg = pick(values);
    if (param.kind === 'region') {
      if (arg instanceof DeviceBuffer && arg.type === element && arg.allocation.alive) return arg;
      throw new TypeError(`kernel ${kernel.name}: ${name} must be a live buffer of ${element}`);
    }
    const number = arg as number;
    const fits = param.type === 'i32' ? (number | 0) === number : param.type !== 'u32' || number >>> 0 === number;
    if (fits) return number;
    throw new TypeError(`kernel ${kernel.name}: ${name} is ${number}, which is no ${param.type}`);
  });
  for (let k = 0; k < args.length; k++) {
    const { name, param } = slots[k];
    if (param.kind !== 'region' || !param.written) continue;
    const { block } = args[k] as DeviceBuffer;
    for (let other = 0; other < args.length; other++) {
      const arg = args[other];
      if (other === k || typeof arg === 'number' || arg.block !== block) continue;
      throw new TypeError(`kernel ${kernel.name}: ${name} is written, and is also ${slots[other].name}`);
    }
  }
  return args;
}
