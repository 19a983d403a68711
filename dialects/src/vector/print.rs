//! Printing, with the output of upstream's runner.

use smallvec::smallvec;
use tegula_ir::constraint::Constraint;
use tegula_ir::interp::Scalar;
use tegula_ir::{Attr, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer};
use tegula_ir::{Result, Signedness, Syntax, Type, TypeKind, Value, enum_attr, op, sign_extend};

use super::attributes::{parse_case, print_case};

const PRINTABLE: Constraint = Constraint::new("a number or a vector", |ty| {
    ty.is_vector()
        || matches!(ty.kind(), TypeKind::Integer { .. } | TypeKind::Index | TypeKind::Float(_) | TypeKind::Complex(_))
});

enum_attr! {
    /// What a `vector.print` writes last.
    pub enum Punctuation: "#vector.punctuation<" {
        None "no_punctuation" = 0, NewLine "newline" = 1, Comma "comma" = 2, Open "open" = 3, Close "close" = 4,
    }
}

/// Prints a number or a vector, and then its string if it has one, or else its punctuation. A float is written as by
/// C's `%g`, an `index` or `i1` as unsigned, and a vector as `( 1, 2 )`.
///
/// ```mlir
/// vector.print str "sum: "
/// vector.print %sum : f32
/// ```
#[op("vector.print")]
pub struct Print {
    #[ty(PRINTABLE)]
    pub source: Option<Value>,
    #[attr(default = Punctuation::NewLine)]
    pub punctuation: Punctuation,
    #[attr("stringLiteral")]
    pub string: Option<String>,
}

impl Print {
    /// Prints a value, and ends the line.
    pub fn line(source: Value) -> Self {
        Self { source: Some(source), punctuation: Punctuation::NewLine, string: None }
    }

    /// Prints exactly `string`.
    pub fn string(string: impl Into<String>) -> Self {
        Self { source: None, punctuation: Punctuation::NewLine, string: Some(string.into()) }
    }
}

impl Syntax for Print {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let mut print = Self { source: None, punctuation: Punctuation::NewLine, string: None };
        if parser.peek("%") {
            let (name, ty) = (parser.operand()?, parser.colon_type()?);
            print.source = Some(parser.resolve(name, ty)?);
        }
        loop {
            if parser.eat("str") {
                print.string = Some(parser.string()?);
            } else if parser.eat("punctuation") {
                print.punctuation = parse_case(parser)?;
            } else {
                parser.attr_dict()?;
                let punctuation = parser.take_attr("punctuation")?.unwrap_or(print.punctuation);
                return Ok(Self { punctuation, string: parser.take_attr("stringLiteral")?.or(print.string), ..print });
            }
        }
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        if let Some(source) = self.source {
            printer.text(" ").value(source).text(" : ").type_of(source);
        }
        if let Some(string) = &self.string {
            printer.text(" str ").attr(&Attr::string(string));
        }
        if self.punctuation != Punctuation::NewLine {
            print_case(printer.text(" punctuation"), &self.punctuation);
        }
        printer.attr_dict(op, &["punctuation", "stringLiteral"]);
    }
}

impl Effects for Print {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Output]
    }
}

impl Eval for Print {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if let Some(source) = self.source {
            let text = show(env.get(source).lanes(), env.ir.ty(source))?;
            env.machine.output.push_str(&text);
        }
        env.machine.output.push_str(self.string.as_deref().unwrap_or(match self.punctuation {
            Punctuation::None => "",
            Punctuation::NewLine => "\n",
            Punctuation::Comma => ", ",
            Punctuation::Open => "( ",
            Punctuation::Close => " )",
        }));
        Ok(Flow::NEXT)
    }
}

fn show(lanes: &[Scalar], ty: Type) -> Result<String> {
    let number = |lane: &Scalar| Ok(show_number(lane.defined("a value to print")?, ty.element()));
    let mut parts: Vec<String> = lanes.iter().map(number).collect::<Result<_>>()?;
    for &size in if ty.is_vector() && ty.rank() == 0 { &[1] } else { ty.shape() }.iter().rev() {
        parts = parts.chunks(size as usize).map(|row| format!("( {} )", row.join(", "))).collect();
    }
    Ok(parts.concat())
}

/// A scalar of type `ty`, as upstream's runner prints it.
pub(crate) fn show_number(bits: u64, ty: Type) -> String {
    match *ty.kind() {
        TypeKind::Float(kind) => {
            let sign = if bits >> (kind.width() - 1) == 1 { "-" } else { "" };
            format!("{sign}{}", general_format(kind.decode(bits).abs()))
        }
        TypeKind::Integer { width: width @ 2.., signedness: Signedness::Signless | Signedness::Signed } => {
            sign_extend(bits, width).to_string()
        }
        _ => bits.to_string(),
    }
}

/// C's `%g`: six significant digits, with no trailing zeros, and an exponent only where it is needed.
fn general_format(magnitude: f64) -> String {
    let scientific = format!("{magnitude:.5e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific.to_lowercase() };
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    match exponent.parse::<i32>().expect("an exponent is a number") {
        exponent @ -4..6 => trim(&format!("{magnitude:.*}", (5 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trim(digits)),
    }
}
