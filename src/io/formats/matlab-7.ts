/** MATLAB's `.mat` files of version 7.3, which are HDF5: a dense array is a dataset, and a sparse one or a structure a group. */
import type { Dataset, Group } from 'h5wasm';
import type { DType, HostArray } from '../../core/dtype.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord } from '../record.js';
import { checkCompressed } from './compressed.js';
import { child, isDataset, isGroup, readNumbers } from './hdf5.js';
import { MAX_DEPTH, Variables } from './matlab.js';

const NUMERIC_CLASS = /^(double|single|logical|u?int\d+)$/;

/** Links may lead in circles. */
const MOST_ENTITIES = 2 ** 16;

function classOf({ attrs }: Group | Dataset): string {
  return String(attrs.MATLAB_class?.value);
}

function inClass(entity: Group | Dataset, numbers: { dtype: DType; values: HostArray }): typeof numbers {
  return classOf(entity) === 'logical'
    ? { dtype: 'bool', values: Uint8Array.from(numbers.values, (bit) => (bit ? 1 : 0)) }
    : numbers;
}

function readSparse(origin: Origin, group: Group): ArrayRecord {
  const indptr = readNumbers(origin, group, 'jc', true).values as Int32Array;
  const shape = origin.checkShape([Number(group.attrs.MATLAB_sparse.value), indptr.length - 1]);
  // A matrix of zeros has neither list.
  const isEmpty = !child(group, 'ir');
  const indices = isEmpty ? new Int32Array(0) : (readNumbers(origin, group, 'ir', true).values as Int32Array);
  const { dtype, values } = inClass(
    group,
    isEmpty ? { dtype: 'f64', values: new Float64Array(0) } : readNumbers(origin, group, 'data'),
  );
  return checkCompressed(origin, { kind: 'csc', shape, dtype, values, indptr, indices });
}

/** The axes are stored in reverse, and an array with no elements as a list of its sizes. */
function readDense(origin: Origin, group: Group, name: string, dataset: Dataset): ArrayRecord {
  const { shape, ...numbers } = readNumbers(origin, group, name);
  if (!dataset.attrs.MATLAB_empty)
    return { kind: 'dense', shape: shape.toReversed(), columnMajor: true, ...inClass(dataset, numbers) };
  const sizes = origin.checkShape([...numbers.values.subarray(0, 64)]);
  if (!sizes.includes(0)) throw origin.error(`${name} is marked empty, and is not.`);
  return { kind: 'dense', shape: sizes, dtype: 'f64', values: new Float64Array(0) };
}

export function readMatlab7(origin: Origin, root: Group): ArrayRecord {
  const found = new Variables(origin);
  let seen = 0;
  const search = (group: Group, prefix: string, depth: number): void => {
    for (const name of group.keys()) {
      if (++seen > MOST_ENTITIES) throw origin.error('it holds too many variables.');
      const [entity, path] = [group.get(name), prefix + name];
      if (isGroup(entity) && entity.attrs.MATLAB_sparse)
        found.add({ path, isSparse: true, read: () => readSparse(origin, entity) });
      else if (isGroup(entity) && classOf(entity) === 'struct' && depth < MAX_DEPTH)
        search(entity, `${path}.`, depth + 1);
      else if (isDataset(entity) && NUMERIC_CLASS.test(classOf(entity)))
        found.add({ path, isSparse: false, read: () => readDense(origin, group, name, entity) });
    }
  };
  search(root, '', 0);
  return found.choose().read();
}
