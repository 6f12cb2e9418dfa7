/** The kernel language: all that a kernel imports. */
export { memo } from '../core/memo.js';
export { assemble, cast, ComplexExpr, constant } from './builder/complex.js';
export {
  bisect,
  breakIf,
  choose,
  forRange,
  loop,
  type Variable,
  variable,
  when,
  whileLoop,
  workerIndex,
} from './builder/control.js';
export { Expr, fromWords, type Value, type ValueOf } from './builder/expr.js';
export { groupKernel, type Kernel, kernel } from './builder/kernel.js';
export { localArray, type Memory, type Source } from './builder/memory.js';
export { refuseOverflow } from './builder/overflow.js';
export {
  type ArgumentsOf,
  type BoundOf,
  callScalar,
  input,
  int,
  list,
  output,
  type Param,
  type Params,
  scalar,
  struct,
  view,
} from './builder/params.js';
export { awaitCopies, commitCopies, PanelStore, startCopy, SubgroupSums, TeamSums } from './builder/tensor.js';
export { foldLanes, lane, pack, reduceTree, splat, unpack } from './builder/vector.js';
export { SUBGROUP, type Workgroup } from './builder/workgroup.js';
export { FRAGMENT, PAIRED_DEPTH, PANEL, PANEL_RUN, PANEL_SIDE, TEAM } from './ir/tensor.js';
