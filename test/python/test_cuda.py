"""The `cuda` device, on the mock of NVIDIA's driver, which does queued work only when something waits for it."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PRELUDE = """
    import ctypes, os
    import numpy as np, pytest, tegula, tegula.language as tl
    from tegula.errors import LaunchError

    driver = ctypes.CDLL("libcuda.so")
    u64 = ctypes.c_uint64

    def call(name, *arguments):
        assert getattr(driver, name)(*arguments) == 0, name

    def create(name, argument):
        call(name, ctypes.byref(handle := u64()), u64(argument))
        return handle.value

    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", u64(create("cuDevicePrimaryCtxRetain", create("cuDeviceGet", 0))))

    class OnGpu:
        def __init__(self, host):
            self.host, self.address = host.copy(), create("cuMemAlloc_v2", host.nbytes)
            call("cuMemcpyHtoDAsync_v2", u64(self.address), u64(self.host.ctypes.data), u64(host.nbytes), u64(0))
            self.__cuda_array_interface__ = {
                "version": 3, "typestr": host.dtype.str, "shape": host.shape, "data": (self.address, False),
            }

        def tolist(self):
            call("cuMemcpyDtoHAsync_v2", u64(self.host.ctypes.data), u64(self.address), u64(self.host.nbytes), u64(0))
            call("cuCtxSynchronize")
            return self.host.tolist()

    @tegula.jit
    def scale(source, target, factor, N: tl.constexpr):
        i = tl.arange(0, N)
        tl.store(target + i, tl.load(source + i) * factor)

    numbers = np.arange(8, dtype=np.float32)
"""


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """A folder with the mock as `libcuda.so`. It is built unless Cargo's tests have left one."""
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    pattern = "*/deps/libtegula_mock_cuda.so"
    if not any(target.glob(pattern)):
        subprocess.run(["cargo", "build", "--release", "--package", "tegula-mock-cuda"], cwd=ROOT, check=True)
    folder = tmp_path_factory.mktemp("driver")
    (folder / "libcuda.so").symlink_to(max(target.glob(pattern), key=os.path.getmtime))
    return folder


@pytest.fixture
def run_mocked(run_script, driver):
    return lambda source, **variables: run_script(PRELUDE + source, LD_LIBRARY_PATH=driver, **variables)


def test_a_launch_is_queued_on_the_caller_s_stream_and_nothing_waits(run_mocked):
    source = """
    source, target, stream = OnGpu(numbers), OnGpu(numbers), create("cuStreamCreate", 1)
    kernel = scale[(1,)](source, target, 2.0, 8)
    assert (kernel.device, kernel.target) == ("cuda", "sm_90")
    scale[(1,)](target, target, 3.0, 8)
    earlier = len(open("calls").readlines())
    scale[(1,)](target, target, 5.0, 8, stream=stream)
    print(*(name for name in open("calls").read().split()[earlier:] if "Current" not in name))
    assert target.tolist() == (30 * numbers).tolist()

    call("cuStreamDestroy_v2", u64(stream))
    with pytest.raises(LaunchError, match="cuLaunchKernel"):
        scale[(1,)](target, target, 5.0, 8, stream=stream)
    """
    assert run_mocked(source, MOCK_CUDA_TRACE="calls").stdout == "cuLaunchKernel\n"


def test_a_compiled_kernel_says_what_it_takes_of_the_gpu(run_mocked):
    source = """
    @tegula.jit
    def total(x):
        tl.store(x, tl.sum(tl.load(x + tl.arange(0, 4096))))

    kernel = total.warmup(OnGpu(np.ones(4096, np.float32)))
    assert kernel.n_regs == 77
    assert f".reqntid {32 * kernel.metadata.num_warps}" in kernel.asm["ptx"]
    assert f'"shared_bytes":{kernel.metadata.shared},' in kernel.asm["ptx"] and kernel.metadata.shared > 1
    """
    run_mocked(source, MOCK_CUDA_REGISTERS="77")


def test_the_host_s_arrays_go_to_the_gpu_and_back(run_mocked):
    source = """
    assert scale[(1,)](numbers[:4], numbers[4:], 3.0, 4).target == "sm_80"
    assert numbers.tolist() == [0, 1, 2, 3, 0, 3, 6, 9]
    with pytest.raises(LaunchError, match=r"(?s)a kernel faulted.*TEGULA_DEVICE=sim"):
        scale[(1,)](numbers, numbers, 3.0, 16)
    """
    run_mocked(source, TEGULA_DEVICE="cuda", MOCK_CUDA_CAPABILITY=86)


def test_the_checkers_take_a_gpu_s_arrays_and_the_cpu_does_not(run_mocked):
    source = """
    for factor, os.environ["TEGULA_DEVICE"] in [(2.0, "interp"), (3.0, "sim")]:
        source, target = OnGpu(numbers), OnGpu(-numbers)
        scale[(1,)](source, target, factor, 4)
        assert target.tolist() == [0, factor, 2 * factor, 3 * factor, -4, -5, -6, -7]
        with pytest.raises(LaunchError, match="of `source`"):
            scale[(1,)](source, target, factor, 16)
    os.environ["TEGULA_DEVICE"] = "cpu"
    with pytest.raises(LaunchError, match="GPU"):
        scale[(1,)](source, target, factor, 4)
    """
    run_mocked(source)


def test_warps_that_this_gpu_has_no_registers_for_are_left_to_the_compiler(run_mocked):
    source = """
    source, target = OnGpu(numbers), OnGpu(numbers)
    assert scale[(1,)](source, target, 2.0, 8, num_warps=16).metadata.num_warps == 16
    assert scale[(1,)](source, target, 3.0, 8, num_warps=32).metadata.num_warps < 16
    assert target.tolist() == (3 * numbers).tolist()
    """
    run_mocked(source, MOCK_CUDA_REGISTERS=128)


def test_without_a_gpu_the_error_points_to_the_simulator(run_script, driver):
    source = """
    import numpy as np, tegula
    @tegula.jit
    def idle(x):
        pass
    idle[(1,)](np.zeros(1))
    """
    failed = run_script(source, check=False, TEGULA_DEVICE="cuda", LD_LIBRARY_PATH=driver, MOCK_CUDA_DEVICES=0)
    assert "LaunchError" in failed.stderr and "TEGULA_DEVICE=sim runs the same PTX" in failed.stderr


def test_a_tuner_times_each_set_of_options_by_events_and_restores_the_gpu_s_arrays(run_mocked):
    source = """
    data, configs = OnGpu(numbers), [tegula.Config({"N": 8}, num_warps=warps) for warps in (1, 2)]
    for is_timed in (True, False):
        kernel = tegula.autotune(configs, [])(scale)
        kernel[(1,)](data, data, 2.0)
        assert list(kernel.cache) == [("float32", "float32", "cuda:0")]
        assert list(kernel.configs_timings) == (configs if is_timed else [])
    assert data.tolist() == (4 * numbers).tolist()

    def count_events(array):
        earlier = open("calls").read().count("cuEventRecord")
        times = tegula.testing.do_bench(lambda: scale[(1,)](array, array, 1.0, 8), 0, 0, return_mode="all")
        assert len(times) == 1 and times[0] > 0
        return open("calls").read().count("cuEventRecord") - earlier

    assert (count_events(data), count_events(numbers)) == (4, 0)
    """
    run_mocked(source, MOCK_CUDA_TRACE="calls")
