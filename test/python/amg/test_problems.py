"""The default solver on the problems that people bring, with bounds on its iterations."""

import functools
import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from pyamg import gallery
from systems import assert_honest, assert_solves, convection, line, neumann, noise, on_grid, poisson, shifted

from tegula import amg

EXAMPLES = ["airfoil", "bar", "knot", "local_disc_galerkin_diffusion", "recirc_flow", "unit_cube", "unit_square"]


def laplacian(first, second, weights, size):
    """Of the graph with an edge between each `first` and `second`."""
    edges = sp.coo_matrix((weights * (first != second), (first, second)), shape=(size, size)).tocsr()
    edges += edges.T
    return (sp.diags(edges @ np.ones(size)) - edges).tocsr()


def diffusion(conductivity):
    """Finite volumes with harmonic means on the faces, held at 0 on one side."""
    cells, values = np.arange(conductivity.size).reshape(conductivity.shape), conductivity.ravel()
    first, second = (
        np.concatenate([np.delete(cells, end, axis).ravel() for axis in range(cells.ndim)]) for end in (-1, 0)
    )
    wall = np.where(np.isin(cells.ravel(), cells[0]), 2 * values, 0)
    return (laplacian(first, second, 2 / (1 / values[first] + 1 / values[second]), cells.size) + sp.diags(wall)).tocsr()


def vortex(size, peclet):
    """Upwind differences for a flow that goes round in circles."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, size)] * 2, indexing="ij")
    A, one = poisson(size, size), sp.identity(size)
    for speed, along in ((y * (1 - x**2), lambda d: sp.kron(one, d)), (x * (y**2 - 1), lambda d: sp.kron(d, one))):
        forward, backward = (sp.diags(peclet * np.maximum(sign * speed.ravel(), 0)) for sign in (1, -1))
        A += forward @ along(line(size, -1.0, 1.0, 0.0)) + backward @ along(line(size, 0.0, 1.0, -1.0))
    return A.tocsr()


def elastic_block(*cells, ratio=0.3):
    """The stiffness of trilinear cubes with one face clamped, and the six rigid motions."""
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    shear, lame = 1 / (2 + 2 * ratio), ratio / ((1 + ratio) * (1 - 2 * ratio))
    element = np.zeros((8, 3, 8, 3))
    for point in 0.5 + (corners - 0.5) / np.sqrt(3):
        factors = np.where(corners, point, 1 - point)
        slopes = (2 * corners - 1) * factors.prod(axis=1, keepdims=True) / factors
        element += lame * np.einsum("ai,bj->aibj", slopes, slopes) + shear * np.einsum("aj,bi->aibj", slopes, slopes)
        element += shear * np.einsum("ak,bk,ij->aibj", slopes, slopes, np.eye(3))
    shape = np.add(cells, 1)
    nodes = np.ravel_multi_index((np.indices(cells).reshape(3, -1, 1) + corners.T[:, None]), shape)
    unknowns = (3 * nodes[..., None] + np.arange(3)).reshape(-1, 24)
    rows, columns, values = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None], element.reshape(24, 24) / 8)
    A = sp.coo_matrix((values.ravel(), (rows.ravel(), columns.ravel()))).tocsr()
    places = np.indices(shape).reshape(3, -1).T
    motions = [np.tile(axis, len(places)) for axis in np.eye(3)] + [
        np.cross(axis, places).ravel() for axis in np.eye(3)
    ]
    clamped = 3 * shape[1] * shape[2]
    return A[clamped:, clamped:], np.transpose(motions)[clamped:]


@functools.cache
def example(name):
    loaded = gallery.load_example(name)
    return loaded["A"], loaded["B"]


@pytest.mark.parametrize("has_modes", [False, True])
@pytest.mark.parametrize("name", EXAMPLES)
def test_pyamg_s_examples(name, has_modes):
    A, modes = example(name)
    # The unit square has only Neumann boundaries, so not every right-hand side has a solution.
    b = A @ noise(A) if name == "unit_square" else noise(A)
    assert_solves(A, b, near_nullspace=modes if has_modes else None, within=100)


def test_pyamg_s_other_problems():
    advection, b = gallery.advection_2d((50, 50), theta=np.pi / 5)
    assert_solves(advection, b, within=30)
    assert_solves(gallery.poisson((40, 40), type="FE"), within=15)
    for kind in ("FE", "FD"):
        stencil = gallery.diffusion_stencil_2d(epsilon=0.01, theta=np.pi / 8, type=kind)
        assert_solves(gallery.stencil_grid(stencil, (60, 60)), within=40)


def test_the_iterations_hardly_grow_with_the_grid():
    small = assert_solves(poisson(50, 50), within=15)
    assert_solves(poisson(400, 400), within=1.5 * small.iterations)


@pytest.mark.parametrize("sizes", [(5000,), (3, 2000), (24, 22, 20)], ids=str)
def test_poisson(sizes):
    assert_solves(poisson(*sizes), within=16)


@pytest.mark.parametrize("sizes", [(3000,), (120, 100), (20, 22, 18)], ids=str)
def test_only_neumann_boundaries(sizes):
    b = noise(A := neumann(*sizes))
    assert_solves(A, b - b.mean(), within=20)


def test_separate_bodies_with_only_neumann_boundaries():
    A = sp.block_diag([neumann(40, 40), 1e3 * neumann(30, 20), neumann(5, 4), neumann(2)], format="csr")
    assert_solves(A, A @ noise(A), within=20)


@pytest.mark.parametrize("ratio", [1e-2, 1e-6])
def test_anisotropy(ratio):
    assert_solves(on_grid(line(100), ratio * line(90)), within=20)


@pytest.mark.parametrize("shape", [(96, 96), (24, 24, 24)], ids=str)
def test_coefficients_that_jump(shape, rng):
    patches = np.kron(10 ** rng.uniform(-3, 3, np.floor_divide(shape, 6)), np.ones((6,) * len(shape)))
    assert_solves(diffusion(patches), within=25)
    assert_solves(diffusion(np.exp(3 * rng.standard_normal(shape))), rtol=1e-7, within=30)


@pytest.mark.parametrize("peclet", [0.1, 10, 1e4])
def test_convection(peclet):
    assert_solves(convection(100, peclet), within=20)
    assert_solves(vortex(100, peclet), within=40)


@pytest.mark.parametrize("scale", [1, -1e-6, 1e9])
def test_dirichlet_rows_that_are_left_in(scale):
    """Their columns stay too, so the matrix is not symmetric. Nor need their diagonals be like the others."""
    is_inside = np.pad(np.ones((78, 78)), 1).ravel()
    A = (scale * sp.diags(is_inside) @ poisson(80, 80) + sp.diags(1 - is_inside)).tocsr()
    assert_solves(A, A @ noise(A), within=20)


def test_unknowns_that_no_equation_has():
    A = sp.block_diag([poisson(50, 50), sp.csr_matrix((30, 30))], format="csr")
    assert_solves(A, A @ noise(A), within=15)


def test_equations_in_different_units(rng):
    factors = rng.choice([-1, 1], 3600) * 10 ** rng.uniform(-3, 3, 3600)
    A = sp.diags(factors) @ poisson(60, 60)
    assert_solves(A, within=15)
    solver = amg.Solver(A)
    solver.update(changed := sp.diags(factors[::-1]) @ shifted(poisson(60, 60), 0.01))
    assert_honest(changed, b := noise(A), result := solver.solve(b))
    assert result.converged and result.iterations <= 15


def test_jumps_in_a_matrix_that_was_divided_by_its_diagonal(rng):
    A = diffusion(np.kron(10 ** rng.uniform(-2, 2, (10, 10)), np.ones((10, 10))))
    assert_solves(sp.diags(1 / A.diagonal()) @ A, within=20)


@pytest.mark.parametrize(("stabilisation", "within"), [(0, 100), (0.01, 40)])
def test_stokes_flow(stabilisation, within):
    """A saddle point, on a staggered grid with one pressure fixed."""
    size = 32
    difference, one = sp.diags([1.0, -1.0], [0, -1], shape=(size, size - 1)), sp.identity(size)
    divergence = sp.hstack([sp.kron(one, difference), sp.kron(difference, one)], format="csr")[1:]
    viscosity = sp.block_diag([poisson(size - 1, size), poisson(size, size - 1)])
    A = sp.bmat([[viscosity, divergence.T], [divergence, -stabilisation * sp.identity(size**2 - 1)]], format="csr")
    assert_solves(A, within=within)


@pytest.mark.parametrize("bias", [1, 3])
def test_a_random_graph_does_not_fill_in(bias, rng):
    """Each vertex joins three earlier ones. The greater the bias, the more the first are hubs."""
    size = 20_000
    later = np.repeat(np.arange(1, size), 3)
    A = laplacian(later, (later * rng.random(len(later)) ** bias).astype(int), rng.random(len(later)) + 0.1, size)
    assert_solves(A, A @ noise(A), within=25)
    assert sum(entries for _, entries in amg.Solver(A).levels) < 5 * A.nnz


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_a_random_matrix_with_a_dominant_diagonal(is_symmetric, rng):
    A = sp.coo_matrix((rng.standard_normal(25_000), tuple(rng.integers(5000, size=(2, 25_000)))), (5000, 5000)).tocsr()
    A = A + A.T if is_symmetric else A
    assert_solves(shifted(A + sp.diags(abs(A) @ np.ones(5000)), 0.01), within=30)


def test_plane_elasticity():
    A, modes = gallery.linear_elasticity((50, 50))
    blocks = assert_solves(A, near_nullspace=modes, within=25)
    assert_solves(A.tocsr(), near_nullspace=modes, within=blocks.iterations + 1)
    assert_solves(A, within=100)


def test_an_elastic_beam_is_helped_by_its_rigid_motions():
    A, motions = elastic_block(24, 5, 5)
    helped = assert_solves(A, near_nullspace=motions, within=30)
    assert assert_solves(A).iterations > helped.iterations
    assert_solves(A, near_nullspace=np.hstack([motions, 2 * motions[:, :2]]), within=helped.iterations + 3)
