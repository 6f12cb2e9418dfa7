"""Triplets → CSR, and the transpose. Each returns its answer times x, which is far less to send than the answer."""

from harness import measure


def triplets_with_scipy(rows, cols, values, shape, x):
    import scipy.sparse

    coo = scipy.sparse.coo_array((values, (rows, cols)), shape=shape)
    return {"time": measure(coo.tocsr, samples=2, warm_up=False), "result": coo.tocsr() @ x}


def transpose_with_scipy(A, x):
    return {"time": measure(A.tocsc), "result": A.tocsc().T @ x}


def graphblas_product(matrix, x):
    import graphblas

    return graphblas.io.to_scipy_sparse(matrix, "csr") @ x


def triplets_with_graphblas(rows, cols, values, shape, x):
    import graphblas

    rows, cols = rows.astype("uint64"), cols.astype("uint64")

    def build():
        matrix = graphblas.Matrix.from_coo(rows, cols, values, nrows=shape[0], ncols=shape[1], dup_op="plus")
        matrix.wait()
        return matrix

    return {"time": measure(build, samples=2), "result": graphblas_product(build(), x)}


def transpose_with_graphblas(A, x):
    import graphblas

    matrix = graphblas.io.from_scipy_sparse(A)

    def turn():
        turned = matrix.T.new()
        turned.wait()
        return turned

    return {"time": measure(turn), "result": graphblas_product(turn(), x)}


def triplets_with_torch(rows, cols, values, shape, x, device):
    import torch

    rows, cols, values, x = (torch.from_numpy(array).to(device) for array in (rows, cols, values, x))
    indices = torch.stack([rows, cols]).long()

    def build():
        return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False).coalesce().to_sparse_csr()

    return {"time": measure(build, lambda: torch.cuda.synchronize(device)), "result": build() @ x}
