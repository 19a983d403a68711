"""A few of OpInfo's samples for each Core ATen overload, against the table in the docs."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_what_the_docs_say_agrees_does():
    page = ROOT / "docs/aten.md"
    options = ["--samples", "1", "--dtypes", "float32", "int64", "--check", page]
    command = [sys.executable, ROOT / "scripts/aten_coverage.py", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert page.read_text().count("| agrees |") >= 140
