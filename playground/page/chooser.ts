/** The controls that choose the matrix. A generated one is also named in the address, so Back and a link bring it again. */
import type { Source } from '../workers/engine.js';
import type { FileSource } from '../workers/files.js';
import type { Sample } from '../workers/samples.js';
import { byId } from './dom.js';
import { showWhole } from './numbers.js';

export class Chooser {
  private readonly sample = byId<HTMLSelectElement>('sample');
  private readonly size = byId<HTMLSelectElement>('size');
  private readonly fileOption = byId<HTMLOptionElement>('file-name');
  private readonly rowsOption = byId<HTMLOptionElement>('file-rows');
  /** The last file that was opened stays on the menu. */
  private file: FileSource | undefined;
  /** Of the last generated matrix. */
  private rows = Number(this.size.value);

  constructor(private readonly onChoose: (source: Source) => void) {
    const picker = byId<HTMLInputElement>('file');
    const open = (file: File | undefined): void => file && onChoose({ file, options: {} });
    this.sample.onchange = this.size.onchange = () => this.choose();
    onhashchange = () => this.followAddress();
    byId('open').onclick = byId('notice-open').onclick = () => picker.click();
    picker.onchange = () => {
      open(picker.files?.[0]);
      // So that a file that has been mended can be chosen again.
      picker.value = '';
    };
    document.ondragover = (event) => {
      event.preventDefault();
      document.body.classList.add('dragging');
    };
    document.ondragleave = () => document.body.classList.remove('dragging');
    document.ondrop = (event) => {
      event.preventDefault();
      document.body.classList.remove('dragging');
      open(event.dataTransfer?.files[0]);
    };
  }

  /** Chooses the matrix that the address names, or else the default. */
  followAddress(): void {
    const wanted = location.hash.slice(1).split('/');
    [this.sample, this.size].forEach((select, k) => {
      const options = [...select.options].filter(({ value }) => value);
      const option = options.find(({ value }) => value === wanted[k]) ?? options.find((one) => one.defaultSelected);
      select.value = option?.value ?? '';
    });
    this.choose();
  }

  nameOf(source: Source): string {
    if ('file' in source) return source.file.name;
    return [...this.sample.options].find(({ value }) => value === source.sample)?.text ?? '';
  }

  /** Makes the controls and the address agree with the matrix on the page. */
  show(source: Source, rows: number): void {
    const isFile = (this.size.disabled = 'file' in source);
    if (isFile) {
      this.file = source;
      Object.assign(this.fileOption, { text: source.file.name, hidden: false });
      this.rowsOption.text = showWhole(rows);
    } else this.rows = source.rows;
    [this.sample.value, this.size.value] = isFile ? ['', ''] : [source.sample, String(source.rows)];
    history.replaceState(null, '', isFile ? location.pathname + location.search : `#${source.sample}/${source.rows}`);
  }

  private choose(): void {
    const sample = this.sample.value as Sample | '';
    const source = sample ? { sample, rows: Number(this.size.value) || this.rows } : this.file;
    if (source) this.onChoose(source);
  }
}
