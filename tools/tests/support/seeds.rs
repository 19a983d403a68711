//! The seeds of a random test.

use std::ops::Range;

/// Those in `TEGULA_SEEDS`, or else the first `usual`.
pub fn seeds(usual: u64) -> Range<u64> {
    std::env::var("TEGULA_SEEDS").map_or(0..usual, |range| {
        let (start, end) = range.split_once("..").expect("TEGULA_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    })
}
