/** Loads and stores, each as few instructions as its alignment allows. */
import { sequence } from '../../core/shape.js';
import { type Access, type IrOperand, type Place, type Register, type Stored, STORED_BYTES } from '../ir/program.js';
import { type Address, SPACES } from './addresses.js';
import { type PtxAssembly, braces } from './assembly.js';

/** The most bytes that one thread moves with one instruction. */
const WIDEST = 16;

const SUFFIXES: Record<Stored, string> = {
  u8: 'u8',
  i16: 's16',
  u16: 'u16',
  f16: 'b16',
  i32: 's32',
  u32: 'u32',
  f32: 'f32',
  f64: 'f64',
};

/** How the elements of an access travel: `perUnit` to a register, and `perMove` registers to an instruction. */
interface Shape {
  readonly perUnit: number;
  readonly perMove: number;
  readonly moveBytes: number;
  readonly suffix: string;
}

function shapeOf({ region, aligned }: Place & Access, count: number): Shape {
  const size = STORED_BYTES[region.stored];
  const moveBytes = aligned ? Math.min(count * size, WIDEST) : size;
  const perUnit = size < 4 && moveBytes >= 4 ? 4 / size : 1;
  const perMove = moveBytes / (perUnit * size);
  const unit = perUnit > 1 ? 'b32' : SUFFIXES[region.stored];
  return { perUnit, perMove, moveBytes, suffix: perMove > 1 ? `v${perMove}.${unit}` : unit };
}

function groupsOf<T>(items: readonly T[], size: number): T[][] {
  return sequence(items.length / size).map((k) => items.slice(k * size, (k + 1) * size));
}

const printGroup = (registers: readonly string[]): string => (registers.length > 1 ? braces(registers) : registers[0]);

/** The state space, and for a streaming access the hint to evict its line first. */
function qualifiers({ region, streaming }: Place & Access): string {
  return region.space === 'global' && streaming ? 'global.cs' : SPACES[region.space];
}

export function printLoad(
  code: PtxAssembly,
  load: Place & Access,
  address: Address,
  results: readonly Register[],
): void {
  const { stored, space, written } = load.region;
  const { perUnit, perMove, moveBytes, suffix } = shapeOf(load, results.length);
  const targets = results.map((result) => code.operand(result));
  const elements = stored === 'f16' ? targets.map(() => code.temporary('h')) : targets;
  const units = perUnit > 1 ? sequence(results.length / perUnit).map(() => code.temporary('r')) : elements;

  const opcode = `ld.${qualifiers(load)}${space === 'global' && !written ? '.nc' : ''}.${suffix}`;
  groupsOf(units, perMove).forEach((group, k) => code.emit(opcode, printGroup(group), address(k * moveBytes)));

  if (perUnit > 1) groupsOf(elements, perUnit).forEach((group, k) => unpackWord(code, stored, units[k], group));
  if (stored === 'f16') targets.forEach((target, k) => code.emit('cvt.f32.f16', target, elements[k]));
}

export function printStore(
  code: PtxAssembly,
  store: Place & Access,
  address: Address,
  values: readonly IrOperand[],
): void {
  const { stored } = store.region;
  const { perUnit, perMove, moveBytes, suffix } = shapeOf(store, values.length);
  const sources = values.map((value) => code.register(value));
  const elements = stored === 'f16' ? sources.map((source) => code.define('h', 'cvt.rn.f16.f32', source)) : sources;
  const units = perUnit > 1 ? groupsOf(elements, perUnit).map((group) => packWord(code, stored, group)) : elements;

  const opcode = `st.${qualifiers(store)}.${suffix}`;
  groupsOf(units, perMove).forEach((group, k) => code.emit(opcode, address(k * moveBytes), printGroup(group)));
}

function unpackWord(code: PtxAssembly, stored: Stored, word: string, elements: readonly string[]): void {
  if (stored === 'f16') return code.emit('mov.b32', braces(elements), word);
  const bits = 32 / elements.length;
  elements.forEach((element, k) => code.emit(stored === 'i16' ? 'bfe.s32' : 'bfe.u32', element, word, k * bits, bits));
}

function packWord(code: PtxAssembly, stored: Stored, elements: readonly string[]): string {
  if (stored === 'f16') return code.define('r', 'mov.b32', braces(elements));
  const bits = 32 / elements.length;
  return elements.reduce((word, element, k) => code.define('r', 'bfi.b32', element, word, k * bits, bits));
}
