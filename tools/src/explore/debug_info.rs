//! The origins of lines of LLVM IR and PTX, from the debug information in their text.

use std::collections::HashMap;
use std::iter;
use std::path::Path;

use tegula_ir::Name;

use super::{Line, Origin};

/// Reads assembly, in which a `.loc` gives the origin of the instructions after it:
///
/// ```text
/// .loc 1 26 13
/// ex2.approx.f32 %r9, %r8;
/// .file 1 "examples/softmax.mlir"
/// ```
pub(super) fn assembly_lines(text: &str) -> Vec<Line> {
    let file = |line| {
        let (number, names) = str::trim(line).strip_prefix(".file")?.trim().split_once(char::is_whitespace)?;
        Some((number, path(names.split('"').skip(1).step_by(2))))
    };
    let files: HashMap<&str, Name> = text.lines().filter_map(file).collect();
    let origin = |place: &str| {
        let mut words = place.split_whitespace();
        let (file, line) = (*files.get(words.next()?)?, words.next()?.parse().ok()?);
        (line > 0).then_some(Origin { file, line })
    };
    let (mut lines, mut current) = (Vec::new(), Vec::new());
    for text in text.lines() {
        let code = text.trim();
        if let Some(places) = code.strip_prefix(".loc").filter(|rest| rest.starts_with(char::is_whitespace)) {
            current = places.split("inlined_at").filter_map(origin).collect();
            continue;
        } else if text == "}" {
            current.clear();
        }
        let is_instruction = code.starts_with(|c: char| c.is_ascii_lowercase() || c == '@') && !code.ends_with(':');
        lines.push(Line { text: text.into(), origins: if is_instruction { current.clone() } else { Vec::new() } });
    }
    lines
}

/// Reads LLVM IR, in which an instruction names a node that leads to a line and a file:
///
/// ```text
/// %9 = fsub float %7, %8, !dbg !12
/// !12 = !DILocation(line: 25, column: 14, scope: !3)
/// !3 = distinct !DISubprogram(name: "softmax", file: !1)
/// !1 = !DIFile(filename: "softmax.mlir", directory: "examples")
/// ```
pub(super) fn llvm_lines(text: &str) -> Vec<Line> {
    let is_node = |line: &&str| line.starts_with('!');
    let nodes: HashMap<&str, &str> = text.lines().filter(is_node).filter_map(|line| line.split_once(" = ")).collect();
    let follow = |node, name| nodes.get(field(node, name)?).copied();
    let origin = |location| {
        let file = follow(follow(location, "scope: ")?, "file: ")?;
        let parts = ["directory: \"", "filename: \""].map(|name| Some(file.split_once(name)?.1.split_once('"')?.0));
        let line = field(location, "line: ")?.parse().ok().filter(|&line| line > 0)?;
        Some(Origin { file: path(parts.into_iter().flatten()), line })
    };
    let line = |text| {
        let locations = iter::successors(follow(text, "!dbg "), |&location| follow(location, "inlinedAt: "));
        Line { text: str::to_owned(text), origins: locations.filter_map(origin).collect() }
    };
    text.lines().map(line).collect()
}

/// The word after `name`.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    node.split_once(name)?.1.split([',', ')', ' ']).next()
}

/// Joins a folder, if there is one, and a file's name.
fn path<'a>(parts: impl Iterator<Item = &'a str>) -> Name {
    Name::new(&parts.fold(Path::new("").to_owned(), |path, part| path.join(unescaped(part))).to_string_lossy())
}

/// Undoes the escapes of bytes outside ASCII: `\303` in assembly, and `\C3` in LLVM IR.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, radix) = if piece.starts_with(['2', '3']) { (3, 8) } else { (2, 16) };
        let byte = piece.get(..digits).and_then(|number| u8::from_str_radix(number, radix).ok());
        bytes.extend(byte.into_iter().chain(piece.bytes().skip(if byte.is_some() { digits } else { 0 })));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
