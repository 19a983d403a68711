//! Reads types.

use super::Parser;
use super::cursor::{Mark, continues_keyword};
use crate::{AffineExpr, Attr, DYNAMIC, FloatKind, Result, Signedness, Type, TypeKind};

/// The widest integer type that upstream has.
const WIDEST_INTEGER: u32 = (1 << 24) - 1;

const KEYWORDS: [&str; 14] = [
    "bf16", "complex", "f16", "f32", "f64", "i1", "i32", "i64", "index", "memref", "none", "tensor", "tuple", "vector",
];

/// The signedness and the digits of `i32`, `si32` or `ui32`.
fn split_integer(word: &str) -> Option<(Signedness, &str)> {
    let (signedness, digits) = match word.split_once('i')? {
        ("", digits) => (Signedness::Signless, digits),
        ("s", digits) => (Signedness::Signed, digits),
        ("u", digits) => (Signedness::Unsigned, digits),
        _ => return None,
    };
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some((signedness, digits))
}

/// Whether a type starts with `word`.
pub(super) fn is_type_keyword(word: &str) -> bool {
    KEYWORDS.contains(&word) || split_integer(word).is_some() || FloatKind::from_keyword(word).is_some()
}

impl Parser<'_> {
    /// Reads a type.
    pub fn ty(&mut self) -> Result<Type> {
        let start = self.mark();
        let Some(word) = self.peek_keyword() else {
            return match self.cursor.byte(0) {
                b'(' => self.nested(Self::function_type),
                b'!' if self.peek_alias() => Ok(self.alias()?.as_type().expect("an alias with `!` holds a type")),
                b'!' => self.nested(Self::dialect_type),
                _ => Err(self.expected("a type")),
            };
        };
        self.cursor.advance(word.len());
        match word {
            "i1" => Ok(Type::I1),
            "i32" => Ok(Type::I32),
            "i64" => Ok(Type::I64),
            "index" => Ok(Type::INDEX),
            "f16" => Ok(Type::F16),
            "bf16" => Ok(Type::BF16),
            "f32" => Ok(Type::F32),
            "f64" => Ok(Type::F64),
            "none" => Ok(Type::new(TypeKind::None)),
            "complex" => self.angled(Self::complex_body).map(Type::new),
            "memref" => self.shaped_type(start, |parser| parser.memref_body().map(Type::new)),
            "tensor" => self.shaped_type(start, |parser| parser.tensor_body().map(Type::new)),
            "vector" => self.shaped_type(start, Self::vector_body),
            "tuple" => Ok(Type::new(TypeKind::Tuple(self.nested(|parser| parser.delimited("<", ">", Self::ty))?))),
            _ if let Some(kind) = FloatKind::from_keyword(word) => Ok(Type::new(TypeKind::Float(kind))),
            _ => self.integer_type(word, start),
        }
    }

    /// Reads one or more types with commas between them.
    pub fn types(&mut self) -> Result<Vec<Type>> {
        self.list(Self::ty)
    }

    /// Reads `: type`.
    pub fn colon_type(&mut self) -> Result<Type> {
        self.expect(":")?;
        self.ty()
    }

    /// Reads `-> type` or `-> (type, ...)`, if an arrow is next.
    pub fn arrow_types(&mut self) -> Result<Vec<Type>> {
        if self.eat("->") { self.result_types() } else { Ok(Vec::new()) }
    }

    /// Reads the `4x?x` that comes before an element type. It may be empty.
    pub fn shape(&mut self) -> Result<Vec<i64>> {
        let mut shape = Vec::new();
        loop {
            let start = self.mark();
            shape.push(match self.cursor.scan(0, |byte| byte.is_ascii_digit()) {
                0 if self.eat("?") => DYNAMIC,
                0 => return Ok(shape),
                digits => {
                    self.cursor.take(digits).parse().map_err(|_| self.error_at(start, "the size is too large"))?
                }
            });
            self.times()?;
        }
    }

    /// Reads the `4x[8]x` of a vector: the sizes, and whether each is scalable.
    pub fn vector_shape(&mut self) -> Result<(Vec<i64>, Vec<bool>)> {
        let (mut shape, mut scalable) = (Vec::new(), Vec::new());
        loop {
            shape.append(&mut self.shape()?);
            scalable.resize(shape.len(), false);
            if !self.eat("[") {
                return Ok((shape, scalable));
            }
            shape.push(self.integer()?);
            scalable.push(true);
            self.expect("]")?;
            self.times()?;
        }
    }

    /// Reads what `body` reads, between angle brackets and one level deeper.
    pub(super) fn angled<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let value = self.nested(body)?;
        self.expect(">")?;
        Ok(value)
    }

    /// Reads the `<...>` of the type at `start`. A plain one, such as `<4x?xf32>`, is read once and then looked up.
    fn shaped_type(&mut self, start: Mark, body: fn(&mut Self) -> Result<Type>) -> Result<Type> {
        let end = self.cursor.scan(1, |byte| continues_keyword(byte) || byte == b'?');
        if self.cursor.byte(0) != b'<' || self.cursor.byte(end) != b'>' {
            return self.angled(body);
        }
        let spelling = self.cursor.around(start.offset, end + 1);
        if let Some(&ty) = self.plain_types.get(spelling) {
            self.cursor.advance(end + 1);
            return Ok(ty);
        }
        let ty = self.angled(body)?;
        self.plain_types.insert(spelling, ty);
        Ok(ty)
    }

    /// Reads the `x` after a size, which is not a whole keyword.
    fn times(&mut self) -> Result {
        if self.cursor.byte(0) != b'x' {
            return Err(self.expected("`x` after a size"));
        }
        self.cursor.advance(1);
        Ok(())
    }

    /// Reads a shape, or the `*x` of an unranked type.
    fn ranked_shape(&mut self) -> Result<Option<Vec<i64>>> {
        if self.eat("*") { self.times().map(|()| None) } else { self.shape().map(Some) }
    }

    fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.peek("(") { self.delimited("(", ")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn function_type(&mut self) -> Result<Type> {
        let inputs = self.delimited("(", ")", Self::ty)?;
        self.expect("->")?;
        Ok(Type::function(inputs, self.result_types()?))
    }

    fn integer_type(&self, word: &str, start: Mark) -> Result<Type> {
        match split_integer(word).map(|(signedness, digits)| (signedness, digits.parse())) {
            Some((signedness, Ok(width @ ..=WIDEST_INTEGER))) => Ok(Type::new(TypeKind::Integer { width, signedness })),
            Some(_) => Err(self.error_at(start, format!("an integer type has at most {WIDEST_INTEGER} bits"))),
            None => Err(self.error_at(start, format!("expected a type, found `{word}`")).suggest(word, KEYWORDS)),
        }
    }

    /// Reads the element type of a `container`, which holds integers, floats and what `also` accepts.
    fn element_type(&mut self, container: &str, also: fn(&TypeKind) -> bool) -> Result<Type> {
        let start = self.mark();
        let element = self.ty()?;
        if matches!(element.kind(), TypeKind::Integer { .. } | TypeKind::Float(_)) || also(element.kind()) {
            return Ok(element);
        }
        Err(self.error_at(start, format!("{element} cannot be the element of a {container}")))
    }

    fn complex_body(&mut self) -> Result<TypeKind> {
        self.element_type("complex number", |_| false).map(TypeKind::Complex)
    }

    fn vector_body(&mut self) -> Result<Type> {
        let start = self.mark();
        let (shape, scalable) = self.vector_shape()?;
        if shape.iter().any(|&size| size <= 0) {
            return Err(self.error_at(start, "the sizes of a vector must be positive constants"));
        }
        let element = self.element_type("vector", |kind| match kind {
            TypeKind::Dialect(declaration, _) => declaration.width.is_some(),
            _ => matches!(kind, TypeKind::Index | TypeKind::Opaque(_)),
        })?;
        Ok(Type::scalable_vector(&shape, &scalable, element))
    }

    fn tensor_body(&mut self) -> Result<TypeKind> {
        use TypeKind::{Complex, Dialect, Index, Opaque, Vector};
        let shape = self.ranked_shape()?;
        let element = self.element_type("tensor", |kind| {
            matches!(kind, Index | Complex(_) | Vector { .. } | Dialect(..) | Opaque(_))
        })?;
        let Some(shape) = shape else { return Ok(TypeKind::UnrankedTensor { element }) };
        let encoding = if self.eat(",") { Some(self.attr()?) } else { None };
        Ok(TypeKind::Tensor { shape, element, encoding })
    }

    fn memref_body(&mut self) -> Result<TypeKind> {
        use TypeKind::{Complex, Dialect, Index, MemRef, Opaque, UnrankedMemRef, Vector};
        let shape = self.ranked_shape()?;
        let element = self.element_type("memref", |kind| match kind {
            Dialect(declaration, _) => declaration.width.is_some(),
            _ => matches!(kind, Index | Complex(_) | Vector { .. } | MemRef { .. } | UnrankedMemRef { .. } | Opaque(_)),
        })?;
        let (mut layout, mut space) = (None, None);
        while space.is_none() && self.eat(",") {
            let start = self.mark();
            let attr = self.attr()?;
            match (layout_rank(&attr), &shape) {
                (None, _) if is_memory_space(&attr) => space = Some(attr),
                (None, _) => return Err(self.error_at(start, "expected a layout or a memory space")),
                (Some(_), None) => return Err(self.error_at(start, "an unranked memref cannot have a layout")),
                (Some(_), _) if layout.is_some() => return Err(self.error_at(start, "a memref has only one layout")),
                (Some(rank), Some(shape)) if rank != shape.len() => {
                    let message = format!("the layout has rank {rank}, but the memref has rank {}", shape.len());
                    return Err(self.error_at(start, message));
                }
                _ => layout = Some(attr),
            }
        }
        // The defaults are dropped, so that each memref has one spelling and types compare by address.
        let layout = layout.filter(|layout| !is_identity(layout));
        let space = space.filter(|space| space.as_int() != Some(0));
        Ok(match shape {
            Some(shape) => MemRef { shape, element, layout, space },
            None => UnrankedMemRef { element, space },
        })
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let name = &self.peek_sigil_name()[1..];
        if let Some(declaration) = self.registry.type_declaration(name) {
            return Ok(declaration.ty(self.parameters(declaration)?));
        }
        if self.options.allow_unregistered && !self.registry.is_closed(name) {
            return Ok(Type::new(TypeKind::Opaque(self.opaque_text()?.into())));
        }
        Err(self.error(format!("unknown type `!{name}`")).suggest(name, self.registry.type_names()))
    }
}

fn layout_rank(attr: &Attr) -> Option<usize> {
    match attr {
        Attr::Strided(strides, _) => Some(strides.len()),
        Attr::AffineMap(map) => Some(map.dims()),
        _ => None,
    }
}

fn is_identity(layout: &Attr) -> bool {
    matches!(layout, Attr::AffineMap(map) if map.results().iter().cloned().eq((0..map.dims()).map(AffineExpr::Dim)))
}

fn is_memory_space(attr: &Attr) -> bool {
    match attr {
        Attr::Number(ty, _) => !ty.is_float(),
        _ => {
            matches!(attr, Attr::String(_) | Attr::Dictionary(_) | Attr::Enum(..) | Attr::Dialect(..) | Attr::Opaque(_))
        }
    }
}
