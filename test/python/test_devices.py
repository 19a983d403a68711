"""Running on each device: copies, errors, output and limits."""

import contextlib
import io
import itertools
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import tegula
import tegula.language as tl
from tegula.errors import LaunchError, OutOfResources

checkers = pytest.mark.parametrize("device", ["interp", "sim"], indirect=True)


@tegula.jit
def move(source, target, step, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(target + i * step, tl.load(source + i) + 1)


def points_at(error, text):
    """Whether the message shows the source line that holds `text`, with a caret below it."""
    lines = str(error.value).splitlines()
    return any(text in line and "^" in below for line, below in itertools.pairwise(lines))


def test_arrays_that_overlap_share_memory_and_keep_their_alignment(device):
    @tegula.jit
    def relay(odd, aligned, out):
        i = tl.arange(0, 512)
        tl.store(aligned + i, i + 1000)
        tl.debug_barrier()
        tl.store(out + i, tl.load(odd + i))

    memory, out = np.arange(600, dtype=np.int32), np.zeros(512, np.int32)
    assert memory.ctypes.data % 16 == 0
    relay[(1,)](memory[1:], memory[4:], out)
    np.testing.assert_array_equal(memory, [*range(4), *range(1000, 1512), *range(516, 600)])
    np.testing.assert_array_equal(out, memory[1:513])


def test_reversed_and_empty_arrays(device):
    target = np.zeros(8, np.float32)
    move[(1,)](np.arange(4, dtype=np.float32), target[::-2], -2, N=4)
    assert target.tolist() == [0, 4, 0, 3, 0, 2, 0, 1]

    @tegula.jit
    def pad(source, n, target):
        i = tl.arange(0, 8)
        tl.store(target + i, tl.load(source + i, i < n, other=7))

    pad[(1,)](target[3:3], 0, target)
    assert target.tolist() == [7] * 8


def test_a_read_only_mapping_is_not_written_back(device, tmp_path):
    np.save(tmp_path / "source.npy", np.arange(4, dtype=np.int32))
    target = np.zeros(4, np.int32)
    move[(1,)](np.load(tmp_path / "source.npy", mmap_mode="r"), target, 1, N=4)
    assert target.tolist() == [1, 2, 3, 4]


@checkers
def test_what_changes_in_the_gaps_of_a_view_meanwhile_is_kept(device):
    @tegula.jit
    def fill(target):
        tl.device_print("copied", tl.program_id(0))
        tl.store(target + 2 * tl.arange(0, 4), 1)

    class Meddler(io.StringIO):
        def write(self, text):
            memory[1::2] = 5

    memory = np.zeros(8, np.int32)
    with contextlib.redirect_stdout(Meddler()):
        fill[(1,)](memory[::2])
    assert memory.tolist() == [1, 5] * 4


@checkers
def test_a_stray_access_names_its_line_and_its_array_and_changes_nothing(device):
    memory, target = np.ones(16, np.float32), np.zeros(8, np.float32)
    with pytest.raises(LaunchError, match=r"out.of.bounds.* of `source`, which has (7|28 bytes)") as error:
        move[(1,)](memory[1:8], target, 1, N=8)
    assert points_at(error, "tl.load(source + i)")
    with pytest.raises(LaunchError, match=r"(element -1|offset -4) of `target`"):
        move[(1,)](memory, target[1:], -1, N=2)
    with pytest.raises(LaunchError, match="the memory of `source` and `target`"):
        move[(1,)](target[:4], target[2:], 2, N=4)
    assert not target.any()


@pytest.mark.parametrize("device", ["sim"], indirect=True)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("size", "adds"), [(2, False), (1024, False), (16, True)])
def test_a_stray_load_is_not_blamed_on_the_write_of_its_value(device, dtype, size, adds):
    @tegula.jit
    def copy(source, target, n, N: tl.constexpr, ADDS: tl.constexpr):
        i = tl.arange(0, N)
        value = tl.load(source + i)
        (tl.atomic_add if ADDS else tl.store)(target + i, value, i < n)

    with pytest.raises(LaunchError, match="of `source`") as error:
        copy[(1,)](np.zeros(size // 2, dtype), np.zeros(size, dtype), size, size, adds)
    assert points_at(error, "tl.load(")


def test_a_failed_assertion_points_at_its_line(device):
    @tegula.jit(debug=True)
    def positive(x):
        tl.device_assert(tl.load(x + tl.program_id(0)) > 0, "it is: not positive")

    x = np.ones(4, np.int32)
    x[2] = 0
    with pytest.raises(LaunchError, match=r"^assertion failed.*it is: not positive") as error:
        positive[(4,)](x)
    assert points_at(error, "tl.device_assert(")
    positive[(2,)](x)


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_the_simulator_finds_a_deadlock(device):
    @tegula.jit
    def acquire(lock):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass

    with pytest.raises(LaunchError, match="deadlock") as error:
        acquire[(2,)](np.zeros(1, np.int32))
    assert points_at(error, "tl.atomic_cas(")


@checkers
def test_a_huge_array_is_refused_before_it_is_read(device):
    @tegula.jit
    def touch(vast):
        tl.store(vast, 1)

    vast = np.lib.stride_tricks.as_strided(np.zeros(1, np.int8), (2,), (5 << 30,))
    with pytest.raises(LaunchError, match=r"copy of `vast`.* over the limit of 4 GiB"):
        touch[(1,)](vast)


def test_output_goes_to_whatever_is_sys_stdout(device, capfd):
    @tegula.jit
    def greet():
        tl.device_print("héllo", tl.program_id(0) * 7)

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        greet[(3,)](num_warps=1)
    assert {line.split("héllo")[1].strip(": ") for line in printed.getvalue().splitlines()} == {"0", "7", "14"}
    with contextlib.redirect_stdout(None):
        greet[(3,)](num_warps=1)
    assert capfd.readouterr().out == ""


def test_too_much_scratch_memory_is_out_of_resources():
    @tegula.jit
    def hoard(x):
        at = x + tl.arange(0, 1 << 20)
        tiles = ()
        for _ in tl.static_range(40):
            tiles += (tl.load(at, volatile=True),)
        tl.store(at, 0)
        for k in tl.static_range(40):
            tl.store(at, tiles[k])

    with pytest.raises(OutOfResources, match="scratch memory"):
        hoard.warmup(np.zeros(1), grid=(1,))


@pytest.mark.parametrize("device", ["sim"], indirect=True)
@pytest.mark.parametrize(("size", "depth", "shortage"), [(64, 512, "shared memory"), (256, 16, "registers")])
def test_what_no_gpu_has_is_out_of_resources(device, size, depth, shortage):
    @tegula.jit
    def product(x, M: tl.constexpr, K: tl.constexpr):
        m, k = tl.arange(0, M), tl.arange(0, K)
        left, right = tl.load(x + m[:, None] * K + k), tl.load(x + k[:, None] * M + m)
        tl.store(x + m[:, None] * M + m, tl.dot(left, right))

    with pytest.raises(OutOfResources, match=shortage):
        product.warmup(np.zeros(1, np.float32), size, depth, grid=(1,))


@pytest.mark.parametrize("device", ["sim"], indirect=True)
@pytest.mark.parametrize(("warps", "stages"), [(4, 40), (1, 2)])
def test_options_that_do_not_fit_are_left_to_the_compiler(device, warps, stages):
    @tegula.jit
    def product(x, out, depth):
        m, k = tl.arange(0, 128), tl.arange(0, 32)
        total = tl.zeros([128, 128], tl.float32)
        for at in range(0, depth, 32):
            total = tl.dot(tl.load(x + m[:, None] * depth + at + k), tl.load(x + (at + k)[:, None] * 128 + m), total)
        tl.store(out + m[:, None] * 128 + m, total)

    out = np.zeros((128, 128), np.float32)
    compiled = product[(1,)](np.ones((128, 64), np.float16), out, 64, num_warps=warps, num_stages=stages)
    assert (out == 64).all()
    assert compiled.metadata.num_warps >= 4 and compiled.metadata.num_stages is None
    assert f".reqntid {32 * compiled.metadata.num_warps}" in compiled.asm["ptx"]


def test_a_thread_with_a_small_stack_compiles_and_launches(device):
    @tegula.jit
    def square(x):
        at = x + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
        tl.store(at, tl.dot(tl.load(at), tl.load(at)))

    x, usual = np.ones((64, 64), np.float32), threading.stack_size(128 << 10)
    thread = threading.Thread(target=square[(1,)], args=(x,))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert (x == 64).all()


MEETING = """
    import numpy as np, tegula, tegula.language as tl

    @tegula.jit
    def meet(arrived, expected):
        tl.atomic_add(arrived, 1)
        while tl.atomic_add(arrived, 0) < expected:
            pass
"""


def test_a_launch_that_was_thought_brief_gets_its_threads_after_all(run_script):
    source = """
    for _ in range(1000):
        meet[(3,)](np.zeros(1, np.int32), 0)
    meet[(3,)](np.zeros(1, np.int32), 3)
    """
    run_script(MEETING + source, TEGULA_THREADS=3)


def test_a_variable_bounds_the_threads(run_script, monkeypatch):
    source = """
    import glob
    meet[(100_000,)](np.zeros(1, np.int32), 0)
    print(sum(open(name).read() == "tegula-worker\\n" for name in glob.glob("/proc/self/task/*/comm")))
    """
    assert run_script(MEETING + source, TEGULA_THREADS=1).stdout == "0\n"
    monkeypatch.setenv("TEGULA_THREADS", "many")
    with pytest.raises(LaunchError, match="TEGULA_THREADS is `many`"):
        move[(1,)](np.zeros(2), np.zeros(2), 1, N=2)


def test_the_gil_is_released_while_a_kernel_runs():
    @tegula.jit
    def handshake(flags):
        tl.atomic_xchg(flags, 1)
        while tl.atomic_add(flags + 1, 0) == 0:
            pass

    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=handshake[(1,)], args=(flags,), daemon=True)
    thread.start()
    while thread.is_alive() and not flags[0]:
        os.sched_yield()
    flags[1] = 1
    thread.join()
    assert flags[0] == 1


def test_the_back_end_is_the_package_s_unless_a_variable_names_another(run_script, tmp_path):
    source = MEETING + "    meet[(1,)](np.zeros(1, np.int32), 0)"
    assert (Path(tegula.__file__).parent / "bin/tegula-backend").exists()
    run_script(source, PATH="", TEGULA_NO_CACHE=1)
    failed = run_script(source, check=False, TEGULA_BACKEND=tmp_path / "absent")
    assert "CompilationError" in failed.stderr and "absent" in failed.stderr


def test_the_compiler_s_warnings_are_python_s(run_script, tmp_path):
    source = """
    import warnings
    with warnings.catch_warnings(record=True) as caught:
        meet[(1,)](np.zeros(1, np.int32), 0)
    print(*(f"{warning.category.__name__} {warning.message}" for warning in caught))
    """
    (tmp_path / "file").touch()
    done = run_script(MEETING + source, TEGULA_CACHE_DIR=tmp_path / "file/cache")
    assert done.stdout.startswith("RuntimeWarning") and "TEGULA_NO_CACHE=1" in done.stdout and done.stderr == ""
