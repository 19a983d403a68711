//! The `tt` ops that have a counterpart.

use tegula_dialects::tile::{self, Precision, RmwKind};
use tegula_dialects::{arith, func, llvm, math, tt, ub};
use tegula_ir::{Ir, Match, Op, Pattern, Rewrite, Type, Value, patterns};

pub(super) fn patterns() -> Vec<Pattern<'static>> {
    [control(), shapes(), arithmetic(), memory()].into_iter().flatten().collect()
}

/// The ops of other dialects that a kernel is rid of.
pub(super) fn is_placeholder_or_hint(ir: &Ir, op: Op) -> bool {
    ir.is::<ub::Poison>(op) || ir.is::<llvm::Assume>(op)
}

fn control() -> Vec<Pattern<'static>> {
    patterns![
        |m, op: tt::Return| m.replace_with(func::Return { operands: op.operands }),
        |m, op: tt::ReduceReturn| m.replace_with(tile::Yield { operands: op.operands }),
        |m, op: tt::ScanReturn| m.replace_with(tile::Yield { operands: op.operands }),
        |m, op: tt::GetProgramId| m.replace_with(tile::ProgramId { axis: op.axis as usize }),
        |m, op: tt::GetNumPrograms| m.replace_with(tile::NumPrograms { axis: op.axis as usize }),
        |m, op: tt::Assert| m.replace_with(tile::Assert { condition: op.condition, message: op.message }),
        |m, _: tt::Barrier| m.replace_with(tile::Barrier {}),
        // Launches never overlap.
        |m, _: tt::GridDependencyWait| m.erase(),
        |m, _: tt::GridDependencyLaunch| m.erase(),
        |m, _: llvm::Assume| m.erase(),
        // It stands for a variable that is not assigned yet, which Triton lets a program read.
        |m, op: ub::Poison| {
            m.require(op.result.element().width().is_some())?;
            m.rewrite(|b| vec![super::zero(b, op.result)])
        },
    ]
}

fn shapes() -> Vec<Pattern<'static>> {
    patterns![
        |m, op: tt::MakeRange| m.replace_with(tile::Range { start: op.start.into(), result: op.result }),
        |m, op: tt::Splat| m.replace_with(tile::Splat { value: op.source, result: op.result }),
        |m, op: tt::Unsplat| m.replace_with(tile::Extract { source: op.source }),
        |m, op: tt::ExpandDims| m.replace_with(tile::Reshape { source: op.source, result: op.result }),
        |m, op: tt::Reshape| m.replace_with(tile::Reshape { source: op.source, result: op.result }),
        |m, op: tt::Broadcast| m.replace_with(tile::Broadcast { source: op.source, result: op.result }),
        |m, op: tt::Join| m.replace_with(tile::Join { lhs: op.lhs, rhs: op.rhs, result: op.result }),
        |m, op: tt::Split| m.replace_with(tile::Split { source: op.source, lhs: op.lhs, rhs: op.rhs }),
        |m, tt::Trans { source, order, result }| {
            let order = order.into_iter().map(|axis| axis.try_into().ok()).collect::<Option<_>>()?;
            m.replace_with(tile::Transpose { source, order, result })
        },
        |m, tt::Gather { source, indices, axis, result }| {
            m.replace_with(tile::Gather { source, indices, axis: axis.try_into().ok()?, result })
        },
    ]
}

fn arithmetic() -> Vec<Pattern<'static>> {
    patterns![
        |m, op: tt::PreciseSqrt| m.replace_with(math::Sqrt::new(op.source)),
        |m, op: tt::PreciseDivF| m.replace_with(arith::DivF::new(op.lhs, op.rhs)),
        |m, op: tt::ApproxDivF| m.replace_with(arith::DivF {
            lhs: op.lhs,
            rhs: op.rhs,
            fastmath: arith::FastMath::AFN
        }),
        |m, tt::Dot { lhs, rhs, acc, precision }| {
            let may_round = precision == tt::InputPrecision::Tf32 && m.ty(lhs).element() == Type::F32;
            m.replace_with(tile::Dot::new(lhs, rhs, acc, if may_round { Precision::Tf32 } else { Precision::Ieee }))
        },
        |m, tt::Reduce { sources, axis, combiner, results }| {
            let axis = axis.try_into().ok()?;
            m.rewrite(|b| {
                let combiner = b.take_region(combiner);
                b.values(tile::Reduce { sources, axis, combiner, results })
            })
        },
        |m, tt::Scan { sources, axis, reverse, combiner }| {
            let axis = axis.try_into().ok()?;
            m.rewrite(|b| {
                let combiner = b.take_region(combiner);
                b.values(tile::Scan { sources, axis, reverse, combiner })
            })
        },
        |m, _: tt::DotScaled| m.refuse("microscaling formats are not supported"),
        |m, _: tt::InlineAsm| m.refuse("inline assembly is not supported, since a kernel must run on every device"),
    ]
}

fn memory() -> Vec<Pattern<'static>> {
    patterns![
        |m, op: tt::AddPtr| m.replace_with(tile::Offset { pointer: op.pointer, offset: op.offset }),
        |m, op: tt::Bitcast| reinterpret(m, op.source, op.result),
        |m, op: tt::IntToPtr| reinterpret(m, op.source, op.result),
        |m, op: tt::PtrToInt| reinterpret(m, op.source, op.result),
        |m, op: tt::Load| m
            .replace_with(tile::Load { volatile: op.volatile, ..tile::Load::new(op.pointer, op.mask, op.other) }),
        |m, op: tt::Store| m.replace_with(tile::Store::new(op.pointer, op.value, op.mask)),
        |m, tt::AtomicLoad { pointer, mask, ordering, .. }| {
            m.replace_with(tile::Load { ordering: Some(ordering), ..tile::Load::new(pointer, mask, None) })
        },
        |m, tt::AtomicStore { pointer, value, mask, ordering, .. }| {
            m.replace_with(tile::Store { pointer, value, mask, ordering: Some(ordering) })
        },
        |m, tt::AtomicRmw { kind, pointer, value, mask, ordering, scope }| {
            m.replace_with(tile::Atomic {
                kind: update_kind(kind),
                pointer,
                value,
                mask,
                ordering,
                scope: seen_by(scope),
            })
        },
        |m, tt::AtomicCas { pointer, expected, value, ordering, scope }| {
            m.replace_with(tile::CompareAndSwap { pointer, expected, value, ordering, scope: seen_by(scope) })
        },
    ]
}

fn reinterpret(m: Match, source: Value, result: Type) -> Rewrite {
    if [m.ty(source), result].iter().any(|ty| tile::pointee(ty.element()).is_some()) {
        m.replace_with(tile::Cast { source, result })
    } else {
        m.replace_with(arith::Bitcast::new(source, result))
    }
}

fn update_kind(kind: tt::RmwKind) -> RmwKind {
    match kind {
        tt::RmwKind::And => RmwKind::And,
        tt::RmwKind::Or => RmwKind::Or,
        tt::RmwKind::Xor => RmwKind::Xor,
        tt::RmwKind::Add | tt::RmwKind::FAdd => RmwKind::Add,
        tt::RmwKind::Max => RmwKind::MaxS,
        tt::RmwKind::Min => RmwKind::MinS,
        tt::RmwKind::UMax => RmwKind::MaxU,
        tt::RmwKind::UMin => RmwKind::MinU,
        tt::RmwKind::Exchange => RmwKind::Exchange,
    }
}

fn seen_by(scope: tt::Scope) -> tile::Scope {
    match scope {
        tt::Scope::Cta => tile::Scope::Program,
        tt::Scope::Gpu => tile::Scope::Device,
        tt::Scope::System => tile::Scope::System,
    }
}
