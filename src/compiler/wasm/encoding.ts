/** WebAssembly's binary format: numbers, the opcodes that have no IR function of their own, and modules. */
import type { Constant, Primitive } from '../ir/program.js';

/** Bytes, nested as they were put together. */
export type Code = number | readonly Code[];

export function unsigned(value: number): Code {
  return value < 0x80 ? value : [(value & 0x7f) | 0x80, unsigned(value >>> 7)];
}

function signed(value: number): Code {
  return value >= -0x40 && value < 0x40 ? value & 0x7f : [(value & 0x7f) | 0x80, signed(value >> 7)];
}

export const VALUE_TYPES: Record<Primitive, number> = { bool: 0x7f, i32: 0x7f, u32: 0x7f, f32: 0x7d, f64: 0x7c };
export const VECTOR_TYPE = 0x7b;

const NO_RESULT = 0x40;
const END = 0x0b;
const MUTABLE = 1;
const VECTOR_CONSTANT = 12;

export const simd = (opcode: number): Code => [0xfd, unsigned(opcode)];
export const get = (local: number): Code => [0x20, unsigned(local)];
export const set = (local: number, value: Code): Code => [value, 0x21, unsigned(local)];
export const getGlobal = (index: number): Code => [0x23, unsigned(index)];
export const call = (index: number, argument: Code): Code => [argument, 0x10, index];
export const select = (condition: Code, yes: Code, no: Code): Code => [yes, no, condition, 0x1b];
/** A vector of the bytes of `vector` that are named. */
export const shuffle = (vector: Code, bytes: Code): Code => [vector, vector, simd(13), bytes];
export const i32 = (value: number): Code => [0x41, signed(value | 0)];
export const i64 = (value: number): Code => [0x42, signed(value)];

/** Jumps out of `depth` + 1 enclosing constructs; to a loop, that is back to its start. */
export const branch = (depth: number): Code => [0x0c, unsigned(depth)];
export const branchIf = (condition: Code, depth: number): Code => [condition, 0x0d, unsigned(depth)];

/** Runs `first`, and repeats `body`. `branch(0)` leaves from directly inside the one, and `branch(1)` the other. */
export function repeat(body: Code, first: Code = []): Code {
  return [0x02, NO_RESULT, first, 0x03, NO_RESULT, body, branch(0), END, END];
}

export function conditional(condition: Code, then: Code, otherwise?: Code): Code {
  return [condition, 0x04, NO_RESULT, then, otherwise === undefined ? [] : [0x05, otherwise], END];
}

export function constant({ type, value }: Pick<Constant, 'type' | 'value'>): Code {
  if (type === 'f32') return [0x43, ...new Uint8Array(Float32Array.of(value).buffer)];
  return type === 'f64' ? [0x44, ...new Uint8Array(Float64Array.of(value).buffer)] : i32(value);
}

/** The 16 bytes of a vector whose first lanes are these. */
export function vectorBytes(lanes: readonly Constant[]): number[] {
  const { type } = lanes[0];
  const List = type === 'f64' ? Float64Array : type === 'f32' ? Float32Array : Int32Array;
  const bytes = new Uint8Array(16);
  new List(bytes.buffer).set(lanes.map(({ value }) => (type === 'bool' ? -value : value)));
  return [...bytes];
}

export interface WasmFunction {
  readonly params: readonly number[];
  readonly results: readonly number[];
  readonly locals: readonly number[];
  readonly body: Code;
}

function flatten(code: Code, bytes: number[] = []): number[] {
  if (typeof code === 'number') bytes.push(code);
  else for (const part of code) flatten(part, bytes);
  return bytes;
}

const list = (items: readonly Code[]): Code => [unsigned(items.length), items];
const sized = (content: Code): Code => list(flatten(content));
const name = (text: string): Code => list([...new TextEncoder().encode(text)]);

export const PAGE_BYTES = 2 ** 16;
const MOST_PAGES = 2 ** 16;

/** A module that imports `env.memory` and exports its first function as `run`. Its globals start as these `vectors`. */
export function encodeModule(
  functions: readonly WasmFunction[],
  shared: boolean,
  vectors: readonly Code[] = [],
): Uint8Array<ArrayBuffer> {
  const section = (id: number, items: readonly Code[]): Code => [id, sized(list(items))];
  const signatures = functions.map(({ params, results }) => [0x60, list(params), list(results)]);
  const memory = [name('env'), name('memory'), 0x02, shared ? [0x03, 0, unsigned(MOST_PAGES)] : [0x00, 0]];
  const indices = functions.map((_, index) => index);
  const globals = vectors.map((bytes) => [VECTOR_TYPE, MUTABLE, simd(VECTOR_CONSTANT), bytes, END]);
  const bodies = functions.map(({ locals, body }) => sized([list(locals.map((type) => [1, type])), body, END]));
  return Uint8Array.from(
    flatten([
      [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
      section(1, signatures),
      section(2, [memory]),
      section(3, indices),
      section(6, globals),
      section(7, [[name('run'), 0x00, 0]]),
      section(10, bodies),
    ]),
  );
}
