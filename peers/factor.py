"""Sparse direct solves. Each library is a class whose constructor orders, analyses and factors."""

import ctypes
import glob
import os
import sys
from time import perf_counter

from harness import measure


class SuperLu:
    """Column ordering with partial pivoting, which is its default. It cannot refactor."""

    settings = {"permc_spec": "COLAMD"}
    refactor = None

    def __init__(self, A):
        from scipy.sparse.linalg import splu

        self.factors = splu(A, **self.settings)
        self.solve = self.factors.solve

    def fill(self):
        return self.factors.L.nnz + self.factors.U.nnz - self.factors.shape[0]


class SymmetricSuperLu(SuperLu):
    settings = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.001, "options": {"SymmetricMode": True}}


class Cholmod:
    def __init__(self, A):
        from sksparse.cholmod import cho_factor

        self.factors = cho_factor(A)
        self.solve, self.refactor = self.factors.solve, lambda: self.factors.factorize(A)

    def fill(self):
        return 2 * self.factors.colcount.sum() - self.factors.N


class Umfpack:
    def __init__(self, A):
        self.factors = self.factor(A)
        self.solve, self.refactor = self.factors.solve, lambda: self.factors.factorize(A)

    def factor(self, A):
        from sksparse.umfpack import umf_factor

        return umf_factor(A)

    def fill(self):
        return self.factors.lnz + self.factors.unz - self.factors.shape[0]


class Klu(Umfpack):
    def factor(self, A):
        from sksparse.klu import klu_factor

        return klu_factor(A)

    def fill(self):
        return super().fill() + self.factors.nzoff


class Pardiso:
    """MKL's, from beside this Python, with its defaults and its parallel ordering."""

    MATRIX_TYPES = {"cholesky": (2, 4), "ldl": (-2, -4), "lu": (11, 13)}
    FACTOR_ANEW, FACTOR, SOLVE, RELEASE = 12, 22, 33, -1
    # Places in iparm, counted from 0.
    ORDERING, FILL, FROM_ZERO = 1, 17, 34

    def __init__(self, A, method):
        import numpy

        found = glob.glob(os.path.join(sys.prefix, "lib", "libmkl_rt.so*"))
        if not found:
            raise ImportError("No MKL")
        self.mkl, self.A, self.is_symmetric = ctypes.CDLL(found[0]), A, method != "lu"
        self.handle, self.iparm = numpy.zeros(64, "int64"), numpy.zeros(64, "int32")
        self.type = ctypes.byref(ctypes.c_int(self.MATRIX_TYPES[method][A.dtype.kind == "c"]))
        self.mkl.pardisoinit(self.handle.ctypes, self.type, self.iparm.ctypes)
        self.iparm[[self.ORDERING, self.FROM_ZERO]] = 3, 1
        self.run(self.FACTOR_ANEW)

    @staticmethod
    def prepare(A, method):
        """By rows; of a symmetric matrix the upper triangle, with every diagonal entry stored."""
        import numpy
        import scipy.sparse

        if method == "lu":
            return A
        upper, diagonal = scipy.sparse.triu(A).tocoo(), numpy.arange(A.shape[0], dtype="int32")
        places = (numpy.r_[upper.row, diagonal], numpy.r_[upper.col, diagonal])
        return scipy.sparse.csr_array((numpy.r_[upper.data, 0 * diagonal], places), shape=A.shape)

    def run(self, phase, b=None, x=None):
        A, error = self.A, ctypes.c_int()
        one, quiet, step, n = (ctypes.byref(ctypes.c_int(value)) for value in (1, 0, phase, A.shape[0]))
        lists = (A.data.ctypes, A.indptr.ctypes, A.indices.ctypes)
        sides = (None, None) if b is None else (b.ctypes, x.ctypes)
        settings = (None, one, self.iparm.ctypes, quiet)
        self.mkl.pardiso(self.handle.ctypes, one, one, self.type, step, n, *lists, *settings, *sides, ctypes.byref(error))
        if error.value:
            raise RuntimeError(f"PARDISO gave error {error.value}")
        return x

    def refactor(self):
        self.run(self.FACTOR)

    def solve(self, b):
        return self.run(self.SOLVE, b, b.copy())

    def fill(self):
        count = int(self.iparm[self.FILL])
        return 2 * count - self.A.shape[0] if self.is_symmetric else count

    def __del__(self):
        if hasattr(self, "iparm"):
            self.run(self.RELEASE)


BY_COLUMNS = {"splu": SuperLu, "splu symmetric": SymmetricSuperLu, "CHOLMOD": Cholmod, "UMFPACK": Umfpack, "KLU": Klu}


def with_library(A, b, library, method, seconds=None):
    """`time` covers ordering, analysis and factorisation. `fill` counts L and U, with the diagonal once.

    A library that takes over `seconds` has lost to another, and is timed only once.
    """
    if library == "PARDISO":
        prepared = Pardiso.prepare(A, method)
        factor = lambda: Pardiso(prepared, method)
    else:
        by_columns = A.tocsc()
        factor = lambda: BY_COLUMNS[library](by_columns)
    start = perf_counter()
    factors = factor()
    first = perf_counter() - start
    has_lost = seconds is not None and first > seconds
    return {
        "time": {"$": "timing", "samples": [1e6 * first]} if has_lost else measure(factor, warm_up=False),
        "refactor": measure(factors.refactor, samples=1 if has_lost else 3, warm_up=False) if factors.refactor else None,
        "solve": measure(lambda: factors.solve(b)),
        "result": factors.solve(b),
        "fill": factors.fill(),
    }


def klu_loop(A, b):
    """New values on the old pivots, and one solve."""
    factors = Klu(A.tocsc())

    def step():
        factors.refactor()
        return factors.solve(b)

    return {"time": measure(step), "result": step()}


def least_squares(A, b):
    from sksparse.spqr import spqr_solve

    by_columns = A.tocsc()
    call = lambda: spqr_solve(by_columns, b)
    return {"result": call(), "time": measure(call, samples=1, warm_up=False)}


def dense_lu(D, b, on_gpu):
    if on_gpu:
        import cupy
        from cupyx.scipy import linalg

        D, b, sync = cupy.asarray(D), cupy.asarray(b), cupy.cuda.Device().synchronize
    else:
        from scipy import linalg

        sync = lambda: None
    factor = lambda: linalg.lu_factor(D, check_finite=False)
    return {"time": measure(factor, sync), "result": linalg.lu_solve(factor(), b)}
