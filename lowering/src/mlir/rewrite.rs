//! Small rewrites that stand in for upstream's conversions, or shield them, where they would go wrong.

use std::collections::HashSet;

use melior::Context;
use melior::dialect::arith::{self, CmpfPredicate::Oeq};
use melior::ir::attribute::{
    DenseI32ArrayAttribute, FlatSymbolRefAttribute, FloatAttribute, IntegerAttribute, StringAttribute,
};
use melior::ir::operation::{OperationBuilder, OperationLike, OperationMutLike, OperationRef, OperationRefMut};
use melior::ir::{
    Attribute, AttributeLike, BlockLike, Identifier, Module, RegionLike, Type, TypeLike, Value, ValueLike,
};
use mlir_sys::*;

use super::{ops, source_location};

/// Goes before the name of everything that a CPU module defines.
pub(crate) const SYMBOL_PREFIX: &str = "tegula.";

/// Renames what the module defines, so that a function called `malloc` or `exp` is not taken for the C library's.
pub(super) fn prefix_symbols(module: &Module) {
    let ops = ops(module);
    let mut defined = HashSet::new();
    for (name, op) in &ops {
        let has_body = || op.first_region().is_some_and(|body| body.first_block().is_some());
        let defines = match name.as_str() {
            "func.func" | "llvm.func" => has_body(),
            "memref.global" => op.has_attribute("initial_value"),
            "llvm.mlir.global" => op.has_attribute("value") || has_body(),
            _ => false,
        };
        if defines && let Some(symbol) = string(*op, "sym_name") {
            set_string(*op, "sym_name", &format!("{SYMBOL_PREFIX}{symbol}"));
            defined.insert(symbol);
        }
    }
    for (name, op) in &ops {
        let key = match name.as_str() {
            "func.call" | "llvm.call" => "callee",
            "func.constant" => "value",
            "memref.get_global" => "name",
            "llvm.mlir.addressof" => "global_name",
            _ => continue,
        };
        let symbol = op.attribute(key).and_then(FlatSymbolRefAttribute::try_from).map(|symbol| symbol.value());
        if let Some(symbol) = symbol.ok().filter(|symbol| defined.contains(*symbol)) {
            let renamed = format!("{SYMBOL_PREFIX}{symbol}");
            mutable(*op)
                .set_attribute(key, with_context(*op, |context| FlatSymbolRefAttribute::new(context, &renamed)).into());
        }
    }
}

/// Puts each assertion's location into its message, which is all that is left of it at run time.
pub(super) fn locate_assertions(module: &Module) {
    for op in named(module, "cf.assert") {
        let place = source_location(op.location()).map(|place| format!("{place}: ")).unwrap_or_default();
        let message = format!("{place}assertion failed: {}", string(op, "msg").unwrap_or_default());
        set_string(op, "msg", &message);
    }
}

/// Upstream computes `exp(x) - 1`, which loses every digit near zero. Kahan's `(u - 1) * (x / log(u))`, with
/// `u = exp(x)`, cancels the rounding error of `u` instead.
pub(super) fn expand_expm1(module: &Module) {
    for op in named(module, "math.expm1") {
        let (before, x) = (Before(op), op.operand(0).expect("`math.expm1` has an operand"));
        let (one, minus_one) = (before.float(1.0, x.r#type()), before.float(-1.0, x.r#type()));
        let u = before.op("math.exp", &[x]);
        let naive = before.op("arith.subf", &[u, one]);
        let correction = before.op("arith.divf", &[x, before.op("math.log", &[u])]);
        let mut result = before.op("arith.mulf", &[naive, correction]);
        // The correction is undefined where `u` is 1 or 0, and needless where subtracting 1 does not change `u`.
        for (left, right, exact) in [(u, one, x), (naive, minus_one, minus_one), (naive, u, u)] {
            let equal =
                before.insert(with_context(op, |context| arith::cmpf(context, Oeq, left, right, op.location())));
            result = before.insert(arith::select(equal, exact, result, op.location()));
        }
        before.replace_with(result);
    }
}

/// Upstream cuts a mask's bound to 32 bits, so a bound beyond that range must be brought into it first.
pub(super) fn clamp_mask_bounds(module: &Module) {
    for op in named(module, "vector.create_mask") {
        let before = Before(op);
        for (position, bound) in op.operands().enumerate() {
            let bound = before.op("arith.maxsi", &[bound, before.index(0)]);
            mutable(op).set_operand(position, before.op("arith.minsi", &[bound, before.index(i32::MAX.into())]));
        }
    }
}

/// `convert-gpu-to-nvvm` refuses these intrinsics, although PTX has them. It lets them by as calls by name.
pub(super) fn call_intrinsics_by_name(module: &Module) {
    const REFUSED: &[&str] = &["ceil", "copysign", "fabs", "floor", "fma", "round", "roundeven", "sqrt"];
    for (name, op) in ops(module) {
        let Some(intrinsic) = name.strip_prefix("llvm.intr.").filter(|name| REFUSED.contains(name)) else { continue };
        let operands: Vec<_> = op.operands().collect();
        let attributes = with_context(op, |context| {
            let attributes: [(_, Attribute); 3] = [
                ("intrin", StringAttribute::new(context, &format!("llvm.{intrinsic}")).into()),
                ("operandSegmentSizes", DenseI32ArrayAttribute::new(context, &[operands.len() as i32, 0]).into()),
                ("op_bundle_sizes", DenseI32ArrayAttribute::new(context, &[]).into()),
            ];
            attributes.map(|(key, value)| (Identifier::new(context, key), value))
        });
        let flags: Vec<_> = op.attributes().collect();
        Before(op).replace_with(Before(op).op_with(
            "llvm.call_intrinsic",
            &operands,
            &[&attributes, &flags[..]].concat(),
        ));
    }
}

/// Runs `convert`, and then gives kernels back their `llvm.byval` parameters, which `convert-gpu-to-nvvm` makes plain
/// pointers of.
pub(super) fn keeping_by_value<T>(module: &mut Module, convert: impl FnOnce(&mut Module) -> T) -> T {
    let by_value = |op: OperationRef| {
        let attributes = op.attribute("arg_attrs").ok().filter(|all| all.to_string().contains("llvm.byval"))?;
        Some((string(op, "sym_name")?, attributes.to_raw()))
    };
    let kernels: Vec<(String, MlirAttribute)> = named(module, "gpu.func").filter_map(by_value).collect();
    let converted = convert(module);
    for op in named(module, "llvm.func") {
        if let Some(&(_, attributes)) = kernels.iter().find(|(name, _)| string(op, "sym_name").as_ref() == Some(name)) {
            // SAFETY: an attribute lives as long as its context, which is the module's.
            mutable(op).set_attribute("arg_attrs", unsafe { Attribute::from_raw(attributes) });
        }
    }
    converted
}

/// Turns the `affine.apply` ops that upstream's expansions leave into arithmetic, without `lower-affine`.
pub(super) fn expand_affine_applies(module: &Module) {
    for op in named(module, "affine.apply") {
        let map = op.attribute("map").expect("`affine.apply` has a map");
        // SAFETY: the verifier has seen to it that the attribute is a map with one result.
        let (expression, dimensions) = unsafe {
            let map = mlirAffineMapAttrGetValue(map.to_raw());
            (mlirAffineMapGetResult(map, 0), mlirAffineMapGetNumDims(map))
        };
        Before(op).replace_with(Before(op).affine(expression, dimensions));
    }
}

/// Builds ops before, and at the location of, an op.
#[derive(Clone, Copy)]
struct Before<'c, 'm>(OperationRef<'c, 'm>);

impl<'c, 'm> Before<'c, 'm> {
    fn insert(self, op: melior::ir::Operation<'c>) -> Value<'c, 'm> {
        let block = self.0.block().expect("only the module is in no block");
        block.insert_operation_before(self.0, op).result(0).expect("the op has a result").into()
    }

    /// Builds an op whose result has the type of its first operand.
    fn op(self, name: &str, operands: &[Value<'c, 'm>]) -> Value<'c, 'm> {
        self.op_with(name, operands, &[])
    }

    fn op_with(
        self,
        name: &str,
        operands: &[Value<'c, 'm>],
        attributes: &[(Identifier<'c>, Attribute<'c>)],
    ) -> Value<'c, 'm> {
        let op = OperationBuilder::new(name, self.0.location()).add_operands(operands).add_attributes(attributes);
        self.insert(op.add_results(&[operands[0].r#type()]).build().expect("the result's type is given"))
    }

    fn constant(self, value: Attribute<'c>) -> Value<'c, 'm> {
        self.insert(with_context(self.0, |context| arith::constant(context, value, self.0.location())))
    }

    fn index(self, value: i64) -> Value<'c, 'm> {
        self.constant(IntegerAttribute::new(with_context(self.0, Type::index), value).into())
    }

    fn float(self, value: f64, ty: Type<'c>) -> Value<'c, 'm> {
        let scalar = |ty| with_context(self.0, |context| FloatAttribute::new(context, ty, value));
        if !ty.is_shaped() {
            return self.constant(scalar(ty).into());
        }
        // SAFETY: `ty` is shaped, and the splat's value has its element type.
        self.constant(unsafe {
            let element = scalar(Type::from_raw(mlirShapedTypeGetElementType(ty.to_raw())));
            Attribute::from_raw(mlirDenseElementsAttrSplatGet(ty.to_raw(), element.to_raw()))
        })
    }

    /// Computes `expression` of the op's operands, of which the first `dimensions` are dimensions.
    fn affine(self, expression: MlirAffineExpr, dimensions: isize) -> Value<'c, 'm> {
        let operand =
            |position: isize| self.0.operand(position as usize).expect("the map has an operand for each input");
        // SAFETY: each accessor is called on the kind of expression that it is for.
        unsafe {
            if mlirAffineExprIsAConstant(expression) {
                return self.index(mlirAffineConstantExprGetValue(expression));
            } else if mlirAffineExprIsADim(expression) {
                return operand(mlirAffineDimExprGetPosition(expression));
            } else if mlirAffineExprIsASymbol(expression) {
                return operand(dimensions + mlirAffineSymbolExprGetPosition(expression));
            }
            let sides = [mlirAffineBinaryOpExprGetLHS(expression), mlirAffineBinaryOpExprGetRHS(expression)];
            let sides = sides.map(|side| self.affine(side, dimensions));
            if mlirAffineExprIsAAdd(expression) {
                self.op("arith.addi", &sides)
            } else if mlirAffineExprIsAMul(expression) {
                self.op("arith.muli", &sides)
            } else if mlirAffineExprIsACeilDiv(expression) {
                self.op("arith.ceildivsi", &sides)
            } else if mlirAffineExprIsAFloorDiv(expression) {
                self.op("arith.floordivsi", &sides)
            } else {
                let multiple = self.op("arith.muli", &[self.op("arith.floordivsi", &sides), sides[1]]);
                self.op("arith.subi", &[sides[0], multiple])
            }
        }
    }

    fn replace_with(self, value: Value) {
        // SAFETY: the op has one result, and no uses once they are replaced. Callers do not touch it again.
        unsafe {
            mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(self.0.to_raw(), 0), value.to_raw());
            mlirOperationDestroy(self.0.to_raw());
        }
    }
}

fn named<'c, 'm>(module: &'m Module<'c>, wanted: &str) -> impl Iterator<Item = OperationRef<'c, 'm>> {
    ops(module).into_iter().filter(move |(name, _)| name == wanted).map(|(_, op)| op)
}

/// Lends out the context of `op`. The reference points into the handle, whatever its lifetime says, so it must not
/// outlive `act`.
pub(super) fn with_context<'c, R>(op: OperationRef<'c, '_>, act: impl FnOnce(&'c Context) -> R) -> R {
    let handle = op.context();
    // SAFETY: the handle is alive throughout, and no caller keeps the reference.
    act(unsafe { handle.to_ref() })
}

fn string(op: OperationRef, key: &str) -> Option<String> {
    let attribute = op.attribute(key).ok().filter(|attribute| attribute.is_string())?;
    // SAFETY: the attribute is a string, whose bytes the context owns. They need not be UTF-8, as melior assumes.
    let bytes = unsafe {
        let text = mlirStringAttrGetValue(attribute.to_raw());
        if text.length == 0 { &[] } else { std::slice::from_raw_parts(text.data.cast(), text.length) }
    };
    Some(String::from_utf8_lossy(bytes).into_owned())
}

fn mutable<'c, 'm>(op: OperationRef<'c, 'm>) -> OperationRefMut<'c, 'm> {
    // SAFETY: an `OperationRef` is a handle, not a borrow of the op's memory, and one thread owns the module.
    unsafe { OperationRefMut::from_raw(op.to_raw()) }
}

/// Sets the string attribute `key` of `op`.
pub(crate) fn set_string(op: OperationRef, key: &str, value: &str) {
    mutable(op).set_attribute(key, with_context(op, |context| StringAttribute::new(context, value)).into());
}
