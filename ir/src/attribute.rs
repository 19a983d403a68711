//! Attributes: the compile-time data on ops. Small ones are held inline and large ones are shared, so cloning is cheap
//! and a big constant is freed with its last op.

use std::sync::Arc;

use crate::{AffineMap, Enumeration, IntegerSet, Location, Name, Parametric, Signedness, Type, TypeKind};

/// A compile-time value.
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attr {
    /// `unit`
    Unit,
    /// `-3 : i32`, `true` or `0.5 : f32`: the type, and the value's bits with zeros above them.
    Number(Type, u64),
    /// `"text"`
    String(Arc<str>),
    /// `f32`
    Type(Type),
    /// `[1, "two"]`
    Array(Arc<[Attr]>),
    /// `{name = 1}`, sorted by name.
    Dictionary(Arc<[(Name, Attr)]>),
    /// `@outer::@inner`
    Symbol(Arc<[Name]>),
    /// `array<i32: 1, 2>`: the element type, and each element's bits, in as many words as it takes.
    DenseArray(Type, Arc<[u64]>),
    /// `dense<[1, 2]> : tensor<2xi32>`: the type, and each element's bits in row-major order. A splat has one element.
    Dense(Type, Arc<[u64]>),
    /// `1 : i128`, or `dense<(1.0, 2.0)> : tensor<complex<f32>>`: a number or a `dense` constant whose element is not
    /// [computable](Type::is_computable). Each number fills whole words, low word first. A splat has one element.
    Words(Type, Arc<[u64]>),
    /// `"\FF"` or `"text" : i32`: a string that is not UTF-8, or that has a type.
    Bytes(Arc<[u8]>, Option<Type>),
    /// `dense<["a", "b"]> : tensor<2x!other.string>`. A splat has one element.
    DenseStrings(Type, Arc<[Box<[u8]>]>),
    /// `sparse<[[0, 1]], [5]> : tensor<2x2xi32>`: the type, and the indices and values as `dense` constants.
    Sparse(Type, Arc<(Attr, Attr)>),
    /// `dense_resource<name> : tensor<2xi32>`: elements that are kept at the end of the file, or nowhere.
    Resource(Type, Name),
    /// `distinct[0]<attribute>`: equal only to one with the same number.
    Distinct(u64, Arc<Attr>),
    /// `affine_map<(d0)[s0] -> (d0 + s0)>`
    AffineMap(AffineMap),
    /// `affine_set<(d0) : (d0 - 1 >= 0)>`
    IntegerSet(IntegerSet),
    /// `strided<[?, 1], offset: 4>`: the strides and the offset.
    Strided(Arc<[i64]>, i64),
    /// `loc("file":1:2)`
    Location(Location),
    /// `#arith.fastmath<nnan,ninf>`: a case, or a set of flags.
    Enum(&'static Enumeration, u32),
    /// An attribute that a dialect declares, with its parameters.
    Dialect(&'static Parametric, Arc<[Attr]>),
    /// Any other `#dialect.name<...>`, as its text.
    Opaque(Arc<str>),
}

/// The low `width` bits.
pub fn truncate(bits: u64, width: u32) -> u64 {
    bits & u64::MAX.checked_shr(64u32.saturating_sub(width)).unwrap_or(0)
}

/// The low `width` bits, read as a signed number.
pub fn sign_extend(bits: u64, width: u32) -> i64 {
    let spare = 64u32.saturating_sub(width).min(63);
    (bits << spare) as i64 >> spare
}

/// The words of `value` as a number of type `ty`: cut to its width, or with its sign extended.
fn extend(value: i128, ty: Type) -> impl Iterator<Item = u64> {
    let width = ty.width().unwrap_or(64);
    (0..ty.words() as u32)
        .map(move |word| truncate((value >> (64 * word).min(127)) as u64, width.saturating_sub(64 * word)))
}

impl Attr {
    /// An integer of type `ty`, wrapped to its width. For a tensor or vector type, a splat of it.
    pub fn int(ty: Type, value: i64) -> Attr {
        if ty.element().is_computable() { Attr::bits(ty, value as u64) } else { Attr::extended(ty, value.into()) }
    }

    /// The float of type `ty` nearest to `value`. For a tensor or vector type, a splat of it.
    pub fn float(ty: Type, value: f64) -> Attr {
        let kind = ty.element().float_kind().unwrap_or_else(|| panic!("a float attribute cannot have type {ty}"));
        if kind.is_computable() {
            return Attr::bits(ty, kind.encode(value));
        }
        Attr::extended(ty, kind.encode_wide(value) as i128)
    }

    /// The number of type `ty` with these bits. For a tensor or vector type, a splat of it.
    pub fn bits(ty: Type, bits: u64) -> Attr {
        if !ty.element().is_computable() {
            return Attr::extended(ty, bits.into());
        }
        let bits = truncate(bits, ty.element().width().unwrap_or(64));
        if ty.element() == ty { Attr::Number(ty, bits) } else { Attr::Dense(ty, [bits].into()) }
    }

    /// The `highest`, or else the lowest, signed integer of type `ty`. For a tensor or vector type, a splat of it.
    pub fn signed_limit(ty: Type, highest: bool) -> Attr {
        let mut words: Vec<u64> = extend(-i128::from(highest), ty.element()).collect();
        if let Some(sign) = ty.element().width().unwrap_or(64).checked_sub(1) {
            words[sign as usize / 64] ^= 1 << (sign % 64);
        }
        Attr::from_words(ty, &words)
    }

    fn extended(ty: Type, value: i128) -> Attr {
        Attr::Words(ty, extend(value, ty.element()).collect())
    }

    /// A number or a `dense` constant from its [words](Attr::Words), held as a splat if its elements are all equal.
    pub(crate) fn from_words(ty: Type, words: &[u64]) -> Attr {
        let first = &words[..ty.element().words().min(words.len())];
        let is_splat = words.chunks(first.len().max(1)).all(|element| element == first);
        let words = if is_splat { first } else { words };
        match words {
            _ if !ty.element().is_computable() => Attr::Words(ty, words.into()),
            &[bits] if ty.element() == ty => Attr::Number(ty, bits),
            _ => Attr::Dense(ty, words.into()),
        }
    }

    /// `true` or `false`.
    pub fn bool(value: bool) -> Attr {
        Attr::Number(Type::I1, value.into())
    }

    /// A string.
    pub fn string(text: &str) -> Attr {
        Attr::String(text.into())
    }

    /// A tensor or vector constant from its elements' bits, held as a splat if they are all equal.
    pub fn dense(ty: Type, elements: &[u64]) -> Attr {
        if !ty.element().is_computable() {
            let words: Vec<u64> = elements.iter().flat_map(|&bits| extend(bits.into(), ty.element())).collect();
            return Attr::from_words(ty, &words);
        }
        let is_splat = elements.len() > 1 && elements.iter().all(|&bits| bits == elements[0]);
        Attr::Dense(ty, if is_splat { &elements[..1] } else { elements }.into())
    }

    /// An `array<...>` of integers of type `element`.
    pub fn int_array(element: Type, values: impl IntoIterator<Item = i64>) -> Attr {
        let width = element.width().unwrap_or(64);
        Attr::DenseArray(element, values.into_iter().map(|value| truncate(value as u64, width)).collect())
    }

    /// A dictionary of the entries, in any order.
    pub fn dictionary(mut entries: Vec<(Name, Attr)>) -> Attr {
        entries.sort_by_key(|entry| entry.0);
        Attr::Dictionary(entries.into())
    }

    /// The type of a number, or of the [elements](Self::is_elements) of a shape.
    pub fn ty(&self) -> Option<Type> {
        match *self {
            Attr::Number(ty, _) | Attr::Dense(ty, _) | Attr::Words(ty, _) => Some(ty),
            Attr::DenseStrings(ty, _) | Attr::Sparse(ty, _) | Attr::Resource(ty, _) => Some(ty),
            _ => None,
        }
    }

    /// Whether this is a `dense`, `sparse` or `dense_resource` constant.
    pub fn is_elements(&self) -> bool {
        self.ty().is_some_and(|ty| ty.element() != ty)
    }

    /// Whether this is a `dense` constant whose elements are all equal.
    pub fn is_splat(&self) -> bool {
        match self {
            Attr::Dense(ty, words) | Attr::Words(ty, words) => {
                self.is_elements() && words.len() == ty.element().words()
            }
            Attr::DenseStrings(_, strings) => strings.len() == 1,
            _ => false,
        }
    }

    /// The bits of a [computable](Type::is_computable) number, or of every element of a splat of one.
    pub fn as_bits(&self) -> Option<u64> {
        match self {
            Attr::Number(_, bits) => Some(*bits),
            Attr::Dense(_, elements) if elements.len() == 1 => Some(elements[0]),
            _ => None,
        }
    }

    /// The value of an integer or an integer splat, read as signed unless its type is unsigned: `true` is -1.
    pub fn as_int(&self) -> Option<i64> {
        let bits = self.as_bits()?;
        match *self.ty()?.element().kind() {
            TypeKind::Integer { signedness: Signedness::Unsigned, .. } | TypeKind::Index => Some(bits as i64),
            TypeKind::Integer { width, .. } => Some(sign_extend(bits, width)),
            _ => None,
        }
    }

    /// The value of a float or a float splat.
    pub fn as_float(&self) -> Option<f64> {
        Some(self.ty()?.element().float_kind()?.decode(self.as_bits()?))
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Attr::String(text) = self { Some(text) } else { None }
    }

    /// The type that a type attribute holds.
    pub fn as_type(&self) -> Option<Type> {
        if let Attr::Type(ty) = self { Some(*ty) } else { None }
    }

    /// The elements of an array.
    pub fn as_array(&self) -> Option<&[Attr]> {
        if let Attr::Array(elements) = self { Some(elements) } else { None }
    }

    /// The entries of a dictionary.
    pub fn as_dictionary(&self) -> Option<&[(Name, Attr)]> {
        if let Attr::Dictionary(entries) = self { Some(entries) } else { None }
    }

    /// The entry of a dictionary.
    pub fn get(&self, name: &str) -> Option<&Attr> {
        find(self.as_dictionary()?, name)
    }
}

#[inline]
pub(crate) fn find<'a>(entries: &'a [(Name, Attr)], name: &str) -> Option<&'a Attr> {
    entries.iter().find(|entry| *entry.0 == *name).map(|entry| &entry.1)
}

/// Sets or removes an entry, keeping the list sorted by name.
pub(crate) fn assign(entries: &mut Vec<(Name, Attr)>, name: Name, value: Option<Attr>) {
    match (entries.binary_search_by(|entry| entry.0.cmp(&name)), value) {
        (Ok(at), Some(value)) => entries[at].1 = value,
        (Ok(at), None) => drop(entries.remove(at)),
        (Err(at), Some(value)) => {
            // Most ops have one attribute, and a vector's first growth would make room for four.
            entries.reserve_exact(usize::from(entries.is_empty()));
            entries.insert(at, (name, value));
        }
        (Err(_), None) => {}
    }
}
