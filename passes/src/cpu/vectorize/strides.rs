//! How each value in a loop changes from one iteration to the next.

use rustc_hash::FxHashMap;
use tegula_dialects::{arith, llvm};
use tegula_ir::{Ir, Op, Value, sign_extend};

/// The change in a value between neighbouring iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stride {
    /// None.
    Uniform,
    /// This constant, modulo the value's width; in bytes, for a pointer.
    Linear(i64),
    /// This constant, unless a 32-bit value that it was widened from wraps in between. That would put neighbouring
    /// elements 2^32 apart, which no buffer allows, so it is as good as `Linear` for an address, and only for that.
    Widened(i64),
    /// Anything.
    Varying,
}

use Stride::{Linear, Uniform, Varying, Widened};

impl Stride {
    /// The constant change in an address.
    pub(super) fn step(self) -> Option<i64> {
        match self {
            Uniform => Some(0),
            Linear(step) | Widened(step) => Some(step),
            Varying => None,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other, self.step().zip(other.step()).and_then(|(a, b)| a.checked_add(b))) {
            (.., None) => Varying,
            (Widened(_), _, Some(step)) | (_, Widened(_), Some(step)) => Widened(step),
            (.., Some(step)) => Linear(step),
        }
    }

    fn times(self, factor: Option<i64>) -> Self {
        match (self, self.step().zip(factor).and_then(|(step, factor)| step.checked_mul(factor))) {
            (Widened(_), Some(step)) => Widened(step),
            (_, Some(step)) => Linear(step),
            (_, None) => Varying,
        }
    }
}

/// The strides of a loop's values. One that is defined outside it is uniform.
pub(super) struct Strides(FxHashMap<Value, Stride>);

impl Strides {
    /// Analyses the loop `holder`, whose index goes up by `step`.
    pub(super) fn new(ir: &Ir, holder: Op, step: i64) -> Self {
        let arguments =
            |op| ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).flat_map(|&block| ir.arguments(block));
        let mut strides = Self(arguments(holder).take(1).map(|&index| (index, Linear(step))).collect());
        // An inner loop runs in step in all lanes, so its index is uniform. What any loop carries is not.
        let carried = ir.walk(holder).chain([holder]).flat_map(|op| arguments(op).skip(1));
        strides.0.extend(carried.map(|&value| (value, Varying)));
        for op in ir.walk(holder) {
            // What a branch yields comes later in the walk, so the results of one are taken to vary.
            let is_uniform = ir.regions(op).is_empty() && ir.operands(op).iter().all(|&x| strides.of(x) == Uniform);
            if !is_uniform {
                let ends = ir.operands(op).first().zip(ir.operands(op).last());
                let stride = ends
                    .and_then(|(&first, &last)| transfer(ir, op, strides.of(first), strides.of(last)))
                    .unwrap_or(Varying);
                strides.0.extend(ir.results(op).map(|result| (result, stride)));
            }
        }
        strides
    }

    pub(super) fn of(&self, value: Value) -> Stride {
        self.0.get(&value).copied().unwrap_or(Uniform)
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.of(value) == Uniform
    }
}

/// The stride of what `op` gives, from those of its first and last operands.
pub(super) fn transfer(ir: &Ir, op: Op, left: Stride, right: Stride) -> Option<Stride> {
    let (&first, &last) = (ir.operands(op).first()?, ir.operands(op).last()?);
    let width = ir.ty(ir.results(op).next()?).width()?;
    let stride = if ir.is::<arith::AddI>(op) {
        left.plus(right)
    } else if ir.is::<arith::SubI>(op) {
        left.plus(right.times(Some(-1)))
    } else if ir.is::<arith::MulI>(op) {
        if right == Uniform { left.times(ir.constant_int(last)) } else { right.times(ir.constant_int(first)) }
    } else if ir.is::<arith::ShLI>(op) {
        left.times(ir.constant_int(last).filter(|bits| (0..31).contains(bits)).map(|bits| 1 << bits))
    } else if let Some(address) = ir.get::<llvm::GetElementPtr>(op) {
        left.plus(widen(right, ir.ty(last).width()?, width).times(address.element.bytes().map(|bytes| bytes as i64)))
    } else if ir.is::<arith::IndexCast>(op) || ir.is::<arith::ExtSI>(op) || ir.is::<arith::TruncI>(op) {
        widen(left, ir.ty(first).width()?, width)
    } else {
        Varying
    };
    stride.step().filter(|&step| step == sign_extend(step as u64, width)).map(|_| stride)
}

fn widen(stride: Stride, from: u32, to: u32) -> Stride {
    match stride {
        Linear(step) | Widened(step) if from < to => {
            if from >= 32 {
                Widened(step)
            } else {
                Varying
            }
        }
        _ => stride,
    }
}
