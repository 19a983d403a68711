//! Watching and signalling processes, with no assumption about how fast the machine is.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Waits until `probe` gives something. The deadline only turns a hang into a failure.
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(180), "waited in vain until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// The fields of a process's `stat` from its state on, while there is such a process.
pub fn status(process: u32) -> Option<Vec<String>> {
    let text = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(text.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

/// The letter for the state of a process, which is `Z` for a zombie, or `None` if nothing is left of it.
pub fn state(process: u32) -> Option<char> {
    status(process)?[0].chars().next()
}

/// Waits for the end of a process whose parent has died. Whether its zombie goes is up to the system's first process.
pub fn until_orphan_exits(process: u32) {
    until("the orphan exits", || matches!(state(process), None | Some('Z')));
}

/// Says whether there was such a process.
pub fn signal(name: &str, process: u32) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{name} {process} 2>/dev/null")]).status().unwrap().success()
}
