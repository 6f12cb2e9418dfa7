/** Writes `.npz`: the members that SciPy expects, and two of our own that it ignores, `lacuna` and `fill`. */
import { hostArray, partsOf } from '../../core/dtype.js';
import { fromHalf } from '../../core/half.js';
import { isZero, setScalar } from '../../core/scalar.js';
import { encodeZip } from '../bytes/zip.js';
import { encodeNpy, encodeNpyText } from '../formats/npy.js';
import { FILLED, formatMarker, MARKER } from '../formats/npz-marker.js';
import type { ArrayRecord, CompressedRecord, CoordsRecord } from '../record.js';

type Members = Record<string, Iterable<Uint8Array>>;

function encodeIndices(indices: Int32Array): Iterable<Uint8Array> {
  return encodeNpy('i32', [indices.length], indices);
}

function positionsOf(record: CoordsRecord | CompressedRecord, count: number): Members {
  if (record.kind !== 'coords') return { indices: encodeIndices(record.indices), indptr: encodeIndices(record.indptr) };
  const { coords } = record;
  if (coords.length === 2) return { row: encodeIndices(coords[0]), col: encodeIndices(coords[1]) };
  return { coords: encodeNpy('i32', [coords.length, count], ...coords) };
}

function sparseMembers(record: CoordsRecord | CompressedRecord): Members {
  const { kind, shape, dtype, values, layout, fill = 0 } = record;
  const count = values.length / partsOf(dtype);
  const half = dtype === 'f16';
  const fillValue = hostArray(dtype, 1);
  setScalar(fillValue, dtype, 0, fill);
  // SciPy would take any fill for zero, so such an array gets a format that SciPy refuses.
  const format = `${isZero(fill) ? '' : FILLED}${kind === 'coords' ? 'coo' : kind}`;
  return {
    ...positionsOf(record, count),
    format: encodeNpyText(format),
    shape: encodeIndices(Int32Array.from(shape)),
    data: half ? encodeNpy('f32', [count], Float32Array.from(values, fromHalf)) : encodeNpy(dtype, [count], values),
    _is_array: encodeNpy('bool', [], Uint8Array.of(1)),
    fill: encodeNpy(dtype, [], fillValue),
    [MARKER]: encodeNpyText(formatMarker({ layout, ...(half && { half }) })),
  };
}

export function encodeNpz(record: ArrayRecord, compress: boolean): Iterable<Uint8Array> {
  const members: Members =
    record.kind === 'dense'
      ? { arr_0: encodeNpy(record.dtype, record.shape, record.values), [MARKER]: encodeNpyText(formatMarker({})) }
      : sparseMembers(record);
  return encodeZip(
    Object.entries(members).map(([key, content]) => [`${key}.npy`, content]),
    compress,
  );
}
