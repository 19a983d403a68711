"""One way to compile and launch a kernel, among which `autotune` chooses."""

from collections.abc import Callable
from typing import Any

#: What Triton 3.2 took besides, for its own warp specialisation.
_RETIRED = frozenset(["num_buffers_warp_spec", "num_consumer_groups", "reg_dec_producer", "reg_inc_consumer"])


class Config:
    """Values for some of a kernel's parameters, in `kwargs`, and options for a GPU.

    `pre_hook` is called before each launch with this configuration, with a dict of all the arguments.
    """

    def __init__(
        self,
        kwargs: dict[str, Any],
        num_warps: int | None = 4,
        num_stages: int | None = 3,
        num_ctas: int | None = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], object] | None = None,
        ir_override: str | None = None,
        **retired: int,
    ) -> None:
        if not isinstance(kwargs, dict):
            raise TypeError(f"a Config takes a dict of values, as in `Config({{'BLOCK': 64}})`, not {kwargs!r}")
        for name in sorted(retired.keys() - _RETIRED):
            raise TypeError(f"a Config has no option `{name}`; a parameter's value goes in the dict")
        if ir_override is not None:
            raise NotImplementedError("`ir_override` is not supported")
        self.kwargs, self.pre_hook, self.ir_override = kwargs, pre_hook, ir_override
        self.num_warps, self.num_stages, self.num_ctas, self.maxnreg = num_warps, num_stages, num_ctas, maxnreg

    def all_kwargs(self) -> dict[str, Any]:
        """The keywords that it adds to a launch."""
        keywords = self.kwargs.copy()
        for name in ("num_warps", "num_ctas", "num_stages", "maxnreg"):
            if (value := getattr(self, name)) is not None:
                keywords[name] = value
        return keywords

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())

    def __repr__(self) -> str:
        return f"<Config {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        # Of the values, only numbers are sure to have a hash.
        return hash(frozenset(item for item in self.all_kwargs().items() if isinstance(item[1], int | float)))
