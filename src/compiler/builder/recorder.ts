import type { Instructions, Instruction, IrOperand, Primitive, Region, Register, Stored } from '../ir/program.js';

/** Collects the instructions of the kernel that is being built. */
export class Recorder {
  ids = 0;
  readonly regions: Region[] = [];
  /** The ids that some instruction has read or written. */
  readonly used = new Set<number>();
  /** The parts of the call's scalars that the body has asked for, by their place and their part. */
  readonly callScalars = new Map<string, { index: number; part: number; param: Register }>();
  /** The buffer that `refuseOverflow` writes, once it has been called. */
  overflowFlag: Region | undefined;
  private instructions: Instruction[] = [];
  private readonly visible = new Set<Register>();
  private defined: Register[] = [];

  constructor(
    readonly name: string,
    readonly groupSize: number | undefined,
  ) {}

  register(type: Primitive, lanes = 1): Register {
    const register: Register = { kind: 'register', id: this.ids++, type, lanes };
    this.visible.add(register);
    this.defined.push(register);
    return register;
  }

  /** A register that is a parameter, and so is visible in every block, wherever it is asked for. */
  parameter(type: Primitive): Register {
    this.register(type);
    return this.defined.pop() as Register;
  }

  region(space: Region['space'], stored: Stored, length = 0): Region {
    const region: Region = { kind: 'region', id: this.ids++, space, stored, length, written: false, atomic: false };
    if (space !== 'global') this.regions.push(region);
    return region;
  }

  /** Appends an instruction, given everything that it reads. */
  emit(instruction: Instruction, reads: readonly (IrOperand | Region)[] = []): void {
    for (const read of reads) {
      if (read.kind === 'constant') continue;
      this.require(read.kind === 'region' || this.visible.has(read), 'a value is used outside the block that made it');
      this.used.add(read.id);
    }
    this.instructions.push(instruction);
  }

  /** The instructions that `body` emits. */
  block(body: () => void): Instructions {
    const { instructions, defined } = this;
    const block = (this.instructions = []);
    this.defined = [];
    body();
    for (const register of this.defined) this.visible.delete(register);
    this.instructions = instructions;
    this.defined = defined;
    return block;
  }

  /** A failure here is a mistake in a kernel, never in a user's data. */
  require(condition: boolean, mistake: string): void {
    if (!condition) throw new TypeError(`kernel ${this.name}: ${mistake}`);
  }
}

let current: Recorder | undefined;

export function recorder(): Recorder {
  if (!current) throw new TypeError('Kernel values exist only while their kernel is being built.');
  return current;
}

export function recording<T>(active: Recorder, build: () => T): T {
  const outer = current;
  current = active;
  try {
    return build();
  } finally {
    current = outer;
  }
}
