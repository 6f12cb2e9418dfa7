"""A + B, and the sums of rows or columns."""

from harness import measure


def add_with_scipy(A, B, x):
    return {"time": measure(lambda: A + B), "result": (A + B) @ x}


def sum_with_scipy(A, axis):
    return {"time": measure(lambda: A.sum(axis)), "result": A.sum(axis)}


def add_with_graphblas(A, B, x):
    import graphblas

    left, right = (graphblas.io.from_scipy_sparse(matrix) for matrix in (A, B))

    def add():
        return left.ewise_add(right, graphblas.binary.plus).new().wait()

    return {"time": measure(add), "result": graphblas.io.to_scipy_sparse(add()) @ x}


def sum_with_graphblas(A, axis):
    import graphblas

    matrix = graphblas.io.from_scipy_sparse(A)

    def total():
        return (matrix.reduce_rowwise if axis == 1 else matrix.reduce_columnwise)(graphblas.monoid.plus).new().wait()

    return {"time": measure(total), "result": total().to_dense(0)}
