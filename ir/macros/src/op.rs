//! The expansion of `#[op]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, ItemStruct, LitStr, Result, Token};

use crate::field::Field;

/// `"arith.addi", Pure, result = lhs`
struct Header {
    name: LitStr,
    traits: Vec<Ident>,
    results: Vec<(Ident, Expr)>,
}

impl Parse for Header {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut header = Self { name: input.parse()?, traits: Vec::new(), results: Vec::new() };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let word = input.parse()?;
            match input.parse::<Option<Token![=]>>()? {
                Some(_) => header.results.push((word, input.parse()?)),
                None => header.traits.push(word),
            }
        }
        Ok(header)
    }
}

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let Header { name, traits, results } = syn::parse2(arguments)?;
    let mut item: ItemStruct = syn::parse2(item)?;
    let mut fields = item.fields.iter_mut().map(Field::declared).collect::<Result<Vec<_>>>()?;
    let idents: Vec<_> = fields.iter().map(|field| field.ident.clone()).collect();
    let (reads, writes): (Vec<_>, Vec<_>) = fields.iter().map(|field| (field.read(), field.write())).unzip();
    for (ident, rule) in results {
        fields.push(Field::inferred(ident, &rule, &fields)?);
    }
    let rows = fields.iter().map(|field| field.row(&fields)).collect::<Result<Vec<_>>>()?;
    let syntax = match item.attrs.extract_if(.., |attr| attr.path().is_ident("syntax")).next() {
        Some(attr) => {
            let syntax = attr.parse_args()?;
            check_variables(&syntax, &fields)?;
            quote!(Some(#syntax))
        }
        None => quote!(None),
    };
    let doc = item.attrs.iter().filter_map(|attr| attr.meta.require_name_value().ok());
    let doc = doc.filter(|meta| meta.path.is_ident("doc")).map(|meta| &meta.value);
    let (krate, ident) = (crate::krate(), &item.ident);
    Ok(quote! {
        #[derive(Clone, Debug)]
        #[allow(missing_docs)]
        #item

        #[automatically_derived]
        #[allow(unused_variables, unused_imports, clippy::unnecessary_lazy_evaluations)]
        impl #krate::OpDef for #ident {
            const INFO: &'static #krate::OpInfo = {
                use #krate::support::Missing as _;
                static FIELDS: &[#krate::support::Field] = &[#(#rows),*];
                static INFO: #krate::OpInfo = #krate::OpInfo::new(
                    #name,
                    concat!(#(#doc, "\n"),*),
                    #krate::Traits::None #(.with(#krate::Traits::#traits))*,
                    FIELDS,
                    #syntax,
                    #krate::hooks_of!(#ident),
                );
                &INFO
            };

            fn read(reader: &mut #krate::support::Reader) -> Self {
                Self { #(#idents: #reads),* }
            }

            fn write(self, writer: &mut #krate::support::Writer) {
                #(#writes)*
            }
        }
    })
}

/// Catches the commonest mistake in a format, a `$name` that is no field, while the op is being compiled.
fn check_variables(syntax: &LitStr, fields: &[Field]) -> Result<()> {
    for rest in syntax.value().split('$').skip(1) {
        let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        if !fields.iter().any(|field| field.ident.unraw() == name) {
            return Err(Error::new(syntax.span(), format!("the op has no field `{name}`")));
        }
    }
    Ok(())
}
