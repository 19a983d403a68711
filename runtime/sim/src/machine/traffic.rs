//! What one access by a warp costs: sectors of global memory, or wavefronts of shared memory.

use smallvec::SmallVec;

/// The 32-byte sectors that the addresses fall in, for accesses that are aligned and no longer than a sector.
#[inline]
pub(crate) fn sectors(addresses: impl IntoIterator<Item = u64>) -> u64 {
    let mut seen = SmallVec::<[u64; 32]>::new();
    let (mut last, mut highest) = (u64::MAX, 0);
    for sector in addresses.into_iter().map(|address| address / 32) {
        // Addresses mostly rise, and then there is nothing to search.
        if sector != last && (sector > highest || !seen.contains(&sector)) {
            seen.push(sector);
            highest = highest.max(sector);
        }
        last = sector;
    }
    seen.len() as u64
}

/// The passes over the banks that aligned accesses of `bytes` each need: the most distinct words in any one bank.
#[inline]
pub(crate) fn wavefronts(addresses: impl IntoIterator<Item = u64>, bytes: usize) -> u64 {
    // An access of several words takes neighbouring banks alike, so its first word stands for it.
    let shift = bytes.clamp(4, 128).ilog2();
    let mut first = [u32::MAX; 32];
    let mut depths = [0u32; 32];
    let mut others = SmallVec::<[u32; 32]>::new();
    for address in addresses {
        let (unit, bank) = ((address >> shift) as u32, (address >> shift << shift) as usize / 4 % 32);
        if depths[bank] == 0 {
            (first[bank], depths[bank]) = (unit, 1);
        } else if first[bank] != unit && !others.contains(&unit) {
            others.push(unit);
            depths[bank] += 1;
        }
    }
    depths.into_iter().max().unwrap_or_default().into()
}
