"""The methods that solvers are made of. Each is a description only: a `Solver` sets it up for a matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from .._checking import whole
from ._checking import Settings, choice, finite, not_negative, pair
from ._coarsenings import Coarsening


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A solver, preconditioner, smoother or coarse solver.

    It runs at most `iterations` times: by default 1000 if it is the outermost, and once inside another. It stops sooner
    if its residual falls to `rtol` of its right-hand side. By default one inside another does not look at its residual.
    """

    iterations: int | None = None
    rtol: float | None = None

    def __post_init__(self) -> None:
        self._config()

    def _config(self) -> Settings:
        """Checks the fields, and gives the native module's form of them."""
        return {
            "method": self._iteration(),
            "iterations": None if self.iterations is None else whole("iterations", self.iterations, 0),
            "stop": None if self.rtol is None else {"of_rhs": not_negative("rtol", self.rtol)},
        }

    @abstractmethod
    def _iteration(self) -> Settings:
        """The part of `_config` that says what an iteration does."""


def config_of(what: str, method: Method | None, default: str | None = None) -> Settings | None:
    """The configuration of `method`, or without one that of the kind `default`, if there is one."""
    if method is None:
        return None if default is None else {"method": {"kind": default}}
    if not isinstance(method, Method):
        raise TypeError(f"{what} must be a method, such as amg.Multigrid() or amg.Jacobi(), not {method!r}")
    return method._config()


@dataclass(frozen=True)
class _Krylov(Method):
    _VARIANT: ClassVar[str]

    preconditioner: Method | None = None

    def _iteration(self) -> Settings:
        preconditioner = config_of("preconditioner", self.preconditioner, "identity")
        return {"kind": "krylov", "variant": self._VARIANT, "preconditioner": preconditioner}


@dataclass(frozen=True)
class _Restarted(_Krylov):
    _: KW_ONLY
    restart: int = 30

    def _iteration(self) -> Settings:
        return super()._iteration() | {"restart": whole("restart", self.restart)}


@dataclass(frozen=True)
class CG(_Krylov):
    """Conjugate gradients, for a matrix and a preconditioner that are symmetric and definite."""

    _VARIANT = "cg"


@dataclass(frozen=True)
class FlexibleCG(_Krylov):
    """Conjugate gradients, for a preconditioner that varies or is not quite symmetric."""

    _VARIANT = "flexible_cg"


@dataclass(frozen=True)
class GMRES(_Restarted):
    """GMRES, preconditioned on the right. It starts again after `restart` iterations."""

    _VARIANT = "gmres"


@dataclass(frozen=True)
class FGMRES(_Restarted):
    """GMRES for a preconditioner that varies. It starts again after `restart` iterations."""

    _VARIANT = "fgmres"


@dataclass(frozen=True)
class BiCGStab(_Krylov):
    """Stabilised biconjugate gradients."""

    _VARIANT = "bicgstab"


@dataclass(frozen=True)
class CGS(_Krylov):
    """Conjugate gradients squared."""

    _VARIANT = "cgs"


@dataclass(frozen=True)
class IDR(_Krylov):
    """Induced dimension reduction: IDR(s), where s is `shadows`."""

    _VARIANT = "idr"

    _: KW_ONLY
    shadows: int = 4

    def _iteration(self) -> Settings:
        return super()._iteration() | {"shadows": whole("shadows", self.shadows)}


@dataclass(frozen=True, kw_only=True)
class _Relaxation(Method):
    _VARIANT: ClassVar[str]

    weight: float = 1.0

    def _iteration(self) -> Settings:
        if (weight := finite("weight", self.weight)) <= 0:
            raise ValueError(f"weight must be above 0, not {self.weight}")
        return {"kind": "relaxation", "variant": self._VARIANT, "weight": weight}


@dataclass(frozen=True)
class Jacobi(_Relaxation):
    """Adds `weight` of the residual over the diagonal. It smooths with a weight of about 2/3."""

    _VARIANT = "jacobi"


@dataclass(frozen=True)
class L1Jacobi(_Relaxation):
    """Adds `weight` of the residual over the sum of its row's magnitudes, with the diagonal's sign."""

    _VARIANT = "l1_jacobi"


@dataclass(frozen=True, kw_only=True)
class GaussSeidel(_Relaxation):
    """Multicolour Gauss-Seidel, which takes `weight` of each correction.

    If `symmetric`, a sweep goes forwards and then backwards. If not, it goes backwards only after a coarse correction,
    so a cycle is symmetric either way.
    """

    _VARIANT = "gauss_seidel"

    symmetric: bool = False

    def _iteration(self) -> Settings:
        return super()._iteration() | ({"variant": "symmetric_gauss_seidel"} if self.symmetric else {})


@dataclass(frozen=True)
class DILU(_Relaxation):
    """Multicolour incomplete LU that changes only the diagonal. It takes `weight` of each correction."""

    _VARIANT = "dilu"


@dataclass(frozen=True)
class Chebyshev(Method):
    """A Chebyshev polynomial in the preconditioned matrix, which takes `degree` products.

    It damps the eigenvalues between `bounds`. By default the greatest is estimated, and the least suits a smoother.
    """

    preconditioner: Method | None = Jacobi()
    _: KW_ONLY
    degree: int = 2
    bounds: tuple[float, float] | None = None

    def _iteration(self) -> Settings:
        bounds = None if self.bounds is None else [finite("bounds", bound) for bound in pair("bounds", self.bounds)]
        if bounds and not 0 <= bounds[0] < bounds[1]:
            raise ValueError(f"bounds must be (least, greatest) with 0 <= least < greatest, not {self.bounds}")
        return {
            "kind": "chebyshev",
            "preconditioner": config_of("preconditioner", self.preconditioner, "identity"),
            "degree": whole("degree", self.degree),
            "bounds": bounds,
        }


@dataclass(frozen=True)
class DenseLU(Method):
    """An exact solve, by dense LU factors. A singular matrix gets its pseudo-inverse."""

    def _iteration(self) -> Settings:
        return {"kind": "dense_lu"}


@dataclass(frozen=True)
class Multigrid(Method):
    """A cycle of algebraic multigrid. By default `coarsening` and `smoother` are chosen to suit the matrix.

    `sweeps` are those before and after a coarse correction. The last level is the first with at most `coarse_rows`, or
    number `max_levels`. If `coarse_solver` is `None`, or that level is too large for dense LU, it gets
    `coarsest_sweeps` of the smoother.

    The cycles "CG" and "CGF" find each correction by two steps of plain or flexible conjugate gradients, and
    `scales_correction` scales it to leave the least energy. Both help `Pairwise`. Both make the cycle vary, so a Krylov
    method around it must be a flexible one.
    """

    coarsening: Coarsening | None = None
    _: KW_ONLY
    cycle: Literal["V", "W", "F", "CG", "CGF"] = "V"
    smoother: Method | None = None
    sweeps: tuple[int, int] = (1, 1)
    max_levels: int = 50
    coarse_rows: int = 128
    coarse_solver: Method | None = DenseLU()
    coarsest_sweeps: int = 2
    scales_correction: bool = False

    def _iteration(self) -> Settings:
        if not isinstance(self.coarsening, Coarsening | None):
            raise TypeError(f"coarsening must be a coarsening, such as amg.Classical(), not {self.coarsening!r}")
        return {
            "kind": "multigrid",
            "coarsening": None if self.coarsening is None else self.coarsening._settings(),
            "cycle": choice("cycle", self.cycle, "V", "W", "F", "CG", "CGF"),
            "smoother": config_of("smoother", self.smoother),
            "sweeps": [whole("sweeps", count, 0) for count in pair("sweeps", self.sweeps)],
            "max_levels": whole("max_levels", self.max_levels),
            "coarse_rows": whole("coarse_rows", self.coarse_rows),
            "coarse_solver": config_of("coarse_solver", self.coarse_solver),
            "coarsest_sweeps": whole("coarsest_sweeps", self.coarsest_sweeps, 0),
            "scales_correction": bool(self.scales_correction),
        }
