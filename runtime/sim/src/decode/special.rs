//! The special registers whose values are fixed when a block starts.

/// The axes are 0, 1 and 2 for x, y and z.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The lanes below, at and above this one, as chosen.
    LaneMask(bool, bool, bool),
    Multiprocessor,
    Multiprocessors,
    DynamicShared,
    TotalShared,
    Fixed(u32),
}

impl Special {
    /// The register of this name, and the first target that has it.
    pub(super) fn named(name: &str, component: Option<&str>) -> Option<(Self, u32)> {
        let axis = component.map(|component| ["x", "y", "z"].iter().position(|&axis| axis == component));
        let special = match (name, axis) {
            ("%tid", Some(axis)) => Self::Thread(axis?),
            ("%ntid", Some(axis)) => Self::BlockSize(axis?),
            // Each block is a cluster of its own.
            ("%ctaid" | "%clusterid", Some(axis)) => Self::Block(axis?),
            ("%nctaid" | "%nclusterid", Some(axis)) => Self::GridSize(axis?),
            ("%cluster_ctaid", Some(Some(_))) | ("%cluster_ctarank" | "%gridid", None) => Self::Fixed(0),
            ("%cluster_nctaid", Some(Some(_))) | ("%cluster_nctarank", None) => Self::Fixed(1),
            (_, None) if name.strip_prefix("%envreg").is_some_and(|n| matches!(n.parse(), Ok(0u32..32))) => {
                Self::Fixed(0)
            }
            ("%globaltimer_hi" | "%clock_hi", None) => Self::Fixed(0),
            ("%laneid", None) => Self::Lane,
            ("%warpid", None) => Self::Warp,
            ("%nwarpid", None) => Self::Fixed(64),
            ("%lanemask_lt", None) => Self::LaneMask(true, false, false),
            ("%lanemask_le", None) => Self::LaneMask(true, true, false),
            ("%lanemask_eq", None) => Self::LaneMask(false, true, false),
            ("%lanemask_ge", None) => Self::LaneMask(false, true, true),
            ("%lanemask_gt", None) => Self::LaneMask(false, false, true),
            ("%smid", None) => Self::Multiprocessor,
            ("%nsmid", None) => Self::Multiprocessors,
            ("%dynamic_smem_size", None) => Self::DynamicShared,
            ("%total_smem_size", None) => Self::TotalShared,
            _ => return None,
        };
        Some((special, if name.contains("cluster") { 90 } else { 0 }))
    }
}
