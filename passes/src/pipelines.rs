//! The pipelines of the CPU and the GPU, and the start that they share. Each is only a list of passes, which
//! `tegula-opt --dump-pass-pipeline` prints.

use tegula_ir::{Result, bail, pass};

use crate::egraph;
use crate::gpu::Target;

/// Imports Triton's ops, if there are any, and simplifies a kernel while it is still in tiles.
#[pass("tile-optimize", pipeline)]
pub(crate) fn tile_optimize(
    /// The machine whose costs `egraph` goes by.
    target: egraph::Target,
    /// Whether to run `egraph`.
    #[default(true)]
    egraph: bool,
) -> String {
    let algebra = if egraph { format!("egraph{{target={}}},", target.name()) } else { String::new() };
    format!(
        "import-triton,inline,canonicalize,cse,tile-sink-increments,{algebra}loop-invariant-code-motion,canonicalize,cse"
    )
}

/// Brings a program to the affine loops that schedules speak of.
#[pass("expose-loops", pipeline)]
pub(crate) fn expose_loops(
    /// The machine whose costs `egraph` goes by.
    target: egraph::Target,
    /// Whether to run `egraph`.
    #[default(true)]
    egraph: bool,
) -> String {
    // The fewer passes run here, the less can change the names in a stored schedule.
    format!("import-triton,inline,graph-optimize{{target={} egraph={egraph}}},graph-to-affine", target.name())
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
    /// How many cores the blocks of a contraction are cut for.
    #[default(8)]
    cores: u32,
    /// Whether to run `egraph`.
    #[default(true)]
    egraph: bool,
    /// Stops early: at `affine` loops, or at `vector` code.
    until: Option<String>,
) -> Result<String> {
    let stages = [
        format!(
            "simt-drop-hints,graph-optimize{{target=cpu egraph={egraph}}},graph-to-affine,\
             contractions-to-tile{{vector-bits={vector_bits} vector-registers={vector_registers} cores={cores}}},\
             expand-schedule,\
             tile-optimize{{target=cpu egraph={egraph}}},tile-infer-views,canonicalize,cse,\
             tile-to-affine{{vector-bits={vector_bits} vector-registers={vector_registers}}},canonicalize,cse"
        ),
        format!("lower-buffers,canonicalize,cse,outline-cores,vectorize{{vector-bits={vector_bits}}},canonicalize,cse"),
        "expand-math{target=cpu},lower-affine,lower-launch,place-buffers,canonicalize,cse".to_owned(),
    ];
    let count = match until.as_deref() {
        Some("affine") => 1,
        Some("vector") => 2,
        None => stages.len(),
        Some(other) => bail!("`until` must be `affine` or `vector`, not `{other}`"),
    };
    Ok(stages[..count].join(","))
}

/// Takes a kernel from any earlier stage to the code of one thread, which the back end can compile to PTX.
#[pass("gpu", pipeline)]
pub(crate) fn gpu(
    /// The GPU.
    #[default("sm_80")]
    target: Target,
    /// The warps in a block. By default, as many as the largest tile calls for.
    num_warps: Option<u32>,
    /// The buffers that each load of a pipelined loop takes turns in. By default, as many as pay and fit.
    num_stages: Option<u32>,
    /// Whether views may be moved by bulk copies, where the GPU has them.
    #[default(true)]
    bulk_copies: bool,
    /// Whether to run `egraph`.
    #[default(true)]
    egraph: bool,
    /// Stops early: at `gpu`, where tiles have layouts, or at `threads`, the last form that the interpreter runs.
    until: Option<String>,
) -> Result<String> {
    let (windows, target) = (bulk_copies && target == Target::Sm90, target.name());
    let stages = num_stages.map_or_else(String::new, |stages| format!(" num-stages={stages}"));
    let warps = num_warps.map_or_else(String::new, |warps| format!("num-warps={warps}"));
    let laid_out = format!(
        "graph-optimize{{target=gpu egraph={egraph}}},graph-to-affine,\
         import-triton{{keep-hints=true}},expand-schedule,affine-to-gpu,\
         tile-optimize{{target=gpu egraph={egraph}}},\
         tile-expand-views{{windows={windows}}},\
         canonicalize,cse,loop-invariant-code-motion,simt-guard-remainders,simt-measure-accesses{{target={target}}},\
         simt-select-tensor-cores{{target={target} {warps}}},simt-assign-layouts{{{warps}}},simt-sink-waits,\
         simt-pipeline{{target={target}{stages}}},\
         simt-skew-products,simt-allocate-shared{{target={target}}},simt-place-barriers"
    );
    let threads =
        format!("{laid_out},convert-tile-to-gpu{{target={target}}},expand-math{{target=gpu}},canonicalize,cse");
    match until.as_deref() {
        Some("gpu") => Ok(laid_out),
        Some("threads") => Ok(threads),
        None => Ok(threads + ",convert-ptx-to-llvm"),
        Some(other) => bail!("`until` must be `gpu` or `threads`, not `{other}`"),
    }
}
