/** From a source to a record: unwraps gzip and archives, finds the format, and runs its reader. */
import { readArchive } from './archive.js';
import { gunzipped } from './bytes/compression.js';
import { inspectPath, listFolder, pathOf } from './bytes/file.js';
import { holds, type ByteInput } from './bytes/input.js';
import { withMember } from './bytes/member.js';
import { openFile, openSource, type Source } from './bytes/source.js';
import { isTar, TAR_BLOCK, tarMembers } from './bytes/tar.js';
import { isZip, zipMembers } from './bytes/zip.js';
import { type Format, formatOfName } from './format-names.js';
import { PROBLEM_LINE, readDimacs } from './formats/dimacs.js';
import { BOEING_HEADER, readHarwellBoeing } from './formats/harwell-boeing.js';
import { HDF5_MAGIC, readHdf5 } from './formats/hdf5-library.js';
import { KONECT_HEADER, readKonect } from './formats/konect.js';
import { readMatlab5 } from './formats/matlab-5.js';
import { readMatlab7 } from './formats/matlab-7.js';
import { BANNER, readMatrixMarket } from './formats/matrix-market.js';
import { readMetis } from './formats/metis.js';
import { NPY_MAGIC, readNpy } from './formats/npy.js';
import { readNpz } from './formats/npz.js';
import { OCTAVE_HEADER, readOctave } from './formats/octave.js';
import { readSingleCell } from './formats/single-cell.js';
import { readSmtx, SMTX_START } from './formats/smtx.js';
import { BASE_COMMENT, readSvmlight, SVMLIGHT_ROW } from './formats/svmlight.js';
import type { FileOption, Settings } from './options.js';
import { Origin } from './origin.js';
import type { ArrayRecord } from './record.js';
import { DECLARED } from './table/declarations.js';
import { readTable } from './table/read-table.js';
import { asUtf8 } from './text/encoding.js';
import { TENSOR_COMMENT } from './text/unstated-shape.js';

/** Layers of gzip and archive around a file: a gzipped matrix in a gzipped tar that a server gzipped again is four. */
const MAX_WRAPPINGS = 4;
const SNIFF_BYTES = 2 ** 14;
const LARGEST_USER_BLOCK = 2 ** 20;

/** What people may take for a matrix file, and what to do about it. */
const NOT_READ: [RegExp, string][] = [
  [
    /^(PAR1[^ -~]|ARROW1\0)/,
    "it is a Parquet or Arrow file. Load its table, and pass that to fromArrow, of 'lacuna/interop'.",
  ],
  [/^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP)/s, 'it is a picture, not a matrix.'],
  [/^%PDF-\d/, 'it is a PDF document, not a matrix.'],
  [/^\s*<(!doctype|html|svg|\?xml)/i, 'it is a web page or XML, not a matrix. A download may have failed.'],
  [/^version https:\/\/git-lfs/, 'it is a Git LFS pointer. Run: git lfs pull'],
  [/^\x80[^ -~]/, 'it is a Python pickle, which is never loaded. Use numpy.save or scipy.sparse.save_npz.'],
  [/^\s*[[{]\s*["[{]/, 'it is JSON. Parse it, and pass the result to dense.from or sparse.fromTriplets.'],
];

type TextReader = (input: ByteInput, head: string) => Promise<ArrayRecord>;

/** The text formats that are not tables: what each is called, its reader, and its options beside those of them all. */
const TEXT_FORMATS: Partial<Record<Format, [what: string, read: TextReader, ...options: FileOption[]]>> = {
  mtx: ['Matrix Market', readMatrixMarket],
  hb: ['Harwell-Boeing', readHarwellBoeing],
  smtx: ['a DLMC pattern', readSmtx],
  svmlight: ['svmlight', readSvmlight, 'shape', 'indexBase'],
  metis: ['a METIS graph', readMetis],
  dimacs: ['a DIMACS graph', readDimacs],
  konect: ['a KONECT network', readKonect, 'shape'],
};

/** The format that a text says it has, or else that its name gives, or else that its lines suggest. */
function formatOfText(head: string, named: Format | undefined): Format | undefined {
  if (BOEING_HEADER.test(head)) return 'hb';
  if (KONECT_HEADER.test(head)) return 'konect';
  if (PROBLEM_LINE.test(head)) return 'dimacs';
  if (head.startsWith(TENSOR_COMMENT)) return 'tns';
  if (BASE_COMMENT.test(head)) return 'svmlight';
  if (SMTX_START.test(head)) return 'smtx';
  const lines = head.split(/[\r\n]+/).filter((line) => /^\s*[^\s#%]/.test(line));
  return lines.slice(0, 100).some((line) => SVMLIGHT_ROW.test(line)) && !named ? 'svmlight' : named;
}

/** Refuses a `format` other than those that a file's first bytes prove it to have. */
function checkProven(origin: Origin, what: string, ...formats: Format[]): void {
  if (!formats.includes(origin.settings.format ?? formats[0])) origin.refuse('format', what);
}

/** One character for each byte. Spreading the bytes would take ten times as long. */
const charactersOf = (bytes: Uint8Array): string => Reflect.apply(String.fromCharCode, null, bytes);

async function parseText(input: ByteInput): Promise<ArrayRecord> {
  const { origin } = input;
  const head = charactersOf(await input.peek(SNIFF_BYTES));
  if (head === '') throw origin.error('it is empty.');
  const advice = NOT_READ.find(([pattern]) => pattern.test(head))?.[1];
  if (advice) throw origin.error(advice);
  if (!origin.settings.format && OCTAVE_HEADER.test(head)) {
    origin.takes("Octave's text", ['encoding', 'duplicates']);
    return readOctave(input, head);
  }
  if (DECLARED.test(head)) return readTable(input, origin.settings.format);
  // Under a banner, even a line of sizes would pass for a row of a table.
  const hasBanner = BANNER.test(head) || /^\s*%%MatrixMarket/i.test(head);
  if (hasBanner) checkProven(origin, 'Matrix Market', 'mtx', '10x');
  const format = hasBanner ? 'mtx' : (origin.settings.format ?? formatOfText(head, formatOfName(origin.name)));
  if (format === 'npy' || format === 'npz' || format === 'h5' || (format === 'mat' && origin.settings.format))
    throw origin.error(`it does not start as an .${format} file does.`);
  if (format === 'mat' && head.slice(0, 4).includes('\0'))
    throw origin.error('it is not a .mat file of version 5 or later. If it is of version 4, save it again with -v7.');
  if (/^.?\0/s.test(head) || (!(format && format in TEXT_FORMATS) && /^[^#%\r\n]*\0/m.test(head))) {
    const line = head.slice(0, head.indexOf('\0')).split(/\r\n?|\n/).length;
    throw origin.undecodable(line, ', nor a binary format that is known');
  }
  const entry = format && TEXT_FORMATS[format === '10x' ? 'mtx' : format];
  if (!entry) return readTable(input, format);
  const [what, read, ...options] = entry;
  origin.takes(what, ['encoding', 'duplicates', ...options]);
  return read(input, head);
}

/** HDF5 may start after a block of the user's own, of 512 bytes or a greater power of two. */
async function followsUserBlock(input: ByteInput): Promise<boolean> {
  if ((input.origin.settings.format ?? formatOfName(input.origin.name)) !== 'h5') return false;
  const head = await input.peek(LARGEST_USER_BLOCK + HDF5_MAGIC.length);
  for (let at = 512; at < head.length; at *= 2) if (holds(head, HDF5_MAGIC, at)) return true;
  return false;
}

async function parseZip(
  input: ByteInput,
  parseInner: (inner: ByteInput) => Promise<ArrayRecord>,
): Promise<ArrayRecord> {
  const { origin } = input;
  const members = await zipMembers(input);
  if (members.length === 0) throw origin.error('it is an empty archive.');
  if (members.some(({ name }) => name === 'xl/workbook.xml' || name === 'content.xml')) {
    throw origin.error('it is a spreadsheet. Save the sheet as CSV.');
  }
  if (members.every(({ name }) => name.endsWith('.npy'))) {
    checkProven(origin, 'an .npz file', 'npz', 'npy');
    origin.takes('an .npz file', ['member', 'duplicates']);
    return readNpz(origin, members);
  }
  if (members.length === 1 && origin.settings.member === undefined) return withMember(members[0], parseInner);
  return readArchive(origin, members, parseInner);
}

async function parseInput(input: ByteInput, wrappings: number): Promise<ArrayRecord> {
  const { origin } = input;
  if (wrappings > MAX_WRAPPINGS) throw origin.error('it is compressed or archived too many times over.');
  const parseInner = (inner: ByteInput): Promise<ArrayRecord> => parseInput(inner, wrappings + 1);
  const content = await gunzipped(input);
  if (content) return parseInner(content).finally(() => void content.close().catch(() => undefined));

  const head = await input.peek(TAR_BLOCK);
  if (holds(head, NPY_MAGIC)) {
    checkProven(origin, 'an .npy file', 'npy');
    origin.takes('an .npy file', []);
    return readNpy(input);
  }
  if (/^MATLAB \d\.\d MAT/.test(charactersOf(head))) {
    checkProven(origin, 'a .mat file', 'mat');
    origin.takes('a .mat file', ['member']);
    return holds(head, 'MATLAB 7') ? readHdf5(input, readMatlab7) : readMatlab5(input);
  }
  if (holds(head, HDF5_MAGIC) || (await followsUserBlock(input))) {
    checkProven(origin, 'HDF5', 'h5', '10x');
    origin.takes('HDF5', ['member', 'duplicates', 'geneLabels']);
    return readHdf5(input, readSingleCell);
  }
  if (isZip(head)) return parseZip(input, parseInner);
  const record = isTar(head)
    ? await readArchive(origin, tarMembers(input), parseInner)
    : await parseText(await asUtf8(input));
  await input.drain();
  return record;
}

async function parseFolder(path: string, settings: Settings): Promise<ArrayRecord> {
  const folder = path.replace(/[\\/]+$/, '');
  const members = (await listFolder(path)).sort().map((file) => ({
    name: `${folder}/${file}`,
    open: () => openFile(`${folder}/${file}`, { ...settings, name: undefined }),
  }));
  return readArchive(new Origin(path, settings), members, (input) => parseInput(input, 1));
}

export async function parseSource(
  operation: string,
  source: Source,
  given: Settings,
): Promise<{ record: ArrayRecord; origin: Origin }> {
  given.signal?.throwIfAborted();
  // Raised at the end too, to release a stream that a decompressor is still waiting on.
  const finished = new AbortController();
  const cancel = (): void => finished.abort(given.signal?.reason);
  given.signal?.addEventListener('abort', cancel);
  const settings = { ...given, signal: finished.signal };
  let input: ByteInput | undefined;
  try {
    if (typeof source === 'string' || source instanceof URL) {
      const path = pathOf('read', source);
      if ((await inspectPath(path)).isDirectory())
        return { record: await parseFolder(path, settings), origin: new Origin(path, given) };
      input = await openFile(path, settings);
    } else input = openSource(operation, source, settings);
    return { record: await parseInput(input, 0), origin: input.origin };
  } finally {
    given.signal?.removeEventListener('abort', cancel);
    finished.abort();
    await input?.close();
  }
}
