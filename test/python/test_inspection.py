"""A compiled kernel's stages and its explorer page."""

import linecache
import re
from pathlib import Path

import numpy as np
import pytest

import tegula
import tegula.language as tl


@tegula.jit
def exponential(x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.exp(tl.load(x + at)))


def launch(kernel=exponential, **options):
    return kernel[(1,)](np.zeros(512, np.float32), 512, **options)


def test_a_kernel_has_every_stage_on_any_device(device):
    asm = launch().asm
    marks = {
        "source": "math.exp",
        "tile": "math.exp",
        "affine": "affine.store",
        "gpu": "#simt.layout",
        "threads": "gpu.func",
    }
    marks |= {"mlir": "llvm.", "llvm": "define ", "asm": "exponential", "ptx": ".target sm_80"}
    assert list(asm) == list(marks)
    assert [stage for stage, mark in marks.items() if mark not in asm[stage]] == []
    assert (asm["asm"] == asm["ptx"]) == (device == "sim")
    assert [asm[alias] for alias in ("ttir", "ttgir", "llir")] == [asm[stage] for stage in ("tile", "gpu", "llvm")]
    assert "cubin" not in asm and asm.get("cubin") is None


def test_a_stage_is_made_only_when_it_is_read(monkeypatch):
    monkeypatch.setattr(tegula.ir.Module, "emit", lambda *_, **__: pytest.fail("a stage was compiled"))
    asm = launch().asm.for_target("sm_90")
    assert "ptx" in asm and "ptx" in repr(asm)


def test_the_ptx_of_a_launch_on_the_cpu_is_what_a_gpu_gets(monkeypatch):
    shown = launch().asm.for_target("sm_90", num_warps=2)["ptx"]
    monkeypatch.setenv("TEGULA_DEVICE", "sim")
    monkeypatch.setenv("TEGULA_TARGET", "sm_90")
    assert shown == exponential.warmup(np.float32, 512, grid=(1,), num_warps=2).asm["ptx"]
    assert ".target sm_90" in shown and "ld.global.v4" in shown


def test_passes_run_on_a_kernel_and_keep_its_lines():
    text = launch().asm.module.run("canonicalize").text(locations=True)
    assert f'"{__file__}":{exponential.fn.__code__.co_firstlineno + 3}:' in text


@pytest.mark.parametrize("cell", ["<ipython-input-3-0a1b>", "/nowhere/ipykernel_7/é 1.py"])
def test_a_page_lights_the_lines_of_a_notebooks_cell(cell, tmp_path, monkeypatch):
    text = f"@tegula.jit\n{exponential.src}"
    monkeypatch.setitem(linecache.cache, cell, (len(text), None, text.splitlines(keepends=True), cell))
    exec(compile(text, cell, "exec"), scope := {"tegula": tegula, "tl": tl})  # noqa: S102
    page = launch(scope["exponential"]).explore(tmp_path / "page.html", target="sm_90")
    assert page.error is None and (tmp_path / "page.html").read_text(encoding="utf-8") == page.html
    assert '<div data-line="0:4">    tl.store(x + at, tl.exp(tl.load(x + at)))</div>' in page.html
    for code in ("math.exp", "store ", "ex2.approx"):
        assert re.search(f'data-from="0:4">[^<]*{code}', page.html), code
    assert "not at hand" not in page.html


def test_the_examples_of_the_manual_run(run_script, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "python-tools.md").read_text(encoding="utf-8")
    printed = run_script("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))).stdout
    assert printed.startswith("BLOCK: ") and ".target sm_90" in printed and (tmp_path / "double.html").exists()
