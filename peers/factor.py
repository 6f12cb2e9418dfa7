"""Sparse direct solves."""

from harness import measure

# Column ordering with partial pivoting, which is the default; and the setting for a matrix with a usable diagonal.
SETTINGS = {
    "columns": {"permc_spec": "COLAMD"},
    "symmetric": {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.001, "options": {"SymmetricMode": True}},
}


def with_superlu(A, b, setting):
    """Times ordering, analysis and factorisation together. `fill` counts L and U, with the diagonal once."""
    from scipy.sparse.linalg import splu

    by_columns = A.tocsc()
    factors = splu(by_columns, **SETTINGS[setting])
    return {
        "time": measure(lambda: splu(by_columns, **SETTINGS[setting]), warm_up=False),
        "result": factors.solve(b),
        "fill": factors.L.nnz + factors.U.nnz - A.shape[0],
    }
