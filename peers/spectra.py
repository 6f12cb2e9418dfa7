"""A few eigenvalues or singular values, and the exponential, by SciPy or CuPy."""

from harness import measure


def with_library(library, work, A, b, k, rtol, least):
    """The values, ascending, or for `expmMultiply` e^A·b. `least` is the size of the least value that is wanted."""
    import numpy

    on_gpu = library == "CuPy"
    if on_gpu:
        import cupy
        from cupyx.scipy.sparse import csr_matrix, linalg

        A, sync, fetch = csr_matrix(A), cupy.cuda.Device().synchronize, cupy.asnumpy
    else:
        from scipy.sparse import linalg

        sync, fetch = lambda: None, numpy.asarray

    # SciPy squares the tolerance of svds, and CuPy's tolerances are absolute.
    calls = {
        "eigsh": lambda: linalg.eigsh(A, k, which="LA", tol=rtol * least if on_gpu else rtol)[0],
        "svds": lambda: linalg.svds(A, k, tol=rtol * least**2 if on_gpu else rtol**0.5)[1],
        "expmMultiply": lambda: linalg.expm_multiply(A, b),
    }
    found = {}
    time = measure(lambda: found.update(result=calls[work]()), sync, 2 if on_gpu else 1, on_gpu)
    result = fetch(found["result"])
    return {"time": time, "result": result if work == "expmMultiply" else numpy.sort(result)}
