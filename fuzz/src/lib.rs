//! What the targets that read the compiler's texts share.

use std::sync::LazyLock;

use tegula::ir::{Ir, ParseOptions, PrintOptions, Registry, Result};

/// All of Tegula's dialects and passes.
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(tegula::standard);

/// What was read from `text`, if anything. An error is rendered, since quoting the text can go wrong too.
pub fn accepted<T>(result: Result<T>, text: &str) -> Option<T> {
    result.inspect_err(|error| drop(error.render(false, |_| Some(text.to_owned())))).ok()
}

/// Checks that both the custom and the generic form of `module` are read back as the same module.
pub fn check_printing(module: &Ir, options: &ParseOptions) {
    let generic = PrintOptions { generic: true, locations: false };
    let expected = module.print(&generic);
    for text in [&module.print(&PrintOptions { generic: false, locations: true }), &expected] {
        match REGISTRY.parse_with(text, "printed.mlir", options) {
            Ok(again) => assert_eq!(again.print(&generic), expected, "read back from\n{text}"),
            Err(error) => panic!("the printed text is refused: {}\n{text}", error.message()),
        }
    }
}
