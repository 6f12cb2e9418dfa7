/** From a parsed record to an array. The record's typed arrays are handed over, not copied. */
import { makeSparse, type Sparse, type Tensor } from '../arrays/array.js';
import { entriesOfCoo, isAffordable } from '../arrays/convert.js';
import { Entries } from '../arrays/entries.js';
import { checkFormat, type LevelFormat, sameFormat } from '../arrays/format.js';
import { upload } from '../arrays/host.js';
import type { Expr } from '../compiler/language.js';
import { type DType, type HostArray, isComplex, partsOf, realOf } from '../core/dtype.js';
import { DTypeError } from '../core/errors.js';
import { scalarAt, setScalar, toScalar } from '../core/scalar.js';
import { sequence, sizeOf } from '../core/shape.js';
import type { Fold } from '../kernels/primitives/runs.js';
import { toDense } from '../ops/structure/convert.js';
import { adoptCompressed, adoptCoords, formatOf, fromDense } from '../ops/structure/create.js';
import { moveTo } from '../ops/transfer.js';
import type { Backend } from '../runtime/backend.js';
import type { Origin } from './origin.js';
import { presort } from './presort.js';
import type { ArrayRecord, CompressedRecord, CoordsRecord } from './record.js';

/** The dtype that was asked for, or else the file's own, narrowed on a device that has no f64. */
function dtypeFor({ settings }: Origin, { dtype }: ArrayRecord, device: Backend): DType {
  if (settings.dtype) return settings.dtype;
  if (device.capabilities.f64 || realOf(dtype) !== 'f64') return dtype;
  return dtype === 'f64' ? 'f32' : 'c64';
}

/** Floats round, and anything else that would be lost is refused. */
function castValues(origin: Origin, { values, dtype: from }: ArrayRecord, to: DType): HostArray {
  if (from === to) return values;
  const count = values.length / partsOf(from);
  const cast = origin.allocate(to, count);
  const isFloatToBe = realOf(to) === 'f32' || realOf(to) === 'f64';
  if (isFloatToBe && from !== 'f16' && partsOf(from) === partsOf(to)) cast.set(values);
  else {
    const name = origin.describe('dtype');
    for (let k = 0; k < count; k++) setScalar(cast, to, k, toScalar(name, scalarAt(values, from, k), to));
  }
  const isInfinite = (part: number): boolean =>
    to === 'f16' ? (part & 0x7fff) === 0x7c00 : Math.abs(part) === Infinity;
  for (let k = 0, parts = partsOf(to); from !== 'f16' && k < cast.length; k++) {
    const source = isInfinite(cast[k]) ? values[partsOf(from) === parts ? k : (k * partsOf(from)) / parts] : NaN;
    if (Number.isFinite(source)) throw new DTypeError(origin.describe(`${source} is too large for ${to}.`));
  }
  return cast;
}

function savedFormat(
  origin: Origin,
  { layout, shape, values }: CoordsRecord | CompressedRecord,
): LevelFormat | undefined {
  if (!layout) return undefined;
  let format: LevelFormat;
  try {
    format = checkFormat('read', layout, shape.length);
  } catch (cause) {
    throw origin.error('its levels do not describe an array of its shape.', undefined, cause);
  }
  const positions = sizeOf(
    format.order.filter((_, level) => format.levels[level] === 'dense').map((axis) => shape[axis]),
  );
  if (!isAffordable(positions, values.length)) origin.checkLimit('maxEntries', positions);
  return format;
}

const LEAST: Fold = (earlier, later) => (earlier as Expr).min(later as Expr);

function leastOfDuplicates(operation: string, origin: Origin, record: CoordsRecord, device: Backend): Sparse {
  const { shape, dtype, coords, values } = record;
  if (isComplex(dtype)) throw new DTypeError(origin.describe(`lengths have an order, so they cannot be ${dtype}.`));
  const layout = { ...formatOf(operation, undefined, shape, values.length), device, dtype, shape, fill: 0 };
  return makeSparse(operation, layout, (job) => {
    const listed = {
      coords: coords.map((axis) => job.adopt('i32', axis)),
      values: job.adopt(dtype, values as HostArray<DType>),
    };
    return entriesOfCoo(job, listed, layout, LEAST, { overwrite: true });
  });
}

function sparseOf(operation: string, origin: Origin, record: CoordsRecord | CompressedRecord, device: Backend): Sparse {
  const options = {
    device,
    fill: record.fill,
    format: savedFormat(origin, record),
    duplicates: origin.settings.duplicates,
  };
  if (record.kind !== 'coords' && record.isCanonical) {
    const { shape, dtype, kind, indptr, indices, values, fill = 0 } = record;
    const format = checkFormat(operation, kind, 2);
    const [rows, cols] = format.order.map((axis) => shape[axis]);
    if (sameFormat(format, options.format ?? format)) {
      return makeSparse(
        operation,
        { ...format, device, dtype, shape, fill: toScalar(operation, fill, dtype) },
        (job) => {
          const [ptr, idx] = [indptr, indices].map((list) => job.adopt('i32', list));
          return Entries.ofCsr(job, { rows, cols, ptr, idx, values: job.adopt(dtype, values as HostArray<DType>) });
        },
      );
    }
  }
  if (record.kind !== 'coords')
    return adoptCompressed(operation, { ...record, axis: record.kind === 'csr' ? 0 : 1 }, options);
  if (record.keepsLeast && !options.duplicates) return leastOfDuplicates(operation, origin, record, device);
  if (!record.layout) presort(operation, record, device);
  return adoptCoords(operation, record, options);
}

/** The array is put in order on the `cpu`, so that every fault of the file is known before it moves to `device`. */
export function toArray(operation: string, origin: Origin, parsed: ArrayRecord, cpu: Backend, device: Backend): Tensor {
  if (parsed.kind === 'dense') origin.refuse('duplicates', 'dense');
  const dtype = dtypeFor(origin, parsed, device);
  const record = { ...parsed, dtype, values: castValues(origin, parsed, dtype) };
  const { kind } = origin.settings;
  if (record.kind === 'dense') {
    const axes = sequence(record.shape.length);
    const array = upload(operation, { ...record, order: record.columnMajor ? axes.reverse() : axes }, cpu);
    return moveTo(kind === 'sparse' ? fromDense(operation, array) : array, device);
  }
  if (kind === 'dense') origin.checkLimit('maxEntries', sizeOf(record.shape));
  const array = moveTo(sparseOf(operation, origin, record, cpu), device) as Sparse;
  return kind === 'dense' ? toDense(array) : array;
}
