//! `#[pass]`: keeps a function, and declares beside it the `static` that lets a pipeline call it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, ExprLit, FnArg, Ident, ItemFn, Lit, LitStr, Pat, Result, ReturnType, Token, Type};

/// `"name"`, or `"name", kind`.
struct Header {
    name: LitStr,
    /// The variant of `Scope`. A pipeline has none.
    scope: Option<Ident>,
}

impl Parse for Header {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.parse()?;
        let kind: Option<Ident> = if input.parse::<Option<Token![,]>>()?.is_some() { input.parse()? } else { None };
        let scope = match kind {
            None => Some("Functions"),
            Some(kind) if kind == "isolated" => Some("Isolated"),
            Some(kind) if kind == "module" => Some("Anchor"),
            Some(kind) if kind == "pipeline" => None,
            Some(kind) => return Err(Error::new(kind.span(), "expected `isolated`, `module` or `pipeline`")),
        };
        Ok(Self { name, scope: scope.map(|scope| format_ident!("{scope}")) })
    }
}

/// A parameter that is an option.
struct PassOption {
    name: String,
    doc: String,
    ty: Type,
    default: Option<Expr>,
}

impl PassOption {
    /// Reads the parameter, and removes the attributes that Rust does not allow on one.
    fn take(parameter: &mut FnArg) -> Result<Self> {
        let FnArg::Typed(parameter) = parameter else {
            return Err(Error::new_spanned(parameter, "a pass is a free function"));
        };
        let Pat::Ident(binding) = &*parameter.pat else {
            return Err(Error::new_spanned(&parameter.pat, "an option needs a plain name"));
        };
        let default = parameter.attrs.iter().find(|attribute| attribute.path().is_ident("default"));
        let option = Self {
            name: binding.ident.unraw().to_string().trim_start_matches('_').replace('_', "-"),
            doc: doc(&parameter.attrs),
            ty: (*parameter.ty).clone(),
            default: default.map(Attribute::parse_args).transpose()?,
        };
        parameter.attrs.retain(|attribute| !attribute.path().is_ident("doc") && !attribute.path().is_ident("default"));
        Ok(option)
    }

    fn declaration(&self, support: &TokenStream) -> TokenStream {
        let Self { name, doc, ty, default } = self;
        let shown = default.as_ref().map(|value| string(value).unwrap_or_else(|| value.to_token_stream().to_string()));
        let shown =
            shown.map_or(quote!(::core::option::Option::None), |text| quote!(::core::option::Option::Some(#text)));
        quote!(#support::PassOption::new::<#ty>(#name, #doc, #shown))
    }

    /// The option's value, read from `arguments`. A default that is a string is read as if the user had written it.
    fn value(&self, support: &TokenStream) -> TokenStream {
        let Self { name, ty, default, .. } = self;
        let given = quote!(arguments.get::<#ty>(#name)?);
        match default {
            None => quote!(#given.unwrap_or_default()),
            Some(text) if string(text).is_some() => {
                quote!(#given.map_or_else(|| <#ty as #support::OptionValue>::parse(#text), Ok)?)
            }
            Some(value) => quote!(#given.unwrap_or(#value)),
        }
    }
}

fn string(expression: &Expr) -> Option<String> {
    if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = expression { Some(text.value()) } else { None }
}

fn doc(attributes: &[Attribute]) -> String {
    let comments = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = comments.filter_map(|comment| string(&comment.meta.require_name_value().ok()?.value));
    let lines: Vec<String> = lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).trim_end().to_owned()).collect();
    lines.join("\n")
}

fn is_reference(parameter: &FnArg) -> bool {
    matches!(parameter, FnArg::Typed(parameter) if matches!(*parameter.ty, Type::Reference(_)))
}

fn is_registry(parameter: &FnArg) -> bool {
    let FnArg::Typed(parameter) = parameter else { return false };
    let Type::Reference(reference) = &*parameter.ty else { return false };
    matches!(&*reference.elem, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Registry"))
}

pub fn expand(args: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let Header { name, scope } = syn::parse2(args)?;
    let mut function: ItemFn = syn::parse2(item)?;
    let krate = crate::krate();
    let support = quote!(#krate::support);

    // The IR and the context come first, and are the only parameters that are references.
    let borrowed = function.sig.inputs.iter().take_while(|parameter| is_reference(parameter)).count();
    let takes_context = borrowed == 2 && !is_registry(&function.sig.inputs[1]);
    let leading = match (&scope, borrowed) {
        (None, 0) => quote!(),
        (Some(_), 1) => quote!(ir,),
        (Some(_), 2) if takes_context => quote!(ir, context,),
        (Some(_), 2) => quote!(ir, context.registry(),),
        (None, _) => return Err(Error::new_spanned(&function.sig, "a pipeline takes only options, by value")),
        (Some(_), _) => {
            let message =
                "a pass takes `&mut Ir`, then `&Registry` or `&PassContext` if need be, then options by value";
            return Err(Error::new_spanned(&function.sig, message));
        }
    };
    let options = function.sig.inputs.iter_mut().skip(borrowed).map(PassOption::take).collect::<Result<Vec<_>>>()?;
    let declarations = options.iter().map(|option| option.declaration(&support));
    let values = options.iter().map(|option| option.value(&support));

    let callee = &function.sig.ident;
    let call = quote!(#callee(#leading #(#values),*));
    let body = match scope {
        None => quote!(Pipeline(|arguments| #support::PipelineText::text(#call))),
        Some(scope) => {
            let call =
                if matches!(function.sig.output, ReturnType::Default) { quote!({ #call; Ok(()) }) } else { call };
            let run = quote!(|ir, context, arguments| #call);
            quote!(Run { scope: #support::Scope::#scope, takes_context: #takes_context, run: #run })
        }
    };
    let (visibility, doc) = (&function.vis, doc(&function.attrs));
    let constant = format_ident!("{}", callee.unraw().to_string().to_uppercase(), span = callee.span());
    let summary = format!("The `{}` pass, for a registry.", name.value());
    Ok(quote! {
        #function

        #[doc = #summary]
        #[allow(unused_variables)]
        #visibility static #constant: #support::Pass =
            #support::Pass::new(#name, #doc, &[#(#declarations),*], #support::Body::#body);
    })
}
