/** Scales a matrix by powers of two, which round nothing, so that its entries are at most about 1. */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  fromWords,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { field, lists, NONE } from '../ordering/records.js';
import { type FactorType, indices, roughSize } from './panels.js';

/** The places in `faults`: the last row with an entry that is not finite, and the last entry unlike its mirror image. */
export const FAULT = { notFinite: 0, asymmetric: 1 } as const;

/** Of a double: the bits of its high word below the exponent, the exponent of 1, and that of NaN and the infinities. */
const [FRACTION_BITS, BIAS, NOT_FINITE] = [20, 1023, 2047];

/** The biased exponent of a value's larger part. */
function exponentOf(value: Value): Expr {
  const exponents = value.parts.map((part) => part.highWord().shr(FRACTION_BITS).and(NOT_FINITE).to('i32'));
  return exponents.reduce((most, exponent) => most.max(exponent));
}

/** A power of two near the inverse of a number with this exponent, or with `root` near that of its square root. */
function scaleFor(exponent: Expr, root: boolean): Expr {
  const power = exponent.sub(BIAS).shr(Number(root)).neg();
  return fromWords(power.add(BIAS).max(1).shl(FRACTION_BITS).to('u32'), constant('u32', 0));
}

const parameters = memo((type: FactorType) => ({
  rows: lists,
  n: int,
  given: input(type),
  values: output(type),
  rowScale: output('f64'),
  faults: output('i32'),
  /** For a general matrix. The scratch starts as zeros. */
  columnScale: output('f64'),
  columnExponent: field,
  /** For a Hermitian one: each entry's mirror image or −1, and by how much the two may differ. */
  mirror: indices,
  tolerance: scalar('f64'),
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

function forRow({ rows: { ptr } }: Bound, i: Expr, body: (p: Expr) => void): void {
  forRange(ptr.at(i), ptr.at(i.add(1)), body);
}

function findColumnScales(args: Bound): void {
  const { n, rows, given, rowScale, columnExponent } = args;
  forRange(0, n, (i) =>
    forRow(args, i, (p) => {
      const j = rows.idx.at(p);
      columnExponent.store(j, columnExponent.at(j).max(exponentOf(given.at(p).mul(rowScale.at(i)))));
    }),
  );
  forRange(0, n, (j) => args.columnScale.store(j, scaleFor(columnExponent.at(j), false)));
}

function findAsymmetry({ rows, n, values, mirror, tolerance, faults }: Bound): void {
  forRange(0, rows.ptr.at(n), (p) => {
    const q = mirror.at(p);
    const image = q.eq(NONE).select<Value>(0, values.at(q.max(0)));
    when(roughSize(values.at(p).sub(image.conj())).gt(tolerance), () => faults.store(FAULT.asymmetric, p));
  });
}

/** One item. A Hermitian matrix has one scale for both sides, and stays Hermitian. */
export const scaleMatrix = memo((type: FactorType, hermitian: boolean) =>
  kernel('scaleMatrix', parameters(type), (args) => {
    const { n, rows, given, rowScale } = args;
    forRange(0, n, (i) => {
      const largest = variable(0);
      forRow(args, i, (p) => largest.set(largest.max(exponentOf(given.at(p)))));
      when(largest.eq(NOT_FINITE), () => args.faults.store(FAULT.notFinite, i));
      rowScale.store(i, scaleFor(largest, hermitian));
    });
    if (!hermitian) findColumnScales(args);
    const columnScale = hermitian ? rowScale : args.columnScale;
    forRange(0, n, (i) => {
      const scale = rowScale.at(i);
      forRow(args, i, (p) =>
        args.values.store(
          p,
          given
            .at(p)
            .mul(scale)
            .mul(columnScale.at(rows.idx.at(p))),
        ),
      );
    });
    if (hermitian) findAsymmetry(args);
  }),
);
