"""Random numbers that are a function of a seed and an offset, so that any program can compute any of them.

The generator is Philox, of Salmon, Moraes, Dror and Shaw's "Parallel random numbers: as easy as 1, 2, 3" (2011). The
seed is its key and the offset its counter. Integers and uniform floats are Triton's, bit for bit.
"""

from math import tau

from tegula.language._arithmetic import maximum, where
from tegula.language._casts import cast
from tegula.language._constexpr import describe, integer
from tegula.language._shapes import broadcast_all
from tegula.language._tensor import Operand, constant, tensor, to_tensor
from tegula.language._types import get_int_dtype, uint32, uint64
from tegula.language.math import cos, log, sin, sqrt, umulhi

__all__ = [
    "pair_uniform_to_normal",
    "philox",
    "philox_impl",
    "rand",
    "rand4x",
    "randint",
    "randint4x",
    "randn",
    "randn4x",
    "uint_to_uniform_float",
]

_Four = tuple[tensor, tensor, tensor, tensor]

# For words of each width: the multipliers of the even words, and what each round adds to the two words of the key.
_MULTIPLIERS = {32: (0xD2511F53, 0xCD9E8D57), 64: (0xD2E7470EE14C6C93, 0xCA5A826395121157)}
_KEY_STEPS = {32: (0x9E3779B9, 0xBB67AE85), 64: (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)}
# The greatest words round up to a power of two, which is scaled to this and so stays under 1.
_GREATEST_UNIFORM = {32: 1 - 2.0**-24, 64: 1 - 2.0**-23}


def _integers(value: Operand, what: str) -> tensor:
    numbers = to_tensor(value)
    if not numbers.dtype.is_int():
        raise TypeError(f"{what} must be an integer, not {describe(value)}")
    return numbers


def _words(value: Operand, what: str) -> tensor:
    """Integers of 32 or 64 bits, as unsigned ones."""
    words = _integers(value, what)
    if words.dtype.int_bitwidth < 32:
        raise TypeError(f"{what} must have 32 or 64 bits, but it is {describe(value)}")
    return cast(words, get_int_dtype(words.dtype.int_bitwidth, signed=False))


def _halves(wide: tensor) -> tuple[tensor, tensor]:
    return cast(wide, uint32), cast(wide >> 32, uint32)


def philox_impl(
    c0: Operand, c1: Operand, c2: Operand, c3: Operand, k0: Operand, k1: Operand, n_rounds: int = 10
) -> _Four:
    """Philox on a counter of four words and a key of two, each as wide as `c0`: 32 or 64 bits."""
    word = _words(c0, "a counter").dtype
    words = [cast(_integers(each, "a counter or a key"), word) for each in (c0, c1, c2, c3, k0, k1)]
    (m0, m1), (step0, step1) = _MULTIPLIERS[word.int_bitwidth], _KEY_STEPS[word.int_bitwidth]
    x0, x1, x2, x3, key0, key1 = words
    for _ in range(integer(n_rounds, "`n_rounds`")):
        x0, x1, x2, x3 = umulhi(x2, m1) ^ x1 ^ key0, x2 * m1, umulhi(x0, m0) ^ x3 ^ key1, x0 * m0
        key0, key1 = key0 + step0, key1 + step1
    x0, x1, x2, x3 = broadcast_all(x0, x1, x2, x3)
    return x0, x1, x2, x3


def philox(seed: Operand, c0: Operand, c1: Operand, c2: Operand, c3: Operand, n_rounds: int = 10) -> _Four:
    """Four random words for a counter of four words. The key is the seed, extended to 64 bits."""
    key = cast(_integers(seed, "a seed"), uint64)
    low, high = (key, constant(0, uint64)) if _words(c0, "a counter").dtype == uint64 else _halves(key)
    return philox_impl(c0, c1, c2, c3, low, high, n_rounds)


def randint4x(seed: Operand, offset: Operand, n_rounds: int = 10) -> _Four:
    """Four random `uint32`s for each offset, for the cost of one."""
    offsets = _integers(offset, "an offset")
    low, high = _halves(offsets) if offsets.dtype.int_bitwidth == 64 else (cast(offsets, uint32), 0)
    return philox(seed, low, high, 0, 0, n_rounds)


def randint(seed: Operand, offset: Operand, n_rounds: int = 10) -> tensor:
    """A random `uint32` for each offset."""
    return randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x: Operand) -> tensor:
    """A `float32` in [0, 1) for each random word of 32 or 64 bits."""
    width = _words(x, "a random word").dtype.int_bitwidth
    signed = cast(x, get_int_dtype(width, signed=True))
    return where(signed < 0, ~signed, signed) * (_GREATEST_UNIFORM[width] * 0.5 ** (width - 1))


def rand4x(seed: Operand, offsets: Operand, n_rounds: int = 10) -> _Four:
    """Four uniform `float32`s in [0, 1) for each offset."""
    first, second, third, fourth = map(uint_to_uniform_float, randint4x(seed, offsets, n_rounds))
    return first, second, third, fourth


def rand(seed: Operand, offset: Operand, n_rounds: int = 10) -> tensor:
    """A uniform `float32` in [0, 1) for each offset."""
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


def pair_uniform_to_normal(u1: Operand, u2: Operand) -> tuple[tensor, tensor]:
    """Two standard normal numbers from two uniform ones, by Box and Muller's method. `u1` counts as at least 1e-7."""
    radius, angle = sqrt(log(maximum(u1, 1e-7)) * -2.0), to_tensor(u2) * tau
    return radius * cos(angle), radius * sin(angle)


def randn4x(seed: Operand, offset: Operand, n_rounds: int = 10) -> _Four:
    """Four standard normal `float32`s for each offset."""
    uniform = rand4x(seed, offset, n_rounds)
    return (*pair_uniform_to_normal(*uniform[:2]), *pair_uniform_to_normal(*uniform[2:]))


def randn(seed: Operand, offset: Operand, n_rounds: int = 10) -> tensor:
    """A standard normal `float32` for each offset."""
    return randn4x(seed, offset, n_rounds)[0]
