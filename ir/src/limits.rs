//! The bounds that keep bad input from exhausting the stack or memory. Each is refused by name.

/// How deeply regions, types, attributes, locations and pipelines may nest in text.
pub const NESTING: usize = 1000;

/// The most bytes of text that the aliases inside one alias, or one undeclared attribute, may stand for.
pub const ALIAS_BYTES: usize = 1 << 26;

/// How deeply calls may nest in the interpreter.
pub const CALL_DEPTH: usize = 10_000;

/// The most elements that a tile or vector may have when it is run or compiled.
pub const TILE_ELEMENTS: usize = 1 << 20;

/// The most bytes that the interpreter allocates for one buffer.
pub const INTERPRETER_BUFFER_BYTES: usize = 1 << 32;

/// Runs one level of a recursion over the IR, on a new piece of stack if this one is nearly spent.
pub fn recurse<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}
