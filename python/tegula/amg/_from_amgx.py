"""Methods from AmgX's configurations."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._native import amgx_configuration
from ._checking import Settings
from ._methods import Method


@dataclass(frozen=True)
class AmgxMethod(Method):
    """What `from_amgx` gives. It stops as its configuration says, unless it has `iterations` or `rtol` of its own."""

    #: A line for each key that is ignored or substituted.
    notes: tuple[str, ...]
    _json: str = field(repr=False)

    def _config(self) -> Settings:
        parsed: Settings = json.loads(self._json)
        return parsed | {name: value for name, value in super()._config().items() if value is not None}

    def _iteration(self) -> Settings:
        method: Settings = json.loads(self._json)["method"]
        return method


def from_amgx(config: Mapping[str, Any] | str | os.PathLike[str]) -> AmgxMethod:
    """The method of an AmgX configuration: a dictionary, JSON, a string of `key=value`, or a file with either."""
    if isinstance(config, Mapping):
        return _parse(json.dumps(config, default=_plain))
    if not isinstance(config, str | os.PathLike):
        raise TypeError(f"an AmgX configuration is a dictionary, a string or a path, not {config!r}")
    if isinstance(config, str) and not names_file(config):
        return _parse(config)
    try:
        return _parse(Path(config).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{os.fspath(config)}: {error}") from None


def names_file(config: str) -> bool:
    """Whether a string is the name of a file, rather than a configuration."""
    return os.path.isfile(config) or (bool(config.strip()) and "=" not in config and "{" not in config)


def _parse(text: str) -> AmgxMethod:
    parsed = json.loads(amgx_configuration(text))
    return AmgxMethod(tuple(parsed["notes"]), json.dumps(parsed["config"]))


def _plain(value: object) -> object:
    """What JSON has in place of a value that it does not know."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"an AmgX configuration holds numbers, strings and dictionaries, not {value!r}")
