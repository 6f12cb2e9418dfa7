import type { Survey } from '../../src/cli/survey.js';
import { showBytes } from '../../src/core/show.js';
import { byId, element } from './dom.js';
import { showRounded, showShare, showWhole } from './numbers.js';

export function showStatistics(name: string, survey: Survey): void {
  const { shape, nnz, density, dtype, bytes, symmetry = 'none', bandwidth, rowLengths } = survey;
  const facts = {
    Shape: shape.map(showWhole).join(' × '),
    Entries: showWhole(nnz),
    Density: showShare(density),
    Storage: `${showBytes(bytes)}, ${dtype}`,
    Symmetry: symmetry,
    Bandwidth: bandwidth && showWhole(Math.max(bandwidth.lower, bandwidth.upper)),
    'Row lengths': rowLengths && `${showWhole(rowLengths.min)} to ${showWhole(rowLengths.max)}`,
    'Mean row': rowLengths && showRounded(rowLengths.mean),
  };
  byId('name').textContent = name;
  byId('statistics').replaceChildren(
    ...Object.entries(facts).map(([term, value = 'none']) =>
      element('div', {}, element('dt', {}, term), element('dd', {}, value)),
    ),
  );
}
