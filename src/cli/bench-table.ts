/** Benchmark results in the terminal, printed as they come. */
import type { Observer } from '../bench/bench.js';
import { cellsOf, meanLines, titleOf } from '../bench/columns.js';
import type { Row, Section } from '../bench/results.js';
import { printable } from '../io/origin.js';
import { print, printError, showProgress, styled } from './terminal.js';

/** Columns of words, which are set to the left, and their least widths. Numbers are set to the right. */
const WORDS: Readonly<Record<string, number>> = { workload: 17, dtype: 5, variant: 16, layout: 6 };
const NUMBER_WIDTH = 7;

export class BenchTable implements Observer {
  private widths = new Map<string, number>();

  constructor(private readonly stream: NodeJS.WriteStream) {}

  begin(section: Section): void {
    this.widths = new Map();
    this.print(styled('bold', titleOf(section), this.stream));
  }

  working(label: string): void {
    showProgress(`Measuring ${label}`);
  }

  /** Rows to come are not known, so the headings are printed again whenever a row needs more room. */
  row(row: Row, section: Section): void {
    const cells = cellsOf(row, section);
    const cramped = Object.entries(cells).filter(([heading, cell]) => cell.length > (this.widths.get(heading) ?? -1));
    for (const [heading, cell] of cramped) {
      this.widths.set(heading, Math.max(WORDS[heading] ?? NUMBER_WIDTH, heading.length, cell.length));
    }
    if (cramped.length > 0) this.print(styled('dim', this.line(String), this.stream));
    this.print(this.line((heading) => cells[heading] ?? ''));
  }

  note(text: string): void {
    this.print(styled('dim', `Note: ${printable(text)}`, this.stream));
  }

  failure(text: string): void {
    printError(`Failed: ${text}`);
  }

  end(section: Section): void {
    const { rows, failures } = section;
    for (const line of meanLines(section)) this.print(line);
    if (failures.length === 0) this.print(rows.length > 0 ? 'Every answer passed its check.' : 'Nothing was measured.');
    this.print('');
  }

  private line(cellOf: (heading: string) => string): string {
    const cells = [...this.widths].map(([heading, width]) =>
      heading in WORDS ? cellOf(heading).padEnd(width) : cellOf(heading).padStart(width),
    );
    return cells.join('  ').trimEnd();
  }

  private print(line: string): void {
    print(line, this.stream);
  }
}
