"""The everyday calls of SciPy or CuPy. The suite sends its inputs once, and then an expression for each call."""

import functools
from time import perf_counter

import numpy
import scipy.io
import scipy.sparse

from harness import measure

# Microseconds.
LONG_CALL = 2e6

names = {}


def keep(on_gpu, **inputs):
    if on_gpu:
        import cupy as np
        import cupyx.scipy.sparse as sp
        import cupyx.scipy.sparse.csgraph as graph
        import cupyx.scipy.sparse.linalg as la
    else:
        import numpy as np
        import scipy.sparse as sp
        import scipy.sparse.csgraph as graph
        import scipy.sparse.linalg as la

    def placed(value):
        if scipy.sparse.issparse(value):
            return sp.csr_matrix(value)
        return np.asarray(value) if isinstance(value, numpy.ndarray) else value

    def like(A, values):
        return sp.csr_matrix((values, A.indices, A.indptr), shape=A.shape)

    def pruned(A):
        A.eliminate_zeros()
        return A

    def softmax(X):
        powers = np.exp(X - X.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    def sampled(A, X):
        entries = A.tocoo()
        return like(A, A.data * np.einsum("ij,ij->i", X[entries.row], X[entries.col]))

    def best(scores, k):
        rows = zip(scores.indptr[:-1].tolist(), scores.indptr[1:].tolist())
        return [np.sort(scores.data[begin:end])[-k:] for begin, end in rows]

    def triangles(A):
        lower = (sp.tril(A + A.T, -1, format="csr") != 0).astype(A.dtype)
        return (lower @ lower).multiply(lower).sum()

    time.cache_clear()
    prepared.cache_clear()
    names.clear()
    names.update(globals(), np=np, sp=sp, la=la, graph=graph, rng=np.random.default_rng(1))
    names.update({function.__name__: function for function in (like, pruned, softmax, sampled, best, triangles)})
    names.update({name: placed(value) for name, value in inputs.items()})
    names["on_gpu"] = on_gpu
    names["flat"] = lambda array: np.asarray(array).ravel()
    names["sync"] = np.cuda.Device().synchronize if on_gpu else lambda: None


def host(array):
    return array.get() if hasattr(array, "get") else array


def digest(result):
    """The sum of the finite numbers' sizes."""
    if isinstance(result, tuple) or (isinstance(result, list) and not isinstance(result[0], list)):
        return sum(map(digest, result))
    result = host(result)
    sizes = numpy.abs(result.tocsr().data if scipy.sparse.issparse(result) else numpy.asarray(result) * 1.0)
    return float(numpy.sum(sizes, where=numpy.isfinite(sizes), dtype="float64"))


@functools.cache
def prepared(expression):
    return expression and eval(expression, names)


@functools.cache
def time(peer, budget, slow, prepares=None):
    """A call that takes `slow` microseconds is made twice, or on a CPU just once if it dwarfs any warming up."""
    names["ready"] = prepared(prepares)
    call, sync = eval(f"lambda: {peer}", names), names["sync"]

    def once():
        sync()
        start = perf_counter()
        result = call()
        sync()
        return result, 1e6 * (perf_counter() - start)

    result, quickest = once()
    answer = digest(result)
    del result
    # On a GPU, a first call of any length may have gone to compiling.
    if slow <= quickest and (quickest < LONG_CALL or names["on_gpu"]):
        quickest = min(quickest, once()[1])
    if quickest >= slow:
        return {"result": answer, "time": {"$": "timing", "samples": [quickest]}}
    return {"result": answer, "time": measure(call, sync, warm_up=False, budget=budget)}


def write_mat(path):
    scipy.io.savemat(path, {"A": names["A"]})


def read_mat(path):
    return scipy.io.loadmat(path)["A"]


def write_h5ad(path):
    import h5py

    A = names["A"]
    with h5py.File(path, "w") as file:
        group = file.create_group("X")
        group.update(data=A.data, indices=A.indices, indptr=A.indptr)
        group.attrs.update({"encoding-type": "csr_matrix", "shape": A.shape})


def read_h5ad(path):
    import h5py

    with h5py.File(path) as file:
        X = file["X"]
        return scipy.sparse.csr_array((X["data"][:], X["indices"][:], X["indptr"][:]), shape=tuple(X.attrs["shape"]))
