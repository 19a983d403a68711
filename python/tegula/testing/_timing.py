"""Timing a function."""

import importlib
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from tegula import _native
from tegula._runtime.clocks import clock_for, repeat

_Mode: TypeAlias = Literal["min", "max", "mean", "median", "all"]
_Summary: TypeAlias = Callable[[list[float]], Any]

_SUMMARIES: dict[str, _Summary] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
    "all": list,
}

#: How often a graph is replayed, and the most calls that one holds.
_REPLAYS = 10
_GRAPH_CALLS = 10_000


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: _Mode = "mean",
) -> Any:
    """The milliseconds that a call of `fn` takes: by the wall clock, or by the GPU's if its work is done there.

    A first call compiles whatever must be. Then `fn` runs untimed for `warmup` milliseconds, and timed for `rep`. The
    tensors in `grad_to_none` lose their gradients before each timed call. The result is the `quantiles` of the times
    if any are given, as a list unless there is only one, and otherwise what `return_mode` names.
    """
    summarize, tensors = _summary(quantiles, return_mode), _listed(grad_to_none)
    clock = clock_for(_first_call(fn))
    for _ in repeat(warmup / 1e3):
        clock(fn)
    times = []
    for _ in repeat(rep / 1e3):
        _drop_gradients(tensors)
        times.append(clock(fn) * 1e3)
    return summarize(times)


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: _Mode = "mean",
) -> Any:
    """As `do_bench`, but a GPU replays `rep` milliseconds of calls from a graph, which PyTorch captures.

    The time then has none of the cost of launching, and caches stay warm. Work that is not on a GPU has no graph, and
    is timed just as `do_bench` does it.
    """
    summarize, tensors = _summary(quantiles, return_mode), _listed(grad_to_none)
    gpu = _first_call(fn)
    if gpu is None:
        return do_bench(fn, 0, rep, tensors, quantiles, return_mode)
    torch = importlib.import_module("torch")
    with torch.cuda.device(gpu), torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        milliseconds = min(clock_for(gpu)(fn) for _ in range(3)) * 1e3
        calls = max(1, int(rep / max(milliseconds, rep / _GRAPH_CALLS, 1e-6)))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(calls):
                _drop_gradients(tensors)
                fn()
        clock = clock_for(gpu)
        return summarize([clock(graph.replay) * 1e3 / calls for _ in range(_REPLAYS)])


def _first_call(fn: Callable[[], object]) -> int | None:
    """Calls `fn`, and gives the number of the GPU that does its work, if one does.

    Tegula knows where its own kernels ran. Any other function is taken to use the GPU that PyTorch is using.
    """
    _native.take_launches()
    fn()
    has_launched, gpu = _native.take_launches()
    torch = sys.modules.get("torch")
    if not has_launched and torch is not None and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return gpu


def _summary(quantiles: Sequence[float] | None, mode: str) -> _Summary:
    if mode not in _SUMMARIES:
        raise ValueError(f"`return_mode` is {mode!r}, which is none of {', '.join(_SUMMARIES)}")
    if quantiles is None:
        return _SUMMARIES[mode]
    if not all(0 <= quantile <= 1 for quantile in quantiles):
        raise ValueError(f"`quantiles` is {quantiles}, but each must be between 0 and 1")
    return lambda times: np.quantile(times, quantiles).squeeze().tolist()


def _listed(tensors: Iterable[Any] | None) -> list[Any]:
    return [] if tensors is None else list(tensors)


def _drop_gradients(tensors: list[Any]) -> None:
    for tensor in tensors:
        tensor.grad = None
