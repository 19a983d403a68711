"""Running a benchmark over a range of sizes, for a table and a plot."""

import csv
import html
import importlib
import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tegula import _native


@dataclass
class Benchmark:
    """One table or plot: a row for each of `x_vals`, and a column or a line for each of `line_vals`."""

    #: The parameters that change from row to row.
    x_names: Sequence[str]
    #: For each row, one value for all of those parameters, or a tuple with a value for each.
    x_vals: Sequence[Any]
    #: The parameter that changes from line to line, its values, and what to call each.
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    #: The title of the table, and the name of its files. If it is empty there is no plot.
    plot_name: str
    #: The arguments that never change.
    args: dict[str, Any]
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    #: A colour and a line style for each line, as matplotlib names them.
    styles: Sequence[tuple[str, str]] | None = None


class _Measurement(NamedTuple):
    value: Any
    low: Any = None
    high: Any = None


class _Results:
    """What a function has measured for each row and line of a benchmark."""

    def __init__(self, benchmark: Benchmark, measure: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.benchmark = benchmark
        if len(benchmark.line_vals) > len(benchmark.line_names):
            raise ValueError(f"there are {len(benchmark.line_vals)} `line_vals` but {len(benchmark.line_names)} names")
        self.points = [self._point(value) for value in benchmark.x_vals]
        self.lines: list[list[_Measurement]] = [[] for _ in benchmark.line_vals]
        for point in self.points:
            for line, choice in zip(self.lines, benchmark.line_vals, strict=True):
                result = measure(**point, **{benchmark.line_arg: choice}, **benchmark.args, **arguments)
                line.append(_Measurement(*result) if isinstance(result, tuple | list) else _Measurement(result))

    def _point(self, value: Any) -> dict[str, Any]:
        names = self.benchmark.x_names
        values = value if isinstance(value, tuple | list) else [value] * len(names)
        if len(values) != len(names):
            raise ValueError(f"{value} in `x_vals` must have a value for each of {', '.join(names)}")
        return dict(zip(names, values, strict=True))

    def table(self, has_difference: bool) -> list[list[Any]]:
        """The headings, and then the rows."""
        unit = f" ({self.benchmark.ylabel})" if self.benchmark.ylabel else ""
        columns = [[name, *(point[name] for point in self.points)] for name in self.benchmark.x_names]
        for name, line in zip(self.benchmark.line_names, self.lines, strict=False):
            columns.append([f"{name}{unit}", *(each.value for each in line)])
        if has_difference and len(self.lines) == 2:
            columns.append(["Diff", *(second.value - first.value for first, second in zip(*self.lines, strict=True))])
        return [list(row) for row in zip(*columns, strict=True)]

    def plot(self, shows: bool, path: Path | None) -> None:
        try:
            pyplot = importlib.import_module("matplotlib.pyplot")
        except ImportError:
            warnings.warn("there is no plot, since matplotlib is not installed", stacklevel=3)
            return
        benchmark, (figure, axes) = self.benchmark, pyplot.subplots()
        along = [point[benchmark.x_names[0]] for point in self.points]
        for position, line in enumerate(self.lines):
            colour, style = benchmark.styles[position] if benchmark.styles else (None, None)
            values, lows, highs = ([each[part] for each in line] for part in range(3))
            [drawn] = axes.plot(along, values, label=benchmark.line_names[position], color=colour, linestyle=style)
            if None not in lows + highs:
                axes.fill_between(along, lows, highs, color=drawn.get_color(), alpha=0.2)
        axes.set(xlabel=benchmark.xlabel or benchmark.x_names[0], xscale="log" if benchmark.x_log else "linear")
        axes.set(ylabel=benchmark.ylabel, yscale="log" if benchmark.y_log else "linear", title=benchmark.plot_name)
        axes.legend()
        if path is not None:
            figure.savefig(picture := io.BytesIO(), format="png")
            _native.write_file(path, picture.getvalue())
        if shows:
            pyplot.show()
        else:
            pyplot.close(figure)


class Mark:
    """A function that measures something, and the benchmarks to run it over. `perf_report` makes one."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Sequence[Benchmark]) -> None:
        self.fn, self.benchmarks = fn, benchmarks

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str | os.PathLike[str] = "",
        return_df: bool = False,
        *,
        diff_col: bool = False,
        save_precision: int = 6,
        **arguments: Any,
    ) -> Any:
        """Runs each benchmark, passing any other `arguments` on to the function.

        The folder `save_path` gets a CSV file and a picture for each, and `results.html`. Plots need matplotlib. With
        `return_df`, which needs pandas, the result is a data frame, or a list of them for a list of benchmarks.
        """
        pandas = importlib.import_module("pandas") if return_df else None
        folder = Path(save_path) if save_path else None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        frames, sections = [], []
        for benchmark in [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks:
            results, name = _Results(benchmark, self.fn, arguments), benchmark.plot_name
            table, picture = results.table(diff_col), folder and folder / f"{name}.png"
            if print_data:
                print(f"{name}:\n{_aligned(table)}")
            if name and (show_plots or picture):
                results.plot(show_plots, picture)
            if folder and picture:
                _native.write_file(folder / f"{name}.csv", _csv(table, save_precision).encode())
                sections.append(_section(table, picture))
                _native.write_file(folder / "results.html", "".join([_PAGE_START, *sections]).encode())
            if pandas is not None:
                frames.append(pandas.DataFrame(table[1:], columns=table[0]))
        if pandas is None:
            return None
        return frames[0] if isinstance(self.benchmarks, Benchmark) else frames


def perf_report(benchmarks: Benchmark | Sequence[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    """Decorates a function that returns one measurement, or that with a low and a high bound. Call `.run()` on it."""
    return lambda fn: Mark(fn, benchmarks)


_PAGE_START = '<!doctype html>\n<meta charset="utf-8">\n<title>Benchmarks</title>\n'


def _texts(table: list[list[Any]], precision: int) -> list[list[str]]:
    return [[f"{cell:.{precision}f}" if isinstance(cell, float) else str(cell) for cell in row] for row in table]


def _aligned(table: list[list[Any]]) -> str:
    rows = _texts(table, 6)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def _csv(table: list[list[Any]], precision: int) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(_texts(table, precision))
    return text.getvalue()


def _section(table: list[list[Any]], picture: Path) -> str:
    image = f'<img src="{html.escape(picture.name)}" alt="">\n' if picture.exists() else ""
    return f"<h2>{html.escape(picture.stem)}</h2>\n{image}<pre>{html.escape(_aligned(table))}</pre>\n"
