"""Iterative solvers: SciPy's, CuPy's and PyAMG's. Each peer gives the norm of the residual that it leaves."""

from harness import measure


def cupy_cg(A, b, rtol, iterations, samples):
    """Plain CG if the diagonal is constant, and otherwise with Jacobi's preconditioner, the only one that CuPy has."""
    import inspect

    import cupy
    from cupyx.scipy.sparse import csr_matrix, diags
    from cupyx.scipy.sparse.linalg import cg

    A, b = csr_matrix(A), cupy.asarray(b)
    diagonal = A.diagonal()
    M = None if diagonal.min() == diagonal.max() else diags(1 / diagonal, format="csr")
    tolerance = {"rtol" if "rtol" in inspect.signature(cg).parameters else "tol": rtol, "atol": 0.0}
    cg(A, b, M=M, maxiter=3, **tolerance)
    found = {}
    run = lambda: found.update(x=cg(A, b, M=M, maxiter=iterations, **tolerance)[0])
    time = measure(run, cupy.cuda.Device().synchronize, samples, False)
    return {"time": time, "residual": float(cupy.linalg.norm(b - A @ found["x"]))}


def on_cpu(A, b, rtol, iterations, samples, method):
    """Whole solves, set-up included. Each method has the settings that suit it best here."""
    import scipy.sparse
    from numpy.linalg import norm
    from scipy.sparse import linalg

    A = scipy.sparse.csr_matrix(A)
    by_columns = A.tocsc() if method in ("splu", "spilu") else None
    if method in ("classical", "root-node"):
        import pyamg

    def splu():
        symmetric = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
        return linalg.splu(by_columns, **symmetric).solve(b)

    def spilu():
        M = linalg.LinearOperator(A.shape, linalg.spilu(by_columns, drop_tol=1e-4, fill_factor=10).solve)
        return linalg.gmres(A, b, M=M, rtol=rtol, restart=30, maxiter=10)[0]

    def root_node():
        levels = pyamg.rootnode_solver(A, strength="evolution", smooth=("energy", {"degree": 2}))
        return levels.solve(b, tol=rtol, accel="cg", maxiter=iterations)

    solvers = {
        "cg": lambda: linalg.cg(A, b, rtol=rtol, maxiter=iterations)[0],
        "splu": splu,
        "spilu": spilu,
        "classical": lambda: pyamg.ruge_stuben_solver(A).solve(b, tol=rtol, accel="cg", maxiter=iterations),
        "root-node": root_node,
    }
    found = {}
    time = measure(lambda: found.update(x=solvers[method]()), samples=samples, warm_up=False)
    return {"time": time, "residual": float(norm(b - A @ found["x"]))}
