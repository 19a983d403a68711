//! Making masks, and running an op under one.

use tegula_ir::constraint::{INDEX, bool_like};
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Builder, Point, Traits, bail, ensure, op};
use tegula_ir::{Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer, Region, Result, Syntax, Type, Value, Verify};

use super::shape::{Axis, MASK, axes, lanes, unravel, vector_of};
use super::{Contract, Gather, MultiReduction, OuterProduct, Reduction, TransferRead, TransferWrite};

/// The mask that is set where the index along each axis is below that axis's bound.
///
/// ```mlir
/// %mask = vector.create_mask %remaining : vector<8xi1>
/// ```
#[op("vector.create_mask", Pure)]
#[syntax("$bounds attr-dict `:` type($result)")]
pub struct CreateMask {
    #[ty(INDEX)]
    pub bounds: Vec<Value>,
    #[result]
    #[ty(MASK)]
    pub result: Type,
}

impl Verify for CreateMask {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let (given, wanted) = (self.bounds.len(), self.result.rank().max(1));
        ensure!(given == wanted, "has {given} bounds, but {} needs {wanted}", self.result);
        Ok(())
    }
}

/// The mask of type `ty` that is set below the bounds.
fn corner(bounds: &[i64], ty: Type) -> Datum {
    let shape = if ty.rank() == 0 { &[1] } else { ty.shape() };
    let is_set = |position| unravel(position, shape).iter().zip(bounds).all(|(index, bound)| index < bound);
    (0..lanes(shape)).map(|position| u64::from(is_set(position)).into()).collect()
}

impl Eval for CreateMask {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(match env.indices(&self.bounds, "a bound") {
            Ok(bounds) => corner(&bounds, self.result),
            Err(_) => Datum::splat(self.result, Scalar::POISON)?,
        }
        .into())
    }
}

/// A `vector.create_mask` whose bounds are numbers. A scalable axis is set nowhere, or else everywhere.
///
/// ```mlir
/// %mask = vector.constant_mask [3, 2] : vector<4x3xi1>
/// ```
#[op("vector.constant_mask", Pure)]
#[syntax("$bounds attr-dict `:` type($result)")]
pub struct ConstantMask {
    #[attr("mask_dim_sizes")]
    pub bounds: Vec<i64>,
    #[result]
    #[ty(MASK)]
    pub result: Type,
}

impl Verify for ConstantMask {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let (given, wanted) = (self.bounds.len(), self.result.rank().max(1));
        ensure!(given == wanted, "has {given} bounds, but {} needs {wanted}", self.result);
        for (&bound, axis) in self.bounds.iter().zip(axes(self.result).into_iter().chain([Axis::UNIT])) {
            ensure!(
                (0..=axis.size).contains(&bound),
                "has the bound {bound}, which is out of range for {}",
                self.result
            );
            ensure!(!axis.is_scalable || bound == 0 || bound == axis.size, "must set all of a scalable axis, or none");
        }
        let zeros = self.bounds.iter().filter(|&&bound| bound == 0).count();
        ensure!(zeros == 0 || zeros == given, "has a bound of 0, so all of its bounds must be 0");
        Ok(())
    }
}

impl Eval for ConstantMask {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(corner(&self.bounds, self.result).into())
    }
}

/// Runs one op on just the lanes, or the iterations, where the mask is set. The other lanes of its result come from
/// `passthru`, if there is one.
///
/// ```mlir
/// %sum = vector.mask %mask { vector.reduction <add>, %v : vector<8xi32> into i32 } : vector<8xi1> -> i32
/// ```
#[op("vector.mask", RecursiveEffects, SingleBlock, Qualifier)]
pub struct Mask {
    #[ty(MASK)]
    pub mask: Value,
    pub passthru: Option<Value>,
    pub body: Region,
    #[result]
    pub results: Vec<Type>,
}

/// Ends a `vector.mask`, and gives its results.
///
/// ```mlir
/// vector.yield %sum : f32
/// ```
#[op("vector.yield", Pure, Terminator)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct Yield {
    pub operands: Vec<Value>,
}

impl Mask {
    /// The op under the mask, unless the body only yields.
    pub fn masked(&self, ir: &Ir) -> Option<Op> {
        ir.first_op(ir.entry(self.body)).filter(|&op| !ir.is::<Yield>(op))
    }
}

pub(super) fn is_masked(ir: &Ir, op: Op) -> bool {
    ir.parent_op(op).is_some_and(|parent| ir.is::<Mask>(parent))
}

/// The type of the mask that an op can run under.
fn wanted_mask(ir: &Ir, op: Op) -> Option<Type> {
    if let Some(contract) = ir.get::<Contract>(op) {
        Some(vector_of(&contract.nest(ir).ok()?.0, Type::I1))
    } else if let Some(read) = ir.get::<TransferRead>(op) {
        read.transfer().mask_type()
    } else if let Some(write) = ir.get::<TransferWrite>(op) {
        write.transfer(ir).mask_type()
    } else if ir.is::<Reduction>(op) || ir.is::<MultiReduction>(op) {
        bool_like(ir.ty(ir.operands(op)[0]))
    } else if ir.is::<OuterProduct>(op) || ir.is::<Gather>(op) {
        bool_like(ir.ty(ir.result(op)))
    } else {
        None
    }
}

impl Syntax for Mask {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let mask = parser.operand()?;
        let passthru = if parser.eat(",") { Some(parser.operand()?) } else { None };
        let body = parser.region(&[])?;
        let ir = parser.ir();
        match ir.blocks(body).last().and_then(|&block| Some((block, ir.last_op(block)?))) {
            Some((block, last)) if !ir.has(last, Traits::Terminator) => {
                let (operands, location) = (ir.results(last).collect(), ir.location(last).clone());
                Builder::new(ir, Point::End(block), location).build(Yield { operands });
            }
            _ => parser.ensure_terminator(body, Yield { operands: Vec::new() }),
        }
        parser.attr_dict()?;
        let (ty, results) = (parser.colon_type()?, parser.arrow_types()?);
        ensure!(passthru.is_none() || !results.is_empty(), "expected a result for the passthru");
        let passthru = passthru.map(|name| parser.resolve(name, results[0])).transpose()?;
        Ok(Self { mask: parser.resolve(mask, ty)?, passthru, body, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let ir = printer.ir();
        let first = self.masked(ir).unwrap_or_else(|| ir.terminator(ir.entry(self.body)));
        printer.text(" ").values(ir.operands(op)).text(" { ").op_without_results(first).text(" }");
        printer.attr_dict(op, &[]).text(" : ").type_of(self.mask);
        printer.arrow_types(&self.results);
    }
}

impl Verify for Mask {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let &[block] = ir.blocks(self.body) else { bail!("needs a body of one block") };
        ensure!(ir.arguments(block).is_empty() && ir.ops(block).count() <= 2, "can mask only one op");
        let Some(end) = ir.last_op(block).and_then(|op| ir.get::<Yield>(op)) else {
            bail!("must end its body with `vector.yield`")
        };
        ensure!(ir.types(&end.operands) == self.results, "must yield the types of its results");
        if let Some(passthru) = self.passthru.map(|value| ir.ty(value)) {
            ensure!(self.results == [passthru], "has a passthru, so it needs one result of type {passthru}");
        }
        let Some(masked) = self.masked(ir) else { return Ok(()) };
        ensure!(ir.results(masked).eq(end.operands), "must yield the results of the op that it masks");
        if ir.info(masked).is_registered() {
            let Some(wanted) = wanted_mask(ir, masked) else { bail!("cannot mask this `{}`", ir.name(masked)) };
            ensure!(ir.ty(self.mask) == wanted, "needs a mask of type {wanted}, not {}", ir.ty(self.mask));
        }
        Ok(())
    }
}

/// What a running `vector.mask` hands to its op.
#[derive(Default)]
pub(super) struct Enabled {
    bits: Option<Vec<bool>>,
    passthru: Option<Datum>,
}

impl Enabled {
    /// The lanes that the running op is to work on. Away from its mask, as when it is being folded, it cannot run.
    pub fn of(env: &mut Env) -> Result<Self> {
        if !is_masked(env.ir, env.op()) {
            return Ok(Self::default());
        }
        let enabled = std::mem::take(env.machine.state::<Self>());
        ensure!(enabled.bits.is_some(), "a masked op cannot be run without its mask");
        Ok(enabled)
    }

    pub fn has(&self, lane: usize) -> bool {
        self.bits.as_ref().is_none_or(|bits| bits[lane])
    }

    pub fn passthru(&self, lane: usize) -> Option<Scalar> {
        self.passthru.as_ref().map(|datum| datum.lane(lane))
    }
}

/// The lanes of a mask at run time.
pub(super) fn bits(env: &Env, mask: Value) -> Result<Vec<bool>> {
    env.get(mask).lanes().iter().map(|bit| Ok(bit.defined("a mask")? != 0)).collect()
}

impl Eval for Mask {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (bits, passthru) = (bits(env, self.mask)?, self.passthru.map(|value| env.get(value).clone()));
        match (self.masked(env.ir), passthru) {
            (Some(op), passthru) => {
                ensure!(env.ir.info(op).is_registered(), "`{}` cannot be run under a mask", env.ir.name(op));
                *env.machine.state() = Enabled { bits: Some(bits), passthru };
            }
            (None, Some(passthru)) => {
                ensure!(passthru.lanes().len() == bits.len(), "a passthru unlike its mask cannot be run");
                let yielded = env.get(env.ir.yielded(self.body)[0]);
                let pick = |lane| if bits[lane] { yielded.lane(lane) } else { passthru.lane(lane) };
                return Ok(super::datum(self.results[0], (0..bits.len()).map(pick)).into());
            }
            (None, None) => {}
        }
        Ok(Flow::Next(env.run(self.body, &[])?.values))
    }
}
