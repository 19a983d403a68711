"""`jit`, which makes a kernel of a Python function. Its launches are the work of the native module."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, TypeAlias, TypeVar, overload

from tegula._frontend import kernel
from tegula._frontend.function import Callee
from tegula._native import Dispatcher
from tegula._runtime import untraced
from tegula._runtime.arguments import MockTensor
from tegula._runtime.parameters import parameters

if TYPE_CHECKING:
    from tegula._runtime.compiled import CompiledKernel

T = TypeVar("T")

#: The programs along each of one to three axes, or a function that works them out from the arguments, by name.
Grid: TypeAlias = Sequence[SupportsIndex] | Callable[[dict[str, Any]], Sequence[SupportsIndex]]


class KernelInterface(Generic[T]):
    """What can be launched as `kernel[grid](...)`. A subclass defines `run`."""

    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        """Launches on `grid`, or with `warmup` only compiles."""
        raise NotImplementedError

    def warmup(self, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
        """Compiles for such arguments, and runs nothing. An array's element type may stand for the array."""
        return self.run(*map(MockTensor.wrap_dtype, args), grid=grid, warmup=True, **kwargs)

    def __getitem__(self, grid: Grid) -> Callable[..., Any]:
        return untraced.bind(self.run, grid=grid, warmup=False)

    # Or else `__getitem__` would make it an endless sequence.
    __iter__ = None


class JITFunction(Callee, KernelInterface[T]):
    """A kernel, or a function that kernels call. `jit` makes one."""

    def __init__(
        self,
        fn: Callable[..., Any],
        version: object = None,
        do_not_specialize: Iterable[int | str] | None = None,
        do_not_specialize_on_alignment: Iterable[int | str] | None = None,
        debug: bool | None = None,
        noinline: bool | None = None,
        repr: Callable[[Any], str] | None = None,
        launch_metadata: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(fn)
        self.module = fn.__module__
        self.signature = self.source.signature
        self.version, self.debug, self.noinline = version, debug, noinline
        self.launch_metadata, self._repr = launch_metadata, repr
        self.params = parameters(self.signature, do_not_specialize or (), do_not_specialize_on_alignment or ())
        self.arg_names = [param.name for param in self.params]
        self.constexprs = [param.num for param in self.params if param.is_constexpr]
        self.do_not_specialize = [param.name for param in self.params if param.do_not_specialize]
        self.do_not_specialize_on_alignment = [
            param.name for param in self.params if param.do_not_specialize_on_alignment
        ]
        self.pre_run_hooks: list[Callable[..., object]] = []

    @property
    def src(self) -> str:
        """Its source text."""
        return self.source.text

    @cached_property
    def cache_key(self) -> str:
        """A digest of its text and of the functions and constants that it names, which is the same in every run."""
        from hashlib import sha256

        from tegula._runtime.fingerprint import fingerprint

        return sha256((fingerprint(self) or self.src).encode()).hexdigest()

    def repr(self, specialization: object) -> str:
        """A name for one specialisation of it, from `jit`'s `repr`."""
        return self.source.name if self._repr is None else self._repr(specialization)

    def add_pre_run_hook(self, hook: Callable[..., object]) -> None:
        """Has `hook` called before each launch, with its arguments."""
        self.pre_run_hooks.append(hook)

    def run(self, *args: Any, grid: Any, warmup: bool = False, **kwargs: Any) -> CompiledKernel:
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        return self._dispatcher.compile(*args, **kwargs) if warmup else self._dispatcher.launch(grid, *args, **kwargs)

    def __getitem__(self, grid: Grid) -> Callable[..., CompiledKernel]:
        # Only a hook, or a `run` that has been replaced, needs the launch to go through Python.
        if self.pre_run_hooks or getattr(self.run, "__func__", None) is not _RUN:
            return super().__getitem__(grid)
        return untraced.bind(self._dispatcher.launch, grid)

    def __repr__(self) -> str:
        return f"JITFunction({self.module}:{self.fn.__qualname__})"

    def __reduce__(self) -> str:
        """Like a function, it is pickled by name, and is its own copy."""
        return self.fn.__qualname__

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self, self.source.name, self.params, bool(self.debug))

    def _build(self, arguments: Mapping[str, object], capability: int | None, debug: bool, fuses: bool) -> kernel.Built:
        return kernel.build(self, arguments, capability=capability, debug=debug, fuses=fuses)


_RUN = JITFunction.run


@overload
def jit(fn: T) -> JITFunction[T]: ...


@overload
def jit(
    *,
    version: object = None,
    repr: Callable[[Any], str] | None = None,
    launch_metadata: Callable[..., Any] | None = None,
    do_not_specialize: Iterable[int | str] | None = None,
    do_not_specialize_on_alignment: Iterable[int | str] | None = None,
    debug: bool | None = None,
    noinline: bool | None = None,
) -> Callable[[T], JITFunction[T]]: ...


def jit(fn: Any = None, **options: Any) -> Any:
    """Makes a kernel of a function, as `@jit` or `@jit(...)`. It is launched as `kernel[grid](*arguments)`.

    A kernel is compiled at its first launch, and again for other types of arguments or other constants.
    `do_not_specialize` lists the parameters, by name or position, whose being one or a multiple of 16 is not to count
    among those, and `do_not_specialize_on_alignment` those of which only being one is. `debug` keeps assertions. The
    other options are Triton's, and change nothing.
    """
    return partial(JITFunction, **options) if fn is None else JITFunction(fn, **options)
