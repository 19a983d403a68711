"""Choosing among a kernel's configurations, the first time that it is launched with some key.

All are compiled at once, and only then timed, one at a time. Every timed run starts from the arrays as they were
given, and so does the launch that follows, however the contest ends.
"""

from __future__ import annotations

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from tegula._native import Memo, Snapshot, evaluate, race, tuning_key
from tegula._runtime.arguments import MockTensor
from tegula._runtime.clocks import Clock, clock_for, repeat, wall_clock
from tegula._runtime.fingerprint import fingerprint
from tegula._runtime.jobs import run_at_once
from tegula._runtime.saved import SavedArrays, tensors_in, unshared
from tegula.errors import CompilationError
from tegula.testing import do_bench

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
    seconds: float = math.inf

    def __str__(self) -> str:
        outcome = f"{self.seconds * 1e3:.4g} ms" if self.error is None else str(self.error).partition("\n")[0]
        return f"{self.config}: {outcome}"


class Contest:
    """One launch of a tuned kernel that has no configuration yet."""

    def __init__(self, tuner: Autotuner, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tuner, self._args, self._kwargs = tuner, tuple(map(MockTensor.wrap_dtype, args)), kwargs
        self._key = tuning_key(tuner._keyed, args, kwargs)
        self._device, _, detail = self._key[-1].partition(":")
        self._gpu = int(detail) if self._device == "cuda" else None
        parameters = tuner._jitted.params
        self._named = {each.name: each.default for each in parameters if each.has_default} | tuner._named(args, kwargs)
        self._named |= {each.name: args[each.num :] for each in parameters if each._is_variadic}
        self._arrays = SavedArrays(self._named, self._gpu)
        self._tensors = tensors_in(list(self._named.values()))
        self._is_traced = any(tensor._is_symbolic for tensor in self._tensors)

    def compile_only(self) -> list[CompiledKernel]:
        with self._arrays:
            return [kernel for entrant in self._compile(self._distinct(self._entrants())) for kernel in entrant.kernels]

    def decide(self) -> Config:
        """The configuration to use, which the tuner then keeps unless the launch only compiles or is being traced."""
        tuner, key = self._tuner, self._key
        with _turn:
            if key in tuner.cache:
                return tuner.cache[key]
            for name in sorted({*tuner.keys} - {*tuner.arg_names}) if not tuner.cache else ():
                warnings.warn(f"`key` names {name!r}, which is no parameter of `{tuner.__name__}`", stacklevel=1)
            start, pruned = perf_counter(), self._entrants()
            entrants = self._distinct(pruned)
            with self._arrays:
                if self._kwargs.get("warmup"):
                    return self._first_to_compile(entrants).config
                if self._device in _CHECKERS or len(entrants) == 1:
                    winner, reason = self._first_to_compile(entrants), "the first that compiles"
                else:
                    winner, reason = self._fastest(entrants)
            # This is done however the winner was found, so that a result depends on no record and no device.
            if len(pruned) > 1:
                self._reset(winner, reset_only=True)
            if self._is_traced:
                return winner.config
            tuner.cache[key], tuner.bench_time = winner.config, perf_counter() - start
        _say(f"Tuned {tuner.__name__} for {key} in {tuner.bench_time:.2f} s: {winner.config} is {reason}")
        return winner.config

    def time_alone(self, config: Config) -> list[float]:
        """The quantiles of one configuration's milliseconds, for a search that is not ours.

        They are infinite if it does not compile. Where nothing is timed they are zero, so the first that does wins.
        """
        entrant = _Entrant(config, self._tuner._keywords(config, self._kwargs))
        with _turn, self._arrays:
            if not self._job(entrant)() or self._device in _CHECKERS or self._is_traced:
                return [0.0 if entrant.error is None else math.inf] * len(_QUANTILES)
            run = partial(self._run, self._save_for([entrant]), entrant, wall_clock)
            return list((self._tuner.do_bench or do_bench)(run, quantiles=_QUANTILES))

    def _entrants(self) -> list[_Entrant]:
        configs = self._tuner._pruned(self._args, self._kwargs)
        return [_Entrant(config, self._tuner._keywords(config, self._kwargs)) for config in configs]

    def _distinct(self, entrants: list[_Entrant]) -> list[_Entrant]:
        """The first of each set that do the same. Off a GPU an option does nothing, unless it is a parameter too."""
        heeds_options = self._device in ("cuda", "sim")
        distinct, effects = [], []
        for entrant in entrants:
            names = [name for name in entrant.config.all_kwargs() if heeds_options or name in self._tuner.arg_names]
            effect = {name: entrant.keywords[name] for name in names}, entrant.config.pre_hook
            if effect not in effects:
                effects.append(effect)
                distinct.append(entrant)
        return distinct

    # Compiling

    def _compile(self, entrants: list[_Entrant]) -> list[_Entrant]:
        """Compiles them all at once, and gives those that can be."""
        run_at_once([self._job(entrant) for entrant in entrants])
        if fit := [entrant for entrant in entrants if entrant.error is None]:
            return fit
        raise _defeat(self._tuner.__name__, entrants)

    def _first_to_compile(self, entrants: list[_Entrant]) -> _Entrant:
        for entrant in entrants:
            if self._job(entrant)():
                return entrant
        raise _defeat(self._tuner.__name__, entrants)

    def _job(self, entrant: _Entrant) -> Callable[[], bool]:
        """What compiles `entrant`, on any thread, and says whether it could.

        Its hook runs now, since it may set the block shape of a descriptor. So each job has descriptors of its own.
        """
        args, keywords = self._args, entrant.keywords
        if entrant.config.pre_hook is not None:
            self._arrays.save_all()
            args, keywords = unshared(args), {name: unshared(value) for name, value in keywords.items()}
            entrant.config.pre_hook(self._tuner._named(args, keywords))
        keywords = {name: value for name, value in keywords.items() if name != "warmup"}

        def job() -> bool:
            try:
                compiled = self._tuner.fn.warmup(*args, **keywords)
                entrant.kernels, entrant.error = tuple(compiled) if isinstance(compiled, list) else (compiled,), None
            except CompilationError as error:
                entrant.error = error
            return entrant.error is None

        return job

    # Timing

    def _fastest(self, entrants: list[_Entrant]) -> tuple[_Entrant, str]:
        """The winner, and why it is."""
        tuner, memo = self._tuner, self._memo(entrants)
        if (remembered := self._recall(memo, entrants)) is not None:
            return remembered, "remembered"
        if self._is_traced:
            return self._first_to_compile(entrants), "the first that compiles"
        fit = self._compile(entrants)
        restored = self._save_for(fit)
        # To the tuner's hooks, a configuration that does not compile is a run that fails.
        for entrant in entrants:
            if entrant.error is not None:
                self._reset(entrant)
                self._after(entrant, entrant.error)
        winner = self._time(fit, restored)
        tuner.configs_timings = {entrant.config: [entrant.seconds * 1e3] for entrant in entrants}
        _say("\n".join(f"  {entrant}" for entrant in entrants))
        self._keep(memo, entrants.index(winner), winner.seconds)
        return winner, "the fastest"

    def _save_for(self, fit: list[_Entrant]) -> list[Snapshot]:
        """Saves what timing them may change, and gives the snapshots from which each run starts."""
        tuner = self._tuner
        if tuner.user_defined_pre_hook or tuner.user_defined_post_hook:
            self._arrays.save_all()
        written = {name for entrant in fit for kernel in entrant.kernels for name in kernel._written}
        return self._arrays.save(written.union(tuner.restore_value, tuner.reset_to_zero))

    def _time(self, fit: list[_Entrant], restored: list[Snapshot]) -> _Entrant:
        """Gives each its seconds, and returns the winner."""
        run, bench = partial(self._run, restored), self._tuner.do_bench
        if bench is None:
            clock = clock_for(self._gpu, self._kwargs.get("stream"))
            winner, seconds = race(len(fit), lambda at, span: min(run(fit[at], clock) for _ in repeat(span)))
        else:
            results = [bench(partial(run, entrant, wall_clock), quantiles=_QUANTILES) for entrant in fit]
            seconds = [float(next(iter(each)) if isinstance(each, Iterable) else each) / 1e3 for each in results]
            winner = seconds.index(min(seconds))
        for entrant, own in zip(fit, seconds, strict=True):
            entrant.seconds = own
        return fit[winner]

    def _run(self, restored: list[Snapshot], entrant: _Entrant, clock: Clock) -> float:
        """Runs it once from the given arrays. Only the launch is timed."""
        tuner = self._tuner
        for snapshot in restored:
            snapshot.restore()
        if entrant.config.pre_hook is not None:
            entrant.config.pre_hook(tuner._named(self._args, entrant.keywords))
        self._reset(entrant)
        evaluate(self._tensors)
        try:
            seconds = clock(partial(self._launch, entrant))
        except BaseException as error:
            self._after(entrant, error)
            error.add_note(f"while tuning `{tuner.__name__}`, with {entrant.config}")
            raise
        self._after(entrant, None)
        return seconds

    def _launch(self, entrant: _Entrant) -> None:
        self._tuner.fn.run(*self._args, **entrant.keywords)
        # On Tegula's own tensors it has only been recorded.
        if self._tensors:
            evaluate(self._tensors)

    def _reset(self, entrant: _Entrant, **options: bool) -> None:
        self._tuner.pre_hook(self._tuner._named(self._args, entrant.keywords), **options)

    def _after(self, entrant: _Entrant, error: BaseException | None) -> None:
        self._tuner.post_hook(self._tuner._named(self._args, entrant.keywords), exception=error)

    # Remembering

    def _memo(self, entrants: list[_Entrant]) -> Memo | None:
        """The record of this contest, if it is to have one."""
        tuner, key = self._tuner, self._key[:-1]
        if not tuner.cache_results:
            return None
        # What is left is the constants, and options such as `debug`, which change the code too.
        varying = {"grid", "warmup", "stream", *(each.name for each in tuner._jitted.params if not each.is_constexpr)}
        fixed = {name: value for name, value in self._named.items() if name not in varying}
        configs = [(entrant.config.all_kwargs(), entrant.config.pre_hook) for entrant in entrants]
        description = fingerprint([list(_layers(tuner.fn)), configs, fixed, tuner.keys, tuner.do_bench, key])
        if description is None:
            return None
        return Memo(self._gpu, tuner.__name__, description, [str(fingerprint(part)) for part in key], len(configs))

    def _recall(self, memo: Memo | None, entrants: list[_Entrant]) -> _Entrant | None:
        """The winner of an earlier run, if there is one and it still compiles."""
        try:
            position = None if memo is None else memo.recall()
        except ValueError as error:
            warnings.warn(f"{error}; `{self._tuner.__name__}` is tuned again", stacklevel=1)
            return None
        return entrants[position] if position is not None and self._job(entrants[position])() else None

    def _keep(self, memo: Memo | None, position: int, seconds: float) -> None:
        try:
            if memo is not None and math.isfinite(seconds):
                memo.keep(position, seconds)
        except OSError as error:
            warnings.warn(f"the winner for `{self._tuner.__name__}` is not remembered: {error}", stacklevel=1)


def _defeat(kernel: str, entrants: list[_Entrant]) -> CompilationError:
    """The error when none compiles. If their errors are of one class, so is it."""
    errors = [entrant.error for entrant in entrants if entrant.error is not None]
    if len(errors) == 1:
        return errors[0]
    causes: dict[str, list[Config]] = {}
    for entrant in entrants:
        causes.setdefault(str(entrant.error), []).append(entrant.config)
    parts = [f"none of the {len(entrants)} configurations of `{kernel}` can be compiled"]
    for cause, (first, *others) in list(causes.items())[:_CAUSES]:
        parts.append(f"With {first}{f' (and {len(others)} more)' if others else ''}: {cause}")
    if len(causes) > _CAUSES:
        parts.append("The rest have other causes.")
    kind, *other_kinds = {type(error) for error in errors}
    return (CompilationError if other_kinds else kind)("\n\n".join(parts))


def _layers(kernel: Any) -> Iterator[object]:
    """The heuristics and configurations of the decorators under a tuner, and last the jitted function."""
    while hasattr(kernel, "base_fn"):
        yield getattr(kernel, "values", None) or [config.all_kwargs() for config in getattr(kernel, "configs", ())]
        kernel = kernel.fn
    yield kernel


def _say(text: str) -> None:
    settings = (os.environ.get(f"{prefix}_PRINT_AUTOTUNING", "") for prefix in ("TEGULA", "TRITON"))
    if next(filter(None, settings), "0").lower() not in ("0", "false", "off", "no"):
        print(text)
