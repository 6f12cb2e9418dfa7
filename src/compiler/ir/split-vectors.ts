import { sequence } from '../../core/shape.js';
import {
  assignedIn,
  type Instructions,
  type Fn,
  type Instruction,
  instructionsOf,
  type IrOperand,
  type Primitive,
  type Program,
  type Register,
  type Stored,
} from './program.js';

/** Vectors that meet lane by lane, and so are best cut into pieces of one length. */
export interface Family {
  readonly lanes: number;
  readonly types: Set<Primitive>;
  /** What is done to them. */
  readonly uses: Set<Fn | 'load' | 'store' | 'assign'>;
  /** What they are loaded from and stored as. */
  readonly stored: Set<Stored>;
}

function vectorsOf(instruction: Instruction): Register[] {
  const vectors = (operands: readonly IrOperand[]): Register[] =>
    operands.filter((one): one is Register => one.lanes > 1);
  switch (instruction.op) {
    case 'compute':
      return vectors([instruction.result, ...instruction.args]);
    case 'declare':
    case 'assign':
      return vectors([instruction.variable, instruction.value]);
    case 'load':
      return vectors(instruction.results);
    case 'store':
      return vectors(instruction.values);
    default:
      return [];
  }
}

/** The family of each vector register, by union and find. */
function families(program: Program): (register: Register) => Family {
  const parent = Int32Array.from(sequence(program.ids));
  const root = (start: number): number => {
    let id = start;
    while (parent[id] !== id) id = parent[id] = parent[parent[id]];
    return id;
  };
  const meetings = [...instructionsOf(program.body)]
    .map((instruction) => ({ instruction, vectors: vectorsOf(instruction) }))
    .filter(({ vectors }) => vectors.length > 0);
  for (const { vectors } of meetings) for (const { id } of vectors) parent[root(id)] = root(vectors[0].id);

  const found: Family[] = [];
  const familyOf = ({ id, lanes }: Register): Family =>
    (found[root(id)] ??= { lanes, types: new Set(), uses: new Set(), stored: new Set() });
  for (const { instruction, vectors } of meetings) {
    const { types, uses, stored } = familyOf(vectors[0]);
    for (const { type } of vectors) types.add(type);
    if (instruction.op === 'compute') uses.add(instruction.fn);
    if (instruction.op === 'assign') uses.add('assign');
    if (instruction.op === 'load' || instruction.op === 'store') {
      uses.add(instruction.op);
      stored.add(instruction.region.stored);
    }
  }
  return familyOf;
}

/**
 * Whether a family only carries lanes to scalar code: the indices of a gather, or the two parts of one complex number.
 * Loading each lane by itself is quicker than taking it out of a register.
 */
export function isReallyScalar({ lanes, types, uses }: Family): boolean {
  const isIndices = !types.has('f32') && !types.has('f64') && !uses.has('store') && !uses.has('assign');
  const isCarried = [...uses].every((use) => ['load', 'store', 'lane', 'pack'].includes(use));
  return isIndices || (lanes === 2 && isCarried && (uses.has('lane') || uses.has('pack')));
}

/**
 * The same program with each vector cut into pieces of at most `mostLanes`, which may be scalars. A load or store then
 * moves several consecutive pieces. Lanes never mix, so the result does not depend on the cut.
 */
export function splitVectors(program: Program, mostLanes: (family: Family) => number): Program {
  const familyOf = families(program);
  const split = new Map<number, Register[]>();
  const assigned = assignedIn(program.body);
  /** The piece and the lane that a scalar was taken from, if that piece never changes. */
  const origins = new Map<IrOperand, [piece: IrOperand, lane: number]>();
  let ids = program.ids;

  function cut(register: Register): Register[] {
    const lanes = Math.min(register.lanes, mostLanes(familyOf(register)));
    const pieces = sequence(register.lanes / lanes).map((): Register => ({ ...register, id: ids++, lanes }));
    split.set(register.id, pieces);
    return pieces;
  }

  const registersOf = (register: Register): Register[] =>
    register.lanes === 1 ? [register] : (split.get(register.id) ?? cut(register));
  const piecesOf = (operand: IrOperand): IrOperand[] =>
    operand.kind === 'constant' ? [operand] : registersOf(operand);

  /** The piece that packing these scalars would only put together again. */
  function wholePiece(scalars: readonly IrOperand[]): IrOperand | undefined {
    const [piece] = origins.get(scalars[0]) ?? [];
    const isInPlace = (scalar: IrOperand, k: number): boolean =>
      origins.get(scalar)?.[0] === piece && origins.get(scalar)?.[1] === k;
    return piece?.lanes === scalars.length && scalars.every(isInPlace) ? piece : undefined;
  }

  function lowerCompute({ fn, result, args }: Instruction & { op: 'compute' }): Instruction[] {
    if (fn === 'lane' && args[1].kind === 'constant') {
      const pieces = piecesOf(args[0]);
      const { lanes } = pieces[0];
      const piece = pieces[Math.floor(args[1].value / lanes)];
      if (lanes === 1) return [{ op: 'declare', variable: result, value: piece }];
      if (args[0].kind === 'register' && !assigned.has(args[0].id)) origins.set(result, [piece, args[1].value % lanes]);
      return [{ op: 'compute', fn, result, args: [piece, { ...args[1], value: args[1].value % lanes }] }];
    }
    return registersOf(result).map((piece, k): Instruction => {
      if (fn !== 'pack') return { op: 'compute', fn, result: piece, args: args.map((arg) => piecesOf(arg)[k]) };
      if (piece.lanes === 1) return { op: 'declare', variable: piece, value: args[k] };
      const scalars = args.slice(k * piece.lanes, (k + 1) * piece.lanes);
      const value = wholePiece(scalars);
      return value ? { op: 'declare', variable: piece, value } : { op: 'compute', fn, result: piece, args: scalars };
    });
  }

  function lower(instruction: Instruction): Instruction[] {
    switch (instruction.op) {
      case 'compute':
        return lowerCompute(instruction);
      case 'declare':
      case 'assign': {
        const values = piecesOf(instruction.value);
        return registersOf(instruction.variable).map((variable, k) => ({ ...instruction, variable, value: values[k] }));
      }
      case 'load':
        return [{ ...instruction, results: instruction.results.flatMap(registersOf) }];
      case 'store':
        return [{ ...instruction, values: instruction.values.flatMap(piecesOf) }];
      case 'if':
        return [{ ...instruction, then: lowerAll(instruction.then), otherwise: lowerAll(instruction.otherwise) }];
      case 'loop':
        return [{ op: 'loop', body: lowerAll(instruction.body) }];
      default:
        return [instruction];
    }
  }

  const lowerAll = (block: Instructions): Instructions => block.flatMap(lower);
  const body = lowerAll(program.body);
  return { ...program, body, ids };
}

/**
 * Tells which operands have 64-bit lanes. In a SIMD register a bool is a mask, all ones or all zeros, and it keeps the
 * width of whatever it was first made from.
 */
export function findWide(program: Program): (operand: IrOperand) => boolean {
  const masks = new Set<number>();
  const isWide = (operand: IrOperand): boolean =>
    operand.type === 'f64' || (operand.kind === 'register' && masks.has(operand.id));
  const derive = (made: Register, source: IrOperand): void => {
    if (made.type === 'bool' && made.lanes > 1 && isWide(source)) masks.add(made.id);
  };
  for (const instruction of instructionsOf(program.body)) {
    if (instruction.op === 'compute') derive(instruction.result, instruction.args[0]);
    if (instruction.op === 'declare') derive(instruction.variable, instruction.value);
  }
  return isWide;
}
