/** 10x Genomics' folders: `matrix.mtx`, genes by cells, with `features.tsv` (or `genes.tsv`) and `barcodes.tsv`. */
import type { ByteInput } from '../bytes/input.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord, Labels } from '../record.js';
import { asUtf8 } from '../text/encoding.js';
import { Scanner } from '../text/scanner.js';

const MATRIX = /matrix\.mtx(\.gz)?$/i;
const LABELS = /(features|genes|barcodes)\.tsv(\.gz)?$/i;

/** The label files of a folder. Files belong together if they share a prefix, as GEO gives them one. */
export class TenXLabels {
  private readonly byPrefix = new Map<string, Labels>();

  static isLabelFile(name: string): boolean {
    return LABELS.test(name);
  }

  async add(name: string, input: ByteInput): Promise<void> {
    const isBarcodes = LABELS.exec(name)?.[1].toLowerCase() === 'barcodes';
    const column = !isBarcodes && input.origin.settings.geneLabels === 'name' ? 1 : 0;
    const text = new Scanner(await asUtf8(input));
    const labels: string[] = [];
    await text.eachLine(() => {
      const cells = text.text(text.at, text.lineEnd()).split('\t');
      text.origin.checkLimit('maxEntries', labels.push((cells[column] ?? cells[0]).trim()), text.line);
    });
    const prefix = name.replace(LABELS, '');
    this.byPrefix.set(prefix, { ...this.byPrefix.get(prefix), [isBarcodes ? 'columnLabels' : 'rowLabels']: labels });
  }

  /** The labels that go with the matrix of this name, if any do. */
  of(name: string): Labels | undefined {
    return MATRIX.test(name) ? this.byPrefix.get(name.replace(MATRIX, '')) : undefined;
  }

  attach(origin: Origin, name: string, record: ArrayRecord): ArrayRecord {
    const labels = this.of(name);
    [labels?.rowLabels, labels?.columnLabels].forEach((list, axis) => {
      if (list === undefined || list.length === record.shape[axis]) return;
      const [listed, counted] = axis === 0 ? ['features', 'rows'] : ['barcodes', 'columns'];
      throw origin.error(`it lists ${list.length} ${listed}, but its matrix has ${record.shape[axis]} ${counted}.`);
    });
    return { ...record, ...labels };
  }
}
