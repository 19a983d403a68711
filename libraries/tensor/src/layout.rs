//! Where a tensor's elements are among those of its node. Every view is only a change to these numbers.

/// The element at `index` is at `offset + index · strides`. An axis of size 1 has the stride 0, and so does every axis
/// of an empty layout, so that layouts which mean the same are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub(crate) offset: usize,
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<isize>,
}

/// The strides of a row-major array.
pub(crate) fn dense_strides(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1_isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1) as isize);
    }
    strides
}

impl Layout {
    pub(crate) fn new(offset: usize, shape: Vec<usize>, mut strides: Vec<isize>) -> Self {
        let is_empty = shape.contains(&0);
        strides.iter_mut().zip(&shape).filter(|&(_, &size)| is_empty || size == 1).for_each(|(stride, _)| *stride = 0);
        Self { offset: if is_empty { 0 } else { offset }, shape, strides }
    }

    pub(crate) fn dense(shape: &[usize]) -> Self {
        Self::new(0, shape.to_vec(), dense_strides(shape))
    }

    /// One element, repeated.
    pub(crate) fn uniform(shape: &[usize]) -> Self {
        Self::new(0, shape.to_vec(), vec![0; shape.len()])
    }

    /// The layout with these strides whose lowest element is at 0.
    pub(crate) fn strided(shape: &[usize], strides: &[isize]) -> Self {
        let layout = Self::new(0, shape.to_vec(), strides.to_vec());
        Self { offset: layout.reaches().filter(|&reach| reach < 0).sum::<isize>().unsigned_abs(), ..layout }
    }

    /// The size and the stride of each axis.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    fn reaches(&self) -> impl Iterator<Item = isize> {
        self.axes().map(|(size, stride)| (size as isize - 1) * stride)
    }

    pub(crate) fn count(&self) -> usize {
        if self.is_empty() { 0 } else { self.shape.iter().product() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// One more than the place of its highest element.
    pub(crate) fn end(&self) -> usize {
        let highest = self.offset + self.reaches().filter(|&reach| reach > 0).sum::<isize>() as usize;
        if self.is_empty() { 0 } else { highest + 1 }
    }

    /// Whether its elements follow each other in row-major order.
    pub(crate) fn is_contiguous(&self) -> bool {
        matches!(self.runs()[..], [] | [(_, 1)]) || self.is_empty()
    }

    /// Whether it repeats its elements along some axis.
    pub(crate) fn is_broadcast(&self) -> bool {
        self.axes().any(|(size, stride)| size > 1 && stride == 0)
    }

    /// The layout whose axis `i` is `order[i]` of this one.
    pub(crate) fn permuted(&self, order: &[usize]) -> Self {
        let (shape, strides) = order.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Self::new(self.offset, shape, strides)
    }

    /// Repeats it along new leading axes and along those of size 1. The shape must allow that.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Self {
        let mut strides = vec![0; shape.len() - self.shape.len()];
        strides.extend(&self.strides);
        Self::new(self.offset, shape.to_vec(), strides)
    }

    /// The `count` places of an axis from `start` on, `step` apart. They must be in range.
    pub(crate) fn sliced(&self, axis: usize, start: usize, count: usize, step: isize) -> Self {
        let Self { offset, mut shape, mut strides } = self.clone();
        let offset = offset.wrapping_add_signed(start as isize * strides[axis]);
        (shape[axis], strides[axis]) = (count, strides[axis].wrapping_mul(step));
        Self::new(offset, shape, strides)
    }

    /// The same elements in as few axes as possible.
    fn runs(&self) -> Vec<(usize, isize)> {
        let mut runs: Vec<(usize, isize)> = Vec::new();
        for (size, stride) in self.axes().filter(|&(size, _)| size > 1) {
            match runs.last_mut() {
                Some(outer) if outer.1 == stride * size as isize => *outer = (outer.0.saturating_mul(size), stride),
                _ => runs.push((size, stride)),
            }
        }
        runs
    }

    /// The same elements in another shape of as many, if strides can say that.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        if self.is_empty() {
            return Some(Self::uniform(shape));
        }
        let (mut runs, mut strides, mut left, mut stride) = (self.runs(), vec![0; shape.len()], 1, 0);
        for (axis, &size) in shape.iter().enumerate().rev().filter(|&(_, &size)| size > 1) {
            if left == 1 {
                (left, stride) = runs.pop()?;
            }
            strides[axis] = left.is_multiple_of(size).then_some(stride)?;
            (left, stride) = (left / size, stride * size as isize);
        }
        Some(Self::new(self.offset, shape.to_vec(), strides))
    }

    /// If this is a view of a dense copy of `inner`, the same view of what `inner` itself is a view of. Strides can
    /// say that only if no axis here crosses from one of `inner`'s runs into the next.
    pub(crate) fn through(&self, inner: &Self) -> Option<Self> {
        let (sizes, steps): (Vec<usize>, Vec<isize>) = inner.runs().into_iter().unzip();
        let units = dense_strides(&sizes);
        let starts: Vec<isize> =
            units.iter().zip(&sizes).map(|(&unit, &size)| self.offset as isize / unit % size as isize).collect();
        let (mut lowest, mut highest, mut strides) = (starts.clone(), starts.clone(), vec![0; self.shape.len()]);
        for (axis, (size, stride)) in self.axes().enumerate().filter(|&(_, (_, stride))| stride != 0) {
            let run = units.iter().position(|&unit| unit <= stride.abs())?;
            let jump = (stride % units[run] == 0).then_some(stride / units[run])?;
            (if jump < 0 { &mut lowest } else { &mut highest })[run] += jump * (size as isize - 1);
            strides[axis] = jump * steps[run];
        }
        let stays = (0..sizes.len()).all(|run| lowest[run] >= 0 && highest[run] < sizes[run] as isize);
        let shift = starts.iter().zip(&steps).map(|(start, step)| start * step).sum();
        stays.then(|| Self::new(inner.offset.wrapping_add_signed(shift), self.shape.clone(), strides))
    }

    /// If it only reorders and repeats the axes of a dense array of `shape`, where each of those has gone. One of size
    /// 1 goes nowhere.
    pub(crate) fn places_of(&self, shape: &[usize]) -> Option<Vec<Option<usize>>> {
        let find = |axis: (usize, isize)| match axis {
            (1, _) => Some(None),
            _ => self.axes().position(|own| own == axis).map(Some),
        };
        let places: Vec<_> = Self::dense(shape).axes().map(find).collect::<Option<_>>()?;
        let moving = self.strides.iter().filter(|&&stride| stride != 0).count();
        (self.offset == 0 && moving == places.iter().flatten().count()).then_some(places)
    }

    /// The place of each element, in row-major order.
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).map(|mut rest| {
            self.axes().rev().fold(self.offset, |position, (size, stride)| {
                let index = rest % size;
                rest /= size;
                position.wrapping_add_signed(index as isize * stride)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn factors(random: &mut fastrand::Rng, mut count: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        while count > 1 {
            let size =
                random.choice((1..=count).filter(|&size| count.is_multiple_of(size)).collect::<Vec<_>>()).unwrap();
            shape.push(size);
            count /= size;
        }
        shape
    }

    fn any_view(random: &mut fastrand::Rng, shape: &[usize]) -> Layout {
        let mut layout = Layout::dense(shape);
        for _ in 0..random.usize(..4) {
            let mut order: Vec<_> = (0..layout.shape.len()).collect();
            random.shuffle(&mut order);
            layout = match (random.u8(..5), order.first()) {
                (0, Some(&axis)) => {
                    let (size, step) = (layout.shape[axis], random.usize(1..3));
                    let start = random.usize(..size);
                    layout.sliced(axis, start, (size - start).div_ceil(step), step as isize)
                }
                (1, Some(&axis)) => layout.sliced(axis, layout.shape[axis] - 1, layout.shape[axis], -1),
                (2, _) => layout.broadcast(&[&[2], &layout.shape[..]].concat()),
                (3, _) => layout.reshaped(&factors(random, layout.count())).unwrap_or(layout),
                _ => layout.permuted(&order),
            };
        }
        layout
    }

    #[test]
    fn reshaping_and_composing_keep_each_element() {
        let (mut random, mut composed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let inner = any_view(&mut random, &[4, 6, 2]);
            let places: Vec<_> = inner.positions().collect();
            assert_eq!(places.iter().max().unwrap() + 1, inner.end());
            if let Some(reshaped) = inner.reshaped(&factors(&mut random, inner.count())) {
                assert_eq!(reshaped.positions().collect::<Vec<_>>(), places);
            }
            let outer = any_view(&mut random, &inner.shape);
            if let Some(both) = outer.through(&inner) {
                assert!(both.positions().eq(outer.positions().map(|position| places[position])), "{outer:?} {inner:?}");
                composed += 1;
            }
        }
        assert!(composed > 4000);
    }
}
