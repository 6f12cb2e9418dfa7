/** The ways to multiply that `--layout` chooses from. */

export const LAYOUTS = ['auto', 'csr', 'coo', 'ell', 'hyb', 'sell', 'dia', 'bsr'] as const;
export type Layout = (typeof LAYOUTS)[number];

/** What `--layout` calls `A.matmul(x)` with no plan. */
export const UNPLANNED = 'unplanned';

export const LAYOUT_CHOICES = [UNPLANNED, ...LAYOUTS] as const;
export type LayoutChoice = (typeof LAYOUT_CHOICES)[number];
