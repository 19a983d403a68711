#!/usr/bin/env python3
"""Compiles the Core ATen calls that PyTorch's OpInfo samples make, with no fallback, and compares with PyTorch.

    scripts/aten_coverage.py 'gather' 'scatter*' --samples 5
    scripts/aten_coverage.py --write docs/aten.md

It fails if a result differs, or if compiling raises anything but a refusal.
"""

import argparse
import fnmatch
import functools
import itertools
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import torch
from aten_samples import Call, calls_of, core_overloads, name_of
from torch._functorch.aot_autograd import aot_function
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.testing import assert_close
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only

from tegula._torch.backend import compile_graph, decompositions
from tegula._torch.options import Options
from tegula.torch import FallbackError

aten = torch.ops.aten

AGREES, FALLS_BACK, NO_SAMPLES, DIFFERS = "agrees", "falls back", "no samples", "differs"
TABLE = "<!-- What follows is written by scripts/aten_coverage.py. -->\n"


class Outcome(NamedTuple):
    status: str
    samples: Counter[str]
    """How many were run, of each dtype."""
    note: str = ""


def compiled(overload: Any, call: Call, device: str | None) -> Any:
    """What the back end gives for a call."""
    leaves, structure = tree_flatten(tuple(call))

    def function(*tensors: torch.Tensor) -> Any:
        rest = iter(tensors)
        arguments, keywords = structure.unflatten([next(rest) if torch.is_tensor(leaf) else leaf for leaf in leaves])
        result = overload(*arguments, **keywords)
        # PyTorch itself would make a view that is an output.
        return tree_map_only(torch.Tensor, torch.clone, result) if overload.is_view else result

    compiler = functools.partial(compile_graph, options=Options(fallback=False, device=device))
    traced = functools.partial(aot_function, function, compiler, decompositions=decompositions())
    try:
        return traced()(*filter(torch.is_tensor, leaves))
    except (DataDependentOutputException, DynamicOutputShapeException):
        # PyTorch can trace these only with symbols.
        return traced(dynamic=True)(*filter(torch.is_tensor, leaves))


def compare_values(overload: Any, got: Any, want: Any) -> None:
    """Elementwise ops get PyTorch's own tolerances. A sum may be in any order, so its error goes by its scale."""
    if not torch.is_tensor(want) or not want.is_floating_point() or torch.Tag.pointwise in overload.tags:
        assert_close(got, want, equal_nan=True)
        return
    tolerance = {torch.float64: 1e-10, torch.float32: 1e-5}.get(want.dtype, 4 * torch.finfo(want.dtype).eps)
    scale = want.nan_to_num(0, 0, 0).abs().max().clamp(min=1).item() if want.numel() else 1
    assert_close(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)


def compare_choices(x: torch.Tensor, dim: int, got: list[Any], want: torch.Tensor, is_sorted: bool) -> None:
    """Among equals, any may be chosen. Unless they are sorted, any order will do."""
    values, places = got
    assert_close(*(each if is_sorted else each.sort(dim).values for each in (values, want)), rtol=0, atol=0)
    assert_close(x.gather(dim, places), values, rtol=0, atol=0)
    assert x.ndim == 0 or places.sort(dim).values.diff(dim=dim).all(), "a place was chosen twice"


def compare(overload: Any, call: Call, got: list[Any], want: list[Any]) -> None:
    for ours, theirs in zip(got, want, strict=True):
        if torch.is_tensor(theirs):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"{ours.dtype}{list(ours.shape)} is wrong"
    if overload in (aten.empty.memory_format, aten.empty_strided.default):
        assert got[0].stride() == want[0].stride(), "the strides differ"
    elif overload is aten.rand.default:
        assert ((got[0] >= 0) & (got[0] < 1)).all(), "a number is outside [0, 1)"
    elif overload is aten.randn.default:
        assert (got[0].abs() < 7).all(), "a number is too far from 0"
    elif overload is aten.native_dropout.default and call.arguments[2] is not False:
        x, chance = call.arguments[:2]
        assert chance != 1 or not got[1].any(), "something was kept"
        compare_values(overload, got[0], torch.where(got[1], x / (1 - chance), 0))
    elif overload is aten.topk.default:
        given = dict(enumerate(call.arguments))
        compare_choices(given[0], given.get(2, -1), got, want[0], given.get(4, True))
    elif overload is aten.sort.default:
        given = dict(enumerate(call.arguments))
        compare_choices(given[0], given.get(1, -1), got, want[0], True)
    else:
        for ours, theirs in zip(got, want, strict=True):
            if theirs is not None:
                compare_values(overload, ours, theirs)


def check(overload: Any, call: Call, device: str | None) -> None:
    ours, theirs = call.copy(), call.copy()
    want = overload(*theirs.arguments, **theirs.keywords)
    compare(overload, call, tree_leaves(compiled(overload, ours, device)), tree_leaves(want))
    for after, expected in zip(tree_leaves(tuple(ours)), tree_leaves(tuple(theirs)), strict=True):
        if torch.is_tensor(after):
            compare_values(overload, after, expected)


def examine(overload: Any, options: argparse.Namespace) -> Outcome:
    samples, refusal = Counter[str](), ""
    for dtype in options.dtypes:
        for call in itertools.islice(calls_of(overload, getattr(torch, dtype)), options.samples or None):
            samples[dtype] += 1
            try:
                check(overload, call, options.device)
            except FallbackError as error:
                refusal = refusal or str(error).partition(", because ")[2].partition(";")[0]
            except Exception as error:  # noqa: BLE001
                if options.verbose:
                    traceback.print_exc()
                shown = tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}@{x.stride()}", tuple(call))
                return Outcome(
                    DIFFERS, samples, f"{shown}: {type(error).__name__}: {' '.join(str(error).split())[:400]}"
                )
    return Outcome(FALLS_BACK if refusal else AGREES if samples else NO_SAMPLES, samples, refusal)


def summary(outcomes: dict[str, Outcome]) -> str:
    statuses = Counter(outcome.status for outcome in outcomes.values())
    total = sum(outcome.samples.total() for outcome in outcomes.values())
    counts = ", ".join(f"{count} *{status}*" for status, count in statuses.most_common())
    return (
        f"Of {len(outcomes)} overloads in PyTorch {torch.__version__.partition('+')[0]}: {counts}. {total} calls ran."
    )


def write_table(page: Path, outcomes: dict[str, Outcome], options: argparse.Namespace) -> None:
    cap = f" At most {options.samples} were taken for each overload and dtype." if options.samples else ""
    lines = ["", summary(outcomes) + cap, "", f"| Overload | Status | {' | '.join(options.dtypes)} | Why |"]
    lines.append(f"|---|---|{'--:|' * len(options.dtypes)}---|")
    for name, (status, samples, note) in outcomes.items():
        counts = " | ".join(str(samples[dtype] or "") for dtype in options.dtypes)
        lines.append(f"| `{name}` | {status} | {counts} | {note} |")
    page.write_text(page.read_text().partition(TABLE)[0] + TABLE + "\n".join(lines) + "\n")


def read_table(page: Path) -> dict[str, Outcome]:
    lines = [line for line in page.read_text().partition(TABLE)[2].splitlines() if line.startswith("| ")]
    rows, outcomes = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines], {}
    for name, status, *counts, note in rows[1:]:
        samples = Counter({dtype: int(count or 0) for dtype, count in zip(rows[0][2:], counts, strict=False)})
        outcomes[name] = Outcome(status, samples, note)
    return outcomes


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overloads", nargs="*", default=["*"], help="names of ops or overloads, with wildcards")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "int64", "bool"], metavar="DTYPE")
    parser.add_argument("--samples", type=int, default=20, help="the most for each overload and dtype; 0 for all")
    parser.add_argument("--device", choices=["cpu", "sim"])
    parser.add_argument("--verbose", action="store_true", help="print tracebacks")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="replace these rows of the table in this page")
    parser.add_argument("--check", type=Path, metavar="PAGE", help="fail unless what agrees in this page still does")
    return parser.parse_args()


def main() -> int:
    options, outcomes = parse_options(), {}
    warnings.simplefilter("ignore")
    for overload in core_overloads():
        name = name_of(overload)
        if any(fnmatch.fnmatchcase(each, glob) for glob in options.overloads for each in (name, name.split(".")[0])):
            status, samples, note = outcomes[name] = examine(overload, options)
            print(f"{name:40} {status:10} {samples.total():4}  {note}", flush=True)
    if not outcomes:
        sys.exit("no Core ATen overload has such a name")
    print(summary(outcomes))
    if options.write:
        kept = {} if options.overloads == ["*"] else read_table(options.write)
        write_table(options.write, kept | outcomes, options)
    promised = read_table(options.check) if options.check else {}
    broken = [name for name, now in outcomes.items() if promised.get(name, now).status == AGREES != now.status]
    if broken:
        print(f"{options.check} says that these agree: {', '.join(broken)}")
    return int(bool(broken) or any(outcome.status == DIFFERS for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
