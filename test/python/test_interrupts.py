"""Signals and faults. Each script waits for a sign that the work has begun, and would hang if it were not stopped."""

import signal

import pytest

PRELUDE = """
    import os, signal, sys, threading, time
    import numpy as np, tegula, tegula.language as tl

    signal.alarm(120)

    def when(condition, signum=signal.SIGINT):
        def wait():
            while not condition():
                time.sleep(0.005)
            os.kill(os.getpid(), signum)
        threading.Thread(target=wait, daemon=True).start()

    def is_interrupted(work):
        try:
            work()
        except KeyboardInterrupt:
            return True

    def wait_for_tasks():
        def names():
            for task in os.listdir("/proc/self/task"):
                try:
                    yield open(f"/proc/self/task/{task}/comm").read()
                except OSError:
                    pass
        while "tegula-task\\n" in names():
            time.sleep(0.005)

    class Stdout:
        text = ""
        def write(self, text):
            self.text += text
        def flush(self):
            pass

    @tegula.jit
    def count(counter, ROUNDS: tl.constexpr):
        if tl.program_id(0) + tl.program_id(1) == 0:
            tl.device_print("begun", tl.program_id(0))
        n = 0
        while n != ROUNDS:
            tl.atomic_add(counter, 1)
            n = (n + 1) % 1000

    def check_that_it_works():
        counter = np.zeros(1, np.int64)
        count[(5,)](counter, 3)
        assert counter[0] == 15
"""


def test_ctrl_c_ends_an_endless_program_and_an_endless_grid(device, run_script):
    source = """
    for grid, rounds in [((1,), -1), ((4,), -1), ((2**31 - 1, 65535), 1)]:
        sys.stdout, counter = Stdout(), np.zeros(1, np.int64)
        # As a notebook does for each cell.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        when(lambda: "begun" in sys.stdout.text)
        assert is_interrupted(lambda: count[grid](counter, rounds))
        last = counter[0]
        wait_for_tasks()
        check_that_it_works()
        assert counter[0] == last
    """
    run_script(PRELUDE + source, TEGULA_THREADS=3)


def test_ctrl_c_ends_a_program_that_does_nothing_but_print(device, run_script):
    source = """
    @tegula.jit
    def chatter(counter):
        while tl.atomic_add(counter, 1) >= 0:
            tl.device_print("again", tl.program_id(0))

    sys.stdout = Stdout()
    when(lambda: sys.stdout.text)
    assert is_interrupted(lambda: chatter[(3,)](np.zeros(1, np.int64)))
    wait_for_tasks()
    check_that_it_works()
    """
    run_script(PRELUDE + source, TEGULA_THREADS=3)


def test_ctrl_c_reaches_a_caller_that_waits_for_other_threads(run_script):
    source = """
    @tegula.jit
    def straggle(state):
        if tl.atomic_add(state, 1) == 0:
            while tl.atomic_add(state, 0) < 2:
                pass
            tl.atomic_xchg(state + 1, 1)
        else:
            while tl.atomic_add(state + 2, 0) == 0:
                pass

    state = np.zeros(3, np.int32)
    when(lambda: state[1])
    assert is_interrupted(lambda: straggle[(2,)](state))
    """
    run_script(PRELUDE + source, TEGULA_THREADS=2)


def test_a_handler_that_does_not_raise_may_launch_and_the_kernel_goes_on(run_script):
    source = """
    @tegula.jit
    def await_handler(state, out):
        kept = tl.arange(0, 4096) * (tl.atomic_add(state, 1) * 0 + tl.load(state + 2))
        while tl.atomic_add(state + 1, 0) == 0:
            pass
        tl.store(out + tl.program_id(0) * 4096 + tl.arange(0, 4096), kept)

    def handler(*_):
        check_that_it_works()
        state[1] = 1

    state, out = np.array([0, 0, 3], np.int32), np.zeros((8, 4096), np.int32)
    signal.signal(signal.SIGUSR1, handler)
    when(lambda: state[0], signal.SIGUSR1)
    await_handler[(8,)](state, out)
    assert (out == 3 * np.arange(4096)).all()
    """
    run_script(PRELUDE + source)


def test_ctrl_c_ends_a_compile_whose_back_end_hangs(run_script, tmp_path):
    source = """
    with open("backend", "w") as script:
        script.write(f'''#!/bin/sh
            touch started
            until [ -e released ] || ! kill -0 {os.getpid()}; do sleep 0.01; done
            exec '{os.path.dirname(tegula.__file__)}/bin/tegula-backend'
        ''')
    os.chmod("backend", 0o755)
    when(lambda: os.path.exists("started"))
    assert is_interrupted(check_that_it_works)
    wait_for_tasks()
    open("released", "w").close()
    check_that_it_works()
    """
    run_script(PRELUDE + source, TEGULA_BACKEND=tmp_path / "backend", TEGULA_NO_CACHE=1)


STRAY = """
    @tegula.jit
    def stray(x, offset):
        if tl.program_id(0) == tl.num_programs(0) - 1:
            tl.store(x + offset, 1)
        while tl.atomic_add(x, 0) == 0:
            pass

    def check_that_a_fault_is_an_error(grid):
        try:
            stray[grid](np.zeros(1, np.int32), 1 << 50)
        except tegula.errors.LaunchError as error:
            assert "invalid memory access" in str(error) and "TEGULA_DEVICE=interp" in str(error), error
        else:
            raise AssertionError("it did not fault")
"""


@pytest.mark.parametrize("faulthandler", ["", "1"])
def test_a_kernel_s_fault_is_an_error_and_any_other_is_left_alone(run_script, faulthandler):
    source = """
    import ctypes, resource
    for grid in [(1,), (3,), (1,), (3,)]:
        check_that_a_fault_is_an_error(grid)
    check_that_it_works()
    print("alive", file=sys.stderr, flush=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(8)
    """
    done = run_script(PRELUDE + STRAY + source, check=False, TEGULA_THREADS=3, PYTHONFAULTHANDLER=faulthandler)
    assert done.returncode == -signal.SIGSEGV and done.stderr.startswith("alive"), done.stderr
    assert ("Fatal Python error" in done.stderr) == bool(faulthandler)


def test_a_fault_is_an_error_even_through_a_later_faulthandler(run_script):
    source = """
    import faulthandler
    check_that_it_works()
    faulthandler.enable()
    check_that_a_fault_is_an_error((1,))
    check_that_a_fault_is_an_error((1,))
    """
    run_script(PRELUDE + STRAY + source)


def test_a_process_that_resets_its_signals_outlives_the_timer(run_script):
    source = """
    count[(1,)](np.zeros(1, np.int32), 1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    start = time.thread_time()
    while time.thread_time() < start + 0.1:
        pass
    print("alive")
    """
    assert run_script(PRELUDE + source).stdout.endswith("alive\n")
