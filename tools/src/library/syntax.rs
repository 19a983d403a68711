//! C's literals and initialisers.

/// Any value, though C has no literal for the lowest.
pub(super) fn integer(value: i64) -> String {
    format!("(int64_t){value:#x}u")
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// A list with `end` after its items, since C has no empty arrays.
pub(super) fn ended(items: impl IntoIterator<Item = String>, end: &str) -> String {
    list(items.into_iter().chain([end.into()]))
}

pub(super) fn numbers<'a>(numbers: impl IntoIterator<Item = &'a u32>) -> String {
    list(numbers.into_iter().map(u32::to_string))
}

/// A C string literal. A question mark is escaped too, lest it start a trigraph.
pub(super) fn string(text: &str) -> String {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~' | b'\t') && !b"\"\\?".contains(&byte);
    let escape = |byte: u8| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
