/** The subscripts of an einsum, as NumPy writes them, checked against the operands' shapes. */
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { MAX_RANK } from '../../core/limits.js';
import { sequence, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';

/** The indices of an array's axes. Each is a letter, or for an axis under `...`, a Greek one. */
export type Indexes = readonly string[];

export interface Equation {
  /** An axis of length 1 under `...` that is broadcast has an index of its own, which is summed away. */
  readonly inputs: readonly Indexes[];
  readonly output: Indexes;
  readonly sizes: ReadonlyMap<string, number>;
}

export const within = (some: Indexes, all: Indexes): string[] => some.filter((index) => all.includes(index));
export const without = (some: Indexes, all: Indexes): string[] => some.filter((index) => !all.includes(index));
export const distinct = (indexes: Indexes): string[] => [...new Set(indexes)];

const DOTS = '...';
const ALPHA = 0x3b1;
/** Characters of the subscripts that a message shows on each side of a fault. */
const CONTEXT = 30;

function malformed(operation: string, text: string, at: number, problem: string): ArgumentError {
  const from = Math.max(at - CONTEXT, 0);
  const excerpt = text.slice(from, at + CONTEXT).replace(/[^ -~]/g, '?');
  return new ArgumentError(
    `${operation}: character ${at + 1} of the subscripts: ${problem}\n  ${excerpt}\n  ${' '.repeat(at - from)}^`,
  );
}

function tokenise(operation: string, text: string): { inputs: string[][]; output?: string[] } {
  const inputs: string[][] = [[]];
  let output: string[] | undefined;
  for (const { 0: token, index: at } of text.matchAll(/->|\.\.\.|[^ ]/gu)) {
    const current = output ?? inputs[inputs.length - 1];
    const fail = (problem: string): never => {
      throw malformed(operation, text, at, problem);
    };
    const isRepeat = current.includes(token);
    if (token === '->') output = output ? fail("there is a second '->'.") : [];
    else if (token === ',') inputs.push(output ? fail("there is one output, so no ',' follows '->'.") : []);
    else if (token !== DOTS && !/^[A-Za-z]$/.test(token))
      fail(`expected a letter, ',', '...' or '->', not ${show(token)}.`);
    else if (isRepeat && (output || token === DOTS))
      fail(`${show(token)} comes twice in ${output ? 'the output' : 'one operand'}.`);
    else if (output && token !== DOTS && !inputs.flat().includes(token))
      fail(`the output's ${show(token)} is in no operand.`);
    else if (current.length > MAX_RANK) fail(`an array has at most ${MAX_RANK} axes.`);
    else current.push(token);
  }
  return { inputs, output };
}

/** The sizes of the axes that `...` stands for in each operand. */
function dottedSizes(operation: string, inputs: readonly Indexes[], shapes: readonly Shape[]): Shape[] {
  return inputs.map((indexes, k) => {
    const [at, named] = [indexes.indexOf(DOTS), without(indexes, [DOTS]).length];
    const spare = shapes[k].length - named;
    if (spare === 0 || (spare > 0 && at >= 0)) return shapes[k].slice(at, at + spare);
    throw new ShapeError(
      `${operation}: ${show(indexes.join(''))} names ${named} ${named === 1 ? 'axis' : 'axes'}, and operand ${k} has shape ${show(shapes[k])}.`,
    );
  });
}

function sizesOf(operation: string, inputs: readonly Indexes[], shapes: readonly Shape[]): Map<string, number> {
  const sizes = new Map<string, number>();
  inputs.forEach((indexes, k) =>
    indexes.forEach((index, axis) => {
      const [size, known = size] = [shapes[k][axis], sizes.get(index)];
      sizes.set(index, size);
      if (known === size) return;
      const first = inputs.findIndex((earlier) => earlier.includes(index));
      const name = index.charCodeAt(0) < ALPHA ? `index ${show(index)}` : "an axis under '...'";
      throw new ShapeError(`${operation}: ${name} has size ${known} in operand ${first}, and ${size} in operand ${k}.`);
    }),
  );
  return sizes;
}

export function parseEquation(operation: string, text: unknown, shapes: readonly Shape[]): Equation {
  if (typeof text !== 'string')
    throw new ArgumentError(`${operation}: the first argument is subscripts, such as 'ij,jk->ik', not ${show(text)}.`);
  const tokens = tokenise(operation, text);
  const written = tokens.inputs;
  if (written.length !== shapes.length)
    throw new ArgumentError(
      `${operation}: ${show(text)} is for ${written.length} operand(s), and was given ${shapes.length}.`,
    );

  const dotted = dottedSizes(operation, written, shapes);
  const depth = Math.max(...dotted.map(({ length }) => length));
  let made = 0;
  const invent = (): string => String.fromCharCode(ALPHA + made++);
  const shared = sequence(depth).map(invent);
  const inputs = written.map((indexes, k) => {
    const own = dotted[k].map((size, axis, { length }) => {
      const stretches = size === 1 && dotted.some((sizes) => (sizes.at(axis - length) ?? 1) !== 1);
      return stretches ? invent() : shared[depth - length + axis];
    });
    return indexes.flatMap((index) => (index === DOTS ? own : index));
  });

  const letters = without(written.flat(), [DOTS]);
  const once = letters.filter((index) => letters.indexOf(index) === letters.lastIndexOf(index));
  const wanted = tokens.output ?? [DOTS, ...once.sort()];
  if (depth > 0 && !wanted.includes(DOTS))
    throw malformed(operation, text, text.length, "the output needs '...', for the axes that the operands have there.");
  const output = wanted.flatMap((index) => (index === DOTS ? shared : index));
  if (output.length > MAX_RANK)
    throw new ShapeError(
      `${operation}: the result would have ${output.length} axes, and an array has at most ${MAX_RANK}.`,
    );
  return { inputs, output, sizes: sizesOf(operation, inputs, shapes) };
}
