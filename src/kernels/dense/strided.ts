import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  list,
  memo,
  type Memory,
  output,
  struct,
  type Value,
  when,
} from '../../compiler/language.js';
import { checkedCast } from '../../compiler/math/integer.js';
import { computeOf, type DType } from '../../core/dtype.js';
import { sequence, type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Where the elements of a dense array are: element (i, j, …) is at offset + i·strides[0] + j·strides[1] + …. */
export interface Strided {
  readonly buffer: DeviceBuffer<DType>;
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset?: number;
}

/** The side of a square tile. Turning one round reads and writes whole cache lines. */
const TILE = 32;
/** Rows of a tile that a workgroup moves at once. */
const TILE_ROWS = 8;
/** Where nothing is turned round, a CPU's tile is about this many elements of whole rows. */
const CPU_RUN = 4096;

interface Axis {
  readonly size: number;
  readonly stride: number;
  /** The stride in the result. */
  readonly step: number;
}

interface Tile {
  readonly rows: Expr;
  readonly cols: Expr;
  load(i: Expr, j: Expr): Value;
  store(i: Expr, j: Expr, value: Value): void;
}

const axis = struct({ size: int, stride: int, step: int });

/** Where the element numbered `index` among `axes` is in the source and in the result. */
function locate(axes: readonly Record<keyof Axis, Expr>[], index: Expr, offset: Expr): [from: Expr, to: Expr] {
  let [rest, from, to] = [index, offset, constant('i32', 0)];
  for (let k = axes.length - 1; k >= 0; k--) {
    const outer = k > 0 ? rest.div(axes[k].size) : constant('i32', 0);
    const coordinate = rest.sub(outer.mul(axes[k].size));
    [rest, from, to] = [outer, from.add(coordinate.mul(axes[k].stride)), to.add(coordinate.mul(axes[k].step))];
  }
  return [from, to];
}

const packKernel = memo((from: DType, to: DType, rank: number) => {
  const params = { source: input(from), out: output(to), axes: list(sequence(rank).map(() => axis)), offset: int };
  return kernel('packStrided', params, ({ source, out, axes, offset }, at) =>
    out.store(at, checkedCast(source.at(locate(axes, at, offset)[0]), to)),
  );
});

/** Copies one tile of the plane of `down` and `across`, which is the result's last axis. The other axes are `batch`. */
const tileKernel = memo((from: DType, to: DType, batchRank: number, onGpu: boolean) => {
  const batch = list(sequence(batchRank).map(() => axis));
  const params = {
    source: input(from),
    out: output(to),
    batch,
    down: axis,
    across: axis,
    offset: int,
    height: int,
    width: int,
  };

  const tileOf = (
    { source, out, batch, down, across, offset, height, width }: BoundOf<typeof params>,
    tile: Expr,
  ): Tile => {
    const [tilesDown, tilesAcross] = [down.size.ceilDiv(height), across.size.ceilDiv(width)];
    const band = tile.div(tilesAcross);
    const [top, left] = [band.rem(tilesDown).mul(height), tile.rem(tilesAcross).mul(width)];
    const [read, written] = locate(batch, band.div(tilesDown), offset);
    return {
      rows: height.min(down.size.sub(top)),
      cols: width.min(across.size.sub(left)),
      load: (i: Expr, j: Expr) =>
        checkedCast(source.at(read.add(top.add(i).mul(down.stride)).add(left.add(j).mul(across.stride))), to),
      store: (i: Expr, j: Expr, value: Value) =>
        out.store(written.add(top.add(i).mul(down.step)).add(left).add(j), value),
    };
  };

  if (!onGpu) {
    return kernel('packTiles', params, (args, tile) => {
      const { rows, cols, load, store } = tileOf(args, tile);
      forRange(0, rows, (i) => forRange(0, cols, (j) => store(i, j, load(i, j))));
    });
  }
  return groupKernel('packTiles', TILE * TILE_ROWS, params, (args, group) => {
    const { rows, cols, load, store } = tileOf(args, group.index);
    // The extra column puts a tile's column in different banks.
    const staged: Memory<Value> = group.shared(computeOf(to), TILE * (TILE + 1));
    const lane = group.thread.and(TILE - 1);
    const lines = sequence(TILE / TILE_ROWS).map((k) => group.thread.shr(Math.log2(TILE)).add(k * TILE_ROWS));
    for (const j of lines)
      when(lane.lt(rows).and(j.lt(cols)), () => staged.store(j.mul(TILE + 1).add(lane), load(lane, j)));
    group.barrier();
    for (const i of lines)
      when(i.lt(rows).and(lane.lt(cols)), () => store(i, lane, staged.at(lane.mul(TILE + 1).add(i))));
  });
});

/** The axes without those of length 1, and with neighbours that step as one merged. */
function mergedAxes({ shape, strides }: Strided): Axis[] {
  const axes: Axis[] = [];
  stridesOf(shape).forEach((step, k) => {
    if (shape[k] === 1) return;
    const outer = axes.at(-1)?.stride === strides[k] * shape[k] ? axes.pop() : undefined;
    axes.push({ size: (outer?.size ?? 1) * shape[k], stride: strides[k], step });
  });
  return axes;
}

/** Writes the elements to another buffer, row-major and in its dtype. A stride may be 0, to broadcast, or negative. */
export function packInto(job: Job, strided: Strided, out: DeviceBuffer<DType>): void {
  const { buffer: source, offset = 0 } = strided;
  if (out.length === 0) return;
  const axes = mergedAxes(strided);
  const across = axes.at(-1);
  const contiguous = axes.slice(0, -1).find(({ stride, size }) => Math.abs(stride) === 1 && size >= TILE_ROWS);
  const turned = across && across.size >= TILE_ROWS && Math.abs(across.stride) > 1 ? contiguous : undefined;
  if (!across || (job.onGpu && !turned)) {
    return job.run(packKernel(source.type, out.type, axes.length), out.length, { source, out, axes, offset });
  }
  const down = turned ?? axes.at(-2) ?? { size: 1, stride: 0, step: 0 };
  const batch = axes.filter((one) => one !== down && one !== across);
  const width = turned ? TILE : Math.min(across.size, CPU_RUN);
  const height = turned ? TILE : Math.floor(CPU_RUN / width);
  const tiles = sizeOf(batch.map(({ size }) => size)) * Math.ceil(down.size / height) * Math.ceil(across.size / width);
  const args = { source, out, batch, down, across, offset, height, width };
  job.run(tileKernel(source.type, out.type, batch.length, job.onGpu), tiles, args, out.length);
}

/** A row-major copy, in `dtype`. */
export function packStrided(job: Job, strided: Strided, dtype = strided.buffer.type): DeviceBuffer<DType> {
  const out = job.alloc(dtype, sizeOf(strided.shape));
  packInto(job, strided, out);
  return out;
}

/** The same elements in `dtype`: the buffer itself, if it has that dtype. */
export function converted(job: Job, buffer: DeviceBuffer<DType>, dtype: DType): DeviceBuffer<DType> {
  return buffer.type === dtype ? buffer : packStrided(job, { buffer, shape: [buffer.length], strides: [1] }, dtype);
}
