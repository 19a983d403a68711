"""Getting matrices and vectors in and out of `tegula.amgx`: from arrays, pointers, the mock of a GPU, and files."""

import ctypes

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from test_cuda import driver, run_mocked  # noqa: F401

from tegula import amgx

pytestmark = pytest.mark.filterwarnings("ignore::tegula.amgx.ConfigurationWarning")

BANNER = "%%MatrixMarket matrix coordinate real general\n"
DENSE = sp.random(12, 12, 0.2, random_state=0).toarray() + 3 * np.eye(12)


def resources(options=""):
    return amgx.Resources().create_simple(amgx.Config().create(options))


def vector(mode="dDDI"):
    return amgx.Vector().create(resources(), mode)


def matrix():
    return amgx.Matrix().create(resources())


def assert_holds(uploaded, dense):
    """The only way to see a matrix's values is to solve with it."""
    solver = amgx.Solver().create(resources(), amgx.Config().create("solver=DENSE_LU_SOLVER"))
    expected = np.arange(1.0, len(dense) + 1)
    solver.setup(uploaded)
    solver.solve(vector().upload(dense @ expected), x := vector().upload(0 * expected))
    np.testing.assert_allclose(x.download(), expected)


def test_vectors_are_copied_in_and_out():
    source = np.arange(12.0)
    v = vector().upload(source[::2], block_dim=3)
    source[:] = -1
    v.download()[:] = -2
    assert v.get_size() == (2, 3) and v.download().tolist() == [0, 2, 4, 6, 8, 10]
    target = source[::-2]
    assert v.download(target) is target and source.tolist() == [-1, 10, -1, 8, -1, 6, -1, 4, -1, 2, -1, 0]
    v.set_zero()
    assert v.download().tolist() == 6 * [0] and v.get_size() == (2, 3)
    v.set_zero(4, 1)
    assert v.get_size() == (4, 1) and vector().get_size() == (0, 1)


@pytest.mark.parametrize(("mode", "dtype"), [("dDFI", np.float64), ("hFFI", np.float32)])
def test_pointers_have_the_mode_s_type(mode, dtype):
    source, target = np.arange(6, dtype=dtype), np.full(7, -1, dtype)
    v = vector(mode).upload_raw(source.ctypes.data, 3, 2)
    v.download_raw(ctypes.c_void_p(target.ctypes.data))
    assert v.get_size() == (3, 2) and target.tolist() == [0, 1, 2, 3, 4, 5, -1]
    assert v.upload_raw(0, 0).get_size() == (0, 1)


def test_bad_vectors():
    v = vector().upload(three := np.ones(3))
    for mistake, message in [
        (lambda: v.upload(np.arange(3)), "not of int64"),
        (lambda: v.upload(three + 0j), "complex"),
        (lambda: v.upload(three, 2), "no multiple"),
        (lambda: v.upload(three, 0), "block_dim"),
        (lambda: v.download(np.zeros(2)), r"needs \(3,\)"),
        (lambda: v.download(np.zeros(3, int)), "not of int64"),
        (lambda: v.download(np.broadcast_to(0.0, 3)), "read-only"),
        (lambda: v.upload_raw(0, 3), "at the address 0x0"),
        (lambda: v.upload_raw(three.ctypes.data, 2**50), "there are not"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()
    with pytest.raises(TypeError, match="must be an array"):
        v.download([0.0, 0.0, 0.0])
    assert v.download().tolist() == [1, 1, 1]


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "lil"])
def test_sparse_formats(format):
    uploaded = matrix().upload_CSR(sp.csr_array(DENSE).asformat(format))
    assert (uploaded.get_size(), uploaded.get_nnz()) == ((12, (1, 1)), np.count_nonzero(DENSE))
    assert_holds(uploaded, DENSE)


@pytest.mark.parametrize("block", [2, 3, 12])
def test_blocks_are_row_major(block):
    blocks = sp.bsr_array(DENSE, blocksize=(block, block))
    uploaded = matrix().upload(blocks.indptr, blocks.indices, blocks.data.ravel(), block_dims=[block, block])
    assert (uploaded.get_size(), uploaded.get_nnz()) == ((12 // block, (block, block)), len(blocks.indices))
    assert_holds(uploaded, DENSE)
    uploaded.replace_coefficients(2 * blocks.data)
    assert_holds(uploaded, 2 * DENSE)


def test_new_coefficients_come_in_the_order_of_the_upload():
    columns = np.array([1, 0, 1, 1], np.int32)
    uploaded = matrix().upload(np.array([0, 3, 4]), columns, np.ones(4, np.float32))
    columns[:] = 0
    uploaded.replace_coefficients(np.array([1.0, 2.0, 4.0, 8.0]))
    assert_holds(uploaded, np.array([[2.0, 5.0], [0.0, 8.0]]))


@pytest.mark.parametrize("block", [1, 2])
def test_bad_matrices_change_nothing(block):
    good = {"row_ptrs": [0, 1, 2], "col_indices": [0, 1], "data": np.tile(np.eye(block).ravel(), 2)}
    good["block_dims"] = (block, block)
    uploaded = matrix().upload(**good)
    for change in [
        {"row_ptrs": [0, 2, 1]},
        {"row_ptrs": [0, 1, 10**9]},
        {"row_ptrs": []},
        {"row_ptrs": [0.0, 1.0, 2.0]},
        {"col_indices": [0, -1]},
        {"col_indices": [0, 2], "shape": (2, 2)},
        {"shape": (3, 3)},
        {"data": np.ones(3)},
        {"data": np.nan * good["data"]},
        {"data": 1j * good["data"]},
        {"block_dims": (1, 2)},
    ]:
        with pytest.raises(ValueError):
            uploaded.upload(**good | change)
    with pytest.raises(ValueError, match="data has 3 values"):
        uploaded.replace_coefficients(np.ones(3))
    with pytest.raises(TypeError, match="must be a sparse matrix"):
        uploaded.upload_CSR(DENSE)
    assert_holds(uploaded, np.eye(2 * block))


def test_a_gpu_is_used_if_there_is_one_and_so_are_its_arrays(run_mocked):  # noqa: F811
    source = """
    from tegula import amgx

    resources = amgx.Resources().create_simple(config := amgx.Config().create("solver=CG, monitor_residual=1"))
    parts = np.arange(4, dtype=np.int32), np.arange(3, dtype=np.int32), np.array([1.0, 2.0, 4.0])
    matrix = amgx.Matrix().create(resources).upload(*map(OnGpu, parts))
    b = amgx.Vector().create(resources).upload_raw(OnGpu(np.full(3, 8.0)).address, 3)
    x = amgx.Vector().create(resources).upload(OnGpu(np.zeros(3)))
    solver = amgx.Solver().create(resources, config)
    solver.setup(matrix)
    solver.solve(b, x)
    assert (solver.device, solver.status) == ("cuda", "success")
    assert x.download(OnGpu(np.zeros(4, np.float32))).tolist() == [8, 4, 2, 0]
    b.download_raw((target := OnGpu(np.zeros(3))).address)
    assert target.tolist() == [8, 8, 8]
    assert amgx.Solver().create(resources, config, "hDDI").device == "cpu"
    """
    run_mocked(source)


def test_a_driver_without_a_gpu_leaves_the_cpu(run_script, driver):  # noqa: F811
    source = """
    from tegula import amgx

    config = amgx.Config().create("monitor_residual=1")
    assert amgx.Solver().create(amgx.Resources().create_simple(config), config).device == "cpu"
    """
    run_script(source, LD_LIBRARY_PATH=driver, MOCK_CUDA_DEVICES=0)


def read(path, options=""):
    system = amgx.Matrix().create(resources(options)), vector(), vector()
    amgx.read_system(*system, path)
    return system


@pytest.mark.parametrize("form", [np.asarray, sp.coo_array])
@pytest.mark.parametrize(
    "dense", [DENSE, DENSE + DENSE.T, np.array([[0, 2], [-2, 0]])], ids=["any", "symmetric", "skew"]
)
def test_files_that_scipy_writes(tmp_path, form, dense):
    scipy.io.mmwrite(path := tmp_path / "a.mtx", form(dense))
    A, b, x = read(path)
    assert_holds(A, dense)
    assert b.download().tolist() == len(dense) * [1] and x.download().tolist() == len(dense) * [0]
    np.testing.assert_allclose(read(str(path), "rhs_from_a=1")[1].download(), dense.sum(axis=1))


def test_a_file_with_blocks_and_vectors(tmp_path):
    body = "%%AMGX 2 diagonal rhs solution\n4 4 1\n4 1 9\n1 2 3 4\n5 6 7 8\n4\n1\n2\n3\n4\n4\n5\n6\n7\n8\n"
    (path := tmp_path / "a.mtx").write_text(BANNER + body)
    A, b, x = read(path)
    assert (A.get_size(), A.get_nnz(), b.get_size()) == ((2, (2, 2)), 3, (2, 2))
    assert (b.download().tolist(), x.download().tolist()) == ([1, 2, 3, 4], [5, 6, 7, 8])
    assert_holds(A, np.array([[1, 2, 0, 0], [3, 4, 0, 0], [0, 0, 5, 6], [9, 0, 7, 8]]))
    amgx.read_system(A, None, None, path)


def test_bad_files(tmp_path):
    with pytest.raises(OSError, match="a.mtx"):
        read(path := tmp_path / "a.mtx")
    for body, message in [
        ("2 2 1\n3 1 1", "a.mtx:3: the row is 3"),
        ("%%AMGX 1000000\n1000000 1000000 1\n1 1 1", "almost empty"),
    ]:
        path.write_text(BANNER + body)
        with pytest.raises(amgx.AMGXError, match=message):
            read(path)
