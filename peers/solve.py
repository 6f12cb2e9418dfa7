"""Poisson's equation on a square grid, by the five-point stencil. Each peer builds the matrix and checks its own answer."""

from time import perf_counter

from harness import measure


def poisson(side):
    import scipy.sparse

    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line, format="csr")


def iterations_with_cupy(side, b, iterations, samples):
    """A fixed number of CG iterations from zero, and the norm of the residual that they leave."""
    import inspect

    import cupy
    import cupyx.scipy.sparse
    from cupyx.scipy.sparse.linalg import cg

    A, b = cupyx.scipy.sparse.csr_matrix(poisson(side).astype(b.dtype)), cupy.asarray(b)
    never = {"rtol" if "rtol" in inspect.signature(cg).parameters else "tol": 0.0, "atol": 0.0}
    run = lambda: cg(A, b, maxiter=iterations, **never)[0]
    residual = float(cupy.linalg.norm(b - A @ run()))
    return {"time": measure(run, cupy.cuda.Device().synchronize, samples, False), "residual": residual}


def iterations_with_scipy(side, b, iterations, samples):
    from numpy.linalg import norm
    from scipy.sparse.linalg import cg

    A = poisson(side).astype(b.dtype)
    run = lambda: cg(A, b, rtol=0.0, maxiter=iterations)[0]
    residual = float(norm(b - A @ run()))
    return {"time": measure(run, samples=samples, warm_up=False), "residual": residual}


def solve_with_scipy(side, b, rtol, method, seconds=None):
    """One timed solve, which takes seconds. SuperLU gets the ordering and the mode that suit a definite matrix.

    CG is given up after `seconds`.
    """
    from numpy.linalg import norm
    from scipy.sparse.linalg import cg, splu

    A = poisson(side)
    by_columns = A.tocsc()
    symmetric = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    start = perf_counter()

    def watch(_):
        if seconds is not None and perf_counter() - start > seconds:
            raise TimeoutError("it had not converged in the time that splu took")

    solvers = {"cg": lambda: cg(A, b, rtol=rtol, callback=watch)[0], "splu": lambda: splu(by_columns, **symmetric).solve(b)}
    found = {}
    time = measure(lambda: found.update(x=solvers[method]()), samples=1, warm_up=False)
    return {"time": time, "residual": float(norm(b - A @ found["x"]))}
