"""A·B. Each returns its product times x, which is enough to check it."""

from harness import measure


def with_scipy(A, B, x, threads):
    return {"time": measure(lambda: A @ B), "result": (A @ B) @ x}


def with_graphblas(A, B, x, threads):
    import graphblas

    graphblas.ss.config["nthreads"] = threads
    M, N = map(graphblas.io.from_scipy_sparse, (A, B))
    # Without a wait it may leave each row unsorted, which is its quickest.
    multiply = lambda: M.mxm(N).new()
    return {"time": measure(multiply), "result": graphblas.io.to_scipy_sparse(multiply()) @ x}


def with_cupy(A, B, x, threads):
    import cupy
    import cupyx.scipy.sparse

    M, N = map(cupyx.scipy.sparse.csr_matrix, (A, B))
    return {"time": measure(lambda: M @ N, cupy.cuda.Device().synchronize), "result": (M @ N) @ cupy.asarray(x)}
