//! The work that a launch did, in all and by source line.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use crate::source::SourceLine;

/// Counts of work. They are not times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The 32-byte sectors of global memory that each warp access, asynchronous copy or bulk copy touched.
    pub global_sectors: u64,
    /// The passes over the 32 four-byte banks of shared memory that each access needed, conflicts included.
    pub shared_wavefronts: u64,
    /// The instructions that warps issued. Each side of a divergent branch issues its own.
    pub warp_instructions: u64,
    /// The multiplications and additions that tensor cores did.
    pub mma_flops: u64,
}

impl Counters {
    /// Each counter with its name.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("warp_instructions", self.warp_instructions),
            ("global_sectors", self.global_sectors),
            ("shared_wavefronts", self.shared_wavefronts),
            ("mma_flops", self.mma_flops),
        ]
        .into_iter()
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.global_sectors += other.global_sectors;
        self.shared_wavefronts += other.shared_wavefronts;
        self.warp_instructions += other.warp_instructions;
        self.mma_flops += other.mma_flops;
    }
}

/// The counters of a launch. It prints as a table by source line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    lines: BTreeMap<SourceLine, Counters>,
}

impl Profile {
    pub(crate) fn add(&mut self, line: SourceLine, counters: Counters) {
        *self.lines.entry(line).or_default() += counters;
    }

    /// The sum over all lines.
    pub fn total(&self) -> Counters {
        let mut total = Counters::default();
        self.lines.values().for_each(|&counters| total += counters);
        total
    }

    /// The lines that did any work, in order. Inlined code counts for the line of the kernel that called it, and an
    /// instruction without a `.loc` for its line in the PTX.
    pub fn by_line(&self) -> impl Iterator<Item = (&SourceLine, Counters)> {
        self.lines.iter().map(|(line, &counters)| (line, counters))
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label = |line: &SourceLine| {
            let file = line.file.rsplit(['/', '\\']).next().unwrap_or_default();
            if line.line == 0 { format!("{file} (no line)") } else { format!("{file}:{}", line.line) }
        };
        let mut rows: Vec<_> = self.by_line().map(|(line, counters)| (label(line), counters)).collect();
        let total = self.total();
        rows.push(("total".to_owned(), total));
        let first = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or_default().min(80);
        let widths: Vec<_> = total.named().map(|(name, count)| name.len().max(count.to_string().len())).collect();

        write!(f, "{:first$}", "line")?;
        for ((name, _), &width) in total.named().zip(&widths) {
            write!(f, "  {name:>width$}")?;
        }
        for (label, counters) in rows {
            write!(f, "\n{label:first$}")?;
            for ((_, count), &width) in counters.named().zip(&widths) {
                write!(f, "  {:>width$}", if count == 0 { "-".to_owned() } else { count.to_string() })?;
            }
        }
        writeln!(f)
    }
}
