"""Sparse matrices."""

import numpy as np
import pytest
import scipy.sparse
from cases import check, check_gradient

import tegula
from tegula.sparse import csr_matrix

RNG = np.random.default_rng(0)
# Two rows are empty, one is out of order, and one has a column twice.
DATA, INDICES, INDPTR = RNG.standard_normal(6), np.array([2, 0, 1, 1, 2, 0]), np.array([0, 0, 2, 5, 6, 6])
SCIPY = scipy.sparse.csr_array((DATA, INDICES, INDPTR), shape=(5, 3))
DENSE = SCIPY.toarray()


def sparse(data):
    return csr_matrix((data, INDICES, INDPTR), (5, 3))


def test_conversions(on):
    for source in SCIPY, SCIPY.tocoo(), DENSE, tegula.asarray(DENSE), csr_matrix(SCIPY):
        matrix = csr_matrix(source, device=on)
        assert (matrix.shape, matrix.dtype, matrix.device) == ((5, 3), tegula.float64, on)
        np.testing.assert_allclose(matrix.to_dense(), DENSE)
    ours, theirs = csr_matrix(DENSE, device=on).T, scipy.sparse.csr_array(DENSE.T)
    for part in "data", "indices", "indptr":
        np.testing.assert_array_equal(getattr(ours, part), getattr(theirs, part))
    assert repr(ours.to_device("cpu")) == "Csr(shape=(3, 5), nnz=5, dtype=float64, device='cpu')"
    check_gradient(lambda data: csr_matrix(sparse(data).T.to_dense()).data, DATA, device=on)


@pytest.mark.parametrize("shape", [(3,), (3, 4), (2, 3, 4), (3, 0)], ids=str)
def test_products(on, shape):
    x, layouts = RNG.standard_normal(shape), len(shape) == 2
    check(lambda data, x: sparse(data) @ x, lambda _, x: DENSE @ x, DATA, x, device=on, layouts=layouts)
    check_gradient(lambda data, x: sparse(data) @ x, DATA, x, device=on)
    x = RNG.standard_normal((*shape[1:], 5))
    check(lambda data, x: x @ sparse(data), lambda _, x: x @ DENSE, DATA, x, device=on, layouts=layouts)
    check_gradient(lambda data, x: x @ sparse(data), DATA, x, device=on)


def test_second_derivatives(on):
    def slopes(data, x):
        data, x = (each if each.requires_grad else tegula.asarray(each, requires_grad=True) for each in (data, x))
        return tegula.grad(tegula.sum(tegula.square(sparse(data) @ x)), [data, x])

    check_gradient(slopes, DATA, RNG.standard_normal((3, 4)), device=on)


@pytest.mark.parametrize("own, other", [("float16", "float16"), ("int8", "int32"), ("bool", "float32")])
def test_other_types(on, own, other):
    matrix, x = (DENSE * 9).astype(own), np.arange(6).reshape(3, 2).astype(other)
    check(lambda matrix, x: csr_matrix(matrix) @ x, np.matmul, matrix, x, device=on, layouts=False)


@pytest.mark.parametrize("shape", [(2, 3), (0, 3), (2, 0)], ids=str)
def test_no_stored_elements(on, shape):
    def everything(matrix, right, left):
        return csr_matrix(matrix) @ right, left @ csr_matrix(matrix), csr_matrix(matrix).T.to_dense()

    arrays = np.zeros(shape), np.ones((shape[1], 2)), np.ones(shape[0])
    check(everything, lambda m, right, left: (m @ right, left @ m, m.T), *arrays, device=on, layouts=False)
    check_gradient(lambda *dense: everything(tegula.asarray(arrays[0], device=on), *dense), *arrays[1:], device=on)


def test_scaling(on):
    def scaled(data, factors):
        return (-(2 * sparse(data) / 4) * factors).to_dense()

    check(scaled, lambda _, factors: -DENSE / 2 * factors, DATA, DENSE[2] + 1, device=on, layouts=False)
    check_gradient(scaled, DATA, DENSE[2] + 1, device=on)


def test_gradients_cost_what_is_stored():
    """One row is full, so a gradient that ran each row for as long as the longest would take 10¹² steps."""
    size = 10**6
    data, x = tegula.asarray(np.ones(size), requires_grad=True), tegula.asarray(np.ones(size), requires_grad=True)
    matrix = csr_matrix((data, np.arange(size), np.minimum(np.arange(size + 1), 1) * size), (size, size))
    tegula.sum(matrix @ x).backward()
    assert float(tegula.sum(data.grad)) == float(tegula.sum(x.grad)) == size


def test_numpy_operands_traces_and_later_changes(on):
    indices = INDICES.copy()
    matrix, x = csr_matrix((DATA, tegula.from_dlpack(indices), INDPTR), (5, 3), device=on), DENSE[2]
    indices[:] = 99
    np.testing.assert_allclose(np.ones(5) @ matrix, DENSE.sum(0))
    np.testing.assert_allclose(tegula.trace(lambda x: matrix @ x, x, device=on)(x), DENSE @ x)


def test_a_user_may_replace_the_product():
    entry = tegula.register("matmul", layout="csr")(lambda matrix, x: 2 * (matrix.to_dense() @ x))
    try:
        np.testing.assert_allclose(sparse(DATA) @ DENSE[2], 2 * DENSE @ DENSE[2])
    finally:
        entry.remove()


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda: csr_matrix((DATA, INDICES, INDPTR)), ValueError, "need a shape"),
        (lambda: csr_matrix((DATA, INDICES, INDPTR), (4, 3)), ValueError, "offsets need the shape"),
        (lambda: csr_matrix((DATA, INDICES, INDPTR), (5, 2)), ValueError, "less than 2"),
        (lambda: csr_matrix((DATA[1:], INDICES, INDPTR), (5, 3)), ValueError, "of one length"),
        (lambda: csr_matrix((DATA, DATA, INDPTR), (5, 3)), TypeError, "needs integers"),
        (lambda: csr_matrix((DATA, INDICES, [1, 6]), (1, 3)), ValueError, "first offset"),
        (lambda: csr_matrix((DATA, INDICES, [0, 5]), (1, 3)), ValueError, "last offset must be 6"),
        (lambda: csr_matrix((DATA, INDICES, [0, 7, 6]), (2, 3)), ValueError, "cannot fall"),
        (lambda: csr_matrix(DATA), ValueError, "two axes"),
        (lambda: sparse(DATA) @ DATA, ValueError, "do not make a product"),
        (lambda: sparse(DATA) @ sparse(DATA), TypeError, "only one operand"),
        (lambda: tegula.exp(sparse(DATA)), TypeError, "takes no sparse matrix"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action()
