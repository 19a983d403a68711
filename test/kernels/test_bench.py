"""The benchmarks, at small sizes: every kernel and configuration that they time must compile and be right."""

import json
import os
import sys

import pytest
from launch import ROOT, run


@pytest.mark.parametrize(
    "cases", [["softmax", "layer_norm"], ["attention_64_causal", "attention_128"], ["matmul_4096_bf16"]], ids=min
)
def test_smoke(cases, tmp_path):
    command = [
        sys.executable,
        ROOT / "benches" / "gpu.py",
        "--smoke",
        "--json",
        tmp_path / "all.json",
        "--only",
        *cases,
    ]
    printed = run(*command, environment=os.environ | {"PYTHONPATH": str(ROOT / "examples")}).stdout
    results = json.loads((tmp_path / "all.json").read_text())["cases"]
    assert list(results) == cases
    for result in (result for listed in results.values() for result in listed):
        assert result["error"] < 1e-2 and result["seconds"] is None and result["details"]["global_sectors"] > 0
    assert "warp_instructions" in printed and " ms" not in printed


def test_the_egraph_adds_no_instructions_and_reorders_a_chain():
    command = [sys.executable, ROOT / "benches" / "egraph.py", "--smoke"]
    printed = run(*command, environment=os.environ | {"PYTHONPATH": str(ROOT / "examples")}).stdout
    counts = {row[0]: (int(row[4]), int(row[5])) for row in map(str.split, printed.splitlines()[2:])}
    assert len(counts) == 10 and all(after <= before for before, after in counts.values()), printed
    assert counts["chain"][0] >= 2 * counts["chain"][1]


@pytest.mark.parametrize(("part", "rows"), [("jobs", 3), ("pool", 2), ("triton", 4), ("cached", 8), ("memory", 11)])
def test_the_compile_service_agrees_with_itself(part, rows):
    command = [sys.executable, ROOT / "benches" / "compile.py", "--smoke", "--only", part]
    printed = run(*command, environment=os.environ | {"PYTHONPATH": str(ROOT / "examples")}).stdout
    assert sum(line.startswith("| ") for line in printed.splitlines()) == 1 + rows, printed
