"""Winners that are remembered across runs. A new tuner of the same kernel stands for a new run, but in the first test."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tegula
import tegula.language as tl

SCRIPT = """
import numpy as np
import tegula
import tegula.language as tl

def hook(arguments):
    assert arguments["MODE"] in {"one", "two", "three"}

@tegula.autotune([tegula.Config({"BLOCK": size}, pre_hook=hook) for size in (4, 8)], ["n"])
@tegula.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
@tegula.jit
def fill(x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr, MODE: tl.constexpr, TYPE: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), tl.sum(tl.zeros([BLOCK], TYPE)))

fill[(1,)](np.ones(8, np.float32), 8, MODE="one", TYPE=tl.float32)
"""


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "tuning"


def test_racing_processes_leave_one_record_which_the_next_uses(records, tmp_path, run_script):
    (tmp_path / "racer.py").write_text(SCRIPT)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: subprocess.run([sys.executable, tmp_path / "racer.py"], check=True), range(2)))
    [record] = records.iterdir()
    block = (4, 8)[json.loads(record.read_text())["winner"]["config"]]
    # Neither the file's name nor the kernel's place in it counts.
    [line] = run_script(f"# A comment\n{SCRIPT}", TEGULA_PRINT_AUTOTUNING=1).stdout.splitlines()
    assert f"BLOCK: {block}," in line and line.endswith("is remembered")
    program = Path(tegula.__file__).parent / "bin" / "tegula"
    assert "tuning records: 1" in subprocess.check_output([program, "cache", "info"], text=True)


@tegula.jit
def once(x):
    return x


@tegula.jit
def twice(x):
    return 2 * x


SCALE = tl.constexpr(1)
TIMED = []


def referee(call, quantiles):
    TIMED.append(call)
    return -len(TIMED)


def is_timed(*, callee=once, sizes=(4, 8), n=8, dtype=np.float32, offset=0, **options):
    """Launches a new kernel, and says whether it had to be tuned."""

    @tegula.jit
    def middle(x):
        return callee(x) * SCALE

    @tegula.autotune([tegula.Config({"BLOCK": size}) for size in sizes], ["n"], do_bench=referee, **options)
    @tegula.jit
    def fill(x, n, OFFSET: tl.constexpr, BLOCK: tl.constexpr):
        tl.store(x, middle(BLOCK) + OFFSET)

    TIMED.clear()
    fill[(1,)](np.zeros(1, dtype), n, offset)
    assert fill.best_config is fill.configs[-1]
    return bool(TIMED)


def test_a_record_holds_only_for_what_was_timed(records, monkeypatch):
    assert is_timed() and not is_timed()
    for change in [{"callee": twice}, {"sizes": (2, 8)}, {"n": 9}, {"dtype": np.int32}, {"offset": 1}]:
        assert is_timed(**change) and not is_timed(**change), change
    for scale in (tl.constexpr(3), np.int32(4), np.int32(5)):
        with monkeypatch.context() as patch:
            patch.setitem(globals(), "SCALE", scale)
            assert is_timed()
    with monkeypatch.context() as patch:
        patch.setenv("TEGULA_THREADS", "977")
        assert is_timed()
    assert not is_timed()


def test_records_can_be_turned_off(records, monkeypatch):
    assert is_timed(cache_results=False) and not records.exists()
    assert is_timed() and is_timed(cache_results=False)
    monkeypatch.setenv("TEGULA_NO_CACHE", "1")
    assert is_timed() and is_timed(n=9) and len(list(records.iterdir())) == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:50], "is damaged"),
        (lambda text: text.replace('"config": 1', '"config": 2'), "its winner is not a candidate"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "is of version 2"),
    ],
)
def test_a_record_that_cannot_be_used_is_a_warning_and_is_replaced(records, damage, cause):
    assert is_timed()
    [record] = records.iterdir()
    record.write_text(damage(record.read_text()))
    with pytest.warns(UserWarning, match=f"{record.name}.*{cause}.*`fill` is tuned again"):
        assert is_timed()
    record.write_bytes(b"\xef\xbb\xbf" + record.read_bytes().replace(b"\n", b"\r\n"))
    assert not is_timed()


def test_a_record_that_cannot_be_written_is_a_warning(records):
    records.parent.mkdir(mode=0o700)
    records.write_text("a file is in the way")
    with pytest.warns(UserWarning, match="not remembered"):
        assert is_timed()


def test_a_constant_that_has_only_an_address_leaves_no_record(records):
    @tegula.autotune([tegula.Config({"BLOCK": size}) for size in (4, 8)], [], do_bench=referee)
    @tegula.jit
    def fill(x, TOKEN: tl.constexpr, BLOCK: tl.constexpr):
        tl.store(x, BLOCK)

    fill[(1,)](np.zeros(1, np.float32), object())
    assert fill.configs_timings and not records.exists()
