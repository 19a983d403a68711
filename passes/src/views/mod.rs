//! From tiles of pointers to views.
//!
//! `tile-sink-increments` takes pointer tiles out of the values that loops carry, so that every address is an
//! expression again. `tile-infer-views` then reads strides off those expressions and bounds off the masks:
//!
//! ```text
//! i = start + range(64)                       view = tile.view (x + start * n)[clamp(m - start, 0, 64)] strides [n]
//! tile.load (x + i * n) mask (i < m)    =>    tile.read view[0]
//! ```

mod bounds;
mod elements;
mod infer;
mod sink;
mod strides;
#[cfg(test)]
mod tests;

pub(crate) use self::infer::INFER_VIEWS;
pub(crate) use self::sink::SINK_INCREMENTS;
