//! Writes types, attributes and locations in upstream's syntax. Aliases are never used, so each stands alone.

use std::fmt::{self, Debug, Display, Formatter, Write};

use super::cursor::{continues_keyword, starts_keyword};
pub(super) use super::display_affine::write_affine_expr;
use super::display_number::{write_literal, write_number, write_sparse};
use crate::{Attr, DYNAMIC, Location, Name, Parametric, Position, Signedness, Symbol, Type, TypeKind, limits};

/// Writes `items` with commas between them, from `open` to `close`.
pub(super) fn write_list<W: Write, T>(
    out: &mut W,
    open: &str,
    items: impl IntoIterator<Item = T>,
    close: &str,
    mut write_item: impl FnMut(&mut W, T) -> fmt::Result,
) -> fmt::Result {
    out.write_str(open)?;
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.write_str(", ")?;
        }
        write_item(out, item)?;
    }
    out.write_str(close)
}

/// Writes `{name = attribute, flag}`.
pub(super) fn write_dictionary<'e>(
    out: &mut impl Write,
    entries: impl Iterator<Item = &'e (Name, Attr)>,
) -> fmt::Result {
    write_list(out, "{", entries, "}", |out, (name, value)| {
        write_name(out, name)?;
        if matches!(value, Attr::Unit) { Ok(()) } else { write!(out, " = {value}") }
    })
}

/// Writes `@name`.
pub(super) fn write_symbol_name(out: &mut impl Write, name: &str) -> fmt::Result {
    out.write_char('@')?;
    write_name(out, name)
}

/// Writes `text` in quotes, with an escape for each byte that is not printable ASCII.
pub(super) fn write_string(out: &mut impl Write, text: &(impl AsRef<[u8]> + ?Sized)) -> fmt::Result {
    out.write_char('"')?;
    for &byte in text.as_ref() {
        match byte {
            b'\\' => out.write_str("\\\\")?,
            b' '..=b'~' if byte != b'"' => out.write_char(byte.into())?,
            _ => write!(out, "\\{byte:02X}")?,
        }
    }
    out.write_char('"')
}

/// Writes what follows the arrow of a function's type.
pub(super) fn write_results(out: &mut impl Write, results: &[Type]) -> fmt::Result {
    match results {
        [only] if only.signature().is_none() => write!(out, "{only}"),
        _ => write_list(out, "(", results, ")", |out, ty| write!(out, "{ty}")),
    }
}

/// Writes `name` bare if it is a keyword, and in quotes otherwise.
pub(super) fn write_name(out: &mut impl Write, name: &str) -> fmt::Result {
    let is_keyword = name.bytes().next().is_some_and(starts_keyword) && name.bytes().all(continues_keyword);
    if is_keyword { out.write_str(name) } else { write_string(out, name) }
}

fn write_path(f: &mut Formatter, path: &[Name]) -> fmt::Result {
    for (position, name) in path.iter().enumerate() {
        f.write_str(if position > 0 { "::" } else { "" })?;
        write_symbol_name(f, name)?;
    }
    Ok(())
}

fn write_size(f: &mut Formatter, size: i64) -> fmt::Result {
    if size == DYNAMIC { f.write_char('?') } else { write!(f, "{size}") }
}

/// Writes a shaped type up to the end of its element, such as `tensor<4x?xf32`.
fn write_shaped(f: &mut Formatter, open: &str, ty: Type) -> fmt::Result {
    f.write_str(open)?;
    for (&size, is_scalable) in ty.shape().iter().zip(ty.scalable_axes()) {
        if is_scalable { write!(f, "[{size}]") } else { write_size(f, size) }?;
        f.write_char('x')?;
    }
    write_type(f, ty.element())
}

fn write_parametric(f: &mut Formatter, sigil: char, declaration: &Parametric, parameters: &[Attr]) -> fmt::Result {
    f.write_char(sigil)?;
    f.write_str(declaration.name)?;
    match declaration.syntax {
        Some((_, print)) => print(parameters, f),
        None if parameters.is_empty() => Ok(()),
        None => write_list(f, "<", parameters, ">", write_element),
    }
}

fn write_type(f: &mut Formatter, ty: Type) -> fmt::Result {
    match ty.kind() {
        TypeKind::Integer { .. } if ty == Type::I32 => f.write_str("i32"),
        TypeKind::Integer { width, signedness: Signedness::Signless } => write!(f, "i{width}"),
        TypeKind::Integer { width, signedness: Signedness::Signed } => write!(f, "si{width}"),
        TypeKind::Integer { width, signedness: Signedness::Unsigned } => write!(f, "ui{width}"),
        TypeKind::Index => f.write_str("index"),
        TypeKind::Float(kind) => f.write_str(kind.keyword()),
        TypeKind::None => f.write_str("none"),
        TypeKind::Opaque(text) => f.write_str(text),
        TypeKind::Complex(element) => write!(f, "complex<{element}>"),
        TypeKind::Tuple(types) => limits::recurse(|| write_list(f, "tuple<", types, ">", |f, &ty| write_type(f, ty))),
        TypeKind::Function { inputs, results } => limits::recurse(|| {
            write_list(f, "(", inputs, ") -> ", |f, &ty| write_type(f, ty))?;
            write_results(f, results)
        }),
        TypeKind::Dialect(declaration, parameters) => {
            limits::recurse(|| write_parametric(f, '!', declaration, parameters))
        }
        TypeKind::Vector { .. } => write_shaped(f, "vector<", ty).and_then(|()| f.write_char('>')),
        TypeKind::UnrankedTensor { .. } => write_shaped(f, "tensor<*x", ty).and_then(|()| f.write_char('>')),
        TypeKind::Tensor { encoding, .. } => {
            write_shaped(f, "tensor<", ty)?;
            encoding.iter().try_for_each(|encoding| write!(f, ", {encoding}"))?;
            f.write_char('>')
        }
        TypeKind::MemRef { layout, space, .. } => write_memref(f, "memref<", ty, &[layout, space]),
        TypeKind::UnrankedMemRef { space, .. } => write_memref(f, "memref<*x", ty, &[space]),
    }
}

fn write_memref(f: &mut Formatter, open: &str, ty: Type, attrs: &[&Option<Attr>]) -> fmt::Result {
    limits::recurse(|| write_shaped(f, open, ty))?;
    for attr in attrs.iter().copied().flatten() {
        f.write_str(", ")?;
        write_element(f, attr)?;
    }
    f.write_char('>')
}

/// Writes an attribute where a number's type is left out if it would be inferred.
fn write_element(f: &mut Formatter, attr: &Attr) -> fmt::Result {
    match *attr {
        Attr::Number(ty, bits) if ty == Type::I64 || (ty == Type::F64 && f64::from_bits(bits).is_finite()) => {
            write_number(f, ty, &[bits])
        }
        _ => Display::fmt(attr, f),
    }
}

/// Writes `kind<body> : type`.
fn write_elements(
    f: &mut Formatter,
    kind: &str,
    ty: Type,
    body: impl Fn(&mut Formatter) -> fmt::Result,
) -> fmt::Result {
    write!(f, "{kind}<")?;
    body(f)?;
    write!(f, "> : {ty}")
}

fn write_attr(f: &mut Formatter, attr: &Attr) -> fmt::Result {
    match attr {
        Attr::Unit => f.write_str("unit"),
        Attr::Number(ty, bits) => {
            write_number(f, *ty, &[*bits])?;
            if *ty == Type::I1 { Ok(()) } else { write!(f, " : {ty}") }
        }
        Attr::Words(ty, words) if !attr.is_elements() => {
            write_number(f, *ty, words).and_then(|()| write!(f, " : {ty}"))
        }
        Attr::String(text) => write_string(f, &**text),
        Attr::Bytes(bytes, ty) => write_string(f, &**bytes).and_then(|()| ty.map_or(Ok(()), |ty| write!(f, " : {ty}"))),
        Attr::Type(ty) => write_type(f, *ty),
        Attr::Array(elements) => write_list(f, "[", elements.iter(), "]", write_element),
        Attr::Dictionary(entries) => write_dictionary(f, entries.iter()),
        Attr::Symbol(path) => write_path(f, path),
        Attr::DenseArray(ty, elements) => {
            write!(f, "array<{ty}")?;
            let open = if elements.is_empty() { "" } else { ": " };
            write_list(f, open, elements.chunks(ty.words()), ">", |f, words| write_number(f, *ty, words))
        }
        Attr::Dense(ty, _) | Attr::Words(ty, _) | Attr::DenseStrings(ty, _) => {
            write_elements(f, "dense", *ty, |f| write_literal(f, attr))
        }
        Attr::Sparse(ty, parts) => write_elements(f, "sparse", *ty, |f| write_sparse(f, parts)),
        Attr::Resource(ty, name) => write_elements(f, "dense_resource", *ty, |f| write_name(f, name)),
        Attr::Distinct(number, held) if **held == Attr::Unit => write!(f, "distinct[{number}]<>"),
        Attr::Distinct(number, held) => write!(f, "distinct[{number}]<{held}>"),
        Attr::AffineMap(map) => write!(f, "affine_map<{map}>"),
        Attr::IntegerSet(set) => write!(f, "affine_set<{set}>"),
        Attr::Strided(strides, offset) => {
            write_list(f, "strided<[", strides.iter().copied(), "]", write_size)?;
            if *offset != 0 {
                f.write_str(", offset: ")?;
                write_size(f, *offset)?;
            }
            f.write_char('>')
        }
        Attr::Location(location) => Display::fmt(location, f),
        Attr::Enum(enumeration, value) => write!(f, "{}{}>", enumeration.name, enumeration.keywords(*value)),
        Attr::Dialect(declaration, parameters) => write_parametric(f, '#', declaration, parameters),
        Attr::Opaque(text) => f.write_str(text),
    }
}

/// Writes a location between `open` and `close`.
fn write_location(f: &mut Formatter, open: &str, location: &Location, close: &str) -> fmt::Result {
    f.write_str(open)?;
    limits::recurse(|| match location {
        Location::Unknown => f.write_str("unknown"),
        Location::File(Position { file, line, column }) => {
            write_string(f, file.as_str())?;
            write!(f, ":{line}:{column}")
        }
        Location::Range(range) => {
            let (start, line, column) = **range;
            write_location(f, "", &Location::File(start), " to ")?;
            if line == start.line { write!(f, ":{column}") } else { write!(f, "{line}:{column}") }
        }
        Location::Named(name, inner) => {
            write_string(f, name.as_str())?;
            if **inner == Location::Unknown { Ok(()) } else { write_location(f, "(", inner, ")") }
        }
        Location::CallSite(site) => {
            write_location(f, "callsite(", &site.0, "")?;
            write_location(f, " at ", &site.1, ")")
        }
        Location::Fused(fused) => {
            f.write_str("fused")?;
            fused.0.iter().try_for_each(|metadata| write!(f, "<{metadata}>"))?;
            write_list(f, "[", &fused.1, "]", |f, part| write_location(f, "", part, ""))
        }
    })?;
    f.write_str(close)
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_type(f, *self)
    }
}

impl Debug for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Display for Attr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        limits::recurse(|| write_attr(f, self))
    }
}

impl Debug for Attr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// Writes the whole of `loc(...)`.
impl Display for Location {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_location(f, "loc(", self, ")")
    }
}

impl Display for Symbol {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write_path(f, &self.0)
    }
}
