//! Declarations of registers, parameters and variables, with their initialisers.

use super::lexer::{Kind, Lexer};
use super::{Form, Initial, Variable};
use crate::error::{Parsed, refuse};
use crate::types::{Space, Type};

const LARGEST_VARIABLE: u64 = 1 << 30;
const LARGEST_ALIGNMENT: u64 = 1 << 16;
const MOST_DIMENSIONS: usize = 16;

pub(super) fn space(directive: &str) -> Option<Space> {
    Some(match directive {
        ".reg" => Space::Register,
        ".global" => Space::Global,
        ".const" => Space::Constant,
        ".param" => Space::Parameter,
        ".shared" => Space::Shared,
        ".local" => Space::Local,
        _ => return None,
    })
}

impl<'a> Lexer<'a> {
    /// From the space to the semicolon, with any number of names.
    pub(super) fn variables(&mut self, is_external: bool) -> Parsed<Vec<Variable<'a>>> {
        let head = Variable { is_external, ..self.variable_head()? };
        let variables = self.separated(|lexer| lexer.declarator(&head))?;
        self.expect(";")?;
        Ok(variables)
    }

    /// A parenthesised list, or nothing.
    pub(super) fn parameters(&mut self) -> Parsed<Vec<Variable<'a>>> {
        if !self.eat("(")? {
            return Ok(Vec::new());
        }
        self.list(")", |lexer| {
            if !matches!(lexer.token.text, ".param" | ".reg") {
                return lexer.unexpected("`.param`");
            }
            let head = lexer.variable_head()?;
            lexer.declarator(&head)
        })
    }

    fn variable_head(&mut self) -> Parsed<Variable<'a>> {
        let Some(own_space) = space(self.token.text) else { return self.unexpected("a state space") };
        let at = self.advance()?.at;
        let (mut ty, mut vector, mut alignment, mut is_pointer) = (None, 1, 1, false);
        while self.token.kind == Kind::Dotted {
            let token = self.advance()?;
            match token.text {
                ".align" => match self.natural(LARGEST_ALIGNMENT)? {
                    value if !value.is_power_of_two() => return refuse(token.at, "an alignment is a power of two"),
                    // After `.ptr` it is that of what the parameter points to.
                    value => alignment = if is_pointer { alignment } else { value },
                },
                ".v2" => vector = 2,
                ".v4" => vector = 4,
                ".ptr" if own_space == Space::Parameter => is_pointer = true,
                ".attribute" => self.skip_past(")")?,
                other if is_pointer && space(other).is_some() => {}
                other => match Type::from_name(&other[1..]) {
                    Some(found) if ty.is_none() && (found != Type::Pred || own_space == Space::Register) => {
                        ty = Some(found);
                    }
                    _ => return refuse(token.at, format!("`{other}` is not supported in a declaration")),
                },
            }
        }
        let Some(ty) = ty else { return self.unexpected("a type") };
        let bytes = ty.bytes() as u64 * u64::from(vector);
        let (alignment, space, initial) = (alignment.max(bytes), own_space, Vec::new());
        let (name, range, is_external) = ("", None, false);
        Ok(Variable { at, name, space, ty, vector, alignment, bytes, range, is_external, is_pointer, initial })
    }

    fn declarator(&mut self, head: &Variable<'a>) -> Parsed<Variable<'a>> {
        let name = self.take(Kind::Word, "a name")?;
        let mut variable = Variable { at: name.at, name: name.text, initial: Vec::new(), ..*head };
        if head.space == Space::Register {
            if self.eat("<")? {
                variable.range = Some(self.natural(u32::MAX.into())? as u32);
                self.expect(">")?;
            }
            return Ok(variable);
        }
        let mut shape = Vec::new();
        while shape.len() < MOST_DIMENSIONS && self.eat("[")? {
            shape.push(if shape.is_empty() && self.token.text == "]" { 0 } else { self.integer()? as u64 });
            self.expect("]")?;
        }
        shape.extend((head.vector > 1).then_some(u64::from(head.vector)));
        let mut elements = product(&shape);
        if matches!(head.space, Space::Global | Space::Constant) && self.eat("=")? {
            elements = elements.max(self.initialiser(&shape, 0, &mut variable.initial)?);
        }
        variable.bytes = elements.saturating_mul(head.ty.bytes() as u64);
        if variable.bytes > LARGEST_VARIABLE {
            return refuse(name.at, format!("a variable has at most {LARGEST_VARIABLE} bytes"));
        }
        Ok(variable)
    }

    /// Reads the values of the part of an array that starts at element `first`. Gives how many elements they span.
    fn initialiser(&mut self, shape: &[u64], first: u64, values: &mut Vec<(u64, Initial<'a>)>) -> Parsed<u64> {
        let Some((&length, inner)) = shape.split_first() else {
            values.push((first, self.initial()?));
            return Ok(1);
        };
        self.expect("{")?;
        let (stride, mut count) = (product(inner), 0u64);
        self.list("}", |lexer| {
            // Only the outermost length may be left to the initialiser.
            if stride == 0 || (count == length && length != 0) {
                return refuse(lexer.token.at, "the array has no room for this value");
            }
            count += 1;
            lexer.initialiser(inner, first.saturating_add(stride.saturating_mul(count - 1)), values)
        })?;
        Ok(stride.saturating_mul(count))
    }

    fn initial(&mut self) -> Parsed<Initial<'a>> {
        let value = self.initial_value()?;
        match value.value.form {
            Form::Integer(mask) if mask != 0 && self.eat("(")? => {
                let byte = Initial { shift: mask.trailing_zeros(), ..self.initial_value()? };
                self.expect(")").map(|()| byte)
            }
            _ => Ok(value),
        }
    }

    fn initial_value(&mut self) -> Parsed<Initial<'a>> {
        let mut value = self.scalar()?;
        // Global and constant addresses are generic already.
        if matches!(value.form, Form::Name { name: "generic", .. }) && self.eat("(")? {
            value = self.scalar()?;
            self.expect(")")?;
            if let Form::Name { offset, .. } = &mut value.form {
                *offset = offset.wrapping_add(self.offset()?);
            }
        }
        Ok(Initial { value, shift: 0 })
    }
}

fn product(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |product, &length| product.saturating_mul(length))
}
