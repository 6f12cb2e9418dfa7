/**
 * Regions as WGSL arrays. WGSL has nothing narrower than 32 bits, so narrow elements are packed into words, and are
 * stored with atomics where another thread may be storing a neighbour.
 */
import { type AtomicFn, type Instruction, type Region, type Stored, STORED_BYTES } from '../ir/program.js';

const ATOMICS: Record<Exclude<AtomicFn, 'compareExchange'>, string> = {
  add: 'atomicAdd',
  min: 'atomicMin',
  max: 'atomicMax',
  and: 'atomicAnd',
  or: 'atomicOr',
  exchange: 'atomicExchange',
};

const WIDEN: Partial<Record<Stored, (bits: string) => string>> = {
  f16: (bits) => `fromHalf(${bits})`,
  i16: (bits) => `i32(${bits} << 16u) >> 16u`,
};

/**
 * WGSL allows a uniform load of an atomic, but naga, the compiler in Firefox and Deno, does not. So thread 0 passes the
 * value through this plain word, which takes 16 bytes of the workgroup's memory.
 */
export const RELAY = { name: 'relay', declaration: 'var<workgroup> relay: u32;' };

/** The widest vector, up to 4, that every one of these accesses moves a whole number of. */
function commonWidth(region: Region, steps: readonly Instruction[]): number {
  let width = 4;
  for (const step of steps) {
    if ((step.op !== 'load' && step.op !== 'store') || step.region !== region) continue;
    const moved = step.op === 'load' ? step.results.length : step.values.length;
    width = Math.min(width, step.aligned ? moved : 1);
  }
  return width;
}

/** Whether a buffer of integers is only ever set to constants. Many threads may set one flag, which WGSL calls a race. */
function holdsFlags(region: Region, steps: readonly Instruction[]): boolean {
  if (region.space !== 'global' || !region.written || region.stored === 'f32') return false;
  return steps.every((step) => {
    if ((step.op !== 'load' && step.op !== 'store') || step.region !== region) return true;
    return step.op === 'store' && step.values.length === 1 && step.values[0].kind === 'constant';
  });
}

/** Prints one region's declaration and accesses. An index is the text of a u32. */
export class RegionAccess {
  private readonly name: string;
  /** Elements a word. */
  private readonly packed: number;
  /** Elements a vector, so that wide accesses stay wide. */
  private readonly width: number;
  private readonly atomic: boolean;

  constructor(
    private readonly region: Region,
    steps: readonly Instruction[],
  ) {
    this.name = `m${region.id}`;
    this.packed = 4 / STORED_BYTES[region.stored];
    const contested = region.atomic || (this.packed > 1 && region.written) || holdsFlags(region, steps);
    this.atomic = region.space !== 'private' && contested;
    this.width = this.packed > 1 || region.atomic ? 1 : commonWidth(region, steps);
  }

  declare(binding?: number): string {
    const { name, packed, width, word, region } = this;
    const element = this.atomic ? `atomic<${word}>` : width > 1 ? `vec${width}<${word}>` : word;
    if (region.space !== 'global') {
      return `var<${region.space}> ${name}: array<${element}, ${Math.ceil(region.length / packed / width) || 1}>;`;
    }
    const access = region.written ? 'read_write' : 'read';
    return `@group(0) @binding(${binding}) var<storage, ${access}> ${name}: array<${element}>;`;
  }

  /** Defines `results` as consecutive elements. */
  load(index: string, results: readonly string[], uniform: boolean): string[] {
    const { packed, width, region } = this;
    const agreed = uniform && region.space === 'workgroup';
    const read = (cell: string): string => {
      if (!agreed) return this.atomic ? `atomicLoad(&${cell})` : cell;
      return this.atomic ? `${this.word}(workgroupUniformLoad(&${RELAY.name}))` : `workgroupUniformLoad(&${cell})`;
    };
    const define = (result: string, k: number, at: string): string => {
      const value = read(this.cell(at));
      if (width > 1) {
        const vector = `${results[k - (k % width)]}s`;
        return `${k % width === 0 ? `let ${vector} = ${value}; ` : ''}let ${result} = ${vector}[${k % width}];`;
      }
      if (packed === 1) return `let ${result} = ${value};`;
      const bits = `((${value} >> ${this.shift(at)}) & ${this.mask})`;
      return `let ${result} = ${WIDEN[region.stored]?.(bits) ?? `i32${bits}`};`;
    };
    return results.flatMap((result, k) => {
      const at = k === 0 ? index : `(${index} + ${k}u)`;
      const relay = `if (thread == 0u) { ${RELAY.name} = u32(atomicLoad(&${this.cell(at)})); }`;
      return [...(agreed && this.atomic ? [relay] : []), define(result, k, at)];
    });
  }

  store(index: string, values: readonly string[], aligned: boolean): string[] {
    const { packed, width, mask } = this;
    const narrow = (value: string): string =>
      this.region.stored === 'f16' ? `toHalf(${value})` : `(u32(${value}) & ${mask})`;
    const step = aligned && values.length >= packed ? packed * width : 1;
    return values.flatMap((value, k) => {
      if (k % step !== 0) return [];
      const at = k === 0 ? index : `(${index} + ${k}u)`;
      const [cell, whole] = [this.cell(at), values.slice(k, k + step)];
      if (width > 1) return `${cell} = vec${width}(${whole.join(', ')});`;
      if (packed === 1) return this.assign(cell, value);
      if (step > 1)
        return this.assign(cell, whole.map((one, j) => `(${narrow(one)} << ${(32 / packed) * j}u)`).join(' | '));
      const parts = `let bits = ${narrow(value)} << ${this.shift(at)}; let others = ~(${mask} << ${this.shift(at)});`;
      // No bit passes through a value that it neither had nor will have, so threads may store the same value at once.
      if (this.atomic) return `{ ${parts} atomicAnd(&${cell}, others | bits); atomicOr(&${cell}, bits); }`;
      return `{ ${parts} ${cell} = (${cell} & others) | bits; }`;
    });
  }

  update(index: string, result: string, fn: AtomicFn, [a, b]: readonly string[]): string[] {
    const cell = this.cell(index);
    if (!this.atomic) throw new TypeError('A private array has no atomics.');
    if (fn !== 'compareExchange') return [`let ${result} = ${ATOMICS[fn]}(&${cell}, ${a});`];
    return [
      `var ${result} = ${a};`,
      `loop { let tried = atomicCompareExchangeWeak(&${cell}, ${a}, ${b}); ${result} = tried.old_value;`,
      `  if (tried.exchanged | (${result} != ${a})) { break; } }`,
    ];
  }

  private get word(): string {
    return this.packed > 1 ? 'u32' : this.region.stored;
  }

  private get mask(): string {
    return this.packed === 4 ? '0xffu' : '0xffffu';
  }

  private shift(index: string): string {
    return `((${index} & ${this.packed - 1}u) * ${32 / this.packed}u)`;
  }

  private cell(index: string): string {
    const elements = this.packed * this.width;
    return `${this.name}[${elements > 1 ? `${index} >> ${Math.log2(elements)}u` : index}]`;
  }

  private assign(cell: string, value: string): string {
    return this.atomic ? `atomicStore(&${cell}, ${value});` : `${cell} = ${value};`;
  }
}
