//! The signature that all function-like ops share: `(%a: i32 {attributes}, ...) -> (f32 {attributes}, ...)`.

use super::{Parser, Printer, Unresolved};
use crate::{Attr, Region, Result, Type};

/// A function's signature, as it was written.
pub struct FunctionSignature {
    /// The arguments, to pass to [`Parser::region`]. It is empty if they have no names, as in a declaration.
    pub arguments: Vec<(Unresolved, Type)>,
    /// The function's type.
    pub ty: Type,
    /// A dictionary for each argument, unless all are empty.
    pub arg_attrs: Option<Vec<Attr>>,
    /// A dictionary for each result, unless all are empty.
    pub res_attrs: Option<Vec<Attr>>,
}

impl Parser<'_> {
    /// Reads a function's arguments and, if an arrow follows, its results.
    pub fn function_signature(&mut self) -> Result<FunctionSignature> {
        let mut arguments = Vec::new();
        let mut named = None;
        let inputs = self.delimited("(", ")", |parser| {
            let has_name = parser.peek("%");
            if *named.get_or_insert(has_name) != has_name {
                return Err(parser.error("either all arguments have names or none has"));
            }
            let name = has_name.then(|| parser.argument()).transpose()?;
            if has_name {
                parser.expect(":")?;
            }
            let (ty, attrs) = parser.type_with_attrs()?;
            match name {
                Some(name) => parser.argument_location(name)?,
                None => _ = parser.optional_location()?,
            }
            arguments.extend(name.map(|name| (name, ty)));
            Ok((ty, attrs))
        })?;
        let results = match self.eat("->") {
            true if self.peek("(") => self.delimited("(", ")", Self::type_with_attrs)?,
            true => vec![(self.ty()?, None)],
            false => Vec::new(),
        };
        let ((inputs, arg_attrs), (results, res_attrs)) = (separate(inputs), separate(results));
        Ok(FunctionSignature { arguments, ty: Type::function(inputs, results), arg_attrs, res_attrs })
    }

    fn type_with_attrs(&mut self) -> Result<(Type, Option<Attr>)> {
        let ty = self.ty()?;
        Ok((ty, self.peek("{").then(|| self.dictionary()).transpose()?.filter(has_entries)))
    }
}

fn has_entries(dictionary: &Attr) -> bool {
    dictionary.as_dictionary().is_some_and(|entries| !entries.is_empty())
}

fn separate(items: Vec<(Type, Option<Attr>)>) -> (Vec<Type>, Option<Vec<Attr>>) {
    let (types, attrs): (Vec<_>, Vec<_>) = items.into_iter().unzip();
    let or_empty = |attrs: Option<Attr>| attrs.unwrap_or_else(|| Attr::dictionary(Vec::new()));
    (types, attrs.iter().any(Option::is_some).then(|| attrs.into_iter().map(or_empty).collect()))
}

fn attrs_at(attrs: Option<&[Attr]>, position: usize) -> Option<&Attr> {
    attrs?.get(position).filter(|dictionary| has_entries(dictionary))
}

impl Printer<'_> {
    /// Writes what [`Parser::function_signature`] reads. The arguments have names if `body` has a block.
    pub fn function_signature(
        &mut self,
        ty: Type,
        body: Region,
        arg_attrs: Option<&[Attr]>,
        res_attrs: Option<&[Attr]>,
    ) -> &mut Self {
        let (inputs, results) = ty.signature().unwrap_or_default();
        let arguments = self.ir().blocks(body).first().map_or(&[][..], |&entry| self.ir().arguments(entry));
        self.text("(").list(inputs.iter().enumerate(), |printer, (position, &ty)| {
            if let Some(&argument) = arguments.get(position) {
                printer.value(argument).text(": ");
            }
            printer.type_with_attrs(ty, attrs_at(arg_attrs, position));
            if let Some(&argument) = arguments.get(position) {
                printer.argument_location(argument);
            }
        });
        self.text(")");
        if (0..results.len()).all(|position| attrs_at(res_attrs, position).is_none()) {
            return self.arrow_types(results);
        }
        self.text(" -> (").list(results.iter().enumerate(), |printer, (position, &ty)| {
            printer.type_with_attrs(ty, attrs_at(res_attrs, position));
        });
        self.text(")")
    }

    fn type_with_attrs(&mut self, ty: Type, attrs: Option<&Attr>) {
        self.ty(ty);
        if let Some(attrs) = attrs {
            self.text(" ").attr(attrs);
        }
    }
}
