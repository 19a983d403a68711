"""Forks at any moment, and exits with work in progress. A script that hangs is ended by its alarm."""

import os

PRELUDE = """
    import itertools, os, signal, sys, threading, traceback
    import numpy as np, tegula, tegula.language as tl

    signal.alarm(120)

    @tegula.jit
    def iota(out, N: tl.constexpr):
        tl.store(out + tl.program_id(0) * N + tl.arange(0, N), tl.arange(0, N))

    def check(size):
        out = np.zeros((4, size), np.int32)
        iota[(4,)](out, size)
        assert (out == np.arange(size)).all()

    @tegula.jit
    def forever(counter):
        tl.device_print("begun", tl.program_id(0))
        while tl.atomic_add(counter, 1) >= 0:
            pass

    def start_forever():
        class Stdout:
            def write(self, text):
                begun.set()
            def flush(self):
                pass
        begun, sys.stdout = threading.Event(), Stdout()
        threading.Thread(target=forever[(2,)], args=(np.zeros(1, np.int64),), daemon=True).start()
        begun.wait()

    def start_compiling():
        def work():
            for size in itertools.count(100):
                check(size)
                done.release()
        done = threading.Semaphore(0)
        threading.Thread(target=work, daemon=True).start()
        return done

    def in_child(work):
        if (child := os.fork()) == 0:
            signal.alarm(100)
            try:
                work()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
"""


def test_a_child_compiles_and_launches_whatever_its_parent_was_doing(device, run_script):
    source = """
    start_forever()
    done = start_compiling()
    for size in range(2, 7):
        done.acquire()
        in_child(lambda: (check(size), check(100)))
    """
    run_script(PRELUDE + source, TEGULA_NO_CACHE=1)


def test_a_child_has_threads_and_interrupts_of_its_own(run_script):
    source = """
    @tegula.jit
    def meet(arrived):
        tl.atomic_add(arrived, 1)
        while tl.atomic_add(arrived, 0) < 3:
            pass

    def work():
        meet[(3,)](np.zeros(1, np.int32))
        signal.signal(signal.SIGVTALRM, lambda *_: os._exit(0) if arrived[0] else None)
        arrived = np.zeros(1, np.int32)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
        meet[(2,)](arrived)

    meet[(3,)](np.zeros(1, np.int32))
    in_child(work)
    """
    run_script(PRELUDE + source, TEGULA_THREADS=3)


def test_python_exits_cleanly_under_daemon_threads_and_leaves_no_back_end(device, run_script):
    source = """
    def launch_all_the_time():
        while True:
            check(8)

    def children():
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                if int(open(f"/proc/{name}/stat").read().rpartition(")")[2].split()[1]) == os.getpid():
                    yield name
            except OSError:
                pass

    start_forever()
    threading.Thread(target=launch_all_the_time, daemon=True).start()
    start_compiling().acquire()
    print(*children(), file=sys.__stdout__, flush=True)
    """
    done = run_script(PRELUDE + source, TEGULA_NO_CACHE=1)
    back_ends = done.stdout.split()
    assert done.stderr == "" and bool(back_ends) == (device != "interp")
    assert not any(os.path.exists(f"/proc/{back_end}") for back_end in back_ends)
