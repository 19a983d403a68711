"""Timing and comparing kernels, as `triton.testing` does."""

from ._compare import assert_close
from ._report import Benchmark, Mark, perf_report
from ._timing import do_bench, do_bench_cudagraph

__all__ = ["Benchmark", "Mark", "assert_close", "do_bench", "do_bench_cudagraph", "perf_report"]
