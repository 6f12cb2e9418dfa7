/**
 * IR → a WebAssembly module that exports `run(begin, end, worker)`.
 *
 * Memory starts with the frame, in slots of 8 bytes: the address of the private arrays, and then each argument, a
 * buffer being its address. Buffers lie past `FRAME_BYTES`.
 */
import { sequence } from '../../core/shape.js';
import {
  type Instructions,
  type Instruction,
  instructionsOf,
  type IrOperand,
  type Place,
  type Program,
  type Region,
  type Register,
  type Stored,
  STORED_BYTES,
} from '../ir/program.js';
import { findWide, isReallyScalar, splitVectors } from '../ir/split-vectors.js';
import {
  loadLane,
  loadScalar,
  loadSplat,
  loadVector,
  type Location,
  storeScalar,
  storeVector,
  updateAtomically,
} from './access.js';
import { Indices } from './addresses.js';
import * as wasm from './encoding.js';
import { type Code, get, i32, set } from './encoding.js';
import { deferrable, type Deferred, findGathers, findSplats } from './gathers.js';
import { halfFunctions } from './halves.js';
import { pieceByPiece, type Skip } from './order.js';
import { findFences, isExit, splitLoops } from './registers.js';
import { emitScalar, word } from './scalars.js';
import { hoistInvariants, isInnermost, withoutFloatBranches, withoutPrefetches } from './tidy.js';
import { VectorEmitter } from './vectors.js';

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

/** A loop of at most this many instructions is unrolled this many times. */
const SHORT_LOOP = 24;
const UNROLL = 4;

class Emitter {
  /** The type of each local, after the parameters. */
  readonly locals: number[] = [];
  private readonly places = new Map<number, number>();
  readonly vectors: VectorEmitter;
  private readonly indices: Indices;
  /** The addresses that stay the same through the loop that is being printed: the local of each, and what sets it. */
  private readonly pointers = new Map<string, { local: number; code: Code }>();
  private readonly deferred: Map<number, Deferred>;
  /** Scalars that are held in every lane of a vector. */
  private readonly splats: Set<number>;
  private fences = new Map<Instruction, Register>();
  private never = 0;

  constructor(private readonly program: Program) {
    this.vectors = new VectorEmitter((operand) => this.read(operand), findWide(program));
    this.indices = new Indices(program);
    this.deferred = findGathers(program);
    this.splats = findSplats(program);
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
  private block(block: Instructions, exit: number): Code {
    return block.map((instruction) => [this.fence(instruction, exit), this.instruction(instruction, exit)]);
  }

  /** END is not negative, so the test never holds. Each is different, or V8 would know that from the one before. */
  private fence(next: Instruction, exit: number): Code {
    const counter = this.fences.get(next);
    return counter ? wasm.branchIf(word('eq', word('and', this.read(counter), get(END)), i32(--this.never)), exit) : [];
  }

  private instruction(instruction: Instruction, exit: number): Code {
    const { vectors } = this;
    if (this.deferred.has(deferrable(instruction) ?? -1)) return [];
    switch (instruction.op) {
      case 'compute': {
        const { fn, result, args } = instruction;
        if (args[0].kind === 'register' && this.splats.has(args[0].id))
          return set(this.local(result), this.read(args[0]));
        const gathered = fn === 'pack' && this.gather(args);
        if (gathered) return set(this.local(result), gathered);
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
      case 'if': {
        const { then, otherwise } = instruction;
        const other = otherwise.length > 0 ? this.block(otherwise, exit + 1) : undefined;
        return wasm.conditional(this.read(instruction.condition), this.block(then, exit + 1), other);
      }
      case 'loop': {
        const { body } = instruction;
        if (!isInnermost(body)) return wasm.repeat(this.block(body, 1));
        this.pointers.clear();
        const loop = this.indices.within(body, () => this.loop(body));
        return [[...this.pointers.values()].map(({ local, code }) => set(local, code)), loop];
      }
      case 'break':
        return wasm.branch(exit);
      default:
        throw new TypeError(`An item kernel cannot use ${instruction.op}.`);
    }
  }

  /**
   * An innermost loop is turned so that its test comes last, without which V8 hoists nothing out of it; and a short one
   * is unrolled, since V8 checks for interrupts at every turn.
   */
  private loop(body: Instructions): Code {
    const cut = body.findIndex(isExit) + 1;
    this.fences = findFences(body);
    const turn = this.block([...body.slice(cut), ...body.slice(0, cut)], 1);
    const copies = [...instructionsOf(body)].length <= SHORT_LOOP ? UNROLL : 1;
    return wasm.repeat(Array<Code>(copies).fill(turn), this.block(body.slice(0, cut), 0));
  }

  private load(at: Location, result: Register): Code {
    if (result.lanes === 1) return this.splats.has(result.id) ? loadSplat(at) : loadScalar(at);
    const lanes = (): Code[] => sequence(result.lanes).map((lane) => loadScalar(after(at, lane)));
    return loadVector(at, result.lanes) ?? this.vectors.pack(result, lanes());
  }

  /** A vector that is loaded straight into its lanes, if each of them is a deferred load of whole elements. */
  private gather(lanes: readonly IrOperand[]): Code | undefined {
    let vector: Code | undefined;
    for (const [lane, operand] of lanes.entries()) {
      const maker = this.makerOf(operand);
      if (maker?.op !== 'load' || STORED_BYTES[maker.region.stored] < 4) return undefined;
      vector = loadLane(this.locate(maker), vector, lane);
    }
    return vector;
  }

  private store(at: Location, value: IrOperand): Code {
    if (value.lanes === 1) return storeScalar(at, this.read(value));
    return (
      storeVector(at, value.lanes, this.read(value)) ??
      sequence(value.lanes).map((lane) => storeScalar(after(at, lane), this.vectors.lane(value, lane)))
    );
  }

  private locate(place: Place & Skip): Location {
    const { region, skip = 0 } = place;
    const { fixed, moving, step } = this.indices.termsOf(place);
    const shift = i32(Math.log2(STORED_BYTES[region.stored]));
    const advance = (address: Code, term: IrOperand): Code => word('add', address, word('shl', this.read(term), shift));
    let start = get(this.local(region));
    if (fixed.length > 0) {
      const code = fixed.reduce(advance, start);
      const pointer = this.pointers.get(String(code)) ?? { local: this.newLocal(wasm.VALUE_TYPES.u32), code };
      this.pointers.set(String(code), pointer);
      start = get(pointer.local);
    }
    // The lanes of a gather often share their first term, which is then added to the region's address once.
    const terms = moving.flatMap((term) => {
      const maker = this.makerOf(term);
      return maker?.op === 'compute' ? maker.args : [term];
    });
    return after({ stored: region.stored, address: terms.reduce(advance, start), offset: 0 }, step + skip);
  }

  private makerOf(operand: IrOperand): Deferred | undefined {
    return operand.kind === 'register' ? this.deferred.get(operand.id) : undefined;
  }

  private read(operand: IrOperand): Code {
    if (operand.kind === 'constant') return wasm.constant(operand);
    const maker = this.makerOf(operand);
    if (!maker) return get(this.local(operand));
    return maker.op === 'load'
      ? loadScalar(this.locate(maker))
      : word('add', this.read(maker.args[0]), this.read(maker.args[1]));
  }

  private readAll(operands: readonly IrOperand[]): Code[] {
    return operands.map((operand) => this.read(operand));
  }

  /** The local that holds a register, or a region's address. */
  private local(owner: Register | Region): number {
    let place = this.places.get(owner.id);
    if (place === undefined) {
      const isVector = owner.kind === 'register' && (owner.lanes > 1 || this.splats.has(owner.id));
      const scalar = wasm.VALUE_TYPES[owner.kind === 'region' ? 'u32' : owner.type];
      this.places.set(owner.id, (place = this.newLocal(isVector ? wasm.VECTOR_TYPE : scalar)));
    }
    return place;
  }

  private newLocal(type: number): number {
    return PARAMS.length + this.locals.push(type) - 1;
  }
}

/** `shared` is whether the memory that it will be given is shared among threads. */
export function printWasm(original: Program, shared: boolean): Uint8Array<ArrayBuffer> {
  const narrow = splitVectors(withoutPrefetches(original), (family) =>
    isReallyScalar(family) ? 1 : family.types.has('f64') ? 2 : 4,
  );
  const program = pieceByPiece(splitLoops(hoistInvariants(withoutFloatBranches(narrow))));
  const emitter = new Emitter(program);
  const body = emitter.body();
  const usesHalves = [...instructionsOf(program.body)].some((one) => 'region' in one && one.region.stored === 'f16');
  const kernel = { params: PARAMS, results: [], locals: emitter.locals, body };
  return wasm.encodeModule([kernel, ...(usesHalves ? halfFunctions() : [])], shared, emitter.vectors.constants);
}
