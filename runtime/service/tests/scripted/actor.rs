//! A back end that does what a request's text says. Its code is that text, and its log is its process id.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, ExitCode};
use std::thread;

use tegula_service::{LogEntry, Reply, Request, Severity};

use crate::processes::until;

pub fn main() -> ExitCode {
    tegula_service::serve(io::stdin(), io::stdout(), act).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn act(request: &Request) -> Reply {
    let (verb, object) = request.mlir.split_once(' ').unwrap_or((&request.mlir, ""));
    let hoard = || black_box(vec![1_u8; object.parse::<usize>().unwrap() << 20].leak());
    match verb {
        "echo" => {}
        "wait" => until("the gate opens", || Path::new(object).exists()),
        "crash" => crash(),
        "crash-once" => File::create_new(object).into_iter().for_each(|_| crash()),
        "hang" => hang(),
        "leak" => _ = hoard(),
        "gorge" => {
            hoard();
            hang();
        }
        "babble" => loop {
            io::stderr().write_all(&[b'x'; 1 << 16]).unwrap();
        },
        "garble" => println!("this is no message"),
        _ => unreachable!("there is no cue `{verb}`"),
    }
    let log = vec![LogEntry::new(Severity::Note, None, process::id().to_string())];
    Reply::new(Some(request.mlir.clone().into_bytes()), log)
}

fn crash() {
    (1..=100).for_each(|line| eprintln!("line {line}"));
    process::exit(3);
}

fn hang() {
    loop {
        thread::park();
    }
}
