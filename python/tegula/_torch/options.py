"""What `torch.compile(..., options={...})` may say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Options:
    fallback: bool = True
    """Whether PyTorch may run what Tegula cannot."""
    device: str | None = None
    """Where the CPU's tensors are copied to be worked on. By default, work is done where the tensors are."""

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(cls)]
        for name in given:
            if name not in known:
                raise ValueError(f"Tegula has no option {name!r}; it has {' and '.join(map(repr, known))}")
        options = cls(**given)
        if not isinstance(options.fallback, bool):
            raise TypeError(f"the option 'fallback' must be True or False, not {options.fallback!r}")
        if options.device is not None and not re.fullmatch("cpu|sim", str(options.device)):
            raise ValueError(f"the option 'device' must be 'cpu' or 'sim', not {options.device!r}")
        return options
