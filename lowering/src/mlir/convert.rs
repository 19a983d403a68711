//! The conversion pipelines. A pass that has no op to work on is left out, since each costs a walk of the module.

use std::collections::BTreeSet;

use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationRef};
use melior::pass::PassManager;
use melior::utility::parse_pass_pipeline;

use super::{ops, rewrite, source_location};
use crate::log::{Log, Reported};

/// The `math` ops that are PTX instructions, or a few of them. Upstream sends the others to NVIDIA's `libdevice`.
const GPU_MATH: &[&str] = &[
    "absf",
    "absi",
    "ceil",
    "copysign",
    "ctlz",
    "ctpop",
    "cttz",
    "floor",
    "fma",
    "isfinite",
    "isinf",
    "isnan",
    "isnormal",
    "round",
    "roundeven",
    "rsqrt",
    "sqrt",
    "trunc",
];

/// Converts `module` to the `llvm` dialect.
pub(crate) fn convert_for_cpu(module: &mut Module, log: &Log) -> Result<(), Reported> {
    rewrite::prefix_symbols(module);
    rewrite::locate_assertions(module);
    rewrite::expand_expm1(module);
    convert_shared_ops(module, log)?;
    convert_remaining_ops(module, log)
}

/// Converts the `gpu.module` in `module` to the `llvm` and `nvvm` dialects, and gives it.
pub(crate) fn convert_for_gpu<'c, 'm>(module: &'m mut Module<'c>, log: &Log) -> Result<OperationRef<'c, 'm>, Reported> {
    gpu_module(module, log)?;
    let needs_libdevice =
        |name: &str| name == "arith.remf" || name.strip_prefix("math.").is_some_and(|op| !GPU_MATH.contains(&op));
    if let Some((name, op)) = ops(module).into_iter().find(|(name, _)| needs_libdevice(name)) {
        let message = format!("`{name}` has no PTX instruction, and would be an unresolved call into libdevice");
        return Err(log.error_at(source_location(op.location()), message));
    }
    convert_shared_ops(module, log)?;
    rewrite::call_intrinsics_by_name(module);
    // `arith` goes first, or even `arith.maxnumf` would become a call. `vector` goes after, since only the GPU
    // conversion knows the address spaces of memrefs.
    let passes = ["convert-arith-to-llvm", "gpu.module(convert-gpu-to-nvvm)", "convert-nvvm-to-llvm"];
    rewrite::keeping_by_value(module, |module| run(module, &passes, log))?;
    convert_remaining_ops(module, log)?;
    run(module, &["ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}"], log)?;
    gpu_module(module, log)
}

fn gpu_module<'c, 'm>(module: &'m Module<'c>, log: &Log) -> Result<OperationRef<'c, 'm>, Reported> {
    let mut found = ops(module);
    found.retain(|(name, _)| name == "gpu.module");
    match found[..] {
        [(_, op)] => Ok(op),
        _ => Err(log.error(format!("code for a GPU must hold one `gpu.module`, but this holds {}", found.len()))),
    }
}

/// Converts `math` and `scf`, as both targets do, after breaking down the ops that have no conversion.
fn convert_shared_ops(module: &mut Module, log: &Log) -> Result<(), Reported> {
    let names: BTreeSet<String> = ops(module).into_iter().map(|(name, _)| name).collect();
    let uses = |prefixes: &[&str]| names.iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    let select = |passes: &[(&'static str, &[&str])]| -> Vec<_> {
        passes.iter().filter(|(_, prefixes)| uses(prefixes)).map(|&(pass, _)| pass).collect()
    };

    rewrite::clamp_mask_bounds(module);
    let expansions = select(&[
        ("func.func(lower-vector-multi-reduction)", &["vector.multi_reduction"]),
        ("convert-vector-to-scf", &["vector.print", "vector.transfer_"]),
        ("expand-strided-metadata", &["memref.subview", "memref.expand_shape", "memref.collapse_shape"]),
        ("convert-math-to-funcs", &["math.ipowi"]),
    ]);
    run(module, &expansions, log)?;
    rewrite::expand_affine_applies(module);

    const LIBM_ONLY: &[&str] = &["math.acosh", "math.asinh", "math.atanh", "math.cbrt", "math.erf", "math.log1p"];
    let mut passes =
        select(&[("convert-math-to-llvm{approximate-log1p=false}", &["math."]), ("convert-math-to-libm", LIBM_ONLY)]);
    passes.push("convert-scf-to-cf");
    run(module, &passes, log)
}

fn convert_remaining_ops(module: &mut Module, log: &Log) -> Result<(), Reported> {
    let ops = ops(module);
    let uses = |prefix| ops.iter().any(|(name, _)| name.starts_with(prefix));
    let mut passes = match (uses("vector."), uses("vector.transfer_")) {
        (false, _) => vec![],
        (true, false) => vec!["convert-vector-to-llvm"],
        // The masks of transfers are made by this pass, so their bounds could not be clamped to 32 bits.
        (true, true) => vec!["convert-vector-to-llvm{force-32bit-vector-indices=false}"],
    };
    passes.extend(["convert-to-llvm", "reconcile-unrealized-casts"]);
    run(module, &passes, log)?;
    check_converted(module, log)
}

fn run(module: &mut Module, passes: &[&str], log: &Log) -> Result<(), Reported> {
    let manager = rewrite::with_context(module.as_operation(), PassManager::new);
    // The parser has verified the input, and LLVM verifies the output.
    manager.enable_verifier(false);
    parse_pass_pipeline(manager.as_operation_pass_manager(), &format!("builtin.module({})", passes.join(",")))
        .expect("the pipeline names passes of MLIR 22");
    manager.run(module).map_err(|_| log.failed("conversion to LLVM"))
}

/// Names an op that was left behind. Translation would only complain about the casts around it.
fn check_converted(module: &Module, log: &Log) -> Result<(), Reported> {
    let converted = |name: &str| ["llvm.", "nvvm.", "builtin.", "gpu.module"].iter().any(|ok| name.starts_with(ok));
    match ops(module).into_iter().find(|(name, _)| !converted(name)) {
        Some((name, op)) => {
            Err(log.error_at(source_location(op.location()), format!("the back end cannot convert this `{name}`")))
        }
        None => Ok(()),
    }
}
