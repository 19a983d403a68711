//! The table from an op's name, a device and a layout to what does the work.
//!
//! Tegula's own entry serves every device, since a definition compiles for any. A user's takes its place on one.

mod argument;
mod kernels;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use self::argument::Argument;
pub(crate) use self::argument::{Packed, Parameter};
pub use self::kernels::{Kernel, Registration, register};
pub(crate) use self::kernels::{is_any_registered, registered};
use crate::error::{ensure, error};
use crate::{Result, lend, ops, sparse};

/// How the operands of an op are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// All are tensors.
    #[default]
    Strided,
    /// Some operand is a [`Csr`](crate::Csr) matrix.
    Csr,
}

impl Layout {
    fn of(arguments: &[Argument]) -> Self {
        if arguments.iter().any(|argument| matches!(argument, Argument::Csr(_))) { Self::Csr } else { Self::Strided }
    }
}

/// One of Tegula's own entries.
pub(crate) struct Op {
    pub(crate) name: &'static str,
    pub(crate) parameters: &'static [&'static str],
    /// It is given an argument for each parameter.
    pub(crate) call: fn(&[Argument]) -> Result<Argument>,
}

static OWN: LazyLock<FxHashMap<(&'static str, Layout), &'static Op>> = LazyLock::new(|| {
    let strided = ops::TABLES.iter().copied().flatten().map(|op| (op, Layout::Strided));
    let all = strided.chain(sparse::TABLE.iter().map(|op| (op, Layout::Csr)));
    all.map(|(op, layout)| ((plain(op.name), layout), op)).collect()
});

/// `name`, without what lets a keyword of Rust's be one.
pub(crate) fn plain(name: &'static str) -> &'static str {
    name.trim_start_matches("r#")
}

/// Calls an op by its name: one of [`ops`], or one that has been [registered](register).
pub fn call(name: &str, arguments: &[Argument]) -> Result<Argument> {
    let layout = Layout::of(arguments);
    let own: &FxHashMap<(&str, Layout), &Op> = &OWN;
    let Some(op) = own.get(&(name, layout)) else {
        return registered(name, arguments)?.ok_or_else(|| match own.keys().any(|(known, _)| *known == name) {
            true if layout == Layout::Csr => error!(Type, "{name}: takes no sparse matrix; convert it with `to_dense`"),
            true => error!(Type, "{name}: needs a sparse matrix"),
            false => error!(Type, "`{name}` has no kernel for these arguments on {}", kernels::device_of(arguments)),
        });
    };
    let (wanted, given) = (op.parameters.len(), arguments.len());
    ensure!(wanted == given, Type, "{name}: takes {wanted} arguments ({}), not {given}", op.parameters.join(", "));
    let result = (op.call)(arguments)?;
    // An op with nothing to do, such as the sum of one element, gives its operand, which may be another library's.
    if result.tensors().iter().any(|tensor| tensor.view.node.is_lent()) && !ops::gives_view(name) {
        let copies: Vec<_> = result.tensors().into_iter().map(lend::unshared).collect::<Result<_>>()?;
        return Ok(result.with_tensors(&mut copies.into_iter()));
    }
    Ok(result)
}

/// The name and the parameters of each of Tegula's own ops on tensors, in alphabetical order.
pub fn signatures() -> Vec<(&'static str, &'static [&'static str])> {
    let mut all: Vec<_> = ops::TABLES.iter().copied().flatten().map(|op| (plain(op.name), op.parameters)).collect();
    all.sort_unstable();
    all
}

pub(crate) fn unpack<T: Packed>(argument: Option<&Argument>, op: &'static str, parameter: &str) -> Result<T> {
    let blame =
        |error: crate::Error| crate::Error::new(error.kind(), format!("`{parameter}` {error}")).within(plain(op));
    T::unpack(argument.unwrap_or(&Argument::None)).map_err(blame)
}

/// Declares ops: each is a function that looks for a user's kernel before it runs its body, and a row of the module's
/// `TABLE`.
macro_rules! declare {
    ($($(#[$meta:meta])* pub fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> Result<$result:ty> $body:block)*) => {
        $($(#[$meta])*
        pub fn $name($($parameter: $ty),*) -> Result<$result> {
            use $crate::dispatch::{Packed, Parameter};
            let op = stringify!($name);
            let run = || -> $crate::Result<$result> {
                if $crate::dispatch::is_any_registered() {
                    let arguments = [$(Parameter::own($parameter).pack()),*];
                    if let Some(result) = $crate::dispatch::registered($crate::dispatch::plain(op), &arguments)? {
                        return $crate::dispatch::unpack(Some(&result), op, "the result");
                    }
                }
                $body
            };
            run().map_err(|error| error.within($crate::dispatch::plain(op)))
        })*

        pub(crate) const TABLE: &[$crate::dispatch::Op] = &[$($crate::dispatch::Op {
            name: stringify!($name),
            parameters: &[$(stringify!($parameter)),*],
            call: |arguments| {
                let mut arguments = arguments.iter();
                $(let $parameter = $crate::dispatch::unpack(arguments.next(), stringify!($name), stringify!($parameter))?;)*
                $name($(<$ty as $crate::dispatch::Parameter>::lend(&$parameter)),*)
                    .map(|result| $crate::dispatch::Packed::pack(&result))
            },
        }),*];
    };
}
pub(crate) use declare;
