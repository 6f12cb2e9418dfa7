/**
 * IR → a WebAssembly module that exports `run(begin, end, worker)`.
 *
 * Memory starts with the frame, in slots of 8 bytes: the address of the private arrays, and then each argument, a
 * buffer being its address. Buffers lie past `FRAME_BYTES`.
 */
import { sequence } from '../../core/shape.js';
import {
  type Block,
  type Instruction,
  instructionsOf,
  type Operand,
  type Place,
  type Program,
  type Region,
  type Register,
  type Stored,
  STORED_BYTES,
} from '../ir/program.js';
import { findWide, isReallyScalar, splitVectors } from '../ir/split-vectors.js';
import { loadScalar, loadVector, type Location, storeScalar, storeVector, updateAtomically } from './access.js';
import * as wasm from './encoding.js';
import { type Code, get, i32, set } from './encoding.js';
import { halfFunctions } from './halves.js';
import { emitScalar, word } from './scalars.js';
import { VectorEmitter } from './vectors.js';

export const FRAME_BYTES = 2 ** 16;

/** The function's parameters. The first counts up through the items. */
const [ITEM, END, WORKER] = [0, 1, 2];
const PARAMS = [ITEM, END, WORKER].map(() => wasm.VALUE_TYPES.i32);

const bytesOf = ({ stored, length }: Region): number => Math.ceil((length * STORED_BYTES[stored]) / 64) * 64;

/** The bytes that each worker needs for a program's private arrays. */
export function privateBytes(regions: readonly Region[]): number {
  return regions.reduce((sum, region) => sum + bytesOf(region), 0);
}

const after = (at: Location, elements: number): Location => ({
  ...at,
  offset: at.offset + elements * STORED_BYTES[at.stored],
});

class Emitter {
  /** The type of each local, after the parameters. */
  readonly locals: number[] = [];
  private readonly places = new Map<number, number>();
  private readonly vectors: VectorEmitter;

  constructor(private readonly program: Program) {
    this.vectors = new VectorEmitter((operand) => this.read(operand), findWide(program));
  }

  body(): Code {
    const { params, regions, body } = this.program;
    const slot = (index: number, stored: Stored): Code => loadScalar({ stored, address: i32(0), offset: 8 * index });
    const args = params.map((param, k) =>
      set(this.local(param), slot(k + 1, param.kind === 'region' ? 'u32' : (param.type as Stored))),
    );
    const own = word('add', slot(0, 'u32'), word('mul', get(WORKER), i32(privateBytes(regions))));
    const arrays = regions.map((region, k) =>
      set(this.local(region), word('add', own, i32(privateBytes(regions.slice(0, k))))),
    );
    const next = set(ITEM, word('add', get(ITEM), i32(1)));
    return [args, arrays, wasm.repeat([wasm.branchIf(word('le', get(END), get(ITEM)), 1), this.block(body, 1), next])];
  }

  /** `exit` is the depth of the branch that leaves the innermost loop. */
  private block(block: Block, exit: number): Code {
    return block.map((instruction) => this.instruction(instruction, exit));
  }

  private instruction(instruction: Instruction, exit: number): Code {
    const { vectors } = this;
    switch (instruction.op) {
      case 'compute': {
        const { fn, result, args } = instruction;
        if (result.lanes > 1 || fn === 'lane') return set(this.local(result), vectors.compute(fn, result, args));
        return set(this.local(result), emitScalar(fn, result.type, args[0].type, this.readAll(args)));
      }
      case 'builtin':
        return set(this.local(instruction.result), get(instruction.name === 'worker' ? WORKER : ITEM));
      case 'declare':
      case 'assign':
        return set(this.local(instruction.variable), vectors.beside(instruction.value, instruction.variable));
      case 'load': {
        const at = this.locate(instruction);
        return instruction.results.map((one, k) => set(this.local(one), this.load(after(at, k * one.lanes), one)));
      }
      case 'store': {
        const at = this.locate(instruction);
        return instruction.values.map((value, k) => this.store(after(at, k * value.lanes), value));
      }
      case 'atomic': {
        const { fn, args, result } = instruction;
        return updateAtomically(fn, this.locate(instruction), this.readAll(args), this.local(result));
      }
      case 'prefetch':
        return [];
      case 'if': {
        const { then, otherwise } = instruction;
        const other = otherwise.length > 0 ? this.block(otherwise, exit + 1) : undefined;
        return wasm.conditional(this.read(instruction.condition), this.block(then, exit + 1), other);
      }
      case 'loop':
        return wasm.repeat(this.block(instruction.body, 1));
      case 'break':
        return wasm.branch(exit);
      default:
        throw new TypeError(`An item kernel cannot use ${instruction.op}.`);
    }
  }

  private load(at: Location, result: Register): Code {
    if (result.lanes === 1) return loadScalar(at);
    const lanes = (): Code[] => sequence(result.lanes).map((lane) => loadScalar(after(at, lane)));
    return loadVector(at, result.lanes) ?? this.vectors.pack(result, lanes());
  }

  private store(at: Location, value: Operand): Code {
    if (value.lanes === 1) return storeScalar(at, this.read(value));
    return (
      storeVector(at, value.lanes, this.read(value)) ??
      sequence(value.lanes).map((lane) => storeScalar(after(at, lane), this.vectors.lane(value, lane)))
    );
  }

  private locate({ region, index }: Place): Location {
    const { stored } = region;
    const bytes = word('shl', this.read(index), i32(Math.log2(STORED_BYTES[stored])));
    return { stored, address: word('add', get(this.local(region)), bytes), offset: 0 };
  }

  private read(operand: Operand): Code {
    return operand.kind === 'constant' ? wasm.constant(operand) : get(this.local(operand));
  }

  private readAll(operands: readonly Operand[]): Code[] {
    return operands.map((operand) => this.read(operand));
  }

  /** The local that holds a register, or a region's address. */
  private local(owner: Register | Region): number {
    let place = this.places.get(owner.id);
    if (place === undefined) {
      this.places.set(owner.id, (place = PARAMS.length + this.locals.length));
      if (owner.kind === 'region') this.locals.push(wasm.VALUE_TYPES.u32);
      else this.locals.push(owner.lanes > 1 ? wasm.VECTOR_TYPE : wasm.VALUE_TYPES[owner.type]);
    }
    return place;
  }
}

/** `shared` is whether the memory that it will be given is shared among threads. */
export function printWasm(original: Program, shared: boolean): Uint8Array<ArrayBuffer> {
  const program = splitVectors(original, (family) => (isReallyScalar(family) ? 1 : family.types.has('f64') ? 2 : 4));
  const emitter = new Emitter(program);
  const body = emitter.body();
  const usesHalves = [...instructionsOf(program.body)].some((one) => 'region' in one && one.region.stored === 'f16');
  const kernel = { params: PARAMS, results: [], locals: emitter.locals, body };
  return wasm.encodeModule([kernel, ...(usesHalves ? halfFunctions() : [])], shared);
}
