"""Tensors among threads, forks and signals, and on the mock of NVIDIA's driver. An alarm ends a script that hangs."""

from pathlib import Path

from test_cuda import driver, run_mocked  # noqa: F401

PRELUDE = """
    import itertools, os, signal, threading, time
    import numpy as np, pytest, tegula

    signal.alarm(120)

    def check(size):
        array = np.arange(size, dtype=np.float64)
        w = tegula.asarray(array, requires_grad=True)
        tegula.sum(w * tegula.from_dlpack(array.copy())).backward()
        assert (np.from_dlpack(w.grad) == array).all()
"""


def test_threads_share_tensors_but_not_no_grad(run_script):
    source = """
    from concurrent.futures import ThreadPoolExecutor

    def work(seed):
        for size in range(2, 60):
            check(size)
            assert np.from_dlpack(shared).sum() == tegula.sum(shared).item() == 9900

    shared = tegula.arange(100) * 2
    with tegula.no_grad(), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    """
    run_script(PRELUDE + source)


def test_a_fork_at_any_moment_leaves_a_child_that_works(run_script):
    source = """
    def fork():
        if (child := os.fork()) == 0:
            signal.alarm(100)
            check(7)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0

    def work():
        for size in itertools.cycle(range(2, 50)):
            check(size)

    threading.Thread(target=work, daemon=True).start()
    for _ in range(4):
        time.sleep(0.05)
        fork()
    tegula.trace(lambda x: fork() or x, tegula.ones(1))
    """
    run_script(PRELUDE + source)


def test_ctrl_c_stops_a_kernel(run_script):
    source = """
    import tegula.language as tl

    @tegula.jit
    def forever(counter):
        while tl.atomic_add(counter, 1) >= 0:
            pass

    counter = tegula.zeros(1, dtype=tegula.int64)
    forever[(2,)](counter)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        counter.item()
    check(3)
    """
    run_script(PRELUDE + source)


def test_cuda(run_mocked):  # noqa: F811
    source = """
    array = OnGpu(numbers)
    x, shared = tegula.asarray(array, requires_grad=True), tegula.asarray(array, copy=False)
    doubled, out = shared * 2, tegula.empty_like(x)
    scale[(1,)](array, array, 0.0, 8)
    scale[(1,)](x, out, 3.0, 8)
    tegula.sum(x * out).backward()
    assert (x.device, x.__dlpack_device__(), shared.tolist()) == ("cuda:0", (2, 0), [0] * 8)
    assert (doubled.tolist(), x.grad.tolist()) == ((2 * numbers).tolist(), (3 * numbers).tolist())
    assert np.from_dlpack(out, device="cpu").tolist() == (3 * numbers).tolist()

    class Exported:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    result, stream = tegula.asarray(numbers, device="cuda") + 1, create("cuStreamCreate", 1)
    scale[(1,)](Exported(result), array, 2.0, 8, stream=stream)
    call("cuStreamSynchronize", u64(stream))
    assert array.tolist() == (2 * numbers + 2).tolist()
    assert tegula.from_dlpack(Exported(result)).tolist() == (numbers + 1).tolist()
    pytest.raises(ValueError, result.__dlpack__, stream=0)
    """
    run_mocked(source)


def test_the_example_learns(run_script):
    printed = run_script((Path(__file__).parents[3] / "examples/train.py").read_text()).stdout
    assert float(printed.split()[-1].rstrip("%")) > 95
