"""What code for Triton reads or imports of its settings and its compiler, often without needing them."""

from collections.abc import Callable
from typing import NoReturn


class Knobs:
    """A group of `triton.knobs`. It has those that say what Tegula does, and none can be changed."""

    def __init__(self, group: str, **values: object) -> None:
        vars(self).update(values, _group=group)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"`triton.knobs.{vars(self).get('_group')}.{name}` is not supported")

    def __setattr__(self, name: str, value: object) -> None:
        if name not in vars(self) or vars(self)[name] != value:
            raise NotImplementedError(f"setting `triton.knobs.{self._group}.{name}` is not supported")


def refused(name: str) -> Callable[..., NoReturn]:
    """A way into Triton's compiler, which can be imported, but not called."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        error = NotImplementedError(f"`{name}` is not supported")
        error.add_note("`kernel.warmup(...)` compiles a kernel without running it")
        raise error

    refuse.__name__ = name.rpartition(".")[2]
    return refuse
