/** Checks that many operations make of their operands. */
import type { Sparse, Tensor } from '../arrays/array.js';
import { ArgumentError, DeviceError, ShapeError } from '../core/errors.js';
import { isZero, showScalar } from '../core/scalar.js';
import { show } from '../core/show.js';
import type { Backend } from '../runtime/backend.js';

/** The device that all the operands are on: the first one's. */
export function commonDevice(
  operation: string,
  first: { device: Backend },
  ...rest: ({ device: Backend } | undefined)[]
): Backend {
  const { device } = first;
  for (const other of rest) {
    if (!other || device.sharesMemoryWith(other.device)) continue;
    const second = other.device.name === device.name ? `another ${device.name}` : other.device.name;
    throw new DeviceError(
      `${operation}: one operand is on ${device.name} and one is on ${second}. Move one with to(device).`,
    );
  }
  return device;
}

export function checkMatrix(operation: string, { shape }: Tensor): readonly [rows: number, cols: number] {
  if (shape.length === 2) return shape as [number, number];
  throw new ShapeError(`${operation}: expected a matrix, not an array of shape ${show(shape)}.`);
}

export function checkZeroFill(operation: string, { fill }: Sparse): void {
  if (isZero(fill)) return;
  throw new ArgumentError(
    `${operation}: needs a fill of 0, and this array's fill is ${showScalar(fill)}. Use toDense(), or subtract the fill.`,
  );
}
