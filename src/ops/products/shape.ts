import { ShapeError } from '../../core/errors.js';
import { broadcastShapes, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';

/** The shape of a·b. As in NumPy, a vector is a row on the left and a column on the right, and batches broadcast. */
export function productShape(operation: string, a: Shape, b: Shape): Shape {
  const problem = (why: string): ShapeError =>
    new ShapeError(`${operation}: cannot multiply ${show(a)} by ${show(b)}: ${why}`);
  if (a.length === 0 || b.length === 0) throw problem('an operand has no axes. To scale an array, use mul().');
  if (a.length === 2 && b.length <= 2 && a[1] === b[0]) return b.length === 1 ? [a[0]] : [a[0], b[1]];
  const [rows, columns] = [a.slice(-2, -1), b.length > 1 ? b.slice(-1) : []];
  const [left, right] = [a[a.length - 1], b[Math.max(b.length - 2, 0)]];
  if (left !== right) {
    const culprit = a.length === 2 && rows[0] === right ? 'A' : b.length === 2 && columns[0] === left ? 'B' : undefined;
    throw problem(`inner sizes ${left} and ${right} differ.${culprit ? ` Did you mean ${culprit}.T?` : ''}`);
  }
  const batches = [a.slice(0, -2), b.slice(0, -2)];
  try {
    return [...broadcastShapes(operation, batches), ...rows, ...columns];
  } catch {
    throw problem(`the batches ${show(batches[0])} and ${show(batches[1])} do not broadcast.`);
  }
}
