"""Reading Matrix Market."""

from harness import measure


def with_scipy(path, threads):
    """`mmread` alone is timed, though it leaves the entries unsorted, in COO."""
    import scipy.io
    import scipy.io._fast_matrix_market as reader

    reader.PARALLELISM = threads
    return {"time": measure(lambda: scipy.io.mmread(path)), "result": scipy.io.mmread(path)}
