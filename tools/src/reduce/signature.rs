//! Edits to what a function takes and returns. Its callers are left as they are, so these help once it has none.

use tegula_dialects::func;
use tegula_ir::{Attr, Ir, Op, Type, Value};

/// The parameters and results of the root, if it is a function with a body.
pub(super) fn of(ir: &Ir) -> (Vec<Type>, Vec<Type>) {
    let (parameters, results) = ir.function_body().and(ir.function_type()).unwrap_or_default();
    (parameters.to_vec(), results.to_vec())
}

fn set(ir: &mut Ir, parameters: Vec<Type>, results: Vec<Type>) {
    ir.set_attr(ir.root(), "function_type", Attr::Type(Type::function(parameters, results)));
}

/// Edits the list of the attributes of each parameter or result, if there is one.
fn edit_attrs(ir: &mut Ir, name: &str, edit: impl FnOnce(&mut Vec<Attr>)) {
    if let Some(mut attrs) = ir.attr(ir.root(), name).and_then(Attr::as_array).map(<[Attr]>::to_vec) {
        edit(&mut attrs);
        ir.set_attr(ir.root(), name, Attr::Array(attrs.into()));
    }
}

pub(super) fn add_parameter(ir: &mut Ir, ty: Type) -> Option<Value> {
    let (entry, (mut parameters, results)) = (ir.entry(ir.function_body()?), of(ir));
    parameters.push(ty);
    set(ir, parameters, results);
    edit_attrs(ir, "arg_attrs", |attrs| attrs.push(Attr::dictionary(Vec::new())));
    Some(ir.add_argument(entry, ty))
}

/// Removes a parameter that is not used.
pub(super) fn drop_parameter(ir: &mut Ir, position: usize) -> Option<()> {
    let (entry, (mut parameters, results)) = (ir.entry(ir.function_body()?), of(ir));
    ir.arguments(entry).get(position).filter(|&&argument| !ir.is_used(argument))?;
    ir.erase_argument(entry, position);
    parameters.remove(position);
    set(ir, parameters, results);
    edit_attrs(ir, "arg_attrs", |attrs| _ = attrs.remove(position));
    Some(())
}

pub(super) fn drop_result(ir: &mut Ir, position: usize) -> Option<()> {
    let (parameters, mut results) = of(ir);
    for exit in ir.all::<func::Return>() {
        let mut operands = ir.operands(exit).to_vec();
        operands.get(position)?;
        operands.remove(position);
        ir.set_operands(exit, &operands);
    }
    results.remove(position);
    set(ir, parameters, results);
    edit_attrs(ir, "res_attrs", |attrs| _ = attrs.remove(position));
    Some(())
}

/// Whether `op` is directly in the only block of a function, with more after it than the return.
pub(super) fn can_return_after(ir: &Ir, op: Op) -> bool {
    let Some(&[block]) = ir.function_body().map(|body| ir.blocks(body)) else { return false };
    let exit = ir.last_op(block).filter(|&last| ir.is::<func::Return>(last));
    ir.parent_block(op) == Some(block) && exit.is_some() && ir.next_op(op) != exit
}

pub(super) fn return_after(ir: &mut Ir, op: Op) {
    let exit = ir.terminator(ir.parent_block(op).expect("it is in a function"));
    ir.set_operands(exit, &ir.results(op).to_vec());
    while let Some(last) = ir.previous_op(exit).filter(|&last| last != op) {
        ir.erase(last);
    }
    set(ir, of(ir).0, ir.result_types(op));
    ir.set_attr(ir.root(), "res_attrs", None);
}
