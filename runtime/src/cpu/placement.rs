//! Keeping the pool's threads off the core of the thread that launches.
//!
//! Linux may wake a thread on its waker's core while another is idle, and leave it there for a tenth of a second. A
//! process that runs its first kernel at once, from the cache or a bundle, would then have half its speed. The launching
//! thread works too, so its core is the one place where a worker is never of use. The system chooses among the rest.

use std::mem;

/// The core that the calling thread is on, if the system tells.
pub(super) fn current_core() -> Option<usize> {
    // SAFETY: it has no conditions.
    unsafe { libc::sched_getcpu() }.try_into().ok().filter(|&core| core < libc::CPU_SETSIZE as usize)
}

/// Where the thread that owns this may run.
#[derive(Default)]
pub(super) struct Placement {
    avoided: Option<usize>,
    /// Its cores before and after one was taken away.
    change: Option<[libc::cpu_set_t; 2]>,
}

impl Placement {
    /// Keeps the thread off `core` from now on, unless it has no other, and gives back the one that it avoided before.
    pub(super) fn avoid(&mut self, core: usize) {
        if self.avoided.replace(core) == Some(core) {
            return;
        }
        let Some(now) = allowed() else { return };
        // SAFETY: it only compares bits.
        let is_ours = |[_, after]: &[_; 2]| unsafe { libc::CPU_EQUAL(after, &now) };
        // Cores that somebody else has set since are the ones that count.
        let before = self.change.filter(is_ours).map_or(now, |[before, _]| before);
        let mut after = before;
        // SAFETY: the core is within the set, whose size is given. An empty set is refused, and changes nothing.
        let is_set = unsafe {
            libc::CPU_CLR(core, &mut after);
            libc::sched_setaffinity(0, size_of_val(&after), &after) == 0
        };
        self.change = is_set.then_some([before, after]);
    }
}

fn allowed() -> Option<libc::cpu_set_t> {
    // SAFETY: a set is only bits, and its size is given.
    unsafe {
        let mut cores = mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) == 0).then_some(cores)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores() -> Vec<usize> {
        // SAFETY: each core is within the set.
        (0..libc::CPU_SETSIZE as usize).filter(|&core| unsafe { libc::CPU_ISSET(core, &allowed().unwrap()) }).collect()
    }

    #[test]
    fn only_the_last_core_is_avoided_and_never_the_only_one() {
        let on_its_own_thread = || {
            let (all, mut placement) = (cores(), Placement::default());
            for &core in all.iter().chain(&all) {
                placement.avoid(core);
                let expected: Vec<_> = all.iter().copied().filter(|&other| other != core || all.len() == 1).collect();
                assert_eq!(cores(), expected);
                assert!(expected.contains(&current_core().unwrap()));
            }
        };
        std::thread::spawn(on_its_own_thread).join().unwrap();
    }
}
