//! What a pass changed, line by line.
//!
//! One new op renumbers every value after it, so lines are compared with the numbers of their values left out. A pass
//! that only swaps operands would then seem to change nothing; so if no line differs in that way, they are compared
//! as they are.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Line;

/// A diff can take quadratic time. Past this many lines in all, every line counts as replaced.
const MOST_LINES: usize = 40_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Kept,
    Added,
    Removed,
}

/// The lines of `new`, with those that only `old` has in their places among them.
pub(super) fn diff<'a>(old: &'a [Line], new: &'a [Line]) -> Vec<(Change, &'a Line)> {
    let marked = |change, lines: &'a [Line]| lines.iter().map(move |line| (change, line));
    let keys =
        |key: fn(&str) -> String| [old, new].map(|lines| Vec::from_iter(lines.iter().map(|line| key(&line.text))));
    let [old_keys, new_keys] =
        Some(keys(unnumbered)).filter(|[old, new]| old != new).unwrap_or_else(|| keys(str::to_owned));
    if old.len() + new.len() > MOST_LINES && old_keys != new_keys {
        return marked(Change::Removed, old).chain(marked(Change::Added, new)).collect();
    }
    let mut rows = Vec::new();
    for run in capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
        match run.as_tag_tuple() {
            (DiffTag::Equal, _, kept) => rows.extend(marked(Change::Kept, &new[kept])),
            (_, removed, added) => {
                rows.extend(marked(Change::Removed, &old[removed]).chain(marked(Change::Added, &new[added])));
            }
        }
    }
    rows
}

/// Turns `%12 = arith.addf %arg3, %cst_0` into `% = arith.addf %arg, %cst`.
fn unnumbered(line: &str) -> String {
    let mut pieces = line.split('%');
    let mut key = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len()));
        key.extend(["%", name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'), rest]);
    }
    key
}
