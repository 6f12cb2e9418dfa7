import { type AnyArray, Opener } from '../api/arrays.js';
import { delegate, isBackground } from '../api/delegate.js';
import type { Tensor } from '../arrays/array.js';
import { ArgumentError, LimitError } from '../core/errors.js';
import { checkSignal } from '../core/options.js';
import { show, showBytes } from '../core/show.js';
import { deflate } from './bytes/compression.js';
import { type Draft, withDraft, writeDraft } from './bytes/draft.js';
import { pathOf } from './bytes/file.js';
import { concatenate, lengthOf } from './bytes/input.js';
import { checkFormat, type Format, formatOfName, isPlainText } from './format-names.js';
import { encodeNpy } from './formats/npy.js';
import { coordsOf, denseOf, savedFormOf } from './from-array.js';
import { matrixMarketText } from './writers/matrix-market.js';
import { encodeNpz } from './writers/npz.js';
import { checkEncodeOptions, type EncodeOptions, type Request } from './writers/options.js';
import { denseText, edgeText, svmlightText, tensorText } from './writers/tables.js';
import { encodeText } from './writers/text.js';

export interface WriteOptions extends Partial<EncodeOptions> {
  /** Stops writing, and leaves the old file as it was. */
  signal?: AbortSignal;
}

const WRITTEN = 'mtx, npz, npy, tns, csv, tsv, edges, triplets, dense or svmlight';

/** Takes what it needs of `array` at once; the bytes are made as they are asked for. */
function contentOf(request: Request, array: Tensor): Iterable<Uint8Array> {
  const { operation, format } = request;
  const isDense = array.kind === 'dense';
  switch (format) {
    case 'npz':
      return encodeNpz(savedFormOf(operation, array), request.compress ?? false);
    case 'npy': {
      const { dtype, shape, values } = denseOf(operation, array);
      return encodeNpy(dtype, shape, values);
    }
    case 'mtx':
      return encodeText(matrixMarketText(request, isDense ? denseOf(operation, array) : coordsOf(operation, array)));
    case 'csv':
    case 'tsv':
      return encodeText(
        isDense ? denseText(request, denseOf(operation, array)) : edgeText(request, coordsOf(operation, array)),
      );
    case 'dense':
      return encodeText(denseText(request, denseOf(operation, array)));
    case 'edges':
    case 'triplets':
      return encodeText(edgeText(request, coordsOf(operation, array)));
    case 'tns':
      return encodeText(tensorText(request, coordsOf(operation, array)));
    case 'svmlight':
      return encodeText(svmlightText(request, coordsOf(operation, array)));
    default:
      throw new ArgumentError(`${operation}: ${format} files are read, but not written. Use ${WRITTEN}.`);
  }
}

/** `encode`, in pieces: for a stream, or a file larger than one buffer. */
export function encodeChunks(operation: string, array: AnyArray, options: EncodeOptions): Iterable<Uint8Array> {
  checkEncodeOptions(operation, options);
  const format = checkFormat(operation, options?.format);
  const content = contentOf({ ...options, format, operation }, new Opener(operation).array(array, 'the array'));
  return options.compress && format !== 'npz' ? deflate(content, 'gzip') : content;
}

/** The bytes of a file that holds `array`. On WebGPU, pass `await array.read()`. */
export function encode(array: AnyArray, options: EncodeOptions): Uint8Array<ArrayBuffer> {
  const chunks = [...encodeChunks('encode', array, options)];
  try {
    return concatenate(chunks) as Uint8Array<ArrayBuffer>;
  } catch (cause) {
    const size = showBytes(lengthOf(chunks));
    throw new LimitError(`encode: ${size} cannot be held in one buffer here. Use write(path, array).`, { cause });
  }
}

function formatFor(path: string, isDense: boolean): Format {
  const format = isPlainText(path) ? (isDense ? 'dense' : 'edges') : formatOfName(path);
  if (format) return format;
  throw new ArgumentError(`write: the name ${show(path)} does not say which format. Pass { format }: ${WRITTEN}.`);
}

/**
 * Writes an array from any device, in the format that the path's extension names, gzipped if that ends in `.gz`.
 * The file is replaced whole or not at all.
 */
export async function write(path: string | URL, array: AnyArray, options: WriteOptions = {}): Promise<void> {
  if (typeof path !== 'string' && !(path instanceof URL)) {
    throw new ArgumentError(`write: the path comes first, as in write('A.npz', A); it cannot be ${show(path)}.`);
  }
  checkEncodeOptions('write', options);
  checkSignal('write', options.signal);
  options.signal?.throwIfAborted();
  const file = pathOf('write', path);
  const { kind, device } = new Opener('write').array(array, 'the array');
  const settled = { ...options, format: checkFormat('write', options.format ?? formatFor(file, kind === 'dense')) };
  return withDraft(file, (draft) =>
    isBackground(device)
      ? delegate('write', device, ['files', 'writeArray'], [draft, array, settled])
      : writeArray(draft, array, settled),
  );
}

export async function writeArray(draft: Draft, array: AnyArray, options: WriteOptions & EncodeOptions): Promise<void> {
  const gzipped = /\.gz$/i.test(draft.path);
  const { isAsync } = new Opener('write').array(array, 'the array').device.capabilities;
  const content = encodeChunks('write', isAsync ? await array.read() : array, {
    ...options,
    ...(gzipped && { compress: false }),
  });
  await writeDraft(draft, gzipped ? deflate(content, 'gzip') : content, options.signal);
}
