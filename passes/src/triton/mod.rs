//! `--import-triton`: from Triton's TTIR to `tile`.
//!
//! Each kernel becomes one `func.func` of one block, in four steps:
//!
//! 1. Early returns become `scf.if` ([`structure`]), and every call is inlined ([`calls`]).
//! 2. Branches in combiners become selects, and scalar code mapped over tiles becomes tile code ([`speculate`]).
//! 3. Each `tt` op becomes `tile`, `arith` and `math` ops ([`direct`], [`expand`], [`descriptors`], [`libdevice`]).
//! 4. Arithmetic that Triton's masked lanes abuse is made total ([`total`]).
//!
//! The Python front end builds `tile` ops itself. What is public here is what it needs to give them the same meaning.

mod calls;
mod descriptors;
mod direct;
mod expand;
mod hints;
mod libdevice;
mod speculate;
mod structure;
mod total;

use tegula_dialects::arith::{AddF, Build, DivF, FastMath, MulF, SubF};
use tegula_dialects::{func, math, simt, tile, tt};
use tegula_ir::{Attr, Builder, Conversion, Ir, Name, Op, OpDef, OpInfo, Result, Type, Value, ops, pass};

pub use self::expand::{convert_float, high_product, histogram, poll, print};
pub use self::hints::assumed;
pub(crate) use self::hints::{DROP_HINTS, drop_hints};
pub use self::libdevice::libdevice;
pub use self::speculate::{map_elementwise, straighten};
use crate::fast_math::allow;

/// Converts the kernels of Triton's TTIR to the tile dialect. Anything else is left as it is.
#[pass("import-triton", module)]
pub(crate) fn import_triton(
    ir: &mut Ir,
    /// Keeps what the kernel promises about its values as `simt.hint` ops, which only the GPU path takes.
    keep_hints: bool,
) -> Result {
    if ir.all::<tt::Func>().is_empty() {
        return Ok(());
    }
    calls::flatten(ir)?;
    ir.for_each_child(true, |function| {
        if function.is::<tt::Func>(function.root()) { import(function, keep_hints) } else { Ok(()) }
    })?;
    // The `tt` ops leave most of their type checks to the ops that they become.
    ir.verify()
}

fn import(kernel: &mut Ir, keep_hints: bool) -> Result {
    descriptors::refuse_parameters(kernel)?;
    speculate::remove_scalar_branches(kernel)?;
    kernel.all_ops().into_iter().for_each(|op| allow_liberties(kernel, op));
    if keep_hints {
        hints::keep_hints(kernel);
    }
    translate_hints(kernel);
    kernel.set_info(kernel.root(), func::Func::INFO);
    Conversion::new()
        .types(pointer_type)
        .illegal_dialect("tt")
        .illegal_dialect("ttg")
        .illegal(direct::is_placeholder_or_hint)
        .illegal(descriptors::is_passed_on)
        .patterns(direct::patterns())
        .patterns(expand::patterns())
        .patterns(descriptors::patterns())
        .patterns(libdevice::patterns())
        .apply(kernel)?;
    descriptors::erase_bundles(kernel);
    total::make_total(kernel);
    Ok(())
}

fn pointer_type(ty: Type) -> Option<Type> {
    tt::pointee(ty).map(|pointee| tile::ptr(pointee.replace(&pointer_type)))
}

/// Triton lets a multiply and an add become one fused op, and gives some `f32` ops a GPU's approximate instructions.
pub fn allow_liberties(kernel: &mut Ir, op: Op) {
    static CONTRACTED: &[&OpInfo] = ops![AddF, SubF, MulF];
    static APPROXIMATED: &[&OpInfo] = ops![DivF, math::Exp, math::Exp2, math::Sqrt, math::Rsqrt];
    if CONTRACTED.contains(&kernel.info(op)) {
        allow(kernel, op, FastMath::CONTRACT);
    } else if APPROXIMATED.contains(&kernel.info(op)) && kernel.ty(kernel.result(op)).element() == Type::F32 {
        allow(kernel, op, FastMath::AFN);
    }
}

/// Completes a kernel that was built in `tile` ops: its arithmetic becomes total, and each hint holds from there on.
pub fn finish(kernel: &mut Ir) {
    total::make_total(kernel);
    kernel.all::<simt::Hint>().into_iter().for_each(|hint| hints::take_later_uses(kernel, hint));
}

/// Keeps what the parameters are multiples of, and drops the hints that steer Triton's own passes.
fn translate_hints(kernel: &mut Ir) {
    let root = kernel.root();
    let count = kernel.function_type().map_or(0, |(parameters, _)| parameters.len());
    let translated = |position| {
        let divisor = kernel.parameter_attr(position, "tt.divisibility").and_then(Attr::as_int).filter(|&n| n > 1);
        Attr::dictionary(
            divisor.map(|n| (Name::new(tile::DIVISIBILITY), Attr::int(Type::I64, n))).into_iter().collect(),
        )
    };
    let parameters: Vec<Attr> = (0..count).map(translated).collect();
    let has_any = parameters.iter().any(|attrs| attrs.get(tile::DIVISIBILITY).is_some());
    kernel.set_attr(root, "arg_attrs", has_any.then(|| Attr::Array(parameters.into())));
    kernel.set_attr(root, "sym_visibility", None);
    for op in std::iter::once(root).chain(kernel.all_ops()) {
        for (name, _) in kernel.attrs(op).to_vec() {
            if name.starts_with("tt.") || ["noinline", "llvm.loop_annotation"].contains(&&*name) {
                kernel.set_attr(op, name, None);
            }
        }
    }
}

/// A scalar in the shape of `like`, which may itself be scalar.
fn spread(b: &mut Builder, scalar: Value, like: Type) -> Value {
    if like.is_tensor() { b.value(tile::Splat::new(b, scalar, like.shape())) } else { scalar }
}

/// Lays a tile with one axis along `axis` of `shape`, and repeats it along the others.
fn along(b: &mut Builder, line: Value, axis: usize, shape: &[i64]) -> Value {
    let mut thin = vec![1; shape.len()];
    thin[axis] = shape[axis];
    let thin = b.value(tile::Reshape::new(b, line, &thin));
    b.value(tile::Broadcast::new(b, thin, shape))
}

/// Zero, or the null pointer.
fn zero(b: &mut Builder, ty: Type) -> Value {
    if tile::pointee(ty.element()).is_none() {
        return b.zero(ty);
    }
    let source = b.zero(ty.with_element(Type::I64));
    b.value(tile::Cast { source, result: ty })
}
