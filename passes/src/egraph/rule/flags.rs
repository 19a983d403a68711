//! The flags of ops, as one set. An op of any dialect carries them by having an [`Overflow`] or a [`FastMath`] field.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use tegula_dialects::arith::{FastMath, Overflow};
use tegula_ir::support::Field;
use tegula_ir::{Attr, AttrValue, Name, OpInfo};

/// Promises, which give poison when they are broken, and permissions to change a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Flags(u16);

const EXACT_ATTRIBUTE: &str = "isExact";
const OVERFLOW: [(Flags, Overflow); 2] = [(Flags::NSW, Overflow::NSW), (Flags::NUW, Overflow::NUW)];
const FAST_MATH: [(Flags, FastMath); 7] = [
    (Flags::REASSOC, FastMath::REASSOC),
    (Flags::NNAN, FastMath::NNAN),
    (Flags::NINF, FastMath::NINF),
    (Flags::NSZ, FastMath::NSZ),
    (Flags::ARCP, FastMath::ARCP),
    (Flags::CONTRACT, FastMath::CONTRACT),
    (Flags::AFN, FastMath::AFN),
];

impl Flags {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NSW: Self = Self(1);
    pub(crate) const NUW: Self = Self(1 << 1);
    pub(crate) const EXACT: Self = Self(1 << 2);
    pub(crate) const NNAN: Self = Self(1 << 3);
    pub(crate) const NINF: Self = Self(1 << 4);
    pub(crate) const REASSOC: Self = Self(1 << 5);
    pub(crate) const NSZ: Self = Self(1 << 6);
    pub(crate) const ARCP: Self = Self(1 << 7);
    pub(crate) const CONTRACT: Self = Self(1 << 8);
    pub(crate) const AFN: Self = Self(1 << 9);

    pub(crate) const PROMISES: Self = Self(Self::NSW.0 | Self::NUW.0 | Self::EXACT.0 | Self::NNAN.0 | Self::NINF.0);
    pub(crate) const PERMISSIONS: Self =
        Self(Self::REASSOC.0 | Self::NSZ.0 | Self::ARCP.0 | Self::CONTRACT.0 | Self::AFN.0);
    pub(crate) const OVERFLOW: Self = Self(Self::NSW.0 | Self::NUW.0);
    pub(crate) const FAST_MATH: Self = Self(Self::PERMISSIONS.0 | Self::NNAN.0 | Self::NINF.0);

    /// In the order of their bits.
    pub(super) const NAMES: [&str; 10] =
        ["nsw", "nuw", "exact", "nnan", "ninf", "reassoc", "nsz", "arcp", "contract", "afn"];

    pub(super) fn named(word: &str) -> Option<Self> {
        Self::NAMES.iter().position(|&name| name == word).map(|bit| Self(1 << bit))
    }

    pub(crate) fn contains(self, flags: Self) -> bool {
        self & flags == flags
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub(crate) fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }

    /// The flags among an op's attributes.
    pub(crate) fn of(attrs: &[(Name, Attr)]) -> Self {
        attrs.iter().filter_map(Self::in_attribute).fold(Self::NONE, BitOr::bitor)
    }

    /// An op's attributes without its flags.
    pub(crate) fn strip(attrs: &[(Name, Attr)]) -> Vec<(Name, Attr)> {
        attrs.iter().filter(|entry| Self::in_attribute(entry).is_none()).cloned().collect()
    }

    /// The flags that an op of this kind can have.
    pub(crate) fn carried_by(info: &OpInfo) -> Self {
        info.fields().iter().map(Self::held_by).fold(Self::NONE, BitOr::bitor)
    }

    /// The attributes that give an op of this kind as many of these flags as it can have.
    pub(crate) fn attrs(self, info: &OpInfo) -> Vec<(Name, Attr)> {
        let attribute = |field: &Field| {
            let value = match Self::held_by(field) {
                held if (held & self).is_empty() => return None,
                Self::OVERFLOW => self.translated(&OVERFLOW).to_attr(),
                Self::FAST_MATH => self.translated(&FAST_MATH).to_attr(),
                _ => Attr::Unit,
            };
            Some((Name::new(field.attribute?.0), value))
        };
        info.fields().iter().filter_map(attribute).collect()
    }

    pub(super) fn held_by(field: &Field) -> Self {
        match field.attribute {
            Some((EXACT_ATTRIBUTE, _)) => Self::EXACT,
            Some((_, codec)) if codec.description == Overflow::DESCRIPTION => Self::OVERFLOW,
            Some((_, codec)) if codec.description == FastMath::DESCRIPTION => Self::FAST_MATH,
            _ => Self::NONE,
        }
    }

    fn translated<T: Copy + Default + BitOr<Output = T>>(self, table: &[(Self, T)]) -> T {
        table.iter().filter(|entry| self.contains(entry.0)).fold(T::default(), |all, entry| all | entry.1)
    }

    fn in_attribute((name, attr): &(Name, Attr)) -> Option<Self> {
        fn read<T: Copy + PartialEq + AttrValue + BitAnd<Output = T>>(
            attr: &Attr,
            table: &[(Flags, T)],
        ) -> Option<Flags> {
            let set = T::from_attr(attr)?;
            Some(table.iter().filter(|entry| set & entry.1 == entry.1).fold(Flags::NONE, |all, entry| all | entry.0))
        }
        match attr {
            Attr::Unit => (name.as_str() == EXACT_ATTRIBUTE).then_some(Self::EXACT),
            _ => read(attr, &OVERFLOW).or_else(|| read(attr, &FAST_MATH)),
        }
    }
}

impl BitAnd for Flags {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// As in a guard: `nsw and nuw`.
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = Self::NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 == 1);
        f.write_str(&names.map(|(_, &name)| name).collect::<Vec<_>>().join(" and "))
    }
}
