"""`autotune` and `heuristics`, which choose some of a kernel's arguments at each launch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tegula._native import tuning_key
from tegula._runtime.config import Config
from tegula._runtime.jit import JITFunction, KernelInterface
from tegula._runtime.saved import zero
from tegula.errors import AutotunerError, LaunchError

if TYPE_CHECKING:
    from tegula._runtime.compiled import CompiledKernel
    from tegula._runtime.contest import Contest

Heuristic: TypeAlias = Callable[[dict[str, Any]], Any]


class _Layer(KernelInterface[Any]):
    """A decorator's wrapper round `fn`, which is a jitted function or another layer."""

    def __init__(self, fn: Any, arg_names: Sequence[str]) -> None:
        self.fn, self.arg_names = fn, arg_names
        self._jitted: JITFunction[Any] = fn
        while not isinstance(self._jitted, JITFunction):
            self._jitted = self._jitted.fn
        #: The Python function under all the decorators.
        self.base_fn = self._jitted.fn
        self.__name__, self.__doc__ = self.base_fn.__name__, self.base_fn.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError(f"`{self.__name__}` cannot be called: launch it with a grid, as `{self.__name__}[(1,)](...)`")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.fn!r})"

    def _named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self.arg_names, args), **kwargs)  # noqa: B905 (a keyword makes it slow)


class Heuristics(_Layer):
    """A kernel with arguments that are worked out from its others. `heuristics` makes one."""

    def __init__(self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Heuristic]) -> None:
        super().__init__(fn, arg_names)
        self.values = values

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn.run(*args, **self._completed(args, kwargs))

    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
        return self.fn.warmup(*args, grid=grid, **self._completed(args, kwargs))

    def _completed(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = self._named(args, kwargs)
        for name, heuristic in self.values.items():
            kwargs[name] = named[name] = heuristic(named)
        return kwargs


class Autotuner(_Layer):
    """A kernel that is launched with the fastest of its configurations. `autotune` makes one, and says how."""

    #: The configuration of the latest launch.
    best_config: Config

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Iterable[Config] | None,
        key: Iterable[str],
        reset_to_zero: Iterable[str] | None,
        restore_value: Iterable[str] | None,
        pre_hook: Callable[..., object] | None = None,
        post_hook: Callable[..., object] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: float | None = None,
        rep: float | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = True,
    ) -> None:
        super().__init__(fn, arg_names)
        self.configs = list(configs or ()) or [Config({})]
        self.keys = _names(key)
        self.reset_to_zero = self._parameters("reset_to_zero", reset_to_zero)
        self.restore_value = self._parameters("restore_value", restore_value)
        self.user_defined_pre_hook, self.user_defined_post_hook = pre_hook is not None, post_hook is not None
        self.pre_hook, self.post_hook = pre_hook or self._zero_arrays, post_hook or (lambda arguments, exception: None)
        self.do_bench, self.cache_results = do_bench, cache_results
        pruners = prune_configs_by or {}
        self.early_config_prune, self.perf_model = pruners.get("early_config_prune"), pruners.get("perf_model")
        self.configs_top_k = pruners.get("top_k", 1.0)
        #: The winner for each key: the values of `keys`, the element type of each array, and the device.
        self.cache: dict[tuple[Any, ...], Config] = {}
        #: Of the latest search: the milliseconds of each configuration, first in a list, and the seconds of it all.
        self.configs_timings: dict[Config, list[float]] = {}
        self.bench_time = 0.0
        #: The positional arguments, by name, which a subclass with its own `run` sets for `prune_configs`.
        self.nargs: dict[str, Any] | None = None
        # Published kernels have keys that name no parameter, since Triton long passed over those.
        self._keyed = tuple((arg_names.index(name), name) for name in self.keys if name in arg_names)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if len(self.configs) == 1:
            config = self.configs[0]
        else:
            config = self.cache.get(tuning_key(self._keyed, args, kwargs)) or self._contest(args, kwargs).decide()
        self.best_config, keywords = config, self._keywords(config, kwargs)
        if config.pre_hook is not None:
            config.pre_hook(self._named(args, keywords))
        return self.fn.run(*args, **keywords)

    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> list[CompiledKernel]:
        """Compiles each configuration that pruning leaves, all at once, and gives those that can be compiled."""
        return self._contest(args, {**kwargs, "grid": grid, "warmup": True}).compile_only()

    def prune_configs(self, kwargs: Mapping[str, Any]) -> list[Config]:
        """The configurations that pruning leaves, for a subclass that has a search of its own."""
        return self._pruned(tuple((self.nargs or {}).values()), kwargs)

    def _bench(self, *args: Any, config: Config, **kwargs: Any) -> list[float]:
        """For such a subclass, the milliseconds of `config`: the median, and the 20th and 80th percentiles."""
        return self._contest(args, kwargs).time_alone(config)

    def _contest(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Contest:
        # It has imports that most programs do not need.
        from tegula._runtime.contest import Contest

        return Contest(self, args, kwargs)

    def _keywords(self, config: Config, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords of a launch with `config`. The caller's options, such as `num_warps`, override its own."""
        for name in config.kwargs:
            if name in kwargs:
                raise ValueError(f"`{name}` is chosen by `autotune`, so it cannot be passed to `{self.__name__}` too")
        return {**config.all_kwargs(), **kwargs}

    def _pruned(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Config]:
        configs = list(self.configs)
        if self.early_config_prune is not None:
            configs = list(self.early_config_prune(configs, self._named(args, {}), **kwargs) or ())
            if not configs:
                raise AutotunerError(f"`early_config_prune` has left `{self.__name__}` no configuration")
        if self.perf_model is None:
            return configs
        count = self.configs_top_k
        if isinstance(count, float) and 0 <= count <= 1:
            count = int(count * len(configs))
        elif not isinstance(count, int):
            raise TypeError(f"`top_k` must be a count, or a fraction up to 1.0, not {count!r}")
        if count < len(configs):
            model = self.perf_model
            configs.sort(key=lambda config: model(**self._named(args, self._keywords(config, kwargs))))
        return configs[: max(count, 1)]

    def _zero_arrays(self, arguments: Mapping[str, Any], reset_only: bool = False) -> None:
        for name in self.reset_to_zero:
            try:
                zero(arguments.get(name))
            except ValueError as error:
                raise LaunchError(f"`reset_to_zero` cannot zero `{name}`: {error}") from None

    def _parameters(self, option: str, names: Iterable[str] | None) -> list[str]:
        listed = _names(names)
        for name in listed:
            if name not in self.arg_names:
                known = ", ".join(self.arg_names)
                raise ValueError(f"`{option}` names {name!r}, but the parameters of `{self.__name__}` are {known}")
        return listed


def autotune(
    configs: Iterable[Config],
    key: Iterable[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Iterable[str] | None = None,
    restore_value: Iterable[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = True,
) -> Callable[[Any], Autotuner]:
    """Has a kernel launched with the fastest of `configs`, which is found for each value of the parameters in `key`.

    Whatever the timed runs write is undone, so `restore_value` is never needed. The arrays in `reset_to_zero` are
    zeroed before each of them, and before the launch that they are for. `pre_hook(arguments, reset_only=False)` does
    that job instead, and `post_hook(arguments, exception)` follows each run.

    `prune_configs_by` may have `early_config_prune(configs, named_args, **kwargs)`, which gives those to keep, and a
    `perf_model(**arguments)`, by whose times the best `top_k` are kept. `do_bench(call, quantiles)` replaces Tegula's
    own timing. The winner is remembered on disk, unless `cache_results` is false. `warmup`, `rep` and `use_cuda_graph`
    have no effect.
    """
    options = (pre_hook, post_hook, prune_configs_by, warmup, rep, use_cuda_graph, do_bench, cache_results)
    return lambda fn: Autotuner(fn, _arg_names(fn, "autotune"), configs, key, reset_to_zero, restore_value, *options)


def heuristics(values: Mapping[str, Heuristic]) -> Callable[[Any], Heuristics]:
    """Has each parameter in `values` worked out at each launch, by a function of a dict of the arguments so far."""
    return lambda fn: Heuristics(fn, _arg_names(fn, "heuristics"), values)


def _names(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _arg_names(fn: Any, decorator: str) -> list[str]:
    if not isinstance(fn, KernelInterface):
        raise TypeError(f"`{decorator}` takes a kernel: put it above `@jit`")
    return list(getattr(fn, "arg_names"))  # noqa: B009 (each kind of kernel has them)
