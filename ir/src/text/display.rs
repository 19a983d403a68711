//! Writes types, attributes and locations in upstream's syntax. Aliases are never used, so each stands alone.

use std::fmt::{self, Debug, Display, Formatter, Write};

use super::cursor::{continues_keyword, starts_keyword};
pub(super) use super::display_affine::write_affine_expr;
use crate::{
    Attr, DYNAMIC, FloatKind, Location, Name, Parametric, Position, Signedness, Symbol, Type, TypeKind, limits,
    sign_extend,
};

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
pub(super) fn write_string(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_char('"')?;
    for byte in text.bytes() {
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
fn write_name(out: &mut impl Write, name: &str) -> fmt::Result {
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
    for &size in ty.shape() {
        write_size(f, size)?;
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

/// Writes a number without its type.
fn write_number(f: &mut Formatter, ty: Type, bits: u64) -> fmt::Result {
    match *ty.kind() {
        TypeKind::Float(kind) => write_float(f, kind, bits),
        _ if ty == Type::I1 => f.write_str(if bits == 0 { "false" } else { "true" }),
        TypeKind::Integer { signedness: Signedness::Unsigned, .. } => write!(f, "{bits}"),
        _ => write!(f, "{}", sign_extend(bits, ty.width().unwrap_or(64))),
    }
}

/// Writes upstream's six significant digits if they read back as `bits`, and else the shortest decimal that does.
/// An infinity or a NaN is its bits in hexadecimal.
fn write_float(f: &mut Formatter, kind: FloatKind, bits: u64) -> fmt::Result {
    let value = kind.decode(bits);
    if !value.is_finite() {
        return write!(f, "0x{bits:X}");
    }
    let is_exact = |text: &String| text.parse().is_ok_and(|value| kind.encode(value) == bits);
    let six_digits = format!("{value:.5e}");
    if is_exact(&six_digits) {
        let (digits, exponent) = six_digits.split_once('e').expect("the format has an exponent");
        let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |exponent| ('-', exponent));
        return write!(f, "{digits}0e{sign}{exponent:0>2}");
    }
    // It has more than six digits, and so has the decimal point that a float needs.
    let single = (kind != FloatKind::F64).then(|| format!("{:?}", value as f32)).filter(is_exact);
    f.write_str(&single.unwrap_or_else(|| format!("{value:?}")))
}

/// Writes the `elements` of a `shape` as lists of lists.
fn write_elements(f: &mut Formatter, ty: Type, shape: &[i64], elements: &[u64]) -> fmt::Result {
    let Some((&size, inner)) = shape.split_first() else { return write_number(f, ty, elements[0]) };
    let rows = elements.chunks((elements.len() / size.max(1) as usize).max(1));
    limits::recurse(|| write_list(f, "[", rows, "]", |f, row| write_elements(f, ty, inner, row)))
}

/// Writes an attribute where a number's type is left out if it would be inferred.
fn write_element(f: &mut Formatter, attr: &Attr) -> fmt::Result {
    match *attr {
        Attr::Number(ty, bits) if ty == Type::I64 || (ty == Type::F64 && f64::from_bits(bits).is_finite()) => {
            write_number(f, ty, bits)
        }
        _ => Display::fmt(attr, f),
    }
}

fn write_attr(f: &mut Formatter, attr: &Attr) -> fmt::Result {
    match attr {
        Attr::Unit => f.write_str("unit"),
        Attr::Number(ty, bits) => {
            write_number(f, *ty, *bits)?;
            if *ty == Type::I1 { Ok(()) } else { write!(f, " : {ty}") }
        }
        Attr::String(text) => write_string(f, text),
        Attr::Type(ty) => write_type(f, *ty),
        Attr::Array(elements) => write_list(f, "[", elements.iter(), "]", write_element),
        Attr::Dictionary(entries) => write_dictionary(f, entries.iter()),
        Attr::Symbol(path) => write_path(f, path),
        Attr::DenseArray(ty, elements) => {
            write!(f, "array<{ty}")?;
            let open = if elements.is_empty() { "" } else { ": " };
            write_list(f, open, elements.iter(), ">", |f, &bits| write_number(f, *ty, bits))
        }
        Attr::Dense(ty, elements) => {
            f.write_str("dense<")?;
            match **elements {
                [] => {}
                [splat] => write_number(f, ty.element(), splat)?,
                _ => write_elements(f, ty.element(), ty.shape(), elements)?,
            }
            write!(f, "> : {ty}")
        }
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
            write_string(f, file)?;
            write!(f, ":{line}:{column}")
        }
        Location::Named(name, inner) => {
            write_string(f, name)?;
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
