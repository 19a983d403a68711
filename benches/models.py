"""Times two transformers from Hugging Face through `torch.compile`, beside eager PyTorch. `make bench` runs this.

The sides take turns, so that a machine's drift falls on all of them, and each time is a median. A cold compile is the
first call in a new process with empty caches. With `--smoke`, each side runs once, at one shape.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

# transformers would take kernels.py, which is beside this file, for Hugging Face's package of that name.
sys.path = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]

import transformers

MINILM, GPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
SHAPES = {MINILM: [(1, 32), (8, 64), (32, 128)], GPT2: [(1, 32), (1, 256), (8, 128)]}
"""Sequences, and the tokens in each."""
OPTIONS = {"tegula": {"fallback": False}, "inductor": None}

Side = Callable[[], float]


def load(name: str) -> Any:
    if name == GPT2:
        return transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False).eval()
    return transformers.AutoModel.from_pretrained(name).eval()


def batch(model: Any, sequences: int, tokens: int) -> dict[str, torch.Tensor]:
    """Random tokens. The sequences fill from all to half of their places."""
    lengths = torch.linspace(tokens, tokens // 2, sequences).long()
    ids = torch.randint(model.config.vocab_size, (sequences, tokens), generator=torch.Generator().manual_seed(0))
    return {"input_ids": ids, "attention_mask": (torch.arange(tokens) < lengths[:, None]).long()}


def compiled(model: Any, backend: str) -> Any:
    """Each shape is compiled for by itself, which suits Inductor best."""
    return torch.compile(model, backend=backend, options=OPTIONS[backend], fullgraph=True, dynamic=False)


def seconds(model: Any, inputs: Mapping[str, torch.Tensor], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        model(**inputs)
    return (time.perf_counter() - start) / calls


def warm(model: Any, inputs: Mapping[str, torch.Tensor], calls: int) -> float:
    """The threads of the side before go on spinning for a while."""
    time.sleep(0.05)
    return seconds(model, inputs, calls)


def cold(name: str, backend: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        # Inductor keeps its precompiled headers in the temporary folder.
        caches = dict.fromkeys(("TEGULA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"), folder)
        command = [sys.executable, __file__, "--first-call", name, backend]
        return float(subprocess.check_output(command, env=os.environ | caches).split()[-1])


def medians(sides: Mapping[str, Side], rounds: int) -> dict[str, float]:
    """The order is reversed from round to round."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(rounds):
        for name in list(sides)[:: -1 if turn % 2 else 1]:
            times[name].append(sides[name]())
    return {name: statistics.median(values) for name, values in times.items()}


def report_warm(name: str, shapes: list[tuple[int, int]], rounds: int) -> None:
    model = load(name)
    models = {"eager": model} | {backend: compiled(model, backend) for backend in OPTIONS}
    for sequences, tokens in shapes:
        inputs = batch(model, sequences, tokens)
        want = model(**inputs)[0]
        for each in models.values():
            torch.testing.assert_close(each(**inputs)[0], want, rtol=0, atol=1e-4 * want.abs().max().item())
        calls = max(1, round(0.2 / seconds(model, inputs)))
        times = medians({side: partial(warm, each, inputs, calls) for side, each in models.items()}, rounds)
        eager, ours, inductor = (times[side] * 1e3 for side in ("eager", "tegula", "inductor"))
        row = f"{eager:.1f} | {inductor:.1f} | {ours:.1f} | {eager / ours:.2f}x | {inductor / ours:.2f}x"
        print(f"| {name} | {sequences} × {tokens} | {row} |", flush=True)
    torch.compiler.reset()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="only check that it works")
    parser.add_argument("--only", choices=["warm", "cold"], help="print just this table")
    parser.add_argument("--first-call", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    if options.first_call:
        name, backend = options.first_call
        model = load(name)
        inputs, start = batch(model, *SHAPES[name][1]), time.perf_counter()
        compiled(model, backend)(**inputs)
        print(time.perf_counter() - start)
        return
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}, {torch.get_num_threads()} threads")
    if options.only != "cold":
        print("\n| Model | Batch | Eager, ms | Inductor, ms | Tegula, ms | Against eager | Against Inductor |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for name, shapes in SHAPES.items():
            report_warm(name, shapes[:1] if options.smoke else shapes, 1 if options.smoke else 9)
    if options.only != "warm":
        print("\n| Cold compile | Inductor, s | Tegula, s | Against Inductor |\n|---|--:|--:|--:|")
        for name in SHAPES:
            times = medians({backend: partial(cold, name, backend) for backend in OPTIONS}, 1 if options.smoke else 3)
            ours, inductor = times["tegula"], times["inductor"]
            print(f"| {name} | {inductor:.1f} | {ours:.1f} | {inductor / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
