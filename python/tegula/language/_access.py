"""What every access through pointers checks and converts."""

from tegula._native import Value
from tegula.language._arithmetic import boolean
from tegula.language._casts import cast
from tegula.language._constexpr import describe, unwrap
from tegula.language._shapes import broadcast_to, common_shape
from tegula.language._tensor import tensor, to_tensor
from tegula.language._types import pointer_type, shaped


class Access:
    """The pointers of an access and its mask, which everything else is broadcast to."""

    def __init__(self, pointer: object, mask: object, writes: bool) -> None:
        self.type, self.pointer = type_of_pointers(pointer, writes), to_tensor(pointer)
        self.mask = None if unwrap(mask) is None else self._spread(boolean(mask, "a mask"), "mask")

    @classmethod
    def reading(cls, pointer: object, mask: object, other: object = None) -> "Access":
        """The access of a load, where a tile of pointers is broadcast too."""
        if isinstance(pointer, tensor) and pointer.shape:
            shapes = (each.shape for each in (pointer, mask, other) if isinstance(each, tensor))
            pointer = broadcast_to(pointer, common_shape(*shapes))
        return cls(pointer, mask, writes=False)

    def _spread(self, value: tensor, what: str) -> tensor:
        shape = self.pointer.shape
        if common_shape(value.shape, shape) != shape:
            pointers = f"the pointers have {list(shape)}" if shape else "there is one pointer"
            raise ValueError(f"the {what} has the shape {list(value.shape)}, but {pointers}")
        return broadcast_to(value, shape)

    def to_memory(self, value: object) -> tensor:
        """A value for each pointer, as memory holds it."""
        return self._spread(cast(cast(to_tensor(value), self.type.element_ty), self.type.stored), "value")

    def from_memory(self, handle: Value) -> tensor:
        """What was read through each pointer."""
        return cast(tensor(handle, shaped(self.type.stored, self.pointer.shape)), self.type.element_ty)


def type_of_pointers(pointer: object, writes: bool = False) -> pointer_type:
    """The type of the pointers that the user gave."""
    if not (isinstance(pointer, tensor) and isinstance(pointer.dtype, pointer_type)):
        raise TypeError(f"expected a pointer or a tile of them, not {describe(pointer)}")
    if writes and pointer.dtype.const:
        raise TypeError("cannot write through a pointer that is `tl.const`")
    return pointer.dtype
