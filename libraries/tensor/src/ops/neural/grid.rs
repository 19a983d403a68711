//! Sampling images at points that a tensor gives.

use super::float_type;
use crate::define::{Expr, Size};
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::ops::{cast, select};
use crate::types::working;
use crate::{DType, Result, Tensor, record};

#[derive(Clone, Copy)]
enum Mode {
    Nearest,
    Linear,
    Cubic,
}

/// What an image has beyond its edges.
#[derive(Clone, Copy)]
enum Beyond {
    Zeros,
    Border,
    Reflection,
}

#[derive(Clone, Copy)]
struct Sampler {
    mode: Mode,
    beyond: Beyond,
    aligns_corners: bool,
}

/// At an edge there is no gradient, and NaN becomes 0.
fn clipped<'b>(place: Expr<'b>, size: Expr<'b>) -> Expr<'b> {
    place.gt(0).select(place.lt(size - 1).select(place, size - 1), 0)
}

/// The weights of the four elements around a point, which is `past` the second: Keys' kernel, with a = -0.75.
fn cubic_weights<'b>(past: Expr<'b>) -> [Expr<'b>; 4] {
    let near = |distance: Expr<'b>| (distance * 1.25 - 2.25) * distance * distance + 1;
    let far = |distance: Expr<'b>| ((distance * -0.75 + 3.75) * distance - 6) * distance + 3;
    [far(past + 1), near(past), near(1.0 - past), far(2.0 - past)]
}

impl Sampler {
    /// The place that stands for `place` along an axis, where element `i` is at `i`.
    fn folded<'b>(self, place: Expr<'b>, size: Expr<'b>) -> Expr<'b> {
        match self.beyond {
            Beyond::Zeros => place,
            Beyond::Border => clipped(place, size),
            Beyond::Reflection => {
                let (mirror, span) = if self.aligns_corners { (0.0, size - 1) } else { (-0.5, size) };
                let distance = (place - mirror).abs();
                let turn = distance - (distance / (span * 2)).floor() * (span * 2);
                clipped(turn.lt(span).select(turn, span * 2 - turn) + mirror, size)
            }
        }
    }

    /// The subscripts and the weights that a coordinate from -1 to 1 has along one axis.
    fn terms<'b>(self, coordinate: Expr<'b>, size: Size<'b>) -> Vec<(Expr<'b>, Expr<'b>)> {
        let size = size.expr().cast(coordinate.dtype());
        let fraction = (coordinate + 1) * 0.5;
        let point = if self.aligns_corners { fraction * (size - 1) } else { fraction * size - 0.5 };
        let inside = self.folded(point, size);
        let terms = match self.mode {
            Mode::Nearest => vec![(inside.round(), point.like(1))],
            Mode::Linear => {
                let (below, past) = (inside.floor(), inside - inside.floor());
                vec![(below, 1.0 - past), (below + 1, past)]
            }
            Mode::Cubic => {
                let places = (-1..3).map(|offset: i32| self.folded(point.floor() + offset, size));
                places.zip(cubic_weights(point - point.floor())).collect()
            }
        };
        terms.into_iter().map(|(place, weight)| (place.cast(DType::Index), weight)).collect()
    }

    fn sample(self, images: &Tensor, across: &Tensor, down: &Tensor) -> Result<Tensor> {
        record::graph(|b| {
            let (images, across, down) = (b.input(images), b.input(across), b.input(down));
            b.define(&[images.size(0), images.size(1), across.size(1), across.size(2)], |i| {
                let point = [i[0], i[2], i[3]];
                let (columns, zero) = (self.terms(across.at(&point), images.size(3)), b.constant(images.dtype(), 0));
                self.terms(down.at(&point), images.size(2)).into_iter().fold(zero, |sum, (row, row_weight)| {
                    let add = |sum, &(column, weight)| images.at_or(&[i[0], i[1], row, column], zero) * weight + sum;
                    columns.iter().fold(zero, add) * row_weight + sum
                })
            })
        })
    }
}

declare!(
    /// Samples `x`, (batch, channels, height, width), at the points of `grid`, (batch, rows, columns, 2).
    ///
    /// A point is its distance across and then down, from -1 to 1. Those are the image's edges, or with `align_corners`
    /// the centres of its outer elements. `mode` is "nearest", "bilinear" or "bicubic", and `padding_mode` is "zeros",
    /// "border" or "reflection".
    pub fn grid_sample(
        x: &Tensor,
        grid: &Tensor,
        mode: &str,
        padding_mode: &str,
        align_corners: bool,
    ) -> Result<Tensor> {
        let mode = match mode {
            "nearest" => Mode::Nearest,
            "bilinear" => Mode::Linear,
            "bicubic" => Mode::Cubic,
            other => {
                return Err(error!(Value, "`mode` must be \"nearest\", \"bilinear\" or \"bicubic\", not {other:?}"));
            }
        };
        let beyond = match padding_mode {
            "zeros" => Beyond::Zeros,
            "border" => Beyond::Border,
            "reflection" => Beyond::Reflection,
            other => {
                return Err(error!(
                    Value,
                    "`padding_mode` must be \"zeros\", \"border\" or \"reflection\", not {other:?}"
                ));
            }
        };
        let (images, points) = (x.shape(), grid.shape());
        let do_fit = matches!((images, points), ([first, _, (1..), (1..)], [second, _, _, 2]) if first == second);
        ensure!(do_fit, Value, "a grid of shape {points:?} cannot sample images of shape {images:?}");
        let dtype = float_type(x, [Some(grid)])?;
        let wide = |x: &Tensor| cast(x, working(dtype));
        let (across, down) = (wide(&select(grid, -1, 0)?)?, wide(&select(grid, -1, 1)?)?);
        cast(&Sampler { mode, beyond, aligns_corners: align_corners }.sample(&wide(x)?, &across, &down)?, dtype)
    }
);
