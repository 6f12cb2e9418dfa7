/** The tensor instructions. Hopper multiplies panels by `wgmma`, which reads them itself; other cards by `ldmatrix` and `mma`. */
import { sequence } from '../../core/shape.js';
import { STORED_BYTES } from '../ir/program.js';
import { type FragmentProduct, PANEL, PANEL_SIDE, type Panels, type TensorInstruction } from '../ir/tensor.js';
import type { Addresses } from './addresses.js';
import { type PtxAssembly, braces } from './assembly.js';

/** The first architecture with these instructions, and the only one with `wgmma`. */
export const [AMPERE, HOPPER] = [80, 90];

type Product = TensorInstruction & { action: 'startProduct' };

/** The depth of one instruction of either kind, which is also the side of what one `ldmatrix.x4` loads. */
const STEP = 16;
const STEPS = PANEL_SIDE / STEP;

const [RUN_BYTES, LINE_BYTES, PANEL_BYTES] = [16, 2 * PANEL_SIDE, 2 * PANEL];

export class TensorPrinter {
  constructor(
    private readonly code: PtxAssembly,
    private readonly addresses: Addresses,
    private readonly isHopper: boolean,
    private readonly hasPanels: boolean,
  ) {}

  print(instruction: TensorInstruction): void {
    const { code, addresses, isHopper } = this;
    switch (instruction.action) {
      case 'startCopy': {
        const { source, target, count, condition } = instruction;
        const bytes = count * STORED_BYTES[source.region.stored];
        const read = code.define('r', 'selp.u32', bytes, 0, code.operand(condition));
        // Only the longest runs may bypass the first-level cache.
        const opcode = `cp.async.${bytes === RUN_BYTES ? 'cg' : 'ca'}.shared.global`;
        return code.emit(opcode, addresses.of(target)(), addresses.of(source)(), bytes, read);
      }
      case 'commitCopies':
        return code.emit('cp.async.commit_group');
      case 'awaitCopies':
        code.emit('cp.async.wait_group', instruction.pending);
        // wgmma reads by another path, which sees ordinary writes only after this fence.
        if (isHopper && this.hasPanels) code.emit('fence.proxy.async.shared::cta');
        return;
      case 'multiplyFragments':
        return this.multiplyFragments(instruction);
      case 'startProduct':
        return isHopper ? this.byWarpgroup(instruction) : this.byWarps(instruction);
      case 'awaitProducts':
        if (isHopper) code.emit('wgmma.wait_group.sync.aligned', instruction.pending);
    }
  }

  /** Hopper reaches its full rate only with 16 rows at once, which Ampere lacks. */
  private multiplyFragments({ sums, a, b }: FragmentProduct): void {
    const { code } = this;
    const [left, right] = [a, b].map((factor) => factor.map((pair) => pair.map((one) => code.register(one))));
    const [rows, depths] = this.isHopper ? [[0, 1], [[0, 1]]] : [[0], [[0], [1]]];
    const opcode = `mma.sync.aligned.${this.isHopper ? 'm16n8k8' : 'm8n8k4'}.row.col.f64.f64.f64.f64`;
    for (const halves of depths) {
      for (let i = 0; i < a.length; i += rows.length) {
        const fromA = braces(halves.flatMap((half) => rows.map((row) => left[i + row][half])));
        right.forEach((fromB, j) => {
          const own = braces(rows.flatMap((row) => sums[i + row][j].map((sum) => code.operand(sum))));
          code.emit(opcode, own, fromA, braces(halves.map((half) => fromB[half])), own);
        });
      }
    }
  }

  private startOf({ region, index }: Panels): string {
    return this.code.define('r', 'mad.lo.s32', this.code.operand(index), 2, this.addresses.bases.get(region) as string);
  }

  private byWarpgroup({ sums, a, b, places }: Product): void {
    const { code } = this;
    const [left, right] = [this.describe(a), this.describe(b)];
    const adds = code.operand({ kind: 'constant', type: 'bool', value: 1, lanes: 1 });
    const transposes = [a, b].map(({ linesAlongDepth }) => (linesAlongDepth ? 0 : 1));
    const products = sequence(STEPS).flatMap((step) =>
      sequence(a.extent / PANEL_SIDE).map((slab) => {
        const own = sums.slice((slab * b.extent) / 2, ((slab + 1) * b.extent) / 2).map((sum) => code.operand(sum));
        if (!places) return [braces(own), left(slab, step), right(0, step), adds, 1, 1, ...transposes];
        // A step of pairs meets two of B's. A word's places serve two steps: from two threads of each four, then the others.
        const [half, turn] = [step >> 1, step & 1];
        const factors = [left(slab, step), right((half * b.extent) / PANEL_SIDE, 2 * turn)];
        return [braces(own), ...factors, code.register(places[2 * slab + half]), turn, adds, 1, 1, ...transposes];
      }),
    );
    code.emit('wgmma.fence.sync.aligned');
    const shape = places ? `sp.sync.aligned.m64n${b.extent}k32` : `sync.aligned.m64n${b.extent}k16`;
    for (const operands of products) code.emit(`wgmma.mma_async.${shape}.f32.f16.f16`, ...operands);
    code.emit('wgmma.commit_group.sync.aligned');
  }

  /** Matrix descriptors. Their fields count 16 bytes: the start, the step between panels, and that between 8 lines. */
  private describe(panels: Panels): (panel: number, step: number) => string {
    const { code } = this;
    const SWIZZLE_128_BYTES = 1 << 30;
    const start = code.define('r', 'bfe.u32', this.startOf(panels), 4, 14);
    const stepBytes = panels.linesAlongDepth ? 2 * STEP : STEP * LINE_BYTES;
    const betweenPanels = (panels.linesAlongDepth ? 1 : PANEL_BYTES / 16) << 16;
    const high = code.define('r', 'mov.b32', SWIZZLE_128_BYTES | ((8 * LINE_BYTES) / 16));
    return (panel, step) => {
      const low = code.define('r', 'add.u32', start, betweenPanels + (panel * PANEL_BYTES + step * stepBytes) / 16);
      return code.define('d', 'mov.b64', braces([low, high]));
    };
  }

  /** Each warp takes 16 rows of each of A's panels, against all of B. */
  private byWarps({ sums, a, b }: Product): void {
    const { code } = this;
    const thread = code.define('r', 'mov.u32', '%tid.x');
    const bits = (from: number, count: number): string => code.define('r', 'bfe.u32', thread, from, count);
    const [inEight, second, third, warp] = [bits(0, 3), bits(3, 1), bits(4, 1), bits(5, 2)];
    const [left, right] = [this.loader(a, inEight, second, third), this.loader(b, inEight, third, second)];

    for (const step of sequence(STEPS)) {
      const slabs = sequence(a.extent / PANEL_SIDE).map((slab) => braces(left(slab, warp, step)));
      for (const block of sequence(b.extent / STEP)) {
        const columns = right(Math.floor(block / STEPS), block % STEPS, step);
        slabs.forEach((rows, slab) => {
          for (const half of [0, 1]) {
            const first = (slab * b.extent) / 2 + 8 * block + 4 * half;
            const own = braces(sums.slice(first, first + 4).map((sum) => code.operand(sum)));
            const eight = braces(columns.slice(2 * half, 2 * half + 2));
            code.emit('mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32', own, rows, eight, own);
          }
        });
      }
    }
  }

  /** Loads 16 × 16 blocks as four quarters. This thread points to line `inEight` of the quarter in the halves given. */
  private loader(
    panels: Panels,
    inEight: string,
    outerHalf: string,
    depthHalf: string,
  ): (panel: number, block: string | number, step: number) => string[] {
    const { code } = this;
    const mad = (...terms: (string | number)[]): string => code.define('r', 'mad.lo.u32', ...terms);
    const orient = <T>(outer: T, depth: T): T[] => (panels.linesAlongDepth ? [outer, depth] : [depth, outer]);
    const [lineHalf, runHalf] = orient(outerHalf, depthHalf);
    const lineStart = mad(mad(lineHalf, 8, inEight), LINE_BYTES, this.startOf(panels));
    const opcode = `ldmatrix.sync.aligned.m8n8.x4${panels.linesAlongDepth ? '' : '.trans'}.shared.b16`;
    return (panel, block, step) => {
      const [lineBlock, runBlock] = orient(block, step);
      const run = code.define('r', 'xor.b32', mad(runBlock, 2, runHalf), inEight);
      const address = mad(lineBlock, STEP * LINE_BYTES, mad(run, RUN_BYTES, lineStart));
      const quarters = sequence(4).map(() => code.temporary('r'));
      code.emit(opcode, braces(quarters), `[${address}+${panel * PANEL_BYTES}]`);
      return quarters;
    };
  }
}
