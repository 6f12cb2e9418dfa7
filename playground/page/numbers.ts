const FIGURES = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const showWhole = (count: number): string => count.toLocaleString('en');

export const showRounded = (value: number): string => FIGURES.format(value);

export function showShare(share: number): string {
  return `${share > 0 && share < 1e-6 ? (100 * share).toExponential(1) : showRounded(100 * share)}%`;
}

export function showTime(microseconds: number): string {
  if (microseconds < 1e3) return `${showRounded(microseconds)} µs`;
  return microseconds < 1e6 ? `${showRounded(microseconds / 1e3)} ms` : `${showRounded(microseconds / 1e6)} s`;
}

export const showResidual = (residual: number): string => (residual === 0 ? '0' : residual.toExponential(1));
