"""Random tensors.

Each element is a function of a seed and of its place in the stream, by Threefry-2x32. So a draw fuses with the ops
that use it, and a seed gives the same bits on every device. The functions here are those of one shared `Generator`.
"""

from __future__ import annotations

import operator
import secrets
import threading

from ._tensor._base import Device, DType, Shape, Tensor, apply

__all__ = ["Generator", "integers", "normal", "permutation", "seed", "uniform"]


class Generator:
    """A stream of random numbers. `seed` is an integer, by default from the system, or a tensor of one integer.

    A traced function draws the same numbers in each run, unless it makes its generator from a seed among its inputs.
    """

    def __init__(self, seed: int | Tensor | None = None) -> None:
        self._lock = threading.Lock()
        self.seed(seed)

    def seed(self, seed: int | Tensor | None = None) -> None:
        """Starts the stream of this seed, of which the low 64 bits count."""
        if not isinstance(seed, Tensor):
            bits = secrets.randbits(64) if seed is None else operator.index(seed)
            seed = (bits + 2**63) % 2**64 - 2**63
        with self._lock:
            self._seed, self._used = seed, 0

    def _draw(self, op: str, shape: Shape, device: Device | None, *rest: object) -> Tensor:
        with self._lock:
            seed = self._seed
            if not isinstance(seed, Tensor):
                seed = apply("full", (), seed, None, device)
            elif device is not None:
                seed = apply("to_device", seed, device)
            drawn = apply(op, seed, self._used, shape, *rest)
            self._used += drawn.size
        return drawn

    def uniform(
        self,
        shape: Shape = (),
        *,
        low: float | Tensor = 0.0,
        high: float | Tensor = 1.0,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        """Floats that are spread evenly from `low` up to `high`. Gradients reach those."""
        fraction = self._draw("random_uniform", shape, device, dtype)
        return fraction * (high - low) + low

    def normal(
        self,
        shape: Shape = (),
        *,
        mean: float | Tensor = 0.0,
        std: float | Tensor = 1.0,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        """Floats of the normal distribution. Gradients reach `mean` and `std`."""
        return self._draw("random_normal", shape, device, dtype) * std + mean

    def integers(
        self, low: int, high: int, shape: Shape = (), *, dtype: DType | None = None, device: Device | None = None
    ) -> Tensor:
        """Integers from `low` up to `high`, which never comes."""
        return self._draw("random_integers", shape, device, low, high, dtype)

    def permutation(self, x: int | Tensor, /, *, axis: int = 0, device: Device | None = None) -> Tensor:
        """The integers below `x` in a random order, or the tensor `x` shuffled along an axis."""
        if not isinstance(x, Tensor):
            return self._draw("random_permutation", x, device)
        if not -x.ndim <= axis < x.ndim:
            raise IndexError(f"permutation: there is no axis {axis} among {x.ndim}")
        return apply("take", x, self._draw("random_permutation", x.shape[axis], x.device), axis, "clip")


_SHARED = Generator()
seed = _SHARED.seed
uniform = _SHARED.uniform
normal = _SHARED.normal
integers = _SHARED.integers
permutation = _SHARED.permutation
