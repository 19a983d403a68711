//! MLIR's part: parsing, and conversion to the `llvm` and `nvvm` dialects.
//!
//! Only conversions run. Upstream's `canonicalize` and `lower-affine` are known to miscompile, and optimising is
//! Tegula's job anyway.

mod convert;
mod rewrite;

use melior::Context;
use melior::diagnostic::{Diagnostic, DiagnosticSeverity};
use melior::dialect::DialectRegistry;
use melior::ir::operation::{OperationLike, OperationRef, WalkOrder, WalkResult};
use melior::ir::{Location, Module};
use melior::utility::{register_all_dialects, register_all_llvm_translations, register_all_passes};
use tegula_service::Severity;

pub(crate) use self::convert::{convert_for_cpu, convert_for_gpu};
pub(crate) use self::rewrite::{SYMBOL_PREFIX, set_string};
use crate::log::{Log, Reported};

/// Makes a context whose diagnostics go to `log`.
pub(crate) fn context(log: &Log) -> Context {
    register_all_passes();
    let registry = DialectRegistry::new();
    register_all_dialects(&registry);
    // One thread: modules are small, and cores are better spent on several requests at once.
    let context = Context::new_with_registry(&registry, false);
    register_all_llvm_translations(&context);
    // Every module needs these, and a worker that has just started can load them while its first is still on the way.
    for dialect in ["arith", "cf", "llvm"] {
        context.get_or_load_dialect(dialect);
    }
    let log = log.clone();
    context.attach_diagnostic_handler(move |diagnostic| {
        record(&diagnostic, &log);
        true
    });
    context
}

pub(crate) fn parse<'c>(context: &'c Context, text: &str, log: &Log) -> Result<Module<'c>, Reported> {
    if text.contains('\0') {
        return Err(log.error("the MLIR text holds a NUL character"));
    }
    Module::parse(context, text).ok_or_else(|| log.failed("parsing"))
}

fn record(diagnostic: &Diagnostic, log: &Log) {
    let severity = match diagnostic.severity() {
        DiagnosticSeverity::Error => Severity::Error,
        DiagnosticSeverity::Warning => Severity::Warning,
        DiagnosticSeverity::Note | DiagnosticSeverity::Remark => Severity::Note,
    };
    log.add(severity, source_location(diagnostic.location()), diagnostic.to_string());
    for note in (0..diagnostic.note_count()).filter_map(|index| diagnostic.note(index).ok()) {
        record(&note, log);
    }
}

/// The innermost place in a file that `location` names.
fn source_location(location: Location) -> Option<tegula_service::Location> {
    if location.is_file_line_col_range() {
        let file = location.file_line_col_range_filename();
        Some(tegula_service::Location {
            file: file.as_string_ref().as_str().ok().filter(|name| !name.is_empty()).unwrap_or("-").into(),
            line: location.file_line_col_range_start_line() as u32,
            column: location.file_line_col_range_start_column() as u32,
        })
    } else if location.is_name() {
        source_location(location.name_child_location())
    } else if location.is_call_site() {
        source_location(location.call_site_callee()).or_else(|| source_location(location.call_site_caller()))
    } else if location.is_fused() {
        (0..location.fused_num_locations()).find_map(|index| source_location(location.fused_location(index)))
    } else {
        None
    }
}

/// An op and its name.
type NamedOp<'c, 'm> = (String, OperationRef<'c, 'm>);

/// Every op of `module`, parents first.
fn ops<'c, 'm>(module: &'m Module<'c>) -> Vec<NamedOp<'c, 'm>> {
    let mut ops = Vec::new();
    module.as_operation().walk(WalkOrder::PreOrder, |op| {
        let name = op.name().as_string_ref().as_str().unwrap_or_default().to_owned();
        // SAFETY: the op belongs to `module`, which outlives the reference.
        ops.push((name, unsafe { OperationRef::from_raw(op.to_raw()) }));
        WalkResult::Advance
    });
    ops
}
