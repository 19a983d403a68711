//! Printing from a thread.

use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Value, bail, op};

use crate::llvm::effects;
use crate::vector::show_number;

/// Prints as C does. The interpreter knows `%d`, `%u`, `%x`, `%f` and `%g`, with `ll` and with a width.
///
/// ```mlir
/// gpu.printf "x[%d] = %f\n", %i, %x : i32, f32
/// ```
#[op("gpu.printf")]
#[syntax("$format attr-dict (`,` $arguments^ `:` type($arguments))?")]
pub struct Printf {
    pub format: String,
    pub arguments: Vec<Value>,
}

impl Eval for Printf {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (mut rest, mut arguments) = (self.format.as_str(), self.arguments.iter());
        while let Some((text, directive)) = rest.split_once('%') {
            env.machine.output.push_str(text);
            let after_width = directive.trim_start_matches(|c: char| c.is_ascii_digit());
            let digits = &directive[..directive.len() - after_width.len()];
            let mut letters = after_width.trim_start_matches('l').chars();
            let letter = letters.next();
            rest = letters.as_str();
            let shown = match letter {
                Some('%') => "%".into(),
                _ => show(env, letter, arguments.next().copied())?,
            };
            let width = usize::from(digits.parse::<u8>().unwrap_or(0));
            let padded = if digits.starts_with('0') { format!("{shown:0>width$}") } else { format!("{shown:>width$}") };
            env.machine.output.push_str(&padded);
        }
        env.machine.output.push_str(rest);
        Ok(Flow::NEXT)
    }
}

fn show(env: &Env, letter: Option<char>, argument: Option<Value>) -> tegula_ir::Result<String> {
    let Some(argument) = argument else { bail!("the format needs more arguments") };
    let bits = env.scalar(argument).defined("a value to print")?;
    Ok(match (letter, env.ir.ty(argument).float_kind()) {
        (Some('d'), None) => env.int(argument, "a value to print")?.to_string(),
        (Some('u'), None) => bits.to_string(),
        (Some('x'), None) => format!("{bits:x}"),
        (Some('f'), Some(kind)) => format!("{:.6}", kind.decode(bits)).to_lowercase(),
        (Some('g'), Some(_)) => show_number(bits, env.ir.ty(argument)),
        _ => bail!("the format cannot print a value of type {}", env.ir.ty(argument)),
    })
}

effects!(Printf, |_| [Effect::Output]);
