/** Einstein summation over sparse and dense operands: parse, plan, and run the steps. */
import { type Dense, makeDense, makeSparse, type Sparse, type Tensor } from '../../arrays/array.js';
import { defaultFormat, densePositions, entriesOfSorted, isAffordable } from '../../arrays/convert.js';
import { computeOf, type DType, promote } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { imaginaryPart, isZero, realPart, toScalar } from '../../core/scalar.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { mostFactors } from '../../kernels/einsum/fused.js';
import type { Term } from '../../kernels/map/term.js';
import { checkSupported } from '../../runtime/job.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { astype, map } from '../elementwise/map.js';
import { toDense } from '../structure/convert.js';
import { evaluateFilled } from './fill.js';
import { contractFused } from './fused.js';
import { arranged, diagonalOf, type Indexed, OPERATION, sumTo } from './indexed.js';
import { contractDense, contractSparse } from './pairs.js';
import { type Estimate, givesSparse, planEinsum, type Step } from './plan.js';
import { type Equation, parseEquation } from './subscripts.js';

/** Each operand's every pair is weighed at each step, so planning takes the cube of this. */
const MOST_OPERANDS = 64;

const ASSUMED_ROW = 8;

/**
 * Where counts arrive late, a plan goes by shapes alone, so that it does not depend on what has arrived. An axis that is
 * too long for a pointer at each position says nothing of the entries.
 */
function entriesOf(array: Tensor): number {
  if (array.kind === 'dense') return sizeOf(array.shape);
  if (!array.device.capabilities.isAsync) return array.data.value.pattern.nnz;
  const longest = Math.max(1, ...array.shape.filter((size) => isAffordable(size, densePositions(array))));
  return Math.min(sizeOf(array.shape), Math.max(densePositions(array), ASSUMED_ROW * longest));
}

function estimateOf({ array, indexes }: Indexed): Estimate {
  return { indexes, sparse: array.kind === 'sparse', entries: entriesOf(array) };
}

export function planOf(equation: Equation, terms: readonly Indexed[]): Step[] {
  return planEinsum(equation, terms.map(estimateOf), mostFactors(terms[0].array.device.capabilities));
}

export function endsSparse(equation: Equation, terms: readonly Indexed[]): boolean {
  return givesSparse(terms.map(estimateOf), equation.output);
}

export function checkEinsum(subscripts: unknown, arrays: readonly Tensor[]): [Equation, Indexed[]] {
  if (arrays.length > MOST_OPERANDS)
    throw new ArgumentError(`${OPERATION}: it takes at most ${MOST_OPERANDS} operands, not ${arrays.length}.`);
  const shapes = arrays.map(({ shape }) => shape);
  const equation = parseEquation(OPERATION, subscripts, shapes);
  commonDevice(OPERATION, arrays[0], ...arrays);
  return [equation, arrays.map((array, k) => ({ array, indexes: equation.inputs[k] }))];
}

function take({ method, result }: Step, inputs: readonly Indexed[], mask: Indexed | undefined): Indexed {
  const [dense, sparse] = [inputs as Indexed<Dense>[], inputs as Indexed<Sparse>[]];
  switch (method) {
    case 'diagonal':
      return diagonalOf(inputs[0]);
    case 'sum':
      return sumTo(inputs[0], result.indexes);
    case 'dense product':
      return contractDense(dense[0], dense[1], result.indexes);
    case 'sparse product':
      return contractSparse(sparse[0], sparse[1], result.indexes, mask as Indexed<Sparse> | undefined);
    case 'fused product':
      return contractFused(sparse[0], dense.slice(1), result);
  }
}

/** Counts as 0 or 1 again. Left to grow from step to step, they would reach infinity, and 0·∞ is not 0. */
function asFlags({ array, indexes }: Indexed): Indexed {
  return { array: map(OPERATION, [array], (count: Term) => count.minimum(1)), indexes };
}

/** For operands of one dtype, in which sums can be taken. Only a lone one may have a fill. */
function evaluate(equation: Equation, operands: readonly Indexed[], sparse: boolean, areFlags = false): Tensor {
  const terms = [...operands];
  for (const step of planOf(equation, operands)) {
    const inputs = step.inputs.map((number) =>
      areFlags && number >= operands.length ? asFlags(terms[number]) : terms[number],
    );
    terms.push(take(step, inputs, step.mask === undefined ? undefined : terms[step.mask]));
  }
  const result = arranged(terms[terms.length - 1], equation.output);
  return result.kind === 'sparse' && !sparse ? toDense(result, OPERATION) : result;
}

/** A sum of no terms. */
function zeros({ device }: Tensor, dtype: DType, shape: Shape, sparse: boolean): Tensor {
  if (!sparse) return makeDense(OPERATION, { device, dtype, shape }, (job) => job.zeros(dtype, sizeOf(shape)));
  const layout = { device, dtype, shape, ...defaultFormat(shape, 0), fill: toScalar(OPERATION, 0, dtype) };
  return makeSparse(OPERATION, layout, (job) =>
    entriesOfSorted(job, { coords: shape.map(() => job.alloc('i32', 0)), values: job.alloc(dtype, 0) }, layout),
  );
}

export function einsum(subscripts: unknown, arrays: readonly Tensor[]): Tensor {
  const [equation, given] = checkEinsum(subscripts, arrays);
  const dtype = arrays.map((array) => array.dtype).reduce(promote);
  checkSupported(OPERATION, arrays[0].device, dtype);
  const sparse = endsSparse(equation, given);
  if ([...equation.sizes.values()].includes(0)) {
    const shape = equation.output.map((index) => equation.sizes.get(index) as number);
    return zeros(arrays[0], dtype, shape, sparse);
  }

  // Among numbers that are never negative, a sum is a disjunction. A fill subtracts counts, which must be exact.
  const hasFill = arrays.some((array) => array.kind === 'sparse' && !isZero(array.fill));
  const working = dtype !== 'bool' ? computeOf(dtype) : hasFill ? arrays[0].device.defaultDType : 'f32';
  const converted = <T extends Tensor>(array: T, type: DType): T =>
    array.dtype === type ? array : astype(OPERATION, array, type);
  const terms = given.map(({ array, indexes }) => {
    const isNumber = array.kind === 'sparse' && indexes.length === 0;
    return { array: converted(isNumber ? toDense(array, OPERATION) : array, working), indexes };
  });
  const stored = terms.filter((term): term is typeof term & Indexed<Sparse> => term.array.kind === 'sparse');
  if (terms.length === 1) return converted(evaluate(equation, terms, sparse), dtype);

  const fill = stored[0]?.array.fill ?? 0;
  if (stored.length === 1 && !sparse && !isZero(fill) && Number.isFinite(realPart(fill) + imaginaryPart(fill))) {
    const others = terms.filter((term) => term !== stored[0]);
    const densely = (operands: readonly Indexed[]): Tensor => evaluate(equation, operands, false);
    return converted(evaluateFilled(stored[0], others, equation.output, densely), dtype);
  }
  for (const { array } of stored) checkZeroFill(OPERATION, array);
  return converted(evaluate(equation, terms, sparse, dtype === 'bool'), dtype);
}
