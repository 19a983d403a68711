//! The long-lived process of `compile.py`, which reads the numbers that it prints.
//!
//! | Command | Compiles | Prints |
//! |---|---|---|
//! | `kept FILE...` | Low-level MLIR for `sm_80`, on one worker | The seconds, and a hash of all the code |
//! | `fresh FILE...` | The same, on a new worker for each file | The same |
//! | `memory FILE...` | Kernels, for `cpu` and `sm_80` in turn | Each time: its KiB, its worker's, the workers started |

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;
use std::{env, fs, process};

use tegula::service::{self, Emit, Options, Pool, Request};
use tegula::{Compiler, Entry, Target};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.split_first().map(|(command, files)| (command.as_str(), files)) {
        Some(("kept", files)) => time(files, |_| {}),
        Some(("fresh", files)) => time(files, Pool::shut_down),
        Some(("memory", files)) => watch_memory(files),
        _ => Err("usage: bench-service kept|fresh|memory FILE...".into()),
    }
}

fn time(files: &[String], after_each: fn(&Pool)) -> Result {
    let texts = files.iter().map(fs::read_to_string).collect::<std::io::Result<Vec<_>>>()?;
    let (start, pool, mut hasher) = (Instant::now(), Pool::new(Options::default()), DefaultHasher::new());
    for mlir in texts {
        let target = service::Target::Gpu { capability: 80 };
        let reply = pool.compile(Request::new(mlir, target, Emit::Assembly))?;
        reply.code.ok_or_else(|| format!("{:?}", reply.log))?.hash(&mut hasher);
        after_each(&pool);
    }
    drop(pool);
    println!("{} {}", start.elapsed().as_secs_f64(), hasher.finish());
    Ok(())
}

fn watch_memory(files: &[String]) -> Result {
    let registry = tegula::standard();
    let compilers = [Target::Cpu, Target::Sm80].map(|target| Compiler::new(&registry, target).with_cache(None));
    for (file, compiler) in files.iter().zip(compilers.iter().cycle()) {
        let mut module = registry.parse(&fs::read_to_string(file)?, file)?;
        let entry = Entry::select(&registry, &mut module, None)?;
        let bundle = compiler.bundle(module, &entry)?;
        if compiler.target() == Target::Cpu {
            bundle.load(None)?;
        }
        let statistics = Pool::shared().statistics();
        let workers = statistics.workers.iter().map(|&worker| resident_kibibytes(worker)).sum::<Result<u64>>()?;
        println!("{} {workers} {}", resident_kibibytes(process::id())?, statistics.started);
    }
    Ok(())
}

/// Without the pages of files, such as the program's own code.
fn resident_kibibytes(process: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let count = status.split_once("RssAnon:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(count.ok_or("the system does not report resident memory")?.parse()?)
}
