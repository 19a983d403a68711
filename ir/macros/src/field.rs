//! One field of an `#[op]` struct: what its type and markers mean, and the code that reads and writes it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitStr, Path, Result, Token, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Arity {
    One,
    Optional,
    Variadic,
}

enum Role {
    /// An operand, result, region or successor: the `Part`'s name, and that of the reader's and writer's method.
    Listed(&'static str, &'static str),
    Attribute {
        name: String,
        ty: Box<Type>,
        absent: Absent,
    },
}

/// What it means for an attribute to be left out.
enum Absent {
    Error,
    None,
    False,
    Default(TokenStream),
}

pub(crate) struct Field {
    pub(crate) ident: Ident,
    role: Role,
    arity: Arity,
    constraint: Option<Path>,
    /// The field that this one's type comes from, and the rule, unless it is the same type.
    derived: Option<(Ident, Option<Path>)>,
    inferred: bool,
}

/// `T`, if `ty` is `wrapper<T>`.
fn unwrap<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == wrapper)?;
    let syn::PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    if let syn::GenericArgument::Type(inner) = arguments.args.first()? { Some(inner) } else { None }
}

fn is_named(ty: &Type, name: &str) -> bool {
    match ty {
        Type::Group(group) => is_named(&group.elem, name),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| last.ident == name),
        _ => false,
    }
}

impl Field {
    /// Reads a struct's field, and takes our markers off it.
    pub(crate) fn declared(field: &mut syn::Field) -> Result<Self> {
        let ident = field.ident.clone().ok_or_else(|| Error::new_spanned(&*field, "an op's fields have names"))?;
        let is_ours = |attr: &mut syn::Attribute| ["ty", "attr", "result"].iter().any(|own| attr.path().is_ident(own));
        let markers: Vec<_> = field.attrs.extract_if(.., is_ours).collect();
        let marker = |name| markers.iter().find(|attr| attr.path().is_ident(name));
        let (arity, item) = match (unwrap(&field.ty, "Option"), unwrap(&field.ty, "Vec")) {
            (Some(item), _) => (Arity::Optional, item),
            (_, Some(item)) => (Arity::Variadic, item),
            _ => (Arity::One, &field.ty),
        };
        let (role, arity) = match () {
            () if marker("result").is_some() => (Role::Listed("Result", "results"), arity),
            () if is_named(item, "Value") => (Role::Listed("Operand", "operands"), arity),
            () if is_named(item, "Region") => (Role::Listed("Region", "regions"), arity),
            () if is_named(item, "Block") => (Role::Listed("Successor", "successors"), arity),
            () => attribute(&ident, &field.ty, marker("attr"))?,
        };
        let mut this = Self { ident, role, arity, constraint: None, derived: None, inferred: false };
        if let Some(marker) = marker("ty") {
            for rule in marker.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)? {
                this.add_type_rule(&rule)?;
            }
        }
        Ok(this)
    }

    /// A result from the op's header, `name = rule`. One that follows a list is a list.
    pub(crate) fn inferred(ident: Ident, rule: &Expr, fields: &[Field]) -> Result<Self> {
        let role = Role::Listed("Result", "results");
        let mut this = Self { ident, role, arity: Arity::One, constraint: None, derived: None, inferred: true };
        this.add_type_rule(rule)?;
        if let Some((source, _)) = &this.derived {
            let source = &fields[position(fields, source)?];
            this.arity = if matches!(source.role, Role::Listed(..)) { source.arity } else { Arity::One };
        }
        Ok(this)
    }

    fn add_type_rule(&mut self, rule: &Expr) -> Result<()> {
        let path = |expr: &Expr| syn::parse2::<Path>(quote!(#expr));
        if let Expr::Call(call) = rule {
            let (function, arguments) = (path(&call.func)?, &call.args);
            self.derived =
                Some((syn::parse2(quote!(#arguments))?, (!function.is_ident("same_as")).then_some(function)));
            return Ok(());
        }
        let path = path(rule)?;
        match path.get_ident().filter(|ident| ident.unraw().to_string().starts_with(char::is_lowercase)) {
            Some(field) => self.derived = Some((field.clone(), None)),
            None => self.constraint = Some(path),
        }
        Ok(())
    }

    /// The field's row of the op's table.
    pub(crate) fn row(&self, fields: &[Field]) -> Result<TokenStream> {
        let krate = crate::krate();
        let optional = |tokens: Option<TokenStream>| tokens.map_or(quote!(None), |tokens| quote!(Some(#tokens)));
        let (part, attribute) = match &self.role {
            Role::Listed(part, _) => (format_ident!("{part}"), None),
            Role::Attribute { name, ty, absent } => {
                let default = optional(match absent {
                    Absent::Default(value) => Some(quote!(|| <#ty as #krate::AttrValue>::to_attr(&#value))),
                    _ => None,
                });
                (format_ident!("Attribute"), Some(quote!((#name, #krate::support::AttrCodec::of::<#ty>(#default)))))
            }
        };
        let derived = self.derived.as_ref().map(|(source, rule)| {
            let from = position(fields, source)?;
            let rule = optional(rule.as_ref().map(|rule| quote!(#rule)));
            Ok::<_, Error>(quote!(#krate::support::Derived { from: #from, rule: #rule }))
        });
        let (name, arity, inferred) =
            (self.ident.unraw().to_string(), format_ident!("{}", format!("{:?}", self.arity)), self.inferred);
        let constraint = optional(self.constraint.as_ref().map(|constraint| quote!(&#constraint)));
        let (derived, attribute) = (optional(derived.transpose()?), optional(attribute));
        Ok(quote!(#krate::support::Field {
            name: #name,
            part: #krate::support::Part::#part,
            arity: #krate::support::Arity::#arity,
            constraint: #constraint,
            derived: #derived,
            attribute: #attribute,
            inferred: #inferred,
        }))
    }

    /// The expression that takes this field from `reader`.
    pub(crate) fn read(&self) -> TokenStream {
        match &self.role {
            Role::Listed(_, method) => {
                let method = format_ident!("{method}");
                match self.arity {
                    Arity::One => quote!(reader.#method()[0]),
                    Arity::Optional => quote!(reader.#method().first().copied()),
                    Arity::Variadic => quote!(reader.#method().to_vec()),
                }
            }
            Role::Attribute { name, ty, absent } => match absent {
                Absent::Error => quote!(reader.required::<#ty>(#name)),
                Absent::None => quote!(reader.optional::<#ty>(#name)),
                Absent::False => quote!(reader.optional::<()>(#name).is_some()),
                Absent::Default(value) => quote!(reader.optional::<#ty>(#name).unwrap_or_else(|| #value)),
            },
        }
    }

    /// The statement that gives this field of `self` to `writer`.
    pub(crate) fn write(&self) -> TokenStream {
        let (krate, ident) = (crate::krate(), &self.ident);
        match &self.role {
            Role::Listed(_, method) => {
                let method = format_ident!("{method}");
                match self.arity {
                    Arity::One => quote!(writer.#method(&[self.#ident]);),
                    _ => quote!(writer.#method(self.#ident.as_slice());),
                }
            }
            Role::Attribute { ty, absent, .. } => {
                let store = quote!(<#ty as #krate::AttrValue>::to_attr);
                let stored = match absent {
                    Absent::Error => quote!(Some(#store(&self.#ident))),
                    Absent::None => quote!(self.#ident.as_ref().map(#store)),
                    Absent::False => quote!(self.#ident.then_some(#krate::Attr::Unit)),
                    Absent::Default(value) => {
                        quote!(Some(#store(&self.#ident)).filter(|attr| *attr != #store(&#value)))
                    }
                };
                quote!(writer.attribute(#stored);)
            }
        }
    }
}

/// Reads `#[attr("name", default = value)]`, each part of which may be left out.
fn attribute(ident: &Ident, ty: &Type, marker: Option<&syn::Attribute>) -> Result<(Role, Arity)> {
    let mut name = ident.unraw().to_string();
    let (mut ty, mut absent) =
        unwrap(ty, "Option").map_or((ty.clone(), Absent::Error), |ty| (ty.clone(), Absent::None));
    if let Some(marker) = marker {
        marker.parse_args_with(|input: ParseStream| {
            while !input.is_empty() {
                if input.peek(LitStr) {
                    name = input.parse::<LitStr>()?.value();
                } else {
                    let word: Ident = input.parse()?;
                    absent = if word == "unit" {
                        ty = syn::parse_quote!(());
                        Absent::False
                    } else if word != "default" {
                        return Err(Error::new(word.span(), "expected a name in quotes, `default` or `unit`"));
                    } else if input.parse::<Option<Token![=]>>()?.is_some() {
                        let value: Expr = input.parse()?;
                        Absent::Default(quote!(#value))
                    } else {
                        Absent::Default(quote!(<#ty as Default>::default()))
                    };
                }
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(())
        })?;
    }
    let arity = if matches!(absent, Absent::Error) { Arity::One } else { Arity::Optional };
    Ok((Role::Attribute { name, ty: Box::new(ty), absent }, arity))
}

fn position(fields: &[Field], name: &Ident) -> Result<usize> {
    let missing = || Error::new(name.span(), format!("the op has no field `{name}`"));
    fields.iter().position(|field| field.ident == *name).ok_or_else(missing)
}
