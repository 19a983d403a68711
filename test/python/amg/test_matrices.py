"""The matrices and vectors that a solve takes, and those that it refuses."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from systems import assert_solves, convection, noise

import tegula
from tegula import amg

FORMATS = ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"]
INDICES = {"coo": ("row", "col"), "dia": ("offsets",), "dok": (), "lil": ()}

# It is not symmetric, so that a transposition shows, and every type holds its entries.
A = convection(14, peclet=2)
B = noise(A)


@pytest.fixture(scope="module")
def expected():
    return assert_solves(A, B).x


def with_width(matrix, width):
    """SciPy's constructors would choose the width themselves."""
    if matrix.format == "coo":
        matrix.coords = tuple(indices.astype(width) for indices in matrix.coords)
    else:
        for field in INDICES.get(matrix.format, ("indptr", "indices")):
            setattr(matrix, field, getattr(matrix, field).astype(width))
    return matrix


@pytest.mark.parametrize("width", [np.int32, np.int64])
@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format(format, kind, width, expected):
    matrix = with_width(getattr(sp, f"{format}_{kind}")(A, copy=True), width)
    assert_allclose(assert_solves(matrix, B).x, expected, atol=1e-7)


@pytest.mark.parametrize("widths", [(np.int64, np.int32), (np.int32, np.int64), (np.uint16, np.uint8), (">i4", ">i8")])
def test_mixed_and_unusual_widths(widths, expected):
    matrix = A.copy()
    matrix.indptr, matrix.indices = A.indptr.astype(widths[0]), A.indices.astype(widths[1])
    assert_array_equal(amg.solve(matrix, B).x, expected)


@pytest.mark.parametrize("blocksize", [(2, 2), (7, 7), (4, 2)])
def test_blocks(blocksize):
    assert_solves(A.tobsr(blocksize), B, within=30)


def test_dense_matrices_and_tegula_s_own(expected):
    for matrix in (A.toarray(), np.asfortranarray(A.toarray()), A.toarray().tolist(), tegula.sparse.csr_matrix(A)):
        assert_allclose(amg.solve(matrix, B).x, expected, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, np.longdouble])
def test_other_values_are_solved_in_float64(dtype, expected):
    assert_array_equal(amg.solve(A.astype(dtype), B).x, expected)


def test_float32_is_kept_only_if_all_is_float32():
    single, b = A.astype(np.float32), B.astype(np.float32)
    assert assert_solves(single, b).x.dtype == amg.Solver(single).dtype == np.float32
    assert assert_solves(A, b).x.dtype == assert_solves(single, b, dtype="float64").x.dtype == np.float64


def test_unsorted_and_duplicate_entries(rng, expected):
    rows = np.repeat(np.arange(A.shape[0]), 2 * np.diff(A.indptr))
    order = np.lexsort((rng.random(len(rows)), rows))
    values, columns = np.repeat(A.data, 2)[order] / 2, np.repeat(A.indices, 2)[order]
    messy = sp.csr_matrix((values.copy(), columns.copy(), 2 * A.indptr), shape=A.shape)
    for matrix in (messy, sp.coo_matrix((values, (rows, columns)))):
        assert_array_equal(amg.solve(matrix, B).x, expected)
    assert_array_equal(messy.indices, columns)
    assert_array_equal(messy.data, values)


def test_duplicates_are_not_added_in_a_narrow_type():
    matrix = sp.coo_matrix((np.array([100, 100], np.int8), ([0, 0], [0, 0])))
    assert amg.solve(matrix, [400]).x == pytest.approx([2])


def test_stored_zeros_and_room_to_spare(rng, expected):
    zeros = rng.integers(A.shape[0], size=(2, 300))
    places = np.hstack([A.tocoo().coords, zeros])
    assert_solves(sp.coo_matrix((np.append(A.data, np.zeros(300)), tuple(places))).tocsr(), B, within=15)
    roomy = A.copy()
    roomy.data, roomy.indices = np.append(A.data, np.nan), np.append(A.indices, np.int32(-7))
    assert_array_equal(amg.solve(roomy, B).x, expected)


def test_the_matrix_is_copied(expected):
    solver = amg.Solver(matrix := A.copy())
    matrix.data[:] = np.nan
    assert_array_equal(solver.solve(B).x, expected)


def test_vectors_of_any_layout_are_read_and_left_alone(expected):
    frozen = B.copy()
    frozen.flags.writeable = False
    for b in (frozen, B.tolist(), np.repeat(B, 3)[::3], B[::-1].copy()[::-1], B.astype(">f8"), tegula.asarray(B)):
        assert_array_equal(amg.solve(A, b).x, expected)
    guess = np.ones(len(B))
    assert_solves(A, frozen, x0=guess)
    assert (guess == 1).all()


def broken(format, field, place, value):
    matrix = A.asformat(format, copy=True)
    getattr(matrix, field).flat[place] = value
    return matrix


@pytest.mark.parametrize("format", ["bsr", "coo", "csc", "csr", "dia"])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_value_that_is_not_finite(format, value):
    with pytest.raises(ValueError, match=r"(?i)row \d+.*(nan|inf)|(nan|inf).*row \d+"):
        amg.solve(broken(format, "data", 20, value), B)


@pytest.mark.parametrize(
    ("format", "field"), [("csr", "indices"), ("csc", "indices"), ("bsr", "indices"), ("coo", "row"), ("coo", "col")]
)
@pytest.mark.parametrize("index", [-1, 196, 2**31 - 1])
def test_an_index_out_of_range(format, field, index):
    with pytest.raises(ValueError, match=rf"(row|column) {index}\b"):
        amg.solve(broken(format, field, 20, index), B)


def test_a_wide_index_does_not_wrap_into_range():
    matrix = with_width(A.copy(), np.int64)
    matrix.indices[20] += 2**32
    with pytest.raises(ValueError, match=str(matrix.indices[20])):
        amg.solve(matrix, B)


@pytest.mark.parametrize("format", ["bsr", "csc", "csr"])
@pytest.mark.parametrize(("place", "start"), [(0, 1), (5, 0), (5, -3), (5, 10**6), (-1, 10**6)])
def test_bad_starts(format, place, start):
    with pytest.raises(ValueError, match="start|indptr|end"):
        amg.solve(broken(format, "indptr", place, start), B)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("amg.solve(A[:, :-1], B)", ValueError, r"must be square, but has the shape \(196, 195\)"),
        ("amg.solve(B, B)", ValueError, r"must be square, but has the shape \(196,\)"),
        ("amg.solve(sp.coo_array(B), B)", ValueError, "must be square"),
        ("amg.solve(A * 1j, B)", TypeError, "complex systems are not supported"),
        ("amg.solve(A, B * 1j)", TypeError, "b is complex128"),
        ("amg.solve(sp.linalg.aslinearoperator(A), B)", TypeError, "real numbers, not MatrixLinearOperator"),
        ("amg.solve('a.mtx', B)", TypeError, "real numbers, not str"),
        ("amg.solve(A, B[1:])", ValueError, r"b has the shape \(195,\), but the matrix needs \(196,\)"),
        ("amg.solve(A, B, x0=noise(A, 2))", ValueError, r"x0 has the shape \(196, 2\)"),
        ("amg.solve(A, np.append(B[1:], np.nan))", ValueError, r"b\[195\] is nan"),
        ("amg.solve(A, B, x0=np.append(np.inf, B[1:]))", ValueError, r"x0\[0\] is inf"),
        ("amg.solve(A, B, near_nullspace=noise(A, 2).T)", ValueError, "near_nullspace has the shape"),
        ("amg.solve(A, B, near_nullspace=noise(A, 2) * np.nan)", ValueError, r"near_nullspace\[0, 0\] is nan"),
        ("amg.solve(A, B, near_nullspace=noise(A, 0))", ValueError, "near_nullspace has no columns"),
        ("amg.solve(A, B, rtol=-1)", ValueError, "rtol must be at least 0"),
        ("amg.solve(A, B, atol='0')", TypeError, "atol must be a number"),
        ("amg.solve(A, B, maxiter=-1)", ValueError, "maxiter must be from 0"),
        ("amg.solve(A, B, dtype=np.float16)", ValueError, "dtype must be float32 or float64"),
        ("amg.solve(A, B, device='tpu')", ValueError, "tpu"),
    ],
)
def test_bad_arguments(source, error, message):
    with pytest.raises(error, match=message):
        eval(source)
