//! The `#[op]` and `#[pass]` macros. Use them through `tegula` or `tegula_ir`.

mod field;
mod op;
mod pass;

use proc_macro::TokenStream;
use quote::quote;

/// Declares an op. One struct is its definition, its builder's argument, and the result of a match.
///
/// ```text
/// /// Wrapping integer addition.
/// #[op("arith.addi", Pure, Commutative, Elementwise, result = lhs)]
/// #[syntax("$lhs `,` $rhs (`overflow` `` $flags^)? attr-dict `:` type($result)")]
/// pub struct AddI {
///     #[ty(INT_LIKE)]
///     pub lhs: Value,
///     #[ty(same_as(lhs))]
///     pub rhs: Value,
///     #[attr("overflowFlags", default)]
///     pub flags: Overflow,
/// }
/// ```
///
/// After the name come the op's `Traits`, and each result whose type need not be given: `name = field`,
/// `name = rule(field)`, or `name = CONSTRAINT` for a constraint that only one type meets.
///
/// | A field of type | Is |
/// |---|---|
/// | `Value` | an operand |
/// | `Type`, marked `#[result]` | a result |
/// | `Region` | a region |
/// | `Block` | a successor |
/// | any `AttrValue` | an attribute, named like the field unless `#[attr("name")]` says otherwise |
///
/// Any of them may be an `Option`, and the first four a `Vec`. `#[attr(default)]` and `#[attr(default = value)]` let
/// an attribute be left out, and `#[attr(unit)]` makes a `bool` a flag that is there or not.
///
/// `#[ty(...)]` takes a `Constraint`, a rule, or both. A rule is `same_as(field)`, or any `fn(Type) -> Option<Type>`
/// applied to a field. The verifier checks them, and the parser uses them to find types that are not written.
///
/// `#[syntax]` is upstream's `assemblyFormat`, with `$` naming Rust fields. For more, implement `Syntax`. Each of the
/// interfaces in `tegula_ir` (`Verify`, `Eval`, `Fold`, `Effects`, ...) takes effect just by being implemented.
#[proc_macro_attribute]
pub fn op(arguments: TokenStream, item: TokenStream) -> TokenStream {
    op::expand(arguments.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a pass, as a `static` with the function's name in capitals. The doc comment is its help, and the
/// parameters after the IR and an optional `&Registry` or `&PassContext` are its options.
///
/// ```text
/// /// Unrolls short loops.
/// #[pass("unroll")]
/// fn unroll(ir: &mut Ir, /** The longest loop to unroll. */ #[default(4)] limit: u32) -> Result { ... }
/// ```
///
/// A pass runs on every function, in parallel. After its name, `isolated` runs it on modules too, `module` runs it
/// once on the op that it is scheduled on, and `pipeline` declares a function from options to pipeline text.
#[proc_macro_attribute]
pub fn pass(arguments: TokenStream, item: TokenStream) -> TokenStream {
    pass::expand(arguments.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The path of `tegula_ir`: direct if the crate being compiled depends on it, and through `tegula` otherwise.
fn krate() -> proc_macro2::TokenStream {
    static IS_DIRECT: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| proc_macro_crate::crate_name("tegula-ir").is_ok());
    if *IS_DIRECT { quote!(::tegula_ir) } else { quote!(::tegula::ir) }
}
