//! Linear maps between bit vectors.

/// A linear map over GF(2) between vectors of at most 32 bits. Column `i` is the image of bit `i`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Matrix {
    columns: Vec<u32>,
}

impl FromIterator<u32> for Matrix {
    fn from_iter<I: IntoIterator<Item = u32>>(columns: I) -> Self {
        Self { columns: columns.into_iter().collect() }
    }
}

impl Matrix {
    /// The map that leaves a vector of `bits` bits as it is.
    pub fn identity(bits: u32) -> Self {
        (0..bits).map(|bit| 1 << bit).collect()
    }

    /// The map that sends every vector of `bits` bits to zero.
    pub fn zero(bits: u32) -> Self {
        (0..bits).map(|_| 0).collect()
    }

    /// The image of each input bit, lowest first.
    pub fn columns(&self) -> impl Iterator<Item = u32> + Clone + '_ {
        self.columns.iter().copied()
    }

    /// The number of input bits.
    pub fn bits(&self) -> u32 {
        self.columns.len() as u32
    }

    /// The image of `vector`.
    pub fn apply(&self, vector: u32) -> u32 {
        self.columns().enumerate().filter(|(bit, _)| vector >> bit & 1 == 1).fold(0, |sum, (_, column)| sum ^ column)
    }

    /// The composition that applies `self` first and `next` after it.
    pub fn then(&self, next: &Self) -> Self {
        self.map(|column| next.apply(column))
    }

    /// The composition with a linear `function` of the output.
    pub fn map(&self, function: impl FnMut(u32) -> u32) -> Self {
        self.columns().map(function).collect()
    }

    /// The map whose low input bits are those of `self` and whose high input bits are those of `high`.
    pub fn beside(&self, high: &Self) -> Self {
        self.columns().chain(high.columns()).collect()
    }

    /// The output bits that some input sets.
    pub fn support(&self) -> u32 {
        self.columns().fold(0, |support, column| support | column)
    }

    /// The input bits that have no effect on the output.
    pub fn free_bits(&self) -> u32 {
        self.columns().enumerate().filter(|&(_, column)| column == 0).map(|(bit, _)| 1 << bit).sum()
    }

    /// The input bit whose image is exactly `column`.
    pub fn position(&self, column: u32) -> Option<u32> {
        self.columns().position(|own| own == column).map(|bit| bit as u32)
    }

    /// The number of independent columns.
    pub(crate) fn rank(&self) -> u32 {
        let mut independent: Vec<u32> = Vec::new();
        for column in self.columns() {
            let rest = independent.iter().fold(column, |rest, &other| rest.min(rest ^ other));
            independent.extend((rest != 0).then_some(rest));
        }
        independent.len() as u32
    }

    /// The [right inverse](Self::right_inverse) of a map onto some of `bits` output bits. It ignores the others.
    pub(crate) fn partial_inverse(&self, bits: u32) -> Self {
        let support = self.support();
        let missing: Self = Self::identity(bits).columns().filter(|bit| bit & support == 0).collect();
        let inverse = self.beside(&missing).right_inverse(bits).expect("the columns span the bits that they set");
        Self::identity(bits).map(|bit| inverse.apply(bit & support))
    }

    /// A map from each output of `bits` bits to an input that gives it, if every output has one.
    ///
    /// Where several inputs give an output, this picks the one that sets no bit whose column is spanned by lower ones.
    pub fn right_inverse(&self, bits: u32) -> Option<Self> {
        // Entry `i` is an output whose highest set bit is `i`, with the input that gives it.
        let mut pivots = [None; 32];
        let eliminate = |pivots: &[Option<(u32, u32)>], mut output: u32, mut input: u32| {
            while let Some((pivot, source)) = output.checked_ilog2().and_then(|top| pivots[top as usize]) {
                output ^= pivot;
                input ^= source;
            }
            (output, input)
        };
        for (bit, column) in self.columns().enumerate() {
            let (rest, input) = eliminate(&pivots, column, 1 << bit);
            if let Some(top) = rest.checked_ilog2() {
                pivots[top as usize] = Some((rest, input));
            }
        }
        (0..bits).map(|bit| eliminate(&pivots, 1 << bit, 0)).map(|(rest, input)| (rest == 0).then_some(input)).collect()
    }
}
