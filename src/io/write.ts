import type { AnyArray } from '../api/arrays.js';
import { call, callAsync, takes } from '../api/call.js';
import { type HostWork, onThreadOf } from '../api/delegate.js';
import type { Tensor } from '../arrays/array.js';
import type { Tenure } from '../arrays/host.js';
import { ArgumentError, LimitError } from '../core/errors.js';
import { show, showBytes } from '../core/show.js';
import { readBack } from '../ops/transfer.js';
import { deflate } from './bytes/compression.js';
import { type Draft, withDraft, writeDraft } from './bytes/draft.js';
import { pathOf } from './bytes/file.js';
import { concatenate, lengthOf } from './bytes/input.js';
import { type Format, formatOfName, isPlainText } from './format-names.js';
import { encodeNpy } from './formats/npy.js';
import { coordsOf, denseOf, savedFormOf } from './from-array.js';
import { matrixMarketText } from './writers/matrix-market.js';
import { encodeNpz } from './writers/npz.js';
import {
  ENCODE_OPTIONS,
  type EncodeOptions,
  listsRows,
  type WriteRequest,
  requestFor,
  WRITTEN,
} from './writers/options.js';
import { denseText, edgeText, svmlightText, tensorText } from './writers/tables.js';
import { encodeText } from './writers/text.js';

export interface WriteOptions extends Partial<EncodeOptions> {
  /** Stops writing, and leaves the old file as it was. */
  signal?: AbortSignal;
}

/** Takes what it needs of `array` at once; the bytes are made as they are asked for. */
function contentOf(request: WriteRequest, array: Tensor, tenure: Tenure): Iterable<Uint8Array> {
  const { operation, format } = request;
  const isDense = array.kind === 'dense';
  switch (format) {
    case 'npz':
      return encodeNpz(savedFormOf(operation, array, tenure), request.compress ?? false);
    case 'npy': {
      const { dtype, shape, values } = denseOf(operation, array);
      return encodeNpy(dtype, shape, values);
    }
    case 'mtx':
      return encodeText(matrixMarketText(request, isDense ? denseOf(operation, array) : coordsOf(operation, array)));
    case 'csv':
    case 'tsv':
    case 'dense':
    case 'edges':
    case 'triplets':
      return encodeText(
        listsRows(format, isDense)
          ? denseText(request, denseOf(operation, array))
          : edgeText(request, coordsOf(operation, array)),
      );
    case 'tns':
      return encodeText(tensorText(request, coordsOf(operation, array)));
    case 'svmlight':
      return encodeText(svmlightText(request, coordsOf(operation, array)));
    default:
      throw new ArgumentError(`${operation}: ${format} files are read, but not written. Use ${WRITTEN}.`);
  }
}

function chunksOf(request: WriteRequest, array: Tensor, tenure: Tenure): Iterable<Uint8Array> {
  const content = contentOf(request, array, tenure);
  return request.compress && request.format !== 'npz' ? deflate(content, 'gzip') : content;
}

/** `encode`, in pieces: for a stream, or a file larger than one buffer. It is `given` an array and options. */
export function encodeChunks(operation: string, given: ArrayLike<unknown>): Iterable<Uint8Array> {
  return call(operation, given, takes(1, ENCODE_OPTIONS), (open) => {
    const array = open.array(given[0], 'the array');
    return chunksOf(requestFor(operation, (given[1] ?? {}) as EncodeOptions, array.kind === 'dense'), array, 'copy');
  });
}

/** The bytes of a file that holds `array`. On WebGPU, pass `await array.read()`. */
export function encode(array: AnyArray, options: EncodeOptions): Uint8Array<ArrayBuffer>;
export function encode(...given: unknown[]): Uint8Array<ArrayBuffer> {
  const chunks = [...encodeChunks('encode', given)];
  try {
    return concatenate(chunks) as Uint8Array<ArrayBuffer>;
  } catch (cause) {
    const size = showBytes(lengthOf(chunks));
    throw new LimitError(`encode: ${size} cannot be held in one buffer here. Use write(path, array).`, { cause });
  }
}

export function formatFor(path: string, isDense: boolean): Format {
  const format = isPlainText(path) ? (isDense ? 'dense' : 'edges') : formatOfName(path);
  if (format) return format;
  throw new ArgumentError(`write: the name ${show(path)} does not say which format. Pass { format }: ${WRITTEN}.`);
}

const GZIPPED = /\.gz$/i;

/** What a line holds, for the formats whose content may not say. */
function lineOf(format: Format | undefined): string | undefined {
  if (format === 'edges' || format === 'triplets') return 'entry';
  return format === 'dense' || format === 'tns' ? format : undefined;
}

function requestAt(path: string, options: WriteOptions, isDense: boolean): WriteRequest {
  const request = requestFor('write', { ...options, format: options.format ?? formatFor(path, isDense) }, isDense);
  const [{ format }, named] = [request, formatOfName(path)];
  const line = lineOf(format === 'csv' || format === 'tsv' ? (isDense ? 'dense' : 'triplets') : format);
  if (line && line !== (lineOf(named) ?? line)) {
    throw new ArgumentError(`write: ${show(path)} would be read as ${named}, not as ${format}. Choose another name.`);
  }
  if (GZIPPED.test(path) && request.compress === false) {
    throw new ArgumentError(`write: ${show(path)} is named as gzipped, so compress cannot be false.`);
  }
  return { ...request, isNamed: named === format };
}

/**
 * Writes an array from any device, in the format that the path's extension names, gzipped if that ends in `.gz`.
 * The file is replaced whole or not at all.
 */
export function write(path: string | URL, array: AnyArray, options: WriteOptions = {}): Promise<void> {
  return callAsync('write', arguments, takes(2, [...ENCODE_OPTIONS, 'signal']), (open, task) => {
    if (typeof path !== 'string' && !(path instanceof URL)) {
      throw new ArgumentError(`write: the path comes first, as in write('A.npz', A); it cannot be ${show(path)}.`);
    }
    const [file, record] = [pathOf('write', path), open.array(array, 'the array')];
    const request = { ...requestAt(file, options, record.kind === 'dense'), signal: options.signal };
    return withDraft(file, (draft) => onThreadOf(task, record.device, STORE, [draft, record, request]));
  });
}

export const STORE: HostWork<[Draft, Tensor, WriteRequest & WriteOptions], void> = {
  name: 'store',
  async run(task, draft, array, request) {
    const gzipped = GZIPPED.test(draft.path);
    const content = chunksOf(
      { ...request, compress: request.compress && !gzipped },
      array.device.capabilities.isAsync ? await readBack(task, array) : array,
      'borrow',
    );
    await writeDraft(draft, gzipped ? deflate(content, 'gzip') : content, request.signal);
  },
};
