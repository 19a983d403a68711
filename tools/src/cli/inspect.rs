//! `tegula inspect`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use tegula_runtime::bundle::{Code, CpuCode, GpuCode};
use tegula_runtime::cpu::Kind;
use tegula_runtime::gpu::Record;
use tegula_runtime::program::{Memory, Place, Program};
use tegula_runtime::{Bundle, Contract, Model, Signature};

use crate::console::{self, Input};

/// Lists a bundle's targets, signatures, features and launch data, or its model's inputs and outputs
#[derive(Args)]
pub(super) struct Flags {
    /// A bundle; `-` is standard input
    file: PathBuf,
}

/// A heading and what stands beside it. One with nothing beside it is not shown.
type Row = (&'static str, String);

pub(super) fn main(flags: &Flags) -> ExitCode {
    let text = Input::read(&flags.file).and_then(|input| match input.is_model() {
        true => input.to_model().map(|model| describe_model(&model)),
        false => input.to_bundle().map(|bundle| describe(&bundle)),
    });
    console::finish(text.and_then(|text| console::write("-".as_ref(), text.as_bytes())), None)
}

fn table(rows: impl IntoIterator<Item = Row>) -> String {
    let shown = rows.into_iter().filter(|(_, text)| !text.is_empty());
    shown.map(|(heading, text)| format!("  {heading:14}{text}\n")).collect()
}

fn describe_model(model: &Model) -> String {
    let weights = model.weights();
    let weights = format!("{}, of {} bytes", weights.len(), weights.iter().map(Memory::bytes).sum::<usize>());
    let rows = table([("inputs", list(model.inputs())), ("outputs", list(model.outputs())), ("weights", weights)]);
    let best = model.best_at(&Place::Host).ok().map(|(target, _)| target);
    let describe_program = |(target, program): &(String, Program)| {
        let native = program.executables().next().and_then(|executable| executable.code().as_cpu());
        let rows = native.map(|code| processor_rows(code, best == Some(target))).into_iter().flatten();
        format!("\nfor {target}\n{}", table([("launches", program.launches().to_string())].into_iter().chain(rows)))
    };
    let programs: String = model.programs().iter().map(describe_program).collect();
    format!("version {}\n\na model\n{rows}{programs}", Model::VERSION)
}

fn describe(bundle: &Bundle) -> String {
    let describe_code = |code: &Code| {
        let rows = match code {
            Code::Cpu(code) => cpu_rows(code, bundle),
            Code::Gpu(code) => gpu_rows(code),
        };
        let rows = table(rows.into_iter().chain(contract_rows(code.contract())));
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
    let own = [
        ("signature", signature.to_string()),
        ("results", list(results)),
        ("multiples", multiples(divisors)),
        ("launch", launch),
    ];
    own.into_iter().chain(processor_rows(code, bundle.best_here(Some(name)) == Ok(code))).collect()
}

fn processor_rows(code: &CpuCode, is_best: bool) -> [Row; 3] {
    let here = match code.check_host() {
        Ok(()) if is_best => "yes, and it is the best code".into(),
        Ok(()) => "yes".into(),
        Err(cause) => format!("no: {cause}"),
    };
    [("architecture", code.architecture.clone()), ("features", code.features.join(" ")), ("runs here", here)]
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
