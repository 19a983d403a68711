"""Configurations and resources."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from .._native import amgx_configuration
from ..amg._from_amgx import _plain
from ._errors import AMGXError, report
from ._handles import Handle, state_of

#: What the native module makes of a configuration.
Parsed = dict[str, Any]


class Config(Handle[Parsed]):
    """One of AmgX's configurations. An unknown key or value raises `AMGXError`."""

    def create(self, options: str | bytes) -> Self:
        """Reads JSON, or a list of `key=value`."""
        if not isinstance(options, str | bytes):
            raise TypeError(f"options must be a string, not {type(options).__name__}; see create_from_dict")
        return self._read(options)

    def create_from_file(self, param_file: str | bytes | os.PathLike[str]) -> Self:
        """Reads a file with either form."""
        path = Path(os.fsdecode(param_file))
        if not (text := path.read_bytes()).strip():
            raise AMGXError(f"{path}: the file is empty")
        return self._read(text, f"{path}: ")

    def create_from_dict(self, params: Mapping[str, Any]) -> Self:
        """Reads what would be the JSON."""
        if not isinstance(params, Mapping):
            raise TypeError(f"params must be a dictionary, not {type(params).__name__}")
        return self._read(json.dumps(params, default=_plain))

    @property
    def notes(self) -> list[str]:
        """A line for each key that is ignored or substituted. They were also given as a `ConfigurationWarning`."""
        return list(self._state["notes"])

    def _read(self, text: str | bytes, source: str = "") -> Self:
        try:
            self._held = json.loads(amgx_configuration(text if isinstance(text, str) else text.decode()))
        except ValueError as error:
            raise AMGXError(f"{source}{error}") from None
        report(self.notes)
        return self


class Resources(Handle[Parsed]):
    """What matrices, vectors and solvers are created from. Of its configuration, only `rhs_from_a` counts."""

    def create_simple(self, cfg: Config) -> Self:
        """Resources for one process and one device."""
        self._held = state_of("cfg", cfg, Config)
        return self
