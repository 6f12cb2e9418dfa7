import { type HybridData, toHybrid } from '../../ops/spmv/export.js';
import { plan, type PlanOptions } from '../../ops/spmv/plan.js';
import { callWith } from '../call.js';
import { Plan } from '../plan.js';
import { ProductMethods } from './products.js';

/** A sparse matrix's layouts for multiplication. */
export abstract class PlanMethods extends ProductMethods {
  /** Pays once, on this device, for a layout that multiplies vectors faster. */
  plan(options?: PlanOptions): Plan {
    return callWith(
      'plan',
      options,
      ['layout', 'width', 'stream'],
      (open) => new Plan(plan(open.sparse(this, 'the array'), options)),
    );
  }

  /** A host copy, split into ELL and COO. By default `width` is the one that a 'hyb' plan would choose. */
  toHybrid(options?: { readonly width?: number }): HybridData {
    return callWith('toHybrid', options, ['width'], (open) => toHybrid(open.sparse(this, 'the array'), options));
  }
}
