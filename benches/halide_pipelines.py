"""The programs of examples/graph in Halide, each with a schedule that was tuned by timing a few alternatives.

Halide lists axes from the innermost out, so `image[x, y, c]` is NumPy's `image[c, y, x]`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import halide as hl

LANES = hl.get_host_target().natural_vector_size(hl.Float(32))

x, y, c, n = hl.Var("x"), hl.Var("y"), hl.Var("c"), hl.Var("n")
xo, yo, co, xi, yi, ci, lane = (hl.Var(name) for name in ["xo", "yo", "co", "xi", "yi", "ci", "lane"])
f32 = hl.f32


@dataclass
class Pipeline:
    """The function that gives the results, and what to call to schedule it by hand."""

    output: Any
    schedule: Callable[[], None]


def define(name: str, indices: tuple[Any, ...], value: Any) -> Any:
    """A function with no schedule."""
    function = hl.Func(name)
    function[indices] = value
    return function


def brightness(image: Any) -> Any:
    """The grey level of a planar colour image."""
    return define(
        "gray", (x, y), image[x, y, 0] * f32(0.299) + image[x, y, 1] * f32(0.587) + image[x, y, 2] * f32(0.114)
    )


def blur(image: Any) -> Pipeline:
    """Strips of rows on each core, with a window of `blur_x` that slides down each."""
    edged, third = hl.BoundaryConditions.repeat_edge(image), f32(1 / 3)
    blur_x = define("blur_x", (x, y), (edged[x - 1, y] + edged[x, y] + edged[x + 1, y]) * third)
    blur_y = define("blur_y", (x, y), (blur_x[x, y - 1] + blur_x[x, y] + blur_x[x, y + 1]) * third)

    def schedule() -> None:
        blur_y.split(y, yo, yi, 64).parallel(yo).vectorize(x, LANES)
        blur_x.store_at(blur_y, yo).compute_at(blur_y, yi).vectorize(x, LANES)

    return Pipeline(blur_y, schedule)


def unsharp(image: Any) -> Pipeline:
    """Strips of rows on each core, with a sliding window of `gray` and a row each of `blur_y` and `ratio`."""

    def gaussian(at: Callable[[int], Any]) -> Any:
        pairs = ((at(-step) + at(step)) * f32(weight) for step, weight in [(1, 0.2167), (2, 0.1113), (3, 0.0366)])
        return sum(pairs, at(0) * f32(0.2707))

    gray = brightness(hl.BoundaryConditions.repeat_edge(image))
    blur_y = define("blur_y", (x, y), gaussian(lambda step: gray[x, y + step]))
    blur_x = define("blur_x", (x, y), gaussian(lambda step: blur_y[x + step, y]))
    ratio = define("ratio", (x, y), (gray[x, y] * 2 - blur_x[x, y]) / gray[x, y])
    sharpened = define("sharpened", (x, y, c), image[x, y, c] * ratio[x, y])

    def schedule() -> None:
        sharpened.split(y, yo, yi, 64).reorder(x, c, yi, yo).parallel(yo).vectorize(x, LANES)
        gray.store_at(sharpened, yo).compute_at(sharpened, yi).vectorize(x, LANES)
        for stage in (blur_y, ratio):
            stage.compute_at(sharpened, yi).vectorize(x, LANES)

    return Pipeline(sharpened, schedule)


def harris(image: Any) -> Pipeline:
    """Strips of rows on each core, for which `gray` and both gradients are stored."""

    def sobel(name: str, at: Callable[[int, int], Any]) -> Any:
        steps = [at(1, side) - at(-1, side) for side in (-1, 0, 1)]
        return define(name, (x, y), (steps[0] + steps[2]) * f32(1 / 12) + steps[1] * f32(1 / 6))

    def window(name: str, first: Any, second: Any) -> Any:
        product = define(f"i{name}", (x, y), first[x, y] * second[x, y])
        terms = [product[x + dx, y + dy] for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
        return define(f"s{name}", (x, y), sum(terms[1:], terms[0]))[x + 2, y + 2]

    gray = brightness(image)
    iy = sobel("iy", lambda along, side: gray[x + side, y + along])
    ix = sobel("ix", lambda along, side: gray[x + along, y + side])
    xx, yy, xy = window("xx", ix, ix), window("yy", iy, iy), window("xy", ix, iy)
    corners = define("corners", (x, y), xx * yy - xy * xy - (xx + yy) * (xx + yy) * f32(0.04))

    def schedule() -> None:
        corners.split(y, yo, yi, 16).parallel(yo).vectorize(x, LANES)
        for stage in (gray, ix, iy):
            stage.compute_at(corners, yo).vectorize(x, LANES)
        ix.compute_with(iy, x)

    return Pipeline(corners, schedule)


def convolution(images: Any, weights: Any, bias: Any) -> Pipeline:
    """A block of sums that fills the vector registers: several pixels by several vectors of channels."""
    r = hl.RDom([(0, images.dim(0).extent()), (0, 3), (0, 3)])
    conv = define("conv", (c, x, y, n), f32(0))
    conv[c, x, y, n] += images[r.x, x + r.y, y + r.z, n] * weights[c, r.x, r.y, r.z]
    relu = define("relu", (c, x, y, n), hl.max(conv[c, x, y, n] + bias[c], 0))

    def schedule() -> None:
        vectors, pixels = (4, 5) if LANES == 16 else (2, 5)
        relu.split(c, co, ci, vectors * LANES).split(x, xo, xi, pixels).reorder(ci, xi, xo, y, n, co)
        relu.vectorize(ci, LANES).unroll(ci).unroll(xi).parallel(y).parallel(n).parallel(co)
        conv.compute_at(relu, xo).vectorize(c, LANES).unroll(c).unroll(x)
        conv.update().reorder(c, x, y, r.x, r.y, r.z, n).vectorize(c, LANES).unroll(c).unroll(x).unroll(r.x, 2)

    return Pipeline(relu, schedule)


def split_into_lanes(sums: Any, r: Any, output: Any, vectors: int, patterns: int) -> None:
    """Gives each core its own rows of the scan, and each lane its own partial sums of a few patterns at once."""
    outer, inner = hl.RVar("outer"), hl.RVar("inner")
    output.split(x, xo, xi, patterns).parallel(y)
    sums.compute_at(output, xo)
    partial = sums.update().split(r.x, outer, inner, vectors * LANES).rfactor(inner, lane)
    partial.compute_at(output, xo).reorder_storage(lane, x, y).vectorize(lane).unroll(x)
    partial.update().reorder(lane, x, outer, r.y).vectorize(lane).unroll(x)


def center_of_mass(data: Any) -> Pipeline:
    """All three sums in one pass, split into lanes."""
    r = hl.RDom([(0, data.dim(0).extent()), (0, data.dim(1).extent())])
    counts = data[r.x, r.y, x, y]
    sums = define("sums", (x, y), (f32(0), f32(0), f32(0)))
    sums[x, y] = (sums[x, y][0] + counts, sums[x, y][1] + counts * f32(r.y), sums[x, y][2] + counts * f32(r.x))
    center = define("center", (x, y), (sums[x, y][1] / sums[x, y][0], sums[x, y][2] / sums[x, y][0]))
    return Pipeline(center, lambda: split_into_lanes(sums, r, center, vectors=4, patterns=1))


def virtual_image(data: Any, mask: Any) -> Pipeline:
    """The sum split into lanes, with each load of the mask serving several patterns."""
    r = hl.RDom([(0, data.dim(0).extent()), (0, data.dim(1).extent())])
    sums = define("sums", (x, y), f32(0))
    sums[x, y] += f32(data[r.x, r.y, x, y]) * mask[r.x, r.y]
    image = define("image", (x, y), sums[x, y])
    return Pipeline(image, lambda: split_into_lanes(sums, r, image, vectors=2, patterns=8))
