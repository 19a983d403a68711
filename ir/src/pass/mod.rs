//! Passes, pipelines of them, and the manager that runs those.
//!
//! A pass is a function. Its doc comment is its help, and its parameters are its options:
//!
//! ```text
//! /// Unrolls short loops.
//! #[pass("unroll")]
//! fn unroll(ir: &mut Ir, /** The most iterations to unroll. */ #[default(4)] max_trips: u32) -> Result { .. }
//!
//! registry.pass(&UNROLL);
//! registry.run("unroll{max-trips=8},cse", &mut module)?;
//! ```

mod manager;
mod options;
mod parse;
mod pipeline;

use std::fmt;

pub use self::manager::{Observer, PassContext, PassManager};
use self::options::Arguments;
pub use self::options::{OptionValue, PassOption};
pub use self::pipeline::Pipeline;
use self::support::Body;

/// The declaration of a pass, or of a named pipeline. [`#[pass]`](macro@crate::pass) makes one from a function.
pub struct Pass {
    name: &'static str,
    doc: &'static str,
    options: &'static [PassOption],
    body: Body,
}

impl Pass {
    #[doc(hidden)]
    pub const fn new(name: &'static str, doc: &'static str, options: &'static [PassOption], body: Body) -> Self {
        Self { name, doc, options, body }
    }

    /// The name in pipelines and on the command line, such as `cse`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The doc comment of the pass's function.
    pub fn doc(&self) -> &'static str {
        self.doc
    }

    /// The options, in the order of the function's parameters.
    pub fn options(&self) -> &'static [PassOption] {
        self.options
    }

    /// Whether the name stands for a pipeline of other passes.
    pub fn is_pipeline(&self) -> bool {
        matches!(self.body, Body::Pipeline(_))
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// What the code that `#[pass]` generates refers to.
#[doc(hidden)]
pub mod support {
    pub use super::options::Arguments;
    pub use super::{OptionValue, Pass, PassContext, PassOption};
    use crate::{Ir, Result};

    pub type Run = fn(&mut Ir, &PassContext, &Arguments) -> Result;
    pub type Expand = fn(&Arguments) -> Result<String>;

    pub enum Body {
        Run { scope: Scope, takes_context: bool, run: Run },
        Pipeline(Expand),
    }

    /// The ops at or under its anchor that a pass runs on.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum Scope {
        Functions,
        Isolated,
        Anchor,
    }

    /// What a pipeline's function may return.
    pub trait PipelineText {
        fn text(self) -> Result<String>;
    }

    impl PipelineText for String {
        fn text(self) -> Result<String> {
            Ok(self)
        }
    }

    impl PipelineText for Result<String> {
        fn text(self) -> Result<String> {
            self
        }
    }
}
