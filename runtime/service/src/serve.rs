//! The worker's end of the pipes.

use std::io::{self, Read, Write};
use std::os::unix::process::parent_id;
use std::time::Duration;
use std::{env, thread};

use crate::wire::{self, Answer, Order};
use crate::{Reply, Request, system};

/// The variable in which a pool tells a worker the id of the process that owns it.
pub(crate) const OWNER: &str = "TEGULA_POOL_OWNER";

/// Plays a worker's part: greets, and answers the requests on `input` with `compile` until it is told to shut down or
/// `input` ends. If the pool's owner dies meanwhile, this process exits, whatever `compile` is doing.
pub fn serve(
    mut input: impl Read,
    mut output: impl Write,
    mut compile: impl FnMut(&Request) -> Reply,
) -> io::Result<()> {
    if let Some(owner) = env::var(OWNER).ok().and_then(|owner| owner.parse().ok()) {
        exit_with(owner)?;
    }
    wire::send_greeting(&mut output)?;
    while let Some(Order::Compile { request }) = wire::receive(&mut input)? {
        wire::send(&mut output, &Answer::Taken {})?;
        wire::send(&mut output, &Answer::Done { reply: compile(&request) })?;
    }
    Ok(())
}

/// Watches the owner from a thread. The end of the input would not do: a compile may hang, and a fork of the owner
/// keeps the pipe open. Nor would `PR_SET_PDEATHSIG`, which follows a thread and does not pass through a wrapper
/// script.
fn exit_with(owner: libc::pid_t) -> io::Result<()> {
    let parent = parent_id();
    let watch = move || {
        // The first test sees a parent that nobody has waited for yet; the second, an owner that is not the parent.
        while parent_id() == parent && system::exists(owner) {
            thread::sleep(Duration::from_millis(100));
        }
        system::exit_at_once(1)
    };
    thread::Builder::new().spawn(watch).map(drop)
}
