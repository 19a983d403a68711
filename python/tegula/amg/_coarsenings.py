"""The ways in which multigrid makes a coarser level."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from .._checking import whole
from ._checking import Settings, choice, not_negative


class Coarsening(ABC):
    """How a coarser level is made: `Classical`, `Pairwise` or `SmoothedAggregation`."""

    def __post_init__(self) -> None:
        self._settings()

    @abstractmethod
    def _settings(self) -> Settings:
        """Checks the fields, and gives the native module's form of them."""


@dataclass(frozen=True, kw_only=True)
class Classical(Coarsening):
    """Keeps some points, and interpolates the others from them.

    An entry is strong if it reaches `strength` of its row's greatest, among those of the opposite sign to the diagonal.
    A row whose sum exceeds `max_row_sum` of its diagonal has no strong entries. A row of the interpolation keeps at
    most `max_weights`, and none below `truncation` of its greatest.
    """

    selector: Literal["hmis", "pmis"] = "hmis"
    interpolation: Literal["distance_two", "direct"] = "distance_two"
    strength: float = 0.25
    max_row_sum: float = 0.9
    max_weights: int | None = 4
    truncation: float = 0.3

    def _settings(self) -> Settings:
        return {
            "kind": "classical",
            "selector": choice("selector", self.selector, "hmis", "pmis"),
            "interpolation": choice("interpolation", self.interpolation, "distance_two", "direct"),
            "strength": not_negative("strength", self.strength, 1),
            "max_row_sum": not_negative("max_row_sum", self.max_row_sum),
            "max_weights": None if self.max_weights is None else whole("max_weights", self.max_weights),
            "truncation": not_negative("truncation", self.truncation, 1),
        }


@dataclass(frozen=True, kw_only=True)
class Pairwise(Coarsening):
    """Joins points in pairs, `passes` times for each level, so 3 gives aggregates of about 8."""

    passes: int = 2

    def _settings(self) -> Settings:
        return {"kind": "pairwise", "passes": whole("passes", self.passes)}


@dataclass(frozen=True, kw_only=True)
class SmoothedAggregation(Coarsening):
    """Joins each point with its neighbours, and smooths an interpolation that is exact for the near-nullspace.

    An entry is strong if its magnitude reaches `strength` of the geometric mean of its row's and column's diagonals.
    In a row where none does, those that reach half of the greatest are.
    """

    strength: float = 0.0

    def _settings(self) -> Settings:
        return {"kind": "smoothed", "strength": not_negative("strength", self.strength, 1)}
