//! Tuning a kernel's constants, warps and stages. The winner is remembered.

use tegula_ir::{Diagnostic, Location, Result, ensure};

use super::bench::{self, Candidates};
use super::runner::Code;
use super::{Flags, Job, progress};
use crate::console;
use crate::template::Arguments;
use crate::tune::{Failure, Key, Point, Records, Space, Winner};

struct Sizes<'a> {
    job: &'a Job<'a>,
    arguments: Arguments<'a>,
}

impl Candidates for Sizes<'_> {
    const COUNT: usize = 128;

    fn space(&self) -> &Space {
        &self.job.variants.space
    }

    fn allows(&self, point: &Point) -> bool {
        self.job.variants.allows(point, &self.arguments)
    }

    fn compile(&self, point: &Point) -> Result<Code, Failure> {
        let variants = &self.job.variants;
        let (grid, (module, entry)) = (variants.grid(point, &self.arguments)?, variants.parse(point)?);
        entry.check(&self.job.arguments)?;
        bench::compile(&variants.compiler(point), module, &entry, grid)
    }

    fn describe(&self, point: &Point) -> String {
        let flags = self.job.variants.spell(point);
        if flags.is_empty() { "the default".into() } else { flags.join(" ") }
    }
}

/// Gives the winner, and a line with the flags that `tegula compile` needs for it.
pub(super) fn tune(job: &Job) -> Result<(Point, String)> {
    let Job { flags: Flags { again, expect, rtol, .. }, variants, gpu, entry, arguments, .. } = job;
    let (sizes, key) =
        (Sizes { job, arguments: variants.name(entry, arguments) }, variants.key(gpu.as_ref(), entry, arguments));
    // An earlier winner may have been held to another standard.
    let may_recall = !again && expect.is_none() && rtol.is_none();
    let winner = match may_recall.then(|| variants.recall(|| key.clone())).flatten() {
        Some(winner) => {
            console::remark("remembered from an earlier search; `--again` searches again\n");
            winner
        }
        None => {
            let (winner, is_checked) = bench::search(job, &sizes)?;
            remember(&key, sizes.space(), &winner, is_checked);
            winner
        }
    };
    let [x, y, z] = variants.grid(&winner.point, &sizes.arguments)?;
    console::remark(format_args!("{}; its grid is {x},{y},{z}\n", progress::verdict(&winner)));
    let flags: Vec<_> = variants.spell(&winner.point).into_iter().chain(variants.switches()).collect();
    Ok((winner.point, flags.join(" ") + "\n"))
}

fn remember(key: &Key, space: &Space, winner: &Winner, is_checked: bool) {
    let keep = || {
        // `tegula run` would use it on other data of the same shape, and doing too little is a way to be fastest.
        ensure!(is_checked, "nothing shows that its results are right");
        Records::of_user()?.keep(key, space, winner)
    };
    if let Err(cause) = keep() {
        let warning = Diagnostic::warning("the winner cannot be remembered").note(&Location::Unknown, cause.message());
        console::report(&warning.help("give its flags to `tegula run`"), None);
    }
}
