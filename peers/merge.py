"""The sum of many matrices. Each library is timed in every way that might be its best, and the quickest counts."""

import operator
import statistics

from harness import measure

# The GPU libraries' two-way sums are left out past this: with a row of 900,000, a run with them did not finish in 19 s.
LONGEST_GPU_ROW = 10**5


def has_long_row(arrays):
    return any((array.indptr[1:] - array.indptr[:-1]).max() > LONGEST_GPU_ROW for array in arrays)


def in_pairs(add, items):
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return add(in_pairs(add, items[:half]), in_pairs(add, items[half:]))


def quickest(ways, sync=lambda: None):
    """The time and the answer of the quickest way. One that is over ten times behind is run only twice."""
    best = None
    for way in ways:
        timing = measure(way, sync, samples=1)
        if best is None or min(timing["samples"]) < 10 * best[0]:
            timing = measure(way, sync, warm_up=False)
        median = statistics.median(timing["samples"])
        if best is None or median < best[0]:
            best = (median, timing, way)
    return best[1], best[2]()


def with_scipy(arrays):
    time, total = quickest([lambda: in_pairs(operator.add, arrays)])
    return {"time": time, "nnz": total.nnz, "result": total.sum(1)}


def with_graphblas(arrays):
    import graphblas

    matrices = [graphblas.io.from_scipy_sparse(array) for array in arrays]

    def add(left, right):
        return left.ewise_add(right, graphblas.binary.plus).new()

    time, total = quickest([lambda: in_pairs(add, matrices).wait()])
    return {"time": time, "nnz": total.nvals, "result": total.reduce_rowwise().new().to_dense(0)}


def with_cupy(arrays):
    if has_long_row(arrays):
        raise ValueError("it is not timed on rows as long as the skewed set's")
    import cupy
    import cupyx.scipy.sparse

    def upload(array):
        lists = tuple(cupy.asarray(part) for part in (array.data, array.indices, array.indptr))
        return cupyx.scipy.sparse.csr_matrix(lists, shape=array.shape)

    matrices = [upload(array) for array in arrays]
    time, total = quickest([lambda: in_pairs(operator.add, matrices)], cupy.cuda.Device().synchronize)
    return {"time": time, "nnz": total.nnz, "result": total.get().sum(1).A1}


def with_torch(arrays):
    import torch

    def upload(array):
        lists = (torch.from_numpy(part).cuda() for part in (array.indptr, array.indices, array.data))
        return torch.sparse_csr_tensor(*lists, size=array.shape)

    matrices = [upload(array) for array in arrays]
    listed = [matrix.to_sparse_coo() for matrix in matrices]
    indices, values = torch.cat([one.indices() for one in listed], 1), torch.cat([one.values() for one in listed])
    ways = [lambda: torch.sparse_coo_tensor(indices, values, arrays[0].shape).coalesce()]
    if not has_long_row(arrays):
        ways.append(lambda: in_pairs(operator.add, matrices))
    time, total = quickest(ways, torch.cuda.synchronize)
    total = total.to_sparse_coo()
    sums = torch.zeros(total.shape[0], dtype=total.dtype, device="cuda").index_add_(0, total.indices()[0], total.values())
    return {"time": time, "nnz": total.values().numel(), "result": sums}
