//! Inline assembly.

use tegula_ir::{Attr, Env, Eval, Evaluated, Type, Value, bail, op};

use super::{ANYWHERE, effects};

/// Assembly text, in which `$0`, `$1` and so on are the results and then the operands. It means nothing to Tegula, so
/// only a device that runs the final code can run it.
///
/// ```mlir
/// %clock = llvm.inline_asm has_side_effects "mov.u32 $0, %clock;", "=r" : () -> i32
/// ```
#[op("llvm.inline_asm")]
#[syntax(
    "(`has_side_effects` $has_side_effects^)? attr-dict $text `,` $constraints $operands `:` \
     functional-type($operands, $result)"
)]
pub struct InlineAsm {
    pub operands: Vec<Value>,
    #[attr("asm_string")]
    pub text: String,
    pub constraints: String,
    #[attr(unit)]
    pub has_side_effects: bool,
    // Upstream's generic form spells this out even when it is `none`.
    pub tail_call_kind: Option<Attr>,
    #[result]
    pub result: Option<Type>,
}

impl Eval for InlineAsm {
    fn eval(&self, _: &mut Env) -> Evaluated {
        bail!("inline assembly cannot be run by the interpreter; `--device sim` runs PTX")
    }
}

effects!(InlineAsm, |assembly| ANYWHERE.into_iter().filter(|_| assembly.has_side_effects));
