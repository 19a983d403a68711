"""libdevice's functions of integers."""

from tegula.language._arithmetic import maximum, minimum
from tegula.language._casts import cast
from tegula.language._promotion import promote
from tegula.language._tensor import Operand, tensor
from tegula.language._types import int32, uint32, uint64
from tegula.language.extra._calls import call


def integers(*operands: Operand, what: str) -> list[tensor]:
    """The operands of the function `what`, in a common type of at least 32 bits."""
    values = promote(*operands, what=f"`{what}`")
    if not values[0].dtype.is_int():
        raise TypeError(f"`{what}` needs an integer, not {values[0].dtype}")
    return [cast(value, int32) if value.dtype.int_bitwidth < 32 else value for value in values]


def clz(arg0: Operand) -> tensor:
    """The number of zeros above the highest set bit."""
    return call("clz", *integers(arg0, what="clz"), result=int32)


def popc(arg0: Operand) -> tensor:
    """The number of set bits."""
    return call("popc", *integers(arg0, what="popc"), result=int32)


def ffs(arg0: Operand) -> tensor:
    """The place of the lowest set bit, counted from 1, or 0 if there is none."""
    return call("ffs", *integers(arg0, what="ffs"), result=int32)


def brev(arg0: Operand) -> tensor:
    """The bits in reverse order."""
    return call("brev", *integers(arg0, what="brev"))


def mulhi(arg0: Operand, arg1: Operand) -> tensor:
    """The high half of the product."""
    x, y = integers(arg0, arg1, what="mulhi")
    return call("mulhi" if x.dtype.is_int_signed() else "umulhi", x, y)


def mul24(arg0: Operand, arg1: Operand) -> tensor:
    """The product of the low 24 bits of each."""
    x, y = integers(arg0, arg1, what="mul24")
    unused = x.dtype.int_bitwidth - 24
    return (x << unused >> unused) * (y << unused >> unused)


def hadd(arg0: Operand, arg1: Operand) -> tensor:
    """The mean, rounded down, with no overflow."""
    x, y = integers(arg0, arg1, what="hadd")
    return (x & y) + ((x ^ y) >> 1)


def rhadd(arg0: Operand, arg1: Operand) -> tensor:
    """The mean, rounded up, with no overflow."""
    x, y = integers(arg0, arg1, what="rhadd")
    return (x | y) - ((x ^ y) >> 1)


def sad(arg0: Operand, arg1: Operand, arg2: Operand) -> tensor:
    """`|x - y| + z`."""
    x, y = integers(arg0, arg1, what="sad")
    return maximum(x, y) - minimum(x, y) + cast(integers(arg2, what="sad")[0], x.dtype)


def byte_perm(arg0: Operand, arg1: Operand, arg2: Operand) -> tensor:
    """Four of the eight bytes of two words, each chosen by the low three bits of a nibble of the third."""
    low, high, nibbles = (cast(cast(word, uint32), uint64) for word in integers(arg0, arg1, arg2, what="byte_perm"))
    pool = high << 32 | low
    first, second, third, fourth = (cast(pool >> (nibbles >> 4 * place & 7) * 8, int32) & 0xFF for place in range(4))
    return first | second << 8 | third << 16 | fourth << 24
