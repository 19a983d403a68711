//! Types. They are interned for the whole process, so a [`Type`] is `Copy` and can be read and printed anywhere.
//!
//! ```
//! use tegula_ir::Type;
//!
//! let tile = Type::tensor(&[4, 8], Type::F32);
//! assert_eq!(tile.with_element(Type::I1).to_string(), "tensor<4x8xi1>");
//! assert_eq!(tile.element(), Type::F32);
//! ```

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::intern::Interner;
use crate::{Attr, FloatKind, Parametric};

/// A size, stride or offset that is known only at run time; `?` in text.
pub const DYNAMIC: i64 = i64::MIN;

/// The type of a value.
#[derive(Clone, Copy)]
pub struct Type(&'static TypeKind);

/// Whether an integer type says how its top bit is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// `i32`: the ops decide.
    Signless,
    /// `si32`
    Signed,
    /// `ui32`
    Unsigned,
}

/// What a [`Type`] is made of.
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's example shows its fields")]
pub enum TypeKind {
    /// `i32`, `ui8`
    Integer { width: u32, signedness: Signedness },
    /// `index`: 64 bits on every target.
    Index,
    /// `f32`
    Float(FloatKind),
    /// `none`
    None,
    /// `complex<f32>`
    Complex(Type),
    /// `tuple<i32, f32>`
    Tuple(Vec<Type>),
    /// `(i32, f32) -> f32`
    Function { inputs: Vec<Type>, results: Vec<Type> },
    /// `vector<4x[8]xf32>`. `scalable` lists the axes in brackets, in rising order.
    Vector { shape: Vec<i64>, element: Type, scalable: Vec<usize> },
    /// `tensor<4x?xf32, encoding>`
    Tensor { shape: Vec<i64>, element: Type, encoding: Option<Attr> },
    /// `tensor<*xf32>`
    UnrankedTensor { element: Type },
    /// `memref<4x?xf32, layout, space>`
    MemRef { shape: Vec<i64>, element: Type, layout: Option<Attr>, space: Option<Attr> },
    /// `memref<*xf32, space>`
    UnrankedMemRef { element: Type, space: Option<Attr> },
    /// `!tile.ptr<f32>`: a type that a dialect declares.
    Dialect(&'static Parametric, Vec<Attr>),
    /// A type of an unregistered dialect, as its text.
    Opaque(Arc<str>),
}

macro_rules! common_types {
    ($($name:ident $text:literal = $($kind:ident)::+ $(($inner:path))? $({ $width:literal })?;)*) => {
        impl Type {
            $(#[doc = concat!("`", $text, "`")]
            pub const $name: Type = {
                static KIND: TypeKind =
                    $($kind)::+ $(($inner))? $({ width: $width, signedness: Signedness::Signless })?;
                Type(&KIND)
            };)*

            fn common(kind: &TypeKind) -> Option<Type> {
                match kind {
                    $($($kind)::+ $(($inner))? $({ width: $width, signedness: Signedness::Signless })? => {
                        Some(Type::$name)
                    })*
                    _ => None,
                }
            }
        }
    };
}

common_types! {
    I1 "i1" = TypeKind::Integer { 1 };
    I8 "i8" = TypeKind::Integer { 8 };
    I16 "i16" = TypeKind::Integer { 16 };
    I32 "i32" = TypeKind::Integer { 32 };
    I64 "i64" = TypeKind::Integer { 64 };
    INDEX "index" = TypeKind::Index;
    F16 "f16" = TypeKind::Float(FloatKind::F16);
    BF16 "bf16" = TypeKind::Float(FloatKind::BF16);
    F32 "f32" = TypeKind::Float(FloatKind::F32);
    F64 "f64" = TypeKind::Float(FloatKind::F64);
}

impl Type {
    /// Interns a type.
    pub fn new(kind: TypeKind) -> Type {
        static TYPES: Interner<&'static TypeKind> = Interner::new();
        Type::common(&kind).unwrap_or_else(|| Type(TYPES.intern(&kind, || Box::leak(Box::new(kind.clone())))))
    }

    /// The signless integer of `width` bits.
    pub fn int(width: u32) -> Type {
        Type::new(TypeKind::Integer { width, signedness: Signedness::Signless })
    }

    /// A ranked tensor.
    pub fn tensor(shape: &[i64], element: Type) -> Type {
        Type::new(TypeKind::Tensor { shape: shape.to_vec(), element, encoding: None })
    }

    /// A vector.
    pub fn vector(shape: &[i64], element: Type) -> Type {
        Type::new(TypeKind::Vector { shape: shape.to_vec(), element, scalable: Vec::new() })
    }

    /// A vector whose size along each `scalable` axis is multiplied by a number that the hardware chooses.
    pub fn scalable_vector(shape: &[i64], scalable: &[bool], element: Type) -> Type {
        let scalable = (0..shape.len()).filter(|&axis| scalable.get(axis) == Some(&true)).collect();
        Type::new(TypeKind::Vector { shape: shape.to_vec(), element, scalable })
    }

    /// A row-major memref.
    pub fn memref(shape: &[i64], element: Type) -> Type {
        Type::new(TypeKind::MemRef { shape: shape.to_vec(), element, layout: None, space: None })
    }

    /// A memref with a `strided<[...], offset: ...>` layout.
    pub fn strided_memref(shape: &[i64], element: Type, strides: &[i64], offset: i64) -> Type {
        let layout = Some(Attr::Strided(strides.into(), offset));
        Type::new(TypeKind::MemRef { shape: shape.to_vec(), element, layout, space: None })
    }

    /// The type of a function.
    pub fn function(inputs: Vec<Type>, results: Vec<Type>) -> Type {
        Type::new(TypeKind::Function { inputs, results })
    }

    /// Types as an error message lists them: `(i32, f32)`.
    pub fn list(types: &[Type]) -> String {
        format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
    }

    /// What the type is made of.
    #[inline]
    pub fn kind(self) -> &'static TypeKind {
        self.0
    }

    /// Whether this is a signless integer.
    #[inline]
    pub fn is_int(self) -> bool {
        matches!(self.0, TypeKind::Integer { signedness: Signedness::Signless, .. })
    }

    /// Whether this is a signless integer or `index`.
    pub fn is_int_or_index(self) -> bool {
        self.is_int() || self == Type::INDEX
    }

    /// Whether this is a float.
    #[inline]
    pub fn is_float(self) -> bool {
        self.float_kind().is_some()
    }

    /// Whether this is a ranked tensor.
    pub fn is_tensor(self) -> bool {
        matches!(self.0, TypeKind::Tensor { .. })
    }

    /// Whether this is a vector.
    pub fn is_vector(self) -> bool {
        matches!(self.0, TypeKind::Vector { .. })
    }

    /// Whether this is a vector with a scalable axis.
    pub fn is_scalable(self) -> bool {
        matches!(self.0, TypeKind::Vector { scalable, .. } if !scalable.is_empty())
    }

    /// For each axis of the [shape](Self::shape), whether it is scalable.
    pub fn scalable_axes(self) -> Vec<bool> {
        let mut flags = vec![false; self.rank()];
        if let TypeKind::Vector { scalable, .. } = self.0 {
            scalable.iter().for_each(|&axis| flags[axis] = true);
        }
        flags
    }

    /// Whether the type is free of what is only read and written, and never run, folded or compiled: scalable
    /// vectors, complex numbers, integers of over 64 bits, and the [unusual floats](FloatKind::is_computable).
    pub fn is_computable(self) -> bool {
        match self.0 {
            TypeKind::Integer { width, .. } => *width <= 64,
            TypeKind::Float(kind) => kind.is_computable(),
            TypeKind::Complex(_) => false,
            _ => !self.is_scalable() && (self.element() == self || self.element().is_computable()),
        }
    }

    /// How many 64-bit words a constant takes for one number of this type.
    pub(crate) fn words(self) -> usize {
        match self.0 {
            TypeKind::Complex(part) => 2 * part.words(),
            _ => self.width().unwrap_or(64).div_ceil(64).max(1) as usize,
        }
    }

    /// Whether this is a ranked memref.
    #[inline]
    pub fn is_memref(self) -> bool {
        matches!(self.0, TypeKind::MemRef { .. })
    }

    /// The format of a float.
    #[inline]
    pub fn float_kind(self) -> Option<FloatKind> {
        if let TypeKind::Float(kind) = self.0 { Some(*kind) } else { None }
    }

    /// The size in bits of an integer, a float, `index`, or a dialect's scalar such as a pointer.
    pub fn width(self) -> Option<u32> {
        match self.0 {
            TypeKind::Integer { width, .. } => Some(*width),
            TypeKind::Index => Some(64),
            TypeKind::Float(kind) => Some(kind.width()),
            TypeKind::Dialect(declaration, _) => declaration.width,
            _ => None,
        }
    }

    /// The bytes that a scalar, or a vector of scalars, takes in memory. An `i1` takes one.
    pub fn bytes(self) -> Option<usize> {
        match self.0 {
            TypeKind::Vector { element, .. } => element.bytes()?.checked_mul(self.element_count()?),
            _ => Some(self.width()?.div_ceil(8).next_power_of_two() as usize),
        }
    }

    /// The sizes of a vector, or of a ranked tensor or memref. Any other type has none. A scalable axis gives its
    /// least size.
    #[inline]
    pub fn shape(self) -> &'static [i64] {
        match self.0 {
            TypeKind::Vector { shape, .. } | TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape,
            _ => &[],
        }
    }

    /// The length of the [shape](Self::shape).
    #[inline]
    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// The product of the [shape](Self::shape), if it is static, fits, and is not scalable.
    pub fn element_count(self) -> Option<usize> {
        self.least_element_count().filter(|_| !self.is_scalable())
    }

    pub(crate) fn least_element_count(self) -> Option<usize> {
        self.shape().iter().try_fold(1usize, |count, &size| count.checked_mul(size.try_into().ok()?))
    }

    /// The element of a vector, tensor or memref. Any other type is its own element.
    #[inline]
    pub fn element(self) -> Type {
        match self.0 {
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::UnrankedTensor { element }
            | TypeKind::MemRef { element, .. }
            | TypeKind::UnrankedMemRef { element, .. } => *element,
            _ => self,
        }
    }

    /// The same container with another [element](Self::element).
    pub fn with_element(self, new: Type) -> Type {
        if self.element() == self {
            return new;
        }
        let mut kind = self.0.clone();
        if let TypeKind::Vector { element, .. }
        | TypeKind::Tensor { element, .. }
        | TypeKind::UnrankedTensor { element }
        | TypeKind::MemRef { element, .. }
        | TypeKind::UnrankedMemRef { element, .. } = &mut kind
        {
            *element = new;
        }
        Type::new(kind)
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> Option<(&'static [Type], &'static [Type])> {
        if let TypeKind::Function { inputs, results } = self.0 { Some((inputs, results)) } else { None }
    }

    /// The strides and offset of a row-major or `strided` memref, in elements. Any of them may be [`DYNAMIC`].
    pub fn strides(self) -> Option<(Vec<i64>, i64)> {
        match self.0 {
            TypeKind::MemRef { layout: Some(Attr::Strided(strides, offset)), .. } => Some((strides.to_vec(), *offset)),
            TypeKind::MemRef { layout: None, shape, .. } => Some((row_major_strides(shape), 0)),
            _ => None,
        }
    }

    /// The parameters of this type, if `declaration` declares it.
    pub fn parameters(self, declaration: &Parametric) -> Option<&'static [Attr]> {
        match self.0 {
            TypeKind::Dialect(own, parameters) if *own == declaration => Some(parameters),
            _ => None,
        }
    }

    /// How its values are made and compared, if it is a dialect's type that [says so](Parametric::sampled).
    pub fn sampling(self) -> Option<&'static dyn crate::interp::Sampling> {
        if let TypeKind::Dialect(declaration, _) = self.0 { declaration.sampling } else { None }
    }

    /// Rebuilds the type with `replace` applied to it or, where that gives nothing, to the types inside it.
    pub fn replace(self, replace: &dyn Fn(Type) -> Option<Type>) -> Type {
        let each = |types: &[Type]| types.iter().map(|ty| ty.replace(replace)).collect();
        replace(self).unwrap_or_else(|| match self.0 {
            TypeKind::Function { inputs, results } => Type::function(each(inputs), each(results)),
            TypeKind::Tuple(types) => Type::new(TypeKind::Tuple(each(types))),
            _ if self.element() != self => self.with_element(self.element().replace(replace)),
            _ => self,
        })
    }
}

/// The strides of a dense row-major array. Those outside a [`DYNAMIC`] size are dynamic.
pub fn row_major_strides(shape: &[i64]) -> Vec<i64> {
    let mut strides = vec![1i64; shape.len()];
    for axis in (1..shape.len()).rev() {
        let known = strides[axis] != DYNAMIC && shape[axis] != DYNAMIC;
        strides[axis - 1] = strides[axis].checked_mul(shape[axis]).filter(|_| known).unwrap_or(DYNAMIC);
    }
    strides
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
