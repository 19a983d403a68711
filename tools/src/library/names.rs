//! C identifiers for names that may be anything.

use std::collections::BTreeSet;

/// The words of C and C++ that are in lower case, and the macros and functions that a program is sure to have seen.
const RESERVED: &str = "
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return co_yield
    compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum errno explicit export extern false float for friend goto i386 if imaginary inline int linux
    long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast stderr stdin stdout
    struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix
    unsigned using virtual void volatile while xor xor_eq
    aligned_alloc at_quick_exit quick_exit timespec_get va_arg va_copy va_end va_list va_start
    char8_t char16_t char32_t int8_t int16_t int32_t int64_t ptrdiff_t size_t uint8_t uint16_t uint32_t uint64_t
    uintptr_t wchar_t";

/// `name`, with only letters, digits and single underscores between them. C++ reserves names with two.
pub(super) fn spell(name: &str) -> String {
    let letter = |c: char| if c.is_ascii() { c.into() } else { format!("u{:04x}", u32::from(c)) };
    let words = name.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.chars().map(letter).collect::<String>()).collect::<Vec<_>>().join("_")
}

/// [`spell`], if that can start an identifier.
pub(super) fn spell_first(name: &str) -> Option<String> {
    Some(spell(name)).filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))
}

/// The identifiers that are in use.
#[derive(Clone)]
pub(super) struct Scope(BTreeSet<String>);

impl Scope {
    /// A scope with the language's own names, and those that `sources` may link to and that could have a prefix: their
    /// own, and the functions that they call.
    pub(super) fn new<'a>(sources: impl Iterator<Item = &'a str>) -> Self {
        let words = sources.flat_map(|source| source.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        let linked = words.filter(|word| word.starts_with("tegula_") || word.ends_with('(') && word.contains('_'));
        let linked = linked.map(|word| word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        Self(linked.chain(RESERVED.split_whitespace()).map(String::from).collect())
    }

    /// Takes `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is free.
    pub(super) fn take(&mut self, wanted: String) -> String {
        let mut candidates = [wanted.clone()].into_iter().chain((2u64..).map(|number| format!("{wanted}_{number}")));
        candidates.find(|candidate| self.0.insert(candidate.clone())).expect("there is no end to them")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gets_an_identifier_of_its_own() {
        let mut scope = Scope::new(["if (x) pthread_create(y);"].into_iter());
        let names = ["a.b", "a_b", "__a--b$", "größe", "int", "pthread.create", "x"];
        let expected = ["a_b", "a_b_2", "a_b_3", "gru00f6u00dfe", "int_2", "pthread_create_2", "x"];
        assert_eq!(names.map(|name| scope.take(spell(name))), expected);
    }
}
