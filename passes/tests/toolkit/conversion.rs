use tegula_dialects::arith::{AddF, Build, NegF, SubF};
use tegula_dialects::{func, math};
use tegula_ir::{Attr, Conversion, Match, Rewrite, Type, patterns};

use crate::{assert_same, module};

#[test]
fn types_change_in_signatures_regions_and_constants() {
    let text = "func.func @f(%n: INT) -> vector<2xFLOAT> {
      %0 = arith.constant -3 : INT
      %1 = arith.constant dense<[0.5, -2.0]> : vector<2xFLOAT>
      %2 = scf.for %i = %0 to %n step %n iter_args(%x = %1) -> vector<2xFLOAT> : INT {
        %3 = func.call @f(%i) : (INT) -> vector<2xFLOAT>
        scf.yield %3 : vector<2xFLOAT>
      }
      return %2 : vector<2xFLOAT>
    }";
    let typed = |int, float| module(&text.replace("INT", int).replace("FLOAT", float));
    let mut ir = typed("i8", "f16");
    let widen = |narrow: Type, wide: Type| move |ty| (ty == narrow).then_some(wide);
    Conversion::new().types(widen(Type::I8, Type::I32)).types(widen(Type::F16, Type::F32)).apply(&mut ir).unwrap();
    assert_same(&ir, &typed("i32", "f32"));
}

const SUBTRACTION: &str = "func.func @f(%a: f32) -> f32 {
  %0 = arith.subf %a, %a : f32
  %1 = math.exp %0 : f32
  return %1 : f32
}";

fn expand_subtraction(m: Match, sub: SubF) -> Rewrite {
    m.rewrite(|b| {
        let negated = b.value(NegF::new(sub.rhs));
        b.values(AddF::new(sub.lhs, negated))
    })
}

fn expand_negation(m: Match, negation: NegF) -> Rewrite {
    m.rewrite(|b| {
        let minus_one = b.float(Type::F32, -1.0);
        vec![b.mulf(negation.operand, minus_one)]
    })
}

#[test]
fn new_illegal_ops_and_roots_are_converted() {
    let mark = |m: Match, _: func::Func| {
        let op = m.op();
        m.edit(|b| b.set_attr(op, "converted", Attr::Unit))
    };
    let mut ir = module(SUBTRACTION);
    let conversion = Conversion::new()
        .illegal(|ir, op| ir.is::<SubF>(op) || ir.is::<NegF>(op))
        .illegal(|ir, op| ir.is::<func::Func>(op) && ir.attr(op, "converted").is_none())
        .patterns(patterns![expand_subtraction, expand_negation, mark]);
    conversion.apply(&mut ir).unwrap();
    let expected = "func.func @f(%a: f32) -> f32 attributes {converted} {
      %c = arith.constant -1.0 : f32
      %0 = arith.mulf %a, %c : f32
      %1 = arith.addf %a, %0 : f32
      %2 = math.exp %1 : f32
      return %2 : f32
    }";
    assert_same(&ir, &module(expected));
}

#[test]
fn what_stays_illegal_is_named() {
    let error =
        |conversion: Conversion| conversion.illegal_dialect("math").apply(&mut module(SUBTRACTION)).unwrap_err();
    let place = "test.mlir:3:8: error: cannot convert `math.exp`";
    assert_eq!(error(Conversion::new()).to_string(), format!("{place}: no pattern supports it"));
    let refuse = |m: Match, _: math::Exp| m.refuse("the target has no exponential");
    let refusing = Conversion::new().patterns(patterns![refuse]);
    assert_eq!(error(refusing).to_string(), format!("{place}: the target has no exponential"));
}
