//! Types as far as they are known when a rule is loaded. A term's element type and its shape are inferred apart, since
//! a cast keeps only the one and a reshape only the other.

use std::fmt;

use tegula_ir::Type;

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Classes {
    mask: u8,
    /// The only member.
    exact: Option<Type>,
}

impl Classes {
    pub(super) const BOOL: Self = Self { mask: 1, exact: Some(Type::I1) };
    pub(super) const INT: Self = Self { mask: 1 | 2 | 4, exact: None };
    pub(super) const FLOAT: Self = Self { mask: 8, exact: None };
    pub(super) const NUMBER: Self = Self::INT.or(Self::FLOAT);
    /// Pointers, and the types of dialects.
    pub(super) const OTHER: Self = Self { mask: 16, exact: None };
    pub(super) const ANY: Self = Self::NUMBER.or(Self::OTHER);

    pub(super) fn exactly(element: Type) -> Self {
        let is_in = [element == Type::I1, element.is_int(), element == Type::INDEX, element.is_float()];
        Self { mask: 1 << is_in.iter().position(|&is_in| is_in).unwrap_or(4), exact: Some(element) }
    }

    /// The smallest set of whole classes that holds both.
    pub(super) const fn or(self, other: Self) -> Self {
        Self { mask: self.mask | other.mask, exact: None }
    }

    pub(super) fn contains(self, element: Type) -> bool {
        self.exact.map_or_else(|| self.mask & Self::exactly(element).mask != 0, |exact| exact == element)
    }

    pub(super) fn is_within(self, classes: Self) -> bool {
        self.mask & !classes.mask == 0
    }

    pub(super) fn only(self) -> Option<Type> {
        self.exact.or([Type::I1, Type::INDEX].into_iter().find(|&ty| self.mask == Self::exactly(ty).mask))
    }

    /// Whether it is settled that these are integers, or that they are floats.
    pub(super) fn is_settled(self) -> bool {
        self.is_within(Self::INT) || self.is_within(Self::FLOAT)
    }
}

impl fmt::Display for Classes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.only() {
            Some(ty) => write!(f, "{ty}"),
            None if self.is_within(Self::FLOAT) => f.write_str("a float"),
            None if self.is_within(Self::INT) && !self.contains(Type::INDEX) => {
                f.write_str("an integer of fixed width")
            }
            None if self.is_within(Self::INT) => f.write_str("an integer"),
            None if self.is_within(Self::NUMBER) => f.write_str("a number"),
            None if !self.contains(Type::INDEX) => f.write_str("an element other than index"),
            None => f.write_str("another type"),
        }
    }
}

/// What is known of a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rank {
    Any,
    Scalar,
    Shaped,
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["of any shape", "a scalar", "a tile or a vector"][*self as usize])
    }
}

/// A set of possibilities.
pub(super) trait Meet: Copy + fmt::Display {
    /// Those in both, if any are.
    fn meet(self, other: Self) -> Option<Self>;
}

impl Meet for Classes {
    fn meet(self, other: Self) -> Option<Self> {
        let (mask, agree) = (self.mask & other.mask, self.exact.zip(other.exact).is_none_or(|(a, b)| a == b));
        (mask != 0 && agree).then_some(Self { mask, exact: self.exact.or(other.exact) })
    }
}

impl Meet for Rank {
    fn meet(self, other: Self) -> Option<Self> {
        if self == Self::Any { Some(other) } else { (other == Self::Any || self == other).then_some(self) }
    }
}

/// Terms that must agree, by number, and what is known of each group. A group is named by its first member.
#[derive(Clone)]
pub(super) struct Groups<T> {
    members: Vec<(usize, T)>,
}

impl<T: Meet> Groups<T> {
    pub(super) fn new() -> Self {
        Self { members: Vec::with_capacity(16) }
    }

    pub(super) fn push(&mut self, known: T) {
        self.members.push((self.members.len(), known));
    }

    pub(super) fn first(&self, mut member: usize) -> usize {
        while self.members[member].0 != member {
            member = self.members[member].0;
        }
        member
    }

    pub(super) fn get(&self, member: usize) -> T {
        self.members[self.first(member)].1
    }

    /// The error is what the member is already known to be.
    pub(super) fn narrow(&mut self, member: usize, known: T) -> Result<(), T> {
        let first = self.first(member);
        let own = &mut self.members[first].1;
        *own = own.meet(known).ok_or(*own)?;
        Ok(())
    }

    /// The error is what each of the two is known to be.
    pub(super) fn unite(&mut self, a: usize, b: usize) -> Result<(), (T, T)> {
        let (a, b) = (self.first(a), self.first(b));
        let known = (self.members[a].1, self.members[b].1);
        self.members[a.min(b)].1 = known.0.meet(known.1).ok_or(known)?;
        self.members[a.max(b)].0 = a.min(b);
        Ok(())
    }
}
