//! Printing and asserting.

use tegula_dialects::arith::{self, Build};
use tegula_dialects::{cf, gpu, tile};
use tegula_ir::{Builder, Op, Type, Value};

use super::thread::{guarded, select};
use super::{Distributor, Registers};

impl Distributor<'_> {
    pub(super) fn print(&mut self, b: &mut Builder, op: Op, print: &tile::Print) -> Registers {
        let directive = |&value: &Value| if self.ir.ty(value).element().is_float() { "%g" } else { "%lld" };
        let endings = print.values.iter().map(directive).chain(["\n"]);
        let format: String =
            print.texts().zip(endings).map(|(text, ending)| text.replace('%', "%%") + ending).collect();
        let layout = self.own_layout(op);
        for (register, index) in layout.registers().enumerate() {
            let is_owner = self.thread.is_owner(b, &layout, index);
            guarded(b, is_owner, &[], |b| {
                let arguments = print.values.iter().map(|&value| widen(b, self.register(value, register))).collect();
                b.values(gpu::Printf { format: format.clone(), arguments })
            });
        }
        Vec::new()
    }

    pub(super) fn assert(&mut self, b: &mut Builder, assert: &tile::Assert) -> Registers {
        let (layout, yes) = (self.layout(assert.condition), self.thread.truth(b, true));
        let condition = layout.registers().enumerate().fold(yes, |so_far, (register, index)| {
            let is_owner = self.thread.is_owner(b, &layout, index);
            let holds = select(b, is_owner, self.register(assert.condition, register), yes);
            self.thread.both(b, so_far, holds)
        });
        b.values(cf::Assert { condition, message: assert.message.clone() })
    }
}

fn widen(b: &mut Builder, value: Value) -> Value {
    match b.ty(value) {
        ty if ty == Type::F64 => value,
        ty if ty.is_float() => b.value(arith::ExtF::new(value, Type::F64)),
        ty if ty == Type::I1 => b.value(arith::ExtUI::new(value, Type::I64)),
        _ => b.cast_int(value, Type::I64),
    }
}
