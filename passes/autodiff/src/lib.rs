//! Reverse-mode differentiation of functions on numbers and on the tensors of the `graph` dialect.
//!
//! A gradient is another graph, with no tape and no loops, so it is scheduled and fused like any other:
//!
//! ```text
//! c[i, j] = sum over k of a[i, k] * b[k, j]         da[i, k] = sum over j of dc[i, j] * b[k, j]
//! ```
//!
//! The function is copied and put in a normal form (`expand`, `separate`). `activity` finds what lies between the
//! parameter and the results. `reverse` then visits the stages from last to first. The cotangent of a tensor is a sum
//! over its reads (`reads`), each of which runs the bodies around it again, forwards and backwards (`sweep`, `rules`).
//! Code is emitted freely, and `tidy` erases what is not needed.

mod activity;
mod algebra;
mod cotangent;
mod expand;
mod invert;
mod nest;
mod reads;
mod reverse;
mod rules;
mod scan;
mod scatter;
mod separate;
mod shares;
mod sizes;
mod spread;
mod subscripts;
mod sweep;
mod tidy;

use tegula_dialects::cf;
use tegula_dialects::func::Func;
use tegula_ir::{Attr, Builder, Diagnostic, Ir, Name, Registry, Result, Symbol, Type, ensure, pass};

/// Adds the pass `graph-differentiate` to `registry`.
pub fn register(registry: &mut Registry) {
    registry.pass(&GRAPH_DIFFERENTIATE);
}

/// The gradient of `function`, whose root is a `func.func`, with respect to the parameter at this position.
///
/// The new function takes the same parameters, then the results, then a cotangent for each result that holds floats.
/// It gives the parameter's cotangent, and leaves unused whatever it does not need. That of `@f` with respect to its
/// first parameter is called `@f_gradient_0`.
pub fn gradient(function: &Ir, parameter: usize) -> Result<Ir> {
    check(function, parameter)?;
    let mut ir = function.clone();
    expand::expand(&mut ir)?;
    tidy::tidy(&mut ir);
    separate::separate(&mut ir);
    reverse::differentiate(&mut ir, parameter)?;
    tidy::tidy(&mut ir);

    let block = nest::top(&ir);
    let inputs = ir.types(ir.arguments(block));
    let (count, output) = (inputs.len(), inputs[parameter]);
    ir.update(ir.root(), |function: &mut Func| {
        function.sym_name = Name::new(&format!("{}_gradient_{parameter}", function.sym_name));
        function.function_type = Type::function(inputs, vec![output]);
        function.res_attrs = None;
        if let Some(attrs) = &mut function.arg_attrs {
            attrs.resize(count, Attr::dictionary(Vec::new()));
        }
    });
    Ok(ir)
}

/// Whether values of this type have cotangents.
fn holds_floats(ty: Type) -> bool {
    ty.is_float() || (ty.is_tensor() && ty.element().is_float())
}

fn check(function: &Ir, parameter: usize) -> Result {
    let root = function.root();
    let name = function.symbol_name(root).map_or(function.name(root).to_owned(), |name| format!("@{name}"));
    let refuse =
        |reason: String| Err(function.error(root, format!("`{name}` cannot be differentiated, since {reason}")));
    let Some(Func { body, .. }) = function.get(root) else { return refuse("it is not a `func.func`".into()) };
    let &[block] = function.blocks(body) else { return refuse("it needs a body of one block".into()) };
    match function.arguments(block).get(parameter).map(|&value| function.ty(value)) {
        None => return refuse(format!("it has no parameter {parameter}")),
        Some(ty) if !holds_floats(ty) => {
            return refuse(format!("parameter {parameter} is {ty}, not a float or a tensor of floats"));
        }
        Some(_) => {}
    }
    match function.ops(block).find(|&op| !function.is_effect_free(op) && !function.is::<cf::Assert>(op)) {
        Some(op) => Err(function
            .error(op, format!("`{}` cannot be differentiated, since it may have effects", function.name(op)))
            .help("the function must take and return numbers or tensors; run `inline` first if it has calls")),
        None => Ok(()),
    }
}

/// Adds the gradients of a function to the module, as `@f_gradient_0` and so on. Each takes the parameters, the results
/// and a cotangent for each float result, and gives the cotangent of one parameter.
#[pass("graph-differentiate", module)]
pub fn graph_differentiate(
    module: &mut Ir,
    /// Its name. Without it, each function that has a body and a float result.
    function: Option<String>,
    /// Their positions. Without it, each float and each tensor of floats.
    parameters: Vec<usize>,
) -> Result {
    let mut chosen = Vec::new();
    for (name, op) in module.symbols() {
        let Some(source) = module.nested(op) else { continue };
        let Some((inputs, results)) = source.function_type() else { continue };
        let has_gradient = source.function_body().is_some() && results.iter().copied().any(holds_floats);
        if function.as_ref().map_or(has_gradient, |wanted| wanted == name.as_str()) {
            chosen.push((op, inputs));
        }
    }
    if let Some(wanted) = function.filter(|_| chosen.is_empty()) {
        let names = module.symbols().map(|(name, _)| name.as_str());
        return Err(Diagnostic::new(format!("there is no function `@{wanted}`")).suggest(&wanted, names));
    }
    for (op, inputs) in chosen {
        let floats = || (0..inputs.len()).filter(|&position| holds_floats(inputs[position])).collect();
        let mut last = op;
        for parameter in if parameters.is_empty() { floats() } else { parameters.clone() } {
            let new = gradient(module.nested(op).expect("a function is isolated"), parameter)?;
            let name = new.symbol_name(new.root()).expect("a function has a name");
            ensure!(module.lookup(&Symbol::new(name)).is_none(), "the module already has `@{name}`");
            last = Builder::after(module, last).insert(new);
        }
    }
    Ok(())
}
