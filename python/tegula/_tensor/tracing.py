"""When recorded ops are run: now, or each time that a traced function is called."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, NamedTuple

from tegula import _native

from ._base import Device, Tensor
from .arrays import asarray

__all__ = ["Traced", "evaluate", "export", "statistics", "trace"]

_Function = Callable[..., Tensor | Sequence[Tensor]]


class Statistics(NamedTuple):
    """What this process has done so far."""

    #: The kernels that it has made of recorded ops, whether or not the cache had their code.
    kernels: int
    #: The times that it has run one.
    launches: int


def statistics() -> Statistics:
    """The counts so far. Two of them show how well some ops fuse, or whether they compile anything new."""
    return Statistics(*_native.statistics())


def evaluate(*tensors: Tensor) -> None:
    """Computes tensors together, so that they share their work. Reading a tensor computes it too."""
    _native.evaluate(tensors)


class Traced:
    """A function whose kernels have been compiled for inputs of certain types and shapes. `trace` makes one."""

    def __init__(self, function: _Function, examples: Sequence[object], device: Device | None) -> None:
        tensors = [asarray(example) for example in examples]
        devices = (tensor.device for tensor in tensors if tensor.device != "cpu")
        self.device, self._gives_one = device or next(devices, "cpu"), False

        def record(inputs: list[Tensor]) -> Sequence[Tensor]:
            result = function(*inputs)
            self._gives_one = isinstance(result, Tensor)
            results = [result] if isinstance(result, Tensor) else result
            if not isinstance(results, list | tuple) or not all(isinstance(each, Tensor) for each in results):
                raise TypeError(f"a traced function must return a tensor, or a tuple of them, not {result!r}")
            return results

        self._traced = _native.Traced([(each.dtype, each.shape, None) for each in tensors], self.device, record)

    @property
    def launches(self) -> int:
        """How many kernels a call launches."""
        return self._traced.launches

    def __call__(self, *inputs: object) -> Any:
        tensors = [each if isinstance(each, Tensor) else asarray(each, device=self.device) for each in inputs]
        results = self._traced.run(tensors)
        return results[0] if self._gives_one else tuple(results)


def trace(function: _Function, /, *examples: object, device: Device | None = None) -> Traced:
    """Records `function` once, so that a call of the result only launches its kernels.

    It is called on stand-ins with the types and shapes of the `examples`, which have no elements to read. Any other
    tensor that it uses is kept as it is now. No gradient passes through the result, but the function may use `grad`.
    """
    return Traced(function, examples, device)


def export(
    function: _Function, examples: Sequence[object], path: str | PathLike[str], *, targets: str | Sequence[str] = ()
) -> None:
    """Traces `function`, and writes it with its weights as a bundle, which a Rust program runs without Python.

    `targets` are named as for `tegula compile --target`. By default there is one, for the device of the `examples`.
    """
    if not isinstance(examples, list | tuple):
        raise TypeError("export: `examples` must be a list or a tuple, with one example for each input")
    trace(function, *examples)._traced.export(path, [targets] if isinstance(targets, str) else targets)
