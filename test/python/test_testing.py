"""`tegula.testing`. The clock is replaced by one that only the timed function moves."""

import sys

import numpy as np
import pytest
import torch

from tegula import testing
from tegula._runtime import clocks


@pytest.fixture
def work(monkeypatch):
    """A function that takes a second at first, and then 1, 2, 3 and 4 ms in turn."""
    now, calls = [0.0], []

    def run():
        now[0] += (len(calls) % 4 + 1) / 1024 if calls else 1.0
        calls.append(None)

    monkeypatch.setattr(clocks, "perf_counter", lambda: now[0])
    return run


MILLISECOND = 1000 / 1024


@pytest.mark.parametrize("bench", [testing.do_bench, testing.do_bench_cudagraph])
@pytest.mark.parametrize(("mode", "expected"), [("min", 1), ("max", 4), ("mean", 2.5), ("median", 2.5)])
def test_the_first_call_is_not_timed(work, bench, mode, expected):
    assert bench(work, rep=100 * MILLISECOND, return_mode=mode) == pytest.approx(expected * MILLISECOND)


def test_quantiles_and_all(work):
    assert testing.do_bench(work, quantiles=[1, 0]) == [4 * MILLISECOND, MILLISECOND]
    assert testing.do_bench(work, quantiles=[1]) == 4 * MILLISECOND
    assert sum(testing.do_bench(work, rep=10 * MILLISECOND, return_mode="all")) == 10 * MILLISECOND
    assert len(testing.do_bench(work, warmup=0, rep=0, return_mode="all")) == 1
    with pytest.raises(ValueError, match="return_mode"):
        testing.do_bench(work, return_mode="best")
    with pytest.raises(ValueError, match="between 0 and 1"):
        testing.do_bench(work, quantiles=[50])


def test_gradients_do_not_accumulate():
    x = torch.ones(3, requires_grad=True)
    testing.do_bench(lambda: x.sum().backward(), warmup=1, rep=1, grad_to_none=[x])
    assert x.grad.tolist() == [1, 1, 1]


def test_assert_close():
    testing.assert_close(torch.tensor([1, np.nan], dtype=torch.bfloat16, requires_grad=True), [1.009, np.nan])
    testing.assert_close(np.float16(100), 101, atol=0, rtol=lambda dtype: {np.dtype("float16"): 0.02}[dtype])
    for x, y in [(1, 1.02), ([1, np.nan], [1, 1]), (np.ones(2), np.ones(3)), (np.uint8([0]), np.uint8([255]))]:
        with pytest.raises(AssertionError, match="the sum"):
            testing.assert_close(x, y, err_msg="the sum")


@testing.perf_report(
    testing.Benchmark(["m", "n"], [2, (3, 10)], "way", ["a", "b"], ["Ours", "Theirs"], "area", {"scale": 0.5}, "", "m²")
)
def area(m, n, way, scale, extra=0):
    value = m * n * scale + extra
    return value if way == "a" else (2 * value, value, 3 * value)


def test_a_report_needs_neither_pandas_nor_matplotlib(tmp_path, capsys, monkeypatch):
    for name in ("pandas", "matplotlib", "matplotlib.pyplot"):
        monkeypatch.setitem(sys.modules, name, None)
    area.run(print_data=True)
    assert capsys.readouterr().out.splitlines() == [
        "area:",
        "m   n  Ours (m²)  Theirs (m²)",
        "2   2   2.000000     4.000000",
        "3  10  15.000000    30.000000",
    ]
    with pytest.warns(UserWarning, match="matplotlib"):
        area.run(save_path=tmp_path / "new", diff_col=True, save_precision=1, extra=1)
    table = (tmp_path / "new" / "area.csv").read_text(encoding="utf-8")
    assert table == "m,n,Ours (m²),Theirs (m²),Diff\n2,2,3.0,6.0,3.0\n3,10,16.0,32.0,16.0\n"
    assert "<img" not in (tmp_path / "new" / "results.html").read_text(encoding="utf-8")


def test_a_report_uses_them_if_they_are_there(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path / "matplotlib"))
    frame = area.run(save_path=tmp_path, return_df=True)
    assert frame["Theirs (m²)"].tolist() == [4, 30]
    assert (tmp_path / "area.png").read_bytes().startswith(b"\x89PNG")
    assert '<img src="area.png"' in (tmp_path / "results.html").read_text(encoding="utf-8")
