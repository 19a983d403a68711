"""The benchmarks, at small sizes. Each checks its own results."""

import runpy
from pathlib import Path

BENCHES = Path(__file__).parents[3] / "benches"


def test_every_side_solves_and_is_plotted(tmp_path):
    bench = runpy.run_path(BENCHES / "amg.py")
    timings = {
        side: {size: bench["run"](side, *bench["system"]("diffusion", size)) for size in (12, 24)}
        for side in bench["SIDES"]
    }
    bench["plot"](timings, tmp_path / "plot.svg")
    assert all(side in (tmp_path / "plot.svg").read_text() for side in timings)
    for problem in bench["PROBLEMS"]:
        assert bench["run"]("Tegula", *bench["system"](problem, 12)).iterations > 1
    assert bench["in_new_process"]("Tegula", "diffusion", 24).iterations == timings["Tegula"][24].iterations


def test_the_gpu_s_benchmark_needs_only_numpy(run_script):
    source = f"""
    import runpy, sys

    sys.modules.update(scipy=None, torch=None)
    runpy.run_path({str(BENCHES / "amg_gpu.py")!r}, run_name="__main__")
    """
    printed = run_script(source, "--smoke").stdout
    assert "| 24x24 | sim |" in printed and "| 24x24 | cpu |" in printed and "| Tegula on sim |" in printed
