"""A·A. Each returns its product times x, which is enough to check it."""

from harness import measure


def with_scipy(A, x, threads):
    return {"time": measure(lambda: A @ A), "result": (A @ A) @ x}


def with_graphblas(A, x, threads):
    import graphblas

    graphblas.ss.config["nthreads"] = threads
    M = graphblas.io.from_scipy_sparse(A)
    # Without a wait it may leave each row unsorted, which is its quickest.
    square = lambda: M.mxm(M).new()
    return {"time": measure(square), "result": graphblas.io.to_scipy_sparse(square()) @ x}


def with_cupy(A, x, threads):
    import cupy
    import cupyx.scipy.sparse

    M = cupyx.scipy.sparse.csr_matrix(A)
    return {"time": measure(lambda: M @ M, cupy.cuda.Device().synchronize), "result": (M @ M) @ cupy.asarray(x)}
