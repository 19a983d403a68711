//! Leaves few kinds of op to differentiate. Fields are inlined, and ops on whole tensors become definitions, apart from
//! a reshape, whose adjoint is a reshape. Sizes that must agree are asserted to, which saves guards later.

use tegula_dialects::arith::{AtomicKind, Build as _, Constant, IntPredicate};
use tegula_dialects::graph::{Broadcast, Define, Dim, Matmul, Read, Sum, Transpose};
use tegula_dialects::{cf, math};
use tegula_ir::{Attr, Builder, DYNAMIC, Ir, Mapping, Op, Point, Result, Traits, Value};

use crate::nest::{is_fixed, path, top};
use crate::sizes::{Size, define_all, plus, read, reduce, shape};
use crate::subscripts::places;

/// How many ops a function may grow to. A chain of stencils is exponential once it is inlined.
const MOST_OPS: usize = 1 << 16;

pub(crate) fn expand(ir: &mut Ir) -> Result {
    inline_fields(ir)?;
    for op in ir.ops(top(ir)).collect::<Vec<_>>() {
        expand_whole(&mut Builder::before(ir, op), op);
    }
    for op in ir.all_ops() {
        let b = &mut Builder::before(ir, op);
        if let Some(Dim { source, axis }) = b.get(op) {
            let size = shape(b, source)[axis].value(b);
            b.replace(op, &[size]);
        } else if let Some(math::SinCos { operand, fastmath }) = b.get(op) {
            let both = [b.value(math::Sin { operand, fastmath }), b.value(math::Cos { operand, fastmath })];
            b.replace(op, &both);
        }
    }
    lift_integers(ir);
    Ok(())
}

fn inline_fields(ir: &mut Ir) -> Result {
    for op in ir.all::<Define>() {
        let Some(field) = ir.get::<Define>(op).filter(|define| define.shape().is_none()) else { continue };
        for (position, result) in ir.results(op).enumerate() {
            for user in ir.users(result).collect::<Vec<_>>() {
                if ir.op_capacity() > MOST_OPS {
                    let error = ir.error(op, "this field cannot be differentiated, since it is too large once inlined");
                    return Err(error.help("give it sizes"));
                }
                let b = &mut Builder::before(ir, user);
                let read: Read = b.get(user).expect("a field is only read");
                let index = places(b, &read);
                let element = b.clone_body(field.body, &index, &mut Mapping::default())[position];
                b.replace(user, &[element]);
            }
        }
        ir.erase(op);
    }
    Ok(())
}

/// Moves integers that no loop changes to the top level, so that a size which is computed from them is
/// seen to be fixed. Floats stay under the `select` that may guard them.
fn lift_integers(ir: &mut Ir) {
    for op in ir.all_ops() {
        let gives_integer = ir.results(op).len() == 1 && ir.ty(ir.result(op)).is_int_or_index();
        let is_ready = ir.regions(op).is_empty() && ir.operands(op).iter().all(|&operand| is_fixed(ir, operand));
        let is_safe = || ir.is_speculatable(op) || divides_by_number(ir, op);
        if let Some(&stage) = path(ir, op).first().filter(|_| gives_integer && is_ready && is_safe()) {
            ir.move_op(op, Point::Before(stage));
        }
    }
}

fn divides_by_number(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::Elementwise) && matches!(ir.operands(op), &[_, divisor] if ir.constant_int(divisor) > Some(0))
}

fn expand_whole(b: &mut Builder, op: Op) {
    let Some(ty) = b.results(op).next().map(|result| b.ty(result)).filter(|ty| ty.is_tensor()) else { return };
    if let Some(bits) = b.get::<Constant>(op).and_then(|it| it.value.as_bits()).filter(|_| ty.element_count().is_some())
    {
        let value = Attr::bits(ty.element(), bits);
        replace(b, op, &Size::list(ty.shape(), &[]), |b, _| vec![b.value(Constant { value })]);
    } else if let Some(whole) = b.get(op) {
        broadcast(b, op, &whole);
    } else if let Some(whole) = b.get(op) {
        transpose(b, op, &whole);
    } else if let Some(whole) = b.get(op) {
        matmul(b, op, &whole);
    } else if let Some(whole) = b.get(op) {
        sum(b, op, &whole);
    } else if b.has(op, Traits::Elementwise) && b.regions(op).is_empty() {
        elementwise(b, op);
    }
}

/// Replaces `op` with a definition of the same type.
fn replace(b: &mut Builder, op: Op, sizes: &[Size], body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) {
    let stated = b.result_types(op)[0].shape().iter().zip(sizes);
    let sizes: Vec<Size> =
        stated.map(|(&stated, &size)| if stated == DYNAMIC { size } else { Size::Static(stated) }).collect();
    let results = define_all(b, &sizes, body);
    b.replace(op, &results);
}

fn assert_equal(b: &mut Builder, first: &[Size], second: &[Size]) {
    for (first, second) in first.iter().zip(second) {
        let (first, second) = (first.value(b), second.value(b));
        let condition = b.cmpi(IntPredicate::Eq, first, second);
        b.build(cf::Assert { condition, message: "the sizes differ".into() });
    }
}

/// The items that are not at these axes.
fn without<T: Copy>(items: &[T], axes: &[usize]) -> Vec<T> {
    (0..items.len()).filter(|axis| !axes.contains(axis)).map(|axis| items[axis]).collect()
}

/// `items` with `more` put in at these axes.
fn with<T: Copy>(items: &[T], axes: &[usize], more: &[T]) -> Vec<T> {
    let mut all = items.to_vec();
    axes.iter().zip(more).for_each(|(&axis, &item)| all.insert(axis, item));
    all
}

fn elementwise(b: &mut Builder, op: Op) {
    let tensors: Vec<Value> = b.operands(op).iter().copied().filter(|&operand| b.ty(operand).is_tensor()).collect();
    let shapes: Vec<Vec<Size>> = tensors.iter().map(|&tensor| shape(b, tensor)).collect();
    let Some((first, others)) = shapes.split_first() else { return };
    others.iter().for_each(|other| assert_equal(b, first, other));
    replace(b, op, first, |b, index| {
        let mut elements = Mapping::default();
        tensors.iter().for_each(|&tensor| elements.insert(tensor, read(b, tensor, index)));
        let scalar = b.clone_op(op, &mut elements);
        for result in b.results(scalar) {
            let element = b.ty(result).element();
            b.set_type(result, element);
        }
        b.results(scalar).to_vec()
    });
}

fn broadcast(b: &mut Builder, op: Op, Broadcast { source, sizes, axes, result }: &Broadcast) {
    let is_tensor = b.ty(*source).is_tensor();
    let old = if is_tensor { shape(b, *source) } else { Vec::new() };
    let new = Size::list(&axes.iter().map(|&axis| result.shape()[axis]).collect::<Vec<_>>(), sizes);
    replace(b, op, &with(&old, axes, &new), |b, index| {
        vec![if is_tensor { read(b, *source, &without(index, axes)) } else { *source }]
    });
}

fn transpose(b: &mut Builder, op: Op, Transpose { source, order, .. }: &Transpose) {
    let sizes = shape(b, *source);
    replace(b, op, &order.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>(), |b, index| {
        let mut there = index.to_vec();
        order.iter().zip(index).for_each(|(&axis, &place)| there[axis] = place);
        vec![read(b, *source, &there)]
    });
}

fn matmul(b: &mut Builder, op: Op, &Matmul { lhs, rhs, result, .. }: &Matmul) {
    let (left, right) = (shape(b, lhs), shape(b, rhs));
    let (row, column) = (left.len() - 2, left.len() - 1);
    assert_equal(b, &without(&left, &[row]), &right[..column]);
    let times = if result.element().is_float() { AtomicKind::MulF } else { AtomicKind::MulI };
    replace(b, op, &[&left[..column], &right[column..]].concat(), |b, index| {
        vec![reduce(b, plus, &left[column..], |b, step| {
            let first = read(b, lhs, &[&index[..column], step].concat());
            let second = read(b, rhs, &[&index[..row], step, &index[column..]].concat());
            times.combine(b, first, second)
        })]
    });
}

fn sum(b: &mut Builder, op: Op, Sum { source, axes, .. }: &Sum) {
    let sizes = shape(b, *source);
    let summed: Vec<Size> = axes.iter().map(|&axis| sizes[axis]).collect();
    replace(b, op, &without(&sizes, axes), |b, index| {
        vec![reduce(b, plus, &summed, |b, places| read(b, *source, &with(index, axes, places)))]
    });
}
