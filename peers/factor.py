"""Sparse direct solves."""

from time import perf_counter

from harness import measure

# Column ordering with partial pivoting, which is the default; and the setting for a matrix with a usable diagonal.
SETTINGS = {
    "columns": {"permc_spec": "COLAMD"},
    "symmetric": {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.001, "options": {"SymmetricMode": True}},
}


def with_superlu(A, b, setting, seconds=None):
    """Times ordering, analysis and factorisation together. `fill` counts L and U, with the diagonal once.

    A setting that takes over `seconds` has lost to another, and is timed only once.
    """
    from scipy.sparse.linalg import splu

    by_columns = A.tocsc()
    start = perf_counter()
    factors = splu(by_columns, **SETTINGS[setting])
    first = perf_counter() - start
    if seconds is not None and first > seconds:
        time = {"$": "timing", "samples": [1e6 * first]}
    else:
        time = measure(lambda: splu(by_columns, **SETTINGS[setting]), warm_up=False)
    return {"time": time, "result": factors.solve(b), "fill": factors.L.nnz + factors.U.nnz - A.shape[0]}
