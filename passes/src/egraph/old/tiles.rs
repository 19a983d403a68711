//! Tile algebra. Each rule leaves fewer elements to compute or to move, so none needs the e-graph's search.

use tegula_dialects::arith::{AddF, AddI, Constant, FastMath};
use tegula_dialects::tile::{Broadcast, Dot, Reshape, Splat, Transpose};
use tegula_ir::{Attr, Builder, Ir, Match, Op, Pattern, Rewrite, Traits, Type, TypeKind, Value, patterns};

pub(super) fn patterns() -> Vec<Pattern<'static>> {
    let mut all = patterns![cancel_transposes, cancel_reshapes, add_floats_in_dot, add_integers_in_dot];
    all.extend([Pattern::any(sink_splats), Pattern::any(sink_broadcasts)]);
    all
}

/// Whether the op works on each element of tiles that no back end has laid out yet.
fn is_elementwise(ir: &Ir, op: Op) -> bool {
    let is_tile = |ty: Type| matches!(ty.kind(), TypeKind::Tensor { encoding: None, .. });
    ir.has(op, Traits::Elementwise.with(Traits::NoEffects))
        && (ir.results(op).len(), ir.regions(op).len()) == (1, 0)
        && is_tile(ir.ty(ir.result(op)))
}

/// An operand of an elementwise op, in a form that can be given another shape.
enum Operand {
    /// A scalar, or a tile that has that shape already.
    Ready(Value),
    Splat(Value),
    Constant(Type, u64),
}

/// The operands of an elementwise op, if each is uniform or has a `source` in the new shape.
fn operands(ir: &Ir, op: Op, source: impl Fn(Value) -> Option<Value>) -> Option<Vec<Operand>> {
    let operand = |&value: &Value| match (ir.def::<Splat>(value), ir.constant(value).and_then(Attr::as_bits)) {
        _ if !ir.ty(value).is_tensor() => Some(Operand::Ready(value)),
        (Some(splat), _) => Some(Operand::Splat(splat.value)),
        (_, Some(bits)) => Some(Operand::Constant(ir.ty(value).element(), bits)),
        _ => source(value).map(Operand::Ready),
    };
    is_elementwise(ir, op).then(|| ir.operands(op).iter().map(operand).collect())?
}

/// Copies an elementwise op to another shape or, with an empty one, to scalars.
fn build_in_shape(b: &mut Builder, op: Op, operands: Vec<Operand>, shape: &[i64]) -> Value {
    let shaped = |element| if shape.is_empty() { element } else { Type::tensor(shape, element) };
    let operand = |operand| match operand {
        Operand::Splat(value) if !shape.is_empty() => b.value(Splat { value, result: shaped(b.ty(value)) }),
        Operand::Splat(value) | Operand::Ready(value) => value,
        Operand::Constant(element, bits) => b.value(Constant { value: Attr::bits(shaped(element), bits) }),
    };
    let operands = operands.into_iter().map(operand).collect();
    let mut state = b.state(op);
    (state.operands, state.results[0]) = (operands, shaped(state.results[0].element()));
    let copy = b.create(state);
    b.result(copy)
}

/// `f(splat(a), splat(b)) => splat(f(a, b))`
fn sink_splats(m: Match) -> Rewrite {
    let (op, operands) = (m.op(), operands(&m, m.op(), |_| None)?);
    m.require(operands.iter().any(|operand| matches!(operand, Operand::Splat(_))))?;
    let result = m.ty(m.result());
    m.rewrite(|b| {
        let value = build_in_shape(b, op, operands, &[]);
        b.values(Splat { value, result })
    })
}

/// `f(broadcast(a), broadcast(b)) => broadcast(f(a, b))`
fn sink_broadcasts(m: Match) -> Rewrite {
    let op = m.op();
    let source = |value| m.def::<Broadcast>(value).filter(|_| m.has_one_use(value)).map(|broadcast| broadcast.source);
    let shape = m.ty(m.operands(op).iter().find_map(|&value| source(value))?).shape();
    let operands = operands(&m, op, |value| source(value).filter(|&source| m.ty(source).shape() == shape))?;
    let result = m.ty(m.result());
    m.rewrite(|b| {
        let source = build_in_shape(b, op, operands, shape);
        b.values(Broadcast { source, result })
    })
}

/// `g(h(a)) => a` and `g(f(h(a), h(b))) => f(a, b)`, where `g` is the matched op and `undone` looks through each `h`.
fn cancel(m: Match, moved: Value, undone: impl Fn(&Ir, Value) -> Option<Value>) -> Rewrite {
    let result = m.ty(m.result());
    let source = |value| undone(&m, value).filter(|&source| m.ty(source).with_element(result.element()) == result);
    if let Some(source) = source(moved) {
        return m.replace(&[source]);
    }
    let op = m.defining_op(moved).filter(|&op| m.has_one_use(moved) && m.parent_block(op) == m.parent_block(m.op()))?;
    m.require(result == Type::tensor(result.shape(), result.element()))?;
    let operands = operands(&m, op, source)?;
    m.rewrite(|b| vec![build_in_shape(b, op, operands, result.shape())])
}

fn cancel_transposes(m: Match, outer: Transpose) -> Rewrite {
    let is_inverse = |inner: &Transpose| outer.order.iter().map(|&axis| inner.order[axis]).is_sorted();
    cancel(m, outer.source, |ir, value| ir.def(value).filter(is_inverse).map(|inner| inner.source))
}

fn cancel_reshapes(m: Match, outer: Reshape) -> Rewrite {
    cancel(m, outer.source, |ir, value| ir.def::<Reshape>(value).map(|inner| inner.source))
}

/// `dot(a, b, 0) + c => dot(a, b, c)`, unless that would repeat the product or move it into a loop.
fn add_in_dot(m: Match, [lhs, rhs]: [Value; 2], is_zero: impl Fn(&Attr) -> bool) -> Rewrite {
    let absorbing = |product, acc| {
        let dot: Dot = m.def(product)?;
        let is_local = m.has_one_use(product) && m.defining_block(product) == m.parent_block(m.op());
        (is_local && is_zero(m.constant(dot.acc)?)).then_some(Dot { acc, ..dot })
    };
    let dot = absorbing(lhs, rhs).or_else(|| absorbing(rhs, lhs))?;
    m.replace_with(dot)
}

fn add_integers_in_dot(m: Match, add: AddI) -> Rewrite {
    add_in_dot(m, [add.lhs, add.rhs], |acc| acc.as_int() == Some(0))
}

fn add_floats_in_dot(m: Match, add: AddF) -> Rewrite {
    m.require(add.fastmath.contains(FastMath::REASSOC))?;
    let is_identity = |zero: f64| zero == 0.0 && (zero.is_sign_negative() || add.fastmath.contains(FastMath::NSZ));
    add_in_dot(m, [add.lhs, add.rhs], |acc| acc.as_float().is_some_and(is_identity))
}
