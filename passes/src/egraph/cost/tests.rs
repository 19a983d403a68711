//! What the models must agree on, and where they must differ.

use tegula_dialects::{arith, math, tile};
use tegula_ir::constraint::INT_LIKE;
use tegula_ir::{AttrValue, Name, OpDef, Type, Value, op};

use super::{CostModel, Operation, Target, attach_cost};

const TARGETS: [Target; 3] = [Target::Generic, Target::Cpu, Target::Gpu];

fn cost<T: OpDef>(target: Target, operands: &[Type], result: Type) -> u64 {
    target.cost(&Operation::new(T::INFO, &[], operands, &[result]))
}

fn dot(target: Target, [m, n, k]: [i64; 3], element: Type, precision: tile::Precision) -> u64 {
    let operands = [Type::tensor(&[m, k], element), Type::tensor(&[k, n], element), Type::tensor(&[m, n], Type::F32)];
    let attrs = [(Name::new("precision"), precision.to_attr())];
    target.cost(&Operation::new(tile::Dot::INFO, &attrs, &operands, &operands[2..]))
}

#[test]
fn sorts_of_work_have_one_order_on_every_target() {
    let [square, column, line] = [&[64, 64][..], &[64, 1], &[4096]].map(|shape| Type::tensor(shape, Type::F32));
    for target in TARGETS {
        let rising = [
            cost::<arith::Constant>(target, &[], square),
            cost::<tile::Broadcast>(target, &[column], square),
            cost::<arith::AddF>(target, &[Type::F32; 2], Type::F32),
            cost::<arith::AddF>(target, &[column; 2], column),
            cost::<arith::AddF>(target, &[square; 2], square),
            cost::<arith::MulF>(target, &[square; 2], square),
            cost::<tile::Reshape>(target, &[square], line),
            cost::<arith::DivF>(target, &[square; 2], square),
            cost::<math::Exp>(target, &[square], square),
            dot(target, [64; 3], Type::F32, tile::Precision::Ieee),
        ];
        assert!(rising.is_sorted_by(|less, more| less < more), "{target:?}: {rising:?}");
        assert_eq!(cost::<tile::Reshape>(target, &[line], Type::tensor(&[4096, 1], Type::F32)), rising[1]);
    }
}

#[test]
fn a_dot_knows_vectors_and_tensor_cores() {
    let (ieee, tf32) = (tile::Precision::Ieee, tile::Precision::Tf32);
    let large = |target, element, precision| dot(target, [256; 3], element, precision);
    assert!(large(Target::Gpu, Type::F16, ieee) < large(Target::Gpu, Type::F32, tf32));
    assert!(large(Target::Gpu, Type::F32, tf32) * 4 < large(Target::Gpu, Type::F32, ieee));
    assert_eq!(large(Target::Cpu, Type::F32, tf32), large(Target::Cpu, Type::F32, ieee));
    // One column fills an eighth of a vector, and one row wastes nothing.
    assert!(dot(Target::Cpu, [1, 256, 256], Type::F32, ieee) * 2 < dot(Target::Cpu, [256, 1, 256], Type::F32, ieee));
}

#[test]
fn sizes_that_are_huge_or_unknown_have_a_cost() {
    for (target, size) in TARGETS.into_iter().flat_map(|target| [(target, i64::MAX), (target, tegula_ir::DYNAMIC)]) {
        assert!(dot(target, [size; 3], Type::F16, tile::Precision::Ieee) > target.addition(Type::F32));
    }
}

/// An op of an outside dialect.
#[op("outside.hash", Pure, Elementwise, result = operand)]
struct Hash {
    #[ty(INT_LIKE)]
    operand: Value,
}

#[test]
fn an_outside_op_can_attach_its_cost() {
    let ty = Type::tensor(&[1024], Type::I32);
    assert!(cost::<Hash>(Target::Cpu, &[ty], ty) < 3 * Target::Cpu.addition(ty));
    attach_cost::<Hash>(|op, target| 40 * target.addition(op.results[0]));
    assert_eq!(TARGETS.map(|target| cost::<Hash>(target, &[ty], ty)), TARGETS.map(|target| 40 * target.addition(ty)));
}
