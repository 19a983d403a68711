"""Choosing among a kernel's configurations, the first time that it is launched with some key.

All are compiled at once, and only then timed, one at a time. Every timed run starts from the arrays as they were
given, and so does the launch that follows, however the contest ends.
"""

from __future__ import annotations

import copy
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from tegula import _native
from tegula._runtime.arguments import MockTensor
from tegula._runtime.clocks import clock_for, repeat
from tegula._runtime.fingerprint import fingerprint
from tegula.errors import CompilationError
from tegula.testing import do_bench
from tegula.tools.tensor_descriptor import TensorDescriptor

if TYPE_CHECKING:
    from tegula._runtime.autotune import Autotuner
    from tegula._runtime.compiled import CompiledKernel
    from tegula._runtime.config import Config

#: The most causes that an error lists when nothing compiles.
_CAUSES = 3

#: The devices on which nothing is timed.
_CHECKERS = ("interp", "sim")

_QUANTILES = (0.5, 0.2, 0.8)

#: Contests take turns, so that none compiles while another is timed.
_turn = threading.RLock()


def _free_turn() -> None:
    global _turn
    _turn = threading.RLock()


os.register_at_fork(after_in_child=_free_turn)


@dataclass(eq=False)
class _Entrant:
    config: Config
    #: Those of its launch.
    keywords: dict[str, Any]
    #: More than one if the kernel has another tuner inside.
    kernels: tuple[CompiledKernel, ...] = ()
    error: CompilationError | None = None


class Contest:
    """One launch of a tuned kernel that has no configuration yet."""

    def __init__(self, tuner: Autotuner, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tuner, self._args, self._kwargs = tuner, tuple(map(MockTensor.wrap_dtype, args)), kwargs
        self._named = tuner._named(self._args, kwargs)
        #: The number of the GPU that runs the kernel, if one does.
        self._gpu: int | None = None
        self._saved: dict[str, _native.Snapshot] = {}
        #: Restores all that is saved.
        self._undo = ExitStack()

    def compile_only(self) -> list[CompiledKernel]:
        with self._undo:
            return [kernel for entrant in self._compile(self._entrants()) for kernel in entrant.kernels]

    def decide(self, key: tuple[Any, ...]) -> Config:
        """The configuration for `key`, which the tuner then keeps unless the launch only compiles."""
        tuner, start = self._tuner, perf_counter()
        device = self._settle_on(key[-1])
        with _turn:
            if key in tuner.cache:
                return tuner.cache[key]
            pruned = self._entrants()
            entrants = pruned if device in ("cuda", "sim") else self._distinct_off_gpu(pruned)
            with self._undo:
                if device in _CHECKERS or self._kwargs.get("warmup") or len(entrants) == 1:
                    winner, reason = self._first_to_compile(entrants), "the first that compiles"
                else:
                    winner, reason = self._fastest(entrants, key)
            if self._kwargs.get("warmup"):
                return winner.config
            # This is done however the winner was found, so that a result depends on no record and no device.
            if len(pruned) > 1:
                self._reset(winner, reset_only=True)
            tuner.cache[key], tuner.bench_time = winner.config, perf_counter() - start
        _say(f"Tuned {tuner.__name__} for {key} in {tuner.bench_time:.2f} s: {winner.config} is {reason}")
        return winner.config

    def time_alone(self, config: Config) -> list[float]:
        """The quantiles of one configuration's milliseconds, for a search that is not ours.

        They are infinite if it does not compile. Where nothing is timed they are zero, so the first that does wins.
        """
        device = self._settle_on(_native.tuning_key((), self._args, self._kwargs)[-1])
        entrant = _Entrant(config, self._tuner._keywords(config, self._args, self._kwargs))
        with _turn, self._undo:
            self._job(entrant)()
            if entrant.error is not None or device in _CHECKERS:
                return [0.0 if entrant.error is None else math.inf] * len(_QUANTILES)
            run = partial(self._run, self._save_for([entrant]), entrant, _untimed)
            return list((self._tuner.do_bench or do_bench)(run, quantiles=_QUANTILES))

    def _settle_on(self, place: str) -> str:
        """Notes which GPU a place such as `cuda:1` is, and gives the kind of device."""
        device, _, ordinal = place.partition(":")
        self._gpu = int(ordinal) if device == "cuda" else None
        return device

    def _entrants(self) -> list[_Entrant]:
        configs = self._tuner._pruned(self._args, self._kwargs)
        return [_Entrant(config, self._tuner._keywords(config, self._args, self._kwargs)) for config in configs]

    def _distinct_off_gpu(self, entrants: list[_Entrant]) -> list[_Entrant]:
        """The first of each set that differ only in a GPU's options. One that is also a parameter does count."""
        distinct: list[_Entrant] = []
        seen: list[object] = []
        for entrant in entrants:
            values = {name: entrant.keywords.get(name) for name in entrant.config.all_kwargs()}
            effect = {name: values[name] for name in values if name in self._tuner.arg_names}, entrant.config.pre_hook
            if effect not in seen:
                seen.append(effect)
                distinct.append(entrant)
        return distinct

    # Compiling

    def _compile(self, entrants: list[_Entrant]) -> list[_Entrant]:
        """Compiles them all at once, and gives those that can be."""
        jobs = [self._job(entrant) for entrant in entrants]
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)), "tegula-autotune")
        try:
            for future in [pool.submit(job) for job in jobs]:
                future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        fit = [entrant for entrant in entrants if entrant.error is None]
        if not fit:
            raise self._defeat(entrants)
        return fit

    def _first_to_compile(self, entrants: list[_Entrant]) -> _Entrant:
        for entrant in entrants:
            self._job(entrant)()
            if entrant.error is None:
                return entrant
        raise self._defeat(entrants)

    def _job(self, entrant: _Entrant) -> Callable[[], None]:
        """The compiling of `entrant`, for any thread.

        Its hook runs now, since it may set the block shape of a descriptor. So each job has descriptors of its own.
        """
        args, keywords = self._args, entrant.keywords
        if entrant.config.pre_hook is not None:
            self._save(self._named)
            args, keywords = _unshared(args), {name: _unshared(value) for name, value in keywords.items()}
            entrant.config.pre_hook(self._tuner._named(args, keywords))
        keywords = {name: value for name, value in keywords.items() if name != "warmup"}

        def job() -> None:
            try:
                compiled = self._tuner.fn.warmup(*args, **keywords)
                entrant.kernels = tuple(compiled) if isinstance(compiled, list) else (compiled,)
            except CompilationError as error:
                entrant.error = error

        return job

    def _defeat(self, entrants: list[_Entrant]) -> CompilationError:
        """The error when none compiles. If all fail alike, it is theirs."""
        causes: dict[str, list[_Entrant]] = {}
        for entrant in entrants:
            causes.setdefault(str(entrant.error), []).append(entrant)
        if len(entrants) == 1 and entrants[0].error is not None:
            return entrants[0].error
        parts = [f"none of the {len(entrants)} configurations of `{self._tuner.__name__}` can be compiled"]
        for cause, (first, *others) in list(causes.items())[:_CAUSES]:
            parts.append(f"With {first.config}{f' (and {len(others)} more)' if others else ''}: {cause}")
        if len(causes) > _CAUSES:
            parts.append(f"The rest have {len(causes) - _CAUSES} other causes.")
        kinds = {type(entrant.error) for entrant in entrants if entrant.error is not None}
        return (kinds.pop() if len(kinds) == 1 else CompilationError)("\n\n".join(parts))

    # Timing

    def _fastest(self, entrants: list[_Entrant], key: tuple[Any, ...]) -> tuple[_Entrant, str]:
        memo = self._memo(entrants, key)
        if memo is not None and (remembered := self._recall(memo, entrants)) is not None:
            return remembered, "remembered"
        tuner, fit = self._tuner, self._compile(entrants)
        restored = self._save_for(fit)
        for entrant in entrants:
            if entrant.error is not None:
                self._report_failure(entrant)
        position, seconds = self._time(fit, partial(self._run, restored)) if len(fit) > 1 else (0, [math.nan])
        times = dict(zip(fit, seconds, strict=True))
        tuner.configs_timings = {entrant.config: [times.get(entrant, math.inf) * 1e3] for entrant in entrants}
        for entrant in entrants:
            _say(f"  {entrant.config}: {str(entrant.error or f'{times[entrant] * 1e3:.4g} ms').splitlines()[0]}")
        if memo is not None and math.isfinite(seconds[position]):
            try:
                memo.keep(entrants.index(fit[position]), seconds[position])
            except OSError as error:
                warnings.warn(f"the winner of tuning is not remembered: {error}", stacklevel=1)
        return fit[position], "the fastest" if len(fit) > 1 else "the only one that compiles"

    def _time(self, fit: list[_Entrant], run: Callable[..., float]) -> tuple[int, list[float]]:
        """The position of the winner, and the seconds of each."""
        if (bench := self._tuner.do_bench) is not None:
            results = [bench(partial(run, entrant, _untimed), quantiles=_QUANTILES) for entrant in fit]
            seconds = [float(next(iter(each)) if isinstance(each, Iterable) else each) / 1e3 for each in results]
            return seconds.index(min(seconds)), seconds
        clock = clock_for(self._gpu, self._kwargs.get("stream"))
        return _native.race(len(fit), lambda at, span: min(run(fit[at], clock) for _ in repeat(span)))

    def _run(self, restored: list[_native.Snapshot], entrant: _Entrant, clock: Callable[..., float]) -> float:
        """Runs it once from the given arrays. Only the launch is timed."""
        tuner = self._tuner
        for snapshot in restored:
            snapshot.restore()
        if entrant.config.pre_hook is not None:
            entrant.config.pre_hook(tuner._named(self._args, entrant.keywords))
        self._reset(entrant)
        try:
            seconds = clock(partial(tuner.fn.run, *self._args, **entrant.keywords))
        except BaseException as error:
            self._after(entrant, error)
            error.add_note(f"while tuning `{tuner.__name__}`, with {entrant.config}")
            raise
        self._after(entrant, None)
        return seconds

    def _report_failure(self, entrant: _Entrant) -> None:
        """To the tuner's hooks, a configuration that does not compile is a run that fails."""
        self._reset(entrant)
        self._after(entrant, entrant.error)

    def _reset(self, entrant: _Entrant, **options: bool) -> None:
        self._tuner.pre_hook(self._tuner._named(self._args, entrant.keywords), **options)

    def _after(self, entrant: _Entrant, error: BaseException | None) -> None:
        self._tuner.post_hook(self._tuner._named(self._args, entrant.keywords), exception=error)

    def _save_for(self, fit: list[_Entrant]) -> list[_native.Snapshot]:
        """Saves what timing them may change, and gives the snapshots from which each run starts."""
        tuner = self._tuner
        if tuner.user_defined_pre_hook or tuner.user_defined_post_hook:
            self._save(self._named)
        written = {name for entrant in fit for kernel in entrant.kernels for name in kernel._written}
        return self._save(written.union(tuner.restore_value, tuner.reset_to_zero))

    def _save(self, names: Iterable[str]) -> list[_native.Snapshot]:
        """Saves the arrays of these parameters, unless that has been done, and gives their snapshots."""
        jitted = self._tuner._jitted
        values = {param.name: param.default for param in jitted.params if param.has_default} | self._named
        values |= {param.name: self._args[param.num :] for param in jitted.params if param._is_variadic}
        for name in names:
            if name not in self._saved:
                self._saved[name] = _native.Snapshot(values.get(name), self._gpu)
                self._undo.callback(self._saved[name].restore)
        return [self._saved[name] for name in names]

    # Remembering

    def _memo(self, entrants: list[_Entrant], key: tuple[Any, ...]) -> _native.Memo | None:
        tuner = self._tuner
        if not tuner.cache_results:
            return None
        constants = {param.name for param in tuner._jitted.params if param.is_constexpr}
        # Besides the constants, the options: `debug`, for one, changes the code.
        fixed = {
            name: self._named[name]
            for name in sorted(self._named)
            if name in constants or name not in (*tuner.arg_names, "grid", "warmup", "stream")
        }
        configs = [(entrant.config.all_kwargs(), entrant.config.pre_hook) for entrant in entrants]
        description = fingerprint([list(_layers(tuner.fn)), configs, fixed, tuner.keys, tuner.do_bench, key[:-1]])
        if description is None:
            return None
        return _native.Memo(
            self._gpu, tuner.__name__, description, [fingerprint(part) or "" for part in key[:-1]], len(configs)
        )

    def _recall(self, memo: _native.Memo, entrants: list[_Entrant]) -> _Entrant | None:
        """The winner of an earlier run, if there is one and it still compiles."""
        try:
            position = memo.recall()
        except ValueError as error:
            warnings.warn(f"{error}; `{self._tuner.__name__}` is tuned again", stacklevel=1)
            return None
        if position is None:
            return None
        self._job(entrants[position])()
        return entrants[position] if entrants[position].error is None else None


def _layers(kernel: Any) -> Iterator[object]:
    """The heuristics and configurations of the decorators under a tuner, and last the jitted function."""
    while hasattr(kernel, "base_fn"):
        yield getattr(kernel, "values", None) or [config.all_kwargs() for config in getattr(kernel, "configs", ())]
        kernel = kernel.fn
    yield kernel


def _unshared(value: Any) -> Any:
    """`value`, with a copy of each descriptor in it."""
    if type(value) in (tuple, list):
        return type(value)(map(_unshared, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_unshared, value))
    if isinstance(value, TensorDescriptor):
        value = copy.copy(value)
        value.block_shape = list(value.block_shape)
    return value


def zero(value: Any) -> None:
    """Zeroes every array in an argument."""
    if isinstance(value, tuple | list):
        for item in value:
            zero(item)
    elif isinstance(value, TensorDescriptor):
        zero(value.base)
    elif hasattr(value, "zero_"):
        value.detach().zero_()
    elif hasattr(value, "fill"):
        value.fill(0)
    elif hasattr(value, "__dlpack__"):
        import numpy

        numpy.from_dlpack(value).fill(0)
    elif value is not None:
        raise TypeError(f"`reset_to_zero` cannot zero a value of type `{type(value).__name__}`")


def _untimed(call: Callable[[], object]) -> None:
    call()


def _say(line: str) -> None:
    settings = (os.environ.get(f"{prefix}_PRINT_AUTOTUNING", "") for prefix in ("TEGULA", "TRITON"))
    if next(filter(None, settings), "0").lower() not in ("0", "false", "off", "no"):
        print(line)
