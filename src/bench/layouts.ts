/** The ways to multiply that `--layout` chooses from. */
import { LAYOUTS as STORED } from '../ops/spmv/layouts.js';

export const LAYOUTS = ['auto', ...STORED] as const;
export type PlanLayout = (typeof LAYOUTS)[number];

/** What `--layout` calls `A.matmul(x)` with no plan. */
export const UNPLANNED = 'unplanned';

export const LAYOUT_CHOICES = [...LAYOUTS, UNPLANNED] as const;
export type LayoutChoice = (typeof LAYOUT_CHOICES)[number];
