//! `tegula inspect`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use tegula_runtime::bundle::{Code, CpuCode, GpuCode};
use tegula_runtime::cpu::Kind;
use tegula_runtime::gpu::Record;
use tegula_runtime::{Bundle, Contract, Signature};

use crate::console::{self, Input};

/// Lists a bundle's targets, signatures, features and launch data
#[derive(Args)]
pub(super) struct Flags {
    /// A bundle; `-` is standard input
    file: PathBuf,
}

/// A heading and what stands beside it. One with nothing beside it is not shown.
type Row = (&'static str, String);

pub(super) fn main(flags: &Flags) -> ExitCode {
    let bundle = Input::read(&flags.file).and_then(|input| input.to_bundle());
    console::finish(bundle.and_then(|bundle| console::write("-".as_ref(), describe(&bundle).as_bytes())), None)
}

fn describe(bundle: &Bundle) -> String {
    let describe_code = |code: &Code| {
        let rows = match code {
            Code::Cpu(code) => cpu_rows(code, bundle),
            Code::Gpu(code) => gpu_rows(code),
        };
        let shown = rows.into_iter().chain(contract_rows(code.contract())).filter(|(_, text)| !text.is_empty());
        let rows: String = shown.map(|(heading, text)| format!("  {heading:14}{text}\n")).collect();
        format!("\n{} for {}: {} bytes\n{rows}", code.entry(), code.target(), code.bytes().len())
    };
    format!("version {}\n", Bundle::VERSION) + &bundle.codes().iter().map(describe_code).collect::<String>()
}

fn cpu_rows(code: &CpuCode, bundle: &Bundle) -> Vec<Row> {
    let CpuCode { signature: signature @ Signature { name, results, divisors, .. }, .. } = code;
    let launch = match code.kind {
        Kind::Function => "a plain function".into(),
        Kind::Grid { scratch_bytes } => format!("a grid, with {scratch_bytes} bytes of scratch memory for each thread"),
    };
    let here = match code.check_host() {
        Ok(()) if bundle.best_here(Some(name)) == Ok(code) => "yes, and it is the best code".into(),
        Ok(()) => "yes".into(),
        Err(cause) => format!("no: {cause}"),
    };
    vec![
        ("signature", signature.to_string()),
        ("results", list(results)),
        ("multiples", multiples(divisors)),
        ("launch", launch),
        ("architecture", code.architecture.clone()),
        ("features", code.features.join(" ")),
        ("runs here", here),
    ]
}

fn gpu_rows(code: &GpuCode) -> Vec<Row> {
    let rows = |record: &Record| {
        let blocks = record.block.map_or("any size".into(), |[x, y, z]| format!("{x} x {y} x {z} threads"));
        let maps =
            record.tensor_maps.iter().map(|map| format!("boxes of {:?} in argument {}", map.box_sizes, map.base));
        [
            ("signature", record.to_string()),
            ("multiples", multiples(&record.divisors)),
            ("launch", format!("blocks of {blocks}, with {} bytes of dynamic shared memory", record.shared_bytes)),
            ("tensor maps", list(maps)),
        ]
    };
    let own = code.records.iter().filter(|record| record.name == code.entry);
    own.flat_map(rows).chain([("architecture", list(code.architecture()))]).collect()
}

fn contract_rows(contract: &Contract) -> [Row; 5] {
    let read_only = list(contract.read_only.iter().map(|position| format!("argument {position}")));
    [
        ("names", list(&contract.parameter_names)),
        ("grid", list(&contract.grid)),
        ("requires", list(&contract.requirements)),
        ("only reads", read_only),
        ("buffers", if contract.may_alias { "may overlap" } else { "" }.into()),
    ]
}

fn multiples(divisors: &[u64]) -> String {
    let promised = divisors.iter().enumerate().filter(|&(_, &divisor)| divisor > 1);
    list(promised.map(|(position, divisor)| format!("argument {position} of {divisor}")))
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
