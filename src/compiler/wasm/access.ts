/** Loads, stores and atomics. `offset` is a constant number of bytes past `address`. */
import { sequence } from '../../core/shape.js';
import { type AtomicFn, type Primitive, type Stored, STORED_BYTES } from '../ir/program.js';
import { branchIf, call, type Code, get, repeat, set, shuffle, simd, unsigned } from './encoding.js';
import { FROM_HALF, TO_HALF } from './halves.js';
import { emitScalar, word } from './scalars.js';

export interface Location {
  readonly stored: Stored;
  readonly address: Code;
  readonly offset: number;
}

const LOADS = { u8: 0x2d, i16: 0x2e, u16: 0x2f, f16: 0x2f, i32: 0x28, u32: 0x28, f32: 0x2a, f64: 0x2b };
const STORES = { u8: 0x3a, i16: 0x3b, u16: 0x3b, f16: 0x3b, i32: 0x36, u32: 0x36, f32: 0x38, f64: 0x39 };
/** After `storeByte` come those that store 2, 4 and 8 bytes. */
const VECTOR = { load: 0, loadI16: 3, loadU16: 4, store: 11, storeByte: 88, loadQuarter: 92, loadHalf: 93 };
const LOAD_LANE = { quarter: 86, half: 87 };
const LOAD_SPLAT = { quarter: 9, half: 10 };
const WIDEN_U8 = [simd(137), simd(169)];
const ATOMICS = { load: 0x10, add: 0x1e, and: 0x2c, or: 0x33, exchange: 0x41, compareExchange: 0x48 };

const immediates = ({ stored, offset }: Location): Code => [Math.log2(STORED_BYTES[stored]), unsigned(offset)];

export function loadScalar(at: Location): Code {
  const raw = [at.address, LOADS[at.stored], immediates(at)];
  return at.stored === 'f16' ? call(FROM_HALF, raw) : raw;
}

export function storeScalar(at: Location, value: Code): Code {
  return [at.address, at.stored === 'f16' ? call(TO_HALF, value) : value, STORES[at.stored], immediates(at)];
}

/** Undefined if it has to be done lane by lane. */
export function loadVector(at: Location, lanes: number): Code | undefined {
  const load = (opcode: number): Code => [at.address, simd(opcode), immediates(at)];
  const bytes = STORED_BYTES[at.stored];
  if (bytes >= 4) return load(bytes * lanes === 16 ? VECTOR.load : VECTOR.loadHalf);
  if (lanes === 2 || at.stored === 'f16') return undefined;
  if (at.stored === 'u8') return [load(VECTOR.loadQuarter), WIDEN_U8];
  return load(at.stored === 'i16' ? VECTOR.loadI16 : VECTOR.loadU16);
}

/** Loads an element of 4 or 8 bytes into every lane. */
export function loadSplat(at: Location): Code {
  return [at.address, simd(STORED_BYTES[at.stored] === 8 ? LOAD_SPLAT.half : LOAD_SPLAT.quarter), immediates(at)];
}

/** Loads one lane of `vector`, or with no vector, the first lane of a new one. The element has 4 or 8 bytes. */
export function loadLane(at: Location, vector: Code | undefined, lane: number): Code {
  const isWide = STORED_BYTES[at.stored] === 8;
  if (!vector) return [at.address, simd(isWide ? VECTOR.loadHalf : VECTOR.loadQuarter), immediates(at)];
  return [at.address, vector, simd(isWide ? LOAD_LANE.half : LOAD_LANE.quarter), immediates(at), lane];
}

/** Undefined if it has to be done lane by lane. */
export function storeVector(at: Location, lanes: number, value: Code): Code | undefined {
  if (at.stored === 'f16') return undefined;
  const bytes = STORED_BYTES[at.stored];
  if (bytes * lanes === 16) return [at.address, value, simd(VECTOR.store), immediates(at)];
  const lowBytes = sequence(16).map((k) => (4 * Math.floor(k / bytes) + (k % bytes)) % 16);
  const packed = bytes < 4 ? shuffle(value, lowBytes) : value;
  return [at.address, packed, simd(VECTOR.storeByte + Math.log2(bytes * lanes)), immediates(at), 0];
}

/** Updates a place, and leaves what it held in the local `old`. */
export function updateAtomically(fn: AtomicFn, at: Location, args: readonly Code[], old: number): Code {
  const atomic = (name: keyof typeof ATOMICS, ...operands: Code[]): Code => [
    [at.address, operands],
    [0xfe, ATOMICS[name], immediates(at)],
  ];
  if (fn !== 'min' && fn !== 'max') return set(old, atomic(fn, ...args));
  const type = at.stored as Primitive;
  const best = emitScalar(fn, type, type, [get(old), args[0]]);
  const look = (exit: number): Code => [set(old, atomic('load')), branchIf(word('eq', best, get(old)), exit)];
  // Most change nothing, and are quicker for not entering a loop.
  return repeat([branchIf(word('eq', atomic('compareExchange', get(old), best), get(old)), 1), look(1)], look(0));
}
