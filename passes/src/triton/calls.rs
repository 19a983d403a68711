//! Inlines every call. Triton leaves those to `noinline` functions, and to functions that return early.

use rustc_hash::FxHashSet;
use tegula_dialects::tt;
use tegula_ir::{Builder, Ir, Mapping, Op, OpDef, Result, Symbol};

use super::structure::structure;

/// The most ops that a kernel may grow to by inlining, which can double its size at each level of calls.
const INLINED_OPS: usize = 1 << 20;

/// Leaves each kernel of the module as one block with no calls, and erases Triton's private functions.
pub(super) fn flatten(module: &mut Ir) -> Result {
    let functions = module.all::<tt::Func>();
    for &op in &functions {
        let Some(function) = module.nested_mut(op) else { continue };
        let (Some(body), Some((_, results))) = (function.function_body(), function.function_type()) else { continue };
        structure(function, body, tt::Return::INFO, results)?;
    }
    let (helpers, kernels): (Vec<Op>, Vec<Op>) = functions.iter().partition(|&&op| module.is_private(op));
    for op in kernels {
        let Some(mut kernel) = module.nested(op).filter(|kernel| !kernel.all::<tt::Call>().is_empty()).cloned() else {
            continue;
        };
        let calls = kernel.all::<tt::Call>();
        inline(module, &mut kernel, calls, &mut FxHashSet::default())?;
        Builder::before(module, op).insert(kernel);
        module.erase(op);
    }
    helpers.into_iter().for_each(|op| module.erase(op));
    Ok(())
}

/// Inlines `calls`, and the calls that they bring in. `active` holds the functions whose bodies they are in.
fn inline(module: &Ir, kernel: &mut Ir, calls: Vec<Op>, active: &mut FxHashSet<Symbol>) -> Result {
    for op in calls {
        let call: tt::Call = kernel.get(op).expect("listed as a call");
        let callee = module.lookup(&call.callee).filter(|(callee, root)| callee.is::<tt::Func>(*root));
        let Some((callee, body)) = callee.and_then(|(callee, _)| Some((callee, callee.function_body()?))) else {
            return Err(kernel.error(op, format!("`{}` is not a `tt.func`", call.callee)));
        };
        if !active.insert(call.callee.clone()) {
            return Err(kernel.error(op, format!("`{}` calls itself, and recursion is not supported", call.callee)));
        }
        if kernel.op_capacity() > INLINED_OPS {
            return Err(kernel.error(op, format!("the kernel grows past the inlining limit of {INLINED_OPS} ops")));
        }
        let (mut mapping, mut nested) = (Mapping::default(), Vec::new());
        let (block, site) = (callee.entry(body), kernel.location(op).clone());
        mapping.zip(callee.arguments(block), &call.operands);
        for original in callee.ops(block).filter(|&original| original != callee.terminator(block)) {
            let copy = Builder::before(kernel, op).import_op(callee, original, &mut mapping);
            for part in std::iter::once(copy).chain(kernel.walk(copy)).collect::<Vec<_>>() {
                kernel.set_location(part, kernel.location(part).called_from(&site));
                nested.extend(kernel.is::<tt::Call>(part).then_some(part));
            }
        }
        kernel.replace(op, &callee.yielded(body).iter().map(|&value| mapping.get(value)).collect::<Vec<_>>());
        tegula_ir::limits::recurse(|| inline(module, kernel, nested, active))?;
        active.remove(&call.callee);
    }
    Ok(())
}
