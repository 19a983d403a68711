//! What the environment says of the user's cache.

use std::env;
use std::ffi::OsString;

use crate::{Result, error};

/// A variable that is empty counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub(super) fn is_turned_off() -> bool {
    variable("TEGULA_NO_CACHE").is_some_and(|value| value != "0")
}

pub(super) fn size_limit() -> Result<Option<u64>> {
    let Some(size) = variable("TEGULA_CACHE_SIZE") else { return Ok(None) };
    let malformed =
        || error!("TEGULA_CACHE_SIZE is `{}`, which is not a size such as `500M` or `2GiB`", size.display());
    size.to_str().and_then(parse_size).map(Some).ok_or_else(malformed)
}

/// Reads a number of bytes. As for `du`, `K` and `KiB` are 1,024 and `kB` is 1,000, and so on up to `T`.
pub(super) fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale = match unit.trim_start().as_bytes() {
        b"" | b"b" => 1.0,
        [prefix, suffix @ ..] => {
            let power = b"kmgt".iter().position(|known| known == prefix)? as i32 + 1;
            match suffix {
                b"" | b"ib" => 1024f64.powi(power),
                b"b" => 1000f64.powi(power),
                _ => return None,
            }
        }
    };
    Some((number.parse::<f64>().ok()? * scale) as u64)
}
