//! Writing inline PTX without numbering its operands by hand.
//!
//! ```text
//! let mut assembly = Assembly::updating(b, &[other]);
//! let (value, mask, address) = (assembly.outputs(), assembly.input(b, mask), assembly.input(b, address));
//! assembly.finish(b, format!("@{mask} ld.global.b32 {value}, [{address}];"))
//! ```

use tegula_ir::{Builder, Type, Value};

use crate::gpu::SHARED_SPACE;
use crate::llvm;

/// The operands of one `llvm.inline_asm`. Each is a predicate, or has 16, 32 or 64 bits.
pub(crate) struct Assembly {
    outputs: Vec<Type>,
    inputs: Vec<Value>,
    constraints: Vec<String>,
}

impl Assembly {
    /// Assembly that writes registers of the given types.
    pub(crate) fn new(outputs: &[Type]) -> Self {
        let constraints = outputs.iter().map(|&ty| format!("={}", register_class(ty))).collect();
        Self { outputs: outputs.to_vec(), inputs: Vec::new(), constraints }
    }

    /// Assembly whose output registers hold `values` when it starts.
    pub(crate) fn updating(b: &Builder, values: &[Value]) -> Self {
        let mut assembly = Self::new(&b.types(values));
        assembly.inputs.extend(values);
        assembly.constraints.extend((0..values.len()).map(|output| output.to_string()));
        assembly
    }

    /// The names of the outputs, with commas between them.
    pub(crate) fn outputs(&self) -> String {
        (0..self.outputs.len()).map(|output| format!("${output}")).collect::<Vec<_>>().join(", ")
    }

    /// The name of a register that holds `value`. An address in shared memory takes 32 bits.
    pub(crate) fn input(&mut self, b: &mut Builder, mut value: Value) -> String {
        if llvm::address_space(b.ty(value)) == Some(SHARED_SPACE) {
            value = b.value(llvm::PtrToInt { operand: value, result: Type::I32 });
        }
        self.inputs.push(value);
        self.constraints.push(register_class(b.ty(value)).to_string());
        format!("${}", self.constraints.len() - 1)
    }

    /// The names of several [inputs](Self::input), with commas between them.
    pub(crate) fn inputs(&mut self, b: &mut Builder, values: &[Value]) -> String {
        values.iter().map(|&value| self.input(b, value)).collect::<Vec<_>>().join(", ")
    }

    /// Builds the op, which LLVM may neither drop nor move past an access, and gives its outputs.
    pub(crate) fn finish(mut self, b: &mut Builder, text: String) -> Vec<Value> {
        self.constraints.push("~{memory}".to_owned());
        let is_struct = self.outputs.len() > 1;
        let results = b.values(llvm::InlineAsm {
            operands: self.inputs,
            text,
            constraints: self.constraints.join(","),
            has_side_effects: true,
            tail_call_kind: None,
            result: if is_struct { Some(llvm::structure(&self.outputs)) } else { self.outputs.first().copied() },
        });
        if is_struct { llvm::fields(b, results[0]) } else { results }
    }
}

/// LLVM's letter for the registers that hold a `ty`.
fn register_class(ty: Type) -> char {
    let lanes = ty.element_count().unwrap_or(1) as u32;
    match ty.element().width().unwrap_or(64) * lanes {
        1 => 'b',
        16 => 'h',
        32 if ty == Type::F32 => 'f',
        32 => 'r',
        64 if ty == Type::F64 => 'd',
        64 => 'l',
        _ => panic!("no PTX register holds a {ty}"),
    }
}
