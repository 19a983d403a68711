//! Atomic updates and fences.

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::{Data, Datum, Scalar};
use tegula_ir::{Builder, Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify};
use tegula_ir::{ensure, enum_attr, op, sign_extend, truncate};

use super::device::{AccessKind, record};
use super::effects;
use super::memory::{ANYWHERE, aligned};
use super::types::{POINTER, STRUCT_TYPE, structure};

enum_attr! {
    /// How an atomic access orders the accesses around it.
    pub enum Ordering: "i64" {
        Monotonic "monotonic" = 2,
        Acquire "acquire" = 4,
        Release "release" = 5,
        AcquireRelease "acq_rel" = 6,
        SequentiallyConsistent "seq_cst" = 7,
    }
}

enum_attr! {
    /// What an [`AtomicRmw`] does with the old value and its operand.
    pub enum AtomicOp: "i64" {
        Exchange "xchg" = 0,
        Add "add" = 1,
        And "_and" = 3,
        Or "_or" = 5,
        Xor "_xor" = 6,
        MaxS "max" = 7,
        MinS "min" = 8,
        MaxU "umax" = 9,
        MinU "umin" = 10,
        AddF "fadd" = 11,
    }
}

const WORD: Constraint = Constraint::new("a number of 8, 16, 32 or 64 bits", |ty| {
    (ty.is_int() || ty.is_float()) && matches!(ty.width(), Some(8 | 16 | 32 | 64))
});

/// Updates a value in memory in one step, and gives the old one.
///
/// ```mlir
/// %old = llvm.atomicrmw add %address, %one syncscope("device") monotonic : !llvm.ptr, i32
/// ```
#[op("llvm.atomicrmw", result = value)]
#[syntax(
    "$kind $address `,` $value (`syncscope` `(` $syncscope^ `)`)? $ordering attr-dict `:` type($address) `,` type($value)"
)]
pub struct AtomicRmw {
    #[attr("bin_op")]
    pub kind: AtomicOp,
    #[ty(POINTER)]
    pub address: Value,
    #[ty(WORD)]
    pub value: Value,
    pub ordering: Ordering,
    pub syncscope: Option<String>,
}

impl Verify for AtomicRmw {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = ir.ty(self.value);
        ensure!(self.kind == AtomicOp::Exchange || ty.is_float() == (self.kind == AtomicOp::AddF), "does not fit {ty}");
        Ok(())
    }
}

impl Eval for AtomicRmw {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, operand) = (env.ir.ty(self.value), env.scalar(self.value).defined("an atomic operand")?);
        let width = ty.width().unwrap_or(64);
        let signed = |bits: &u64| sign_extend(*bits, width);
        let combine = |old: u64| match self.kind {
            AtomicOp::Exchange => operand,
            AtomicOp::Add => truncate(old.wrapping_add(operand), width),
            AtomicOp::And => old & operand,
            AtomicOp::Or => old | operand,
            AtomicOp::Xor => old ^ operand,
            AtomicOp::MaxS => std::cmp::max_by_key(old, operand, signed),
            AtomicOp::MinS => std::cmp::min_by_key(old, operand, signed),
            AtomicOp::MaxU => old.max(operand),
            AtomicOp::MinU => old.min(operand),
            AtomicOp::AddF => ty.float_kind().map_or(0, |kind| kind.encode(kind.decode(old) + kind.decode(operand))),
        };
        Ok(update(env, self.address, ty, combine)?.into())
    }
}

effects!(AtomicRmw, |_| ANYWHERE);

/// Replaces an integer in memory if it is the expected one. It gives the old value, and whether it was.
///
/// ```mlir
/// %pair = llvm.cmpxchg %address, %expected, %new acq_rel acquire : !llvm.ptr, i32
/// ```
#[op("llvm.cmpxchg", result = with_flag(value))]
#[syntax(
    "$address `,` $expected `,` $value (`syncscope` `(` $syncscope^ `)`)? $success_ordering $failure_ordering attr-dict \
     `:` type($address) `,` type($value)"
)]
pub struct CmpXchg {
    #[ty(POINTER)]
    pub address: Value,
    #[ty(same_as(value))]
    pub expected: Value,
    #[ty(WORD)]
    pub value: Value,
    pub success_ordering: Ordering,
    pub failure_ordering: Ordering,
    pub syncscope: Option<String>,
}

impl CmpXchg {
    /// An exchange with `ordering`, and as much of it as a failed exchange can have.
    pub fn new(address: Value, expected: Value, value: Value, ordering: Ordering, syncscope: Option<String>) -> Self {
        let failure_ordering = match ordering {
            Ordering::Release => Ordering::Monotonic,
            Ordering::AcquireRelease => Ordering::Acquire,
            other => other,
        };
        Self { address, expected, value, success_ordering: ordering, failure_ordering, syncscope }
    }
}

fn with_flag(ty: Type) -> Option<Type> {
    ty.is_int().then(|| structure(&[ty, Type::I1]))
}

impl Eval for CmpXchg {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let [expected, new] = [self.expected, self.value].map(|value| env.scalar(value).defined("an atomic operand"));
        let (expected, new, ty) = (expected?, new?, env.ir.ty(self.value));
        let old = update(env, self.address, ty, |old| if old == expected { new } else { old })?;
        let matched = Scalar::from(old.bits().map(|old| u64::from(old == expected)));
        Ok(Datum::other(Data::from_iter([old.into(), matched.into()])).into())
    }
}

effects!(CmpXchg, |_| ANYWHERE);

fn update(env: &mut Env, pointer: Value, ty: Type, new: impl FnOnce(u64) -> u64) -> Result<Scalar> {
    let address = aligned(env.scalar(pointer), ty.bytes().map(|bytes| bytes as i64))?;
    let old = env.machine.memory.load(address, ty)?;
    env.machine.memory.store(address, ty, old.bits().map(new).into())?;
    record(env, pointer, address, ty, AccessKind::Atomic);
    Ok(old)
}

/// One field of a struct.
///
/// ```mlir
/// %old = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>
/// ```
#[op("llvm.extractvalue", Pure)]
pub struct ExtractValue {
    pub container: Value,
    pub position: Vec<usize>,
    #[result]
    pub result: Type,
}

impl ExtractValue {
    /// Takes the field at `position`, which the struct must have.
    pub fn new(ir: &Ir, container: Value, position: usize) -> Self {
        let result = field(ir.ty(container), &[position]).expect("the struct has the field");
        Self { container, position: vec![position], result }
    }
}

/// Extracts every field of a struct.
pub fn fields(b: &mut Builder, container: Value) -> Vec<Value> {
    let count = b.ty(container).parameters(&STRUCT_TYPE).map_or(0, <[_]>::len);
    (0..count).map(|position| b.value(ExtractValue::new(b, container, position))).collect()
}

fn field(ty: Type, position: &[usize]) -> Option<Type> {
    let &[position] = position else { return None };
    ty.parameters(&STRUCT_TYPE)?.get(position)?.as_type()
}

impl Syntax for ExtractValue {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (container, position) = (parser.operand()?, parser.delimited("[", "]", |parser| parser.integer())?);
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        let result = field(ty, &position).ok_or_else(|| parser.error(format!("{ty} has no field {position:?}")))?;
        Ok(Self { container: parser.resolve(container, ty)?, position, result })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.container).text(&format!("{:?}", self.position));
        printer.attr_dict(op, &["position"]).text(" : ").type_of(self.container);
    }
}

impl Verify for ExtractValue {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(field(ir.ty(self.container), &self.position) == Some(self.result), "must give one field of a struct");
        Ok(())
    }
}

impl Eval for ExtractValue {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.other::<Data>(self.container)?[self.position[0]].clone().into())
    }
}

/// Orders the accesses before it against those after it.
///
/// ```mlir
/// llvm.fence syncscope("device") acq_rel
/// ```
#[op("llvm.fence")]
#[syntax("(`syncscope` `(` $syncscope^ `)`)? $ordering attr-dict")]
pub struct Fence {
    pub ordering: Ordering,
    pub syncscope: Option<String>,
}

impl Eval for Fence {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}

effects!(Fence, |_| ANYWHERE);
