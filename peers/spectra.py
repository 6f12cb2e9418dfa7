"""A few eigenvalues or singular values, and the exponential, by SciPy or CuPy."""

from harness import measure


def with_library(library, work, A, b, k, rtol):
    """The values, ascending, or for `expmMultiply` e^A·b."""
    import numpy

    if library == "CuPy":
        import cupy
        from cupyx.scipy.sparse import csr_matrix, linalg

        A, sync, fetch = csr_matrix(A), cupy.cuda.Device().synchronize, cupy.asnumpy
    else:
        from scipy.sparse import linalg

        sync, fetch = lambda: None, numpy.asarray

    # SciPy squares the tolerance of svds, and CuPy's tolerances are absolute.
    unit = float(abs(A).max()) if library == "CuPy" else 1
    calls = {
        "eigsh": lambda: linalg.eigsh(A, k, which="LA", tol=rtol * unit)[0],
        "svds": lambda: linalg.svds(A, k, tol=rtol * unit**2 if library == "CuPy" else rtol**0.5)[1],
        "expmMultiply": lambda: linalg.expm_multiply(A, b),
    }
    found = {}
    time = measure(lambda: found.update(result=calls[work]()), sync, 2, library == "CuPy")
    result = fetch(found["result"])
    return {"time": time, "result": result if work == "expmMultiply" else numpy.sort(result)}
