"""Plots of the residual against the iteration, on a logarithmic scale."""

from __future__ import annotations

import importlib
import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from ._checking import Array

_MOST_STEPS = 10
_MOST_COLUMNS = 56
_MOST_SPACING = 4


def as_text(residuals: Array) -> str:
    """A plot for a terminal. A residual of 0 is a `v` on the lowest line, and one that is not finite a `^` on the top.

    1e+00 |*
    1e-01 |    *
    1e-02 |        *
          +---------
           0       2  iterations
    """
    drawable = residuals[np.isfinite(residuals) & (residuals > 0)]
    powers = np.log10(drawable) if len(drawable) else np.zeros(1)
    top = round(powers.max())
    decades = max(1, top - round(powers.min()))
    step = math.ceil(decades / _MOST_STEPS)
    last = len(residuals) - 1
    width = min(_MOST_COLUMNS, _MOST_SPACING * last) + 1

    grid = np.full((math.ceil(decades / step) + 1, width), " ")
    for iteration, residual in enumerate(residuals):
        column = round(iteration * (width - 1) / max(last, 1))
        if 0 < residual < math.inf:
            grid[np.clip(round((top - math.log10(residual)) / step), 0, len(grid) - 1), column] = "*"
        else:
            line, mark = (-1, "v") if residual == 0 else (0, "^")
            grid[line, column] = mark

    labels = [f"1e{top - line * step:+03}" for line in range(len(grid))]
    margin = max(map(len, labels))
    lines = [f"{label:{margin}} |{''.join(marks)}".rstrip() for label, marks in zip(labels, grid, strict=True)]
    ends = f"0{last:{width - 1}}" if last else "0"
    return "\n".join([*lines, f"{'':{margin}} +{'-' * width}", f"{'':{margin}}  {ends}  iterations"])


class Picture:
    """A plot for a file. It is made before the solve, so that a missing library or a bad name wastes no time."""

    def __init__(self, path: Path) -> None:
        try:
            # Without pyplot, no window system is looked for.
            figures = importlib.import_module("matplotlib.figure")
        except ImportError:
            raise ModuleNotFoundError("--plot needs matplotlib: `pip install 'tegula[amg]'`") from None
        self._figure: Any = figures.Figure(layout="constrained")
        self._format = path.suffix[1:].lower()
        if self._format not in self._figure.canvas.get_supported_filetypes():
            raise ValueError(f"--plot {path} must end in the name of a format, such as .png, .svg or .pdf")

    def draw(self, residuals: Array, title: str) -> bytes:
        """The file's contents, with a line for each column of `residuals`."""
        axes = self._figure.subplots()
        # The ticks of a logarithmic axis overflow near the greatest float, where a divergent solve can end.
        is_drawable = (residuals > 0) & (residuals < 1e150)
        axes.plot(np.where(is_drawable, residuals, np.nan), marker=".")
        axes.set(xlabel="iteration", ylabel="residual", yscale="log" if is_drawable.any() else "linear")
        axes.set_title(title, parse_math=False)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
        self._figure.savefig(file := io.BytesIO(), format=self._format)
        return file.getvalue()
