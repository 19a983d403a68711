//! The pipelines that both targets share, and the CPU's. Each is only a list of passes, which
//! `tegula-opt --dump-pass-pipeline` prints.

use tegula_ir::{Result, bail, pass};

/// Imports Triton's ops, if there are any, and simplifies a kernel while it is still in tiles.
#[pass("tile-optimize", pipeline)]
pub(crate) fn tile_optimize() -> String {
    "import-triton,inline,canonicalize,cse,tile-sink-increments,egraph,loop-invariant-code-motion,canonicalize,cse"
        .to_owned()
}

/// Takes a program from any earlier stage to vector code that the back end can compile for a CPU.
#[pass("cpu", pipeline)]
pub(crate) fn cpu(
    /// The width of the target's vector registers.
    #[default(256)]
    vector_bits: u32,
    /// How many vector registers the target has.
    #[default(16)]
    vector_registers: u32,
    /// Stops early: at `affine` loops, or at `vector` code.
    until: Option<String>,
) -> Result<String> {
    let stages = [
        format!(
            "tile-optimize,tile-infer-views,canonicalize,cse,\
             tile-to-affine{{vector-bits={vector_bits} vector-registers={vector_registers}}},canonicalize,cse"
        ),
        format!("lower-buffers,canonicalize,cse,vectorize{{vector-bits={vector_bits}}},canonicalize,cse"),
        "expand-math{target=cpu},lower-affine,lower-launch,canonicalize,cse".to_owned(),
    ];
    let count = match until.as_deref() {
        Some("affine") => 1,
        Some("vector") => 2,
        None => stages.len(),
        Some(other) => bail!("`until` must be `affine` or `vector`, not `{other}`"),
    };
    Ok(stages[..count].join(","))
}
