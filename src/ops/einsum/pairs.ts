/** The contraction of two dense arrays, or of two sparse ones, as a product of matrices. */
import { type Dense, makeSparse, type Sparse } from '../../arrays/array.js';
import { cooOf, entriesOfSorted, type StorageScheme, reordered } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { sequence, sizeOf } from '../../core/shape.js';
import { extensions, type Offers } from '../../kernels/einsum/join.js';
import { numberTuples, type Tuples } from '../../kernels/einsum/numbering.js';
import type { CsrIndex } from '../../kernels/levels/csr.js';
import { compute, computeChecked, inOrder } from '../../kernels/map/compute.js';
import { locate } from '../../kernels/map/locate.js';
import { checkedProduct } from '../../kernels/map/overflow.js';
import type { Term } from '../../kernels/map/term.js';
import { joined } from '../../kernels/primitives/chain.js';
import { gather } from '../../kernels/primitives/move.js';
import { parentsOf, pointersOf } from '../../kernels/primitives/search.js';
import { compact, selectNonzero } from '../../kernels/primitives/select.js';
import { PLUS_TIMES } from '../../kernels/semiring.js';
import { arithmeticOf } from '../../kernels/spgemm/factors.js';
import { spgemm } from '../../kernels/spgemm/spgemm.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { map, mapStored } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { reshape } from '../structure/reshape.js';
import { arranged, asStored, type Indexed, layoutAfter, OPERATION, shapeOf, sumTo } from './indexed.js';
import { type Indexes, within, without } from './subscripts.js';

/** C[batch, left, right] = Σ A[batch, left, inner]·B[batch, inner, right]. */
type Roles = Record<'batch' | 'left' | 'inner' | 'right', Indexes>;

function rolesOf(a: Indexed, b: Indexed, kept: Indexes): Roles {
  const [ofA, ofB] = [asStored(a), asStored(b)];
  const shared = within(ofA, ofB);
  return {
    batch: within(shared, kept),
    left: without(ofA, ofB),
    inner: without(shared, kept),
    right: without(ofB, ofA),
  };
}

export function contractDense(a: Indexed<Dense>, b: Indexed<Dense>, kept: Indexes): Indexed {
  const { batch, left, inner, right } = rolesOf(a, b, kept);
  const folded = (term: Indexed<Dense>, ...groups: Indexes[]): Dense => {
    const sizes = groups.map((group) => sizeOf(shapeOf(term, group)));
    return reshape(arranged(term, groups.flat()), sizes, OPERATION);
  };
  const [x, y] = [folded(a, batch, left, inner), folded(b, batch, inner, right)];
  const product =
    inner.length > 0 ? matmul(x, y, {}, OPERATION) : map(OPERATION, [x, y], (p: Term, q: Term) => p.mul(q));
  const shape = [...shapeOf(a, [...batch, ...left]), ...shapeOf(b, right)];
  return { array: reshape(product, shape, OPERATION), indexes: [...batch, ...left, ...right] };
}

/** The products where both have an entry. Every index of `b` is one of `a`'s, so each entry of `a` is looked up in `b`. */
function* lookedUp(job: Job, a: Indexed<Sparse>, b: Indexed<Sparse>, layout: StorageScheme): Steps<Entries> {
  const [{ coords, values }, { pattern, values: others }] = [cooOf(job, a.array), b.array.data.value];
  const wanted = asStored(b).map((index) => coords[a.indexes.indexOf(index)]);
  const places = locate(job, pattern.levels, wanted, values.length);
  const found = yield* selectNonzero(
    job,
    compute(job, [places.length], [inOrder(places)], (place) => place.ge(0)),
  );
  const operands = [inOrder(compact(job, found, values)), { ...inOrder(others), through: compact(job, found, places) }];
  const products = computeChecked(job, [found.count], operands, (x, y) => x.mul(y));
  return yield* entriesOfSorted(
    job,
    { coords: coords.map((list) => compact(job, found, list)), values: products },
    layout,
  );
}

/** A term's entries, sorted by `wanted`. */
function listed(
  job: Job,
  term: Indexed<Sparse>,
  wanted: Indexes,
): { values: DeviceBuffer<DType>; of(some: Indexes): Tuples } {
  const array = arranged(term, wanted);
  const { coords, values } = reordered(job, cooOf(job, array), array.shape, array.order, sequence(wanted.length));
  return {
    values,
    of: (some) => ({ lists: some.map((index) => coords[wanted.indexOf(index)]), count: values.length }),
  };
}

/** With the batch indexes in both its rows and its columns, A is block diagonal, and one product serves every batch. */
function* unfolded(
  job: Job,
  a: Indexed<Sparse>,
  b: Indexed<Sparse>,
  roles: Roles,
  layout: StorageScheme,
  mask?: Indexed<Sparse>,
): Steps<Entries> {
  const { batch, left, inner, right } = roles;
  const [outer, middle] = [
    [...batch, ...left],
    [...batch, ...inner],
  ];
  const [x, y] = [listed(job, a, [...outer, ...inner]), listed(job, b, [...middle, ...right])];
  const allowed = mask ? [listed(job, mask, [...outer, ...right])] : [];
  const rows = yield* numberTuples(
    job,
    [x, ...allowed].map(({ of }) => of(outer)),
    shapeOf(a, outer),
  );
  const links = yield* numberTuples(job, [x.of(middle), y.of(middle)], shapeOf(a, middle));
  const cols = yield* numberTuples(
    job,
    [y, ...allowed].map(({ of }) => of(right)),
    shapeOf(b, right),
  );
  const matrix = (rowOf: Indices, height: number, idx: Indices, width: number): CsrIndex => ({
    ...{ rows: height, cols: width, nnz: idx.length },
    ...{ ptr: pointersOf(job, rowOf, height), idx },
  });
  const factors = {
    a: matrix(rows.numbers[0], rows.size, links.numbers[0], links.size),
    b: matrix(links.numbers[1], links.size, cols.numbers[0], cols.size),
  };
  const { dtype } = a.array;
  const scaled = {
    arithmetic: arithmeticOf(dtype, dtype, dtype, PLUS_TIMES),
    left: x.values,
    right: y.values,
    alpha: 1,
  };
  const index = mask && matrix(rows.numbers[1], rows.size, cols.numbers[1], cols.size);
  const { symbolic, values } = yield* spgemm(job, factors, index && { index, complement: false }, scaled);
  const { ptr, idx, nnz } = symbolic.c;
  const coords = [...rows.tuplesOf(parentsOf(job, ptr, nnz)), ...cols.tuplesOf(idx)];
  return yield* entriesOfSorted(job, { coords, values: checkedProduct(job, values as DeviceBuffer<DType>) }, layout);
}

/**
 * The entries of `a`, each repeated along the `added` indexes, at least wherever both of the `others` have an entry. It
 * follows whichever has fewer there, so a cycle's tuples never outnumber what some graph of that size could have.
 */
function* extended(
  job: Job,
  a: Indexed<Sparse>,
  others: readonly Indexed<Sparse>[],
  added: Indexes,
  layout: StorageScheme,
): Steps<Entries> {
  const own = listed(job, a, asStored(a));
  const offers: Offers[] = [];
  const lists: (readonly Indices[])[] = [];
  for (const other of others) {
    const shared = without(asStored(other), added);
    const { of } = listed(job, other, [...shared, ...added]);
    const { numbers, size } = yield* numberTuples(job, [own.of(shared), of(shared)], shapeOf(a, shared));
    offers.push({ keys: numbers[0], ptr: pointersOf(job, numbers[1], size) });
    lists.push(of(added).lists);
  }
  const { tuples, candidates } = yield* extensions(job, offers[0], offers[1], lists[0][0].length);
  const coords = [
    ...own.of(asStored(a)).lists.map((list) => gather(job, list, tuples)),
    ...added.map((_, axis) => gather(job, joined(job, 'i32', [lists[0][axis], lists[1][axis]]), candidates)),
  ];
  return yield* entriesOfSorted(job, { coords, values: gather(job, own.values, tuples) }, layout);
}

/** A term's pattern on those of its indexes that are in `kept`. */
function patternOn({ array, indexes }: Indexed<Sparse>, kept: Indexes): Indexed<Sparse> {
  if (without(indexes, kept).length === 0) return { array, indexes };
  return sumTo({ array: mapStored(OPERATION, [array], () => 1), indexes }, kept) as Indexed<Sparse>;
}

/** The result may lack the entries that `later` does, if that is a term which the plan found able to mask it. */
export function contractSparse(
  a: Indexed<Sparse>,
  b: Indexed<Sparse>,
  kept: Indexes,
  later?: Indexed<Sparse>,
): Indexed {
  const roles = rolesOf(a, b, kept);
  const { batch, left, inner, right } = roles;
  if (right.length === 0) {
    const indexes = asStored(a);
    const whole = { array: arranged(a, indexes), indexes };
    const layout = layoutAfter(a.array, whole.array.shape);
    const array = makeSparse(OPERATION, layout, (job) => lookedUp(job, whole, b, layout));
    return sumTo({ array, indexes }, kept);
  }
  if (left.length === 0) return contractSparse(b, a, kept);
  const indexes = [...batch, ...left, ...right];
  const mask = later && patternOn(later, indexes);
  if (mask && mask.indexes.length < indexes.length) {
    if (without(right, mask.indexes).length > 0) return contractSparse(b, a, kept, mask);
    const layout = layoutAfter(a.array, [...shapeOf(a, asStored(a)), ...shapeOf(b, right)]);
    const array = makeSparse(OPERATION, layout, (job) => extended(job, a, [b, mask], right, layout));
    return contractSparse({ array, indexes: [...asStored(a), ...right] }, b, kept);
  }
  if (indexes.length === 2 && inner.length === 1) {
    const [x, y] = [arranged(a, [...left, ...inner]), arranged(b, [...inner, ...right])];
    return { array: matmul(x, y, { mask: mask && arranged(mask, indexes) }, OPERATION), indexes };
  }
  const layout = layoutAfter(a.array, [...shapeOf(a, [...batch, ...left]), ...shapeOf(b, right)]);
  return { array: makeSparse(OPERATION, layout, (job) => unfolded(job, a, b, roles, layout, mask)), indexes };
}
