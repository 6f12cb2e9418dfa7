"""MTTKRP as it is done without a tensor library: unfold, and multiply by the Khatri-Rao product."""

from harness import measure


def unfold(tensor, compact):
    """Mode 0 as rows. If `compact`, the columns are only the (j, k) that occur, which are returned too."""
    import numpy
    import scipy.sparse

    (i, j, k), (rows, middle, last) = tensor["coords"], tensor["shape"]
    columns, width, pairs = j.astype("int64") * last + k, middle * last, None
    if compact:
        used, columns = numpy.unique(columns, return_inverse=True)
        width, pairs = len(used), divmod(used, last)
    return scipy.sparse.csr_array((tensor["values"], (i, columns)), shape=(rows, width)), pairs


def with_scipy(tensor, B, C):
    """The unfolding is made beforehand, and has only the columns that it needs if those are under half."""
    matrix, pairs = unfold(tensor, 2 * len(tensor["values"]) < len(B) * len(C))

    def multiply():
        return matrix @ (B[pairs[0]] * C[pairs[1]] if pairs else (B[:, None] * C[None]).reshape(-1, B.shape[1]))

    return {"time": measure(multiply), "result": multiply()}
