//! What there is to decide on a CPU, from the largest question to the smallest.
//!
//! | Decision | In | Steps |
//! |---|---|---|
//! | Which stages exist, and where each is computed | `stages` | `inline`, `merge`, `compute-at` |
//! | Which nests share a product's blocks, or a loop over rows | `fusion` | `merge`, `store-at`, `contract` |
//! | Which statements share loops, and in what order and tiles those run | `shape` | `distribute`, `expand`, `contract`, `reorder`, `split` |
//! | Which loop the cores share | `cores` | `parallelize`, `fuse`, `store-at`, `split-reduction` |
//! | What the registers hold | `registers` | `partition`, `vectorize`, `unroll`, `unroll-jam` |

mod cores;
mod fusion;
mod registers;
mod shape;
mod stages;

use super::Cpu;
use crate::search::{Decision, Draft, Space};

impl Space for Cpu {
    fn decisions(&self, part: &Draft) -> Vec<Decision> {
        let cpu = *self;
        let last = Decision::then(move |draft| registers::decisions(cpu, draft.program()));
        stages::decisions(cpu, part).into_iter().chain([last]).collect()
    }
}
