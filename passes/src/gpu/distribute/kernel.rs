//! Turning the functions of a module into the kernels of a `gpu.module`.

use tegula_dialects::gpu::{self, Resources, TensorMap};
use tegula_dialects::{func, llvm, tile};
use tegula_ir::{Attr, Builder, Ir, Name, Op, Point, Result, Type, pass};

use super::super::Target;
use super::super::buffers::SWIZZLE_ALIGNMENT;
use super::super::encoding::laid_out;
use super::thread::{SHARED_MEMORY, Thread};
use super::{Distributor, plain, scalar_type};

/// Replaces the public functions of a module, whose layouts have been assigned, with a `gpu.module` of kernels that say
/// what one thread does.
#[pass("convert-tile-to-gpu", module)]
pub(in crate::gpu) fn convert_tile_to_gpu(
    ir: &mut Ir,
    /// The GPU, whose instructions are used.
    #[default("sm_80")]
    target: Target,
) -> Result {
    let functions: Vec<Op> = ir.walk(ir.root()).filter(|&op| ir.is::<func::Func>(op)).collect();
    let public = functions.iter().filter(|&&op| !ir.is_private(op)).filter_map(|&op| ir.nested(op));
    let kernels: Vec<Ir> = public.map(|function| distribute(function, target)).collect::<Result<_>>()?;
    let Some(&first) = functions.first() else { return Ok(()) };
    let module = Ir::build(ir.location(first).clone(), |b| {
        let body = b.region(&[], |b, _| {
            if kernels.iter().filter_map(Resources::of).any(|resources| resources.shared_bytes > 0) {
                declare_shared_memory(b);
            }
            kernels.into_iter().for_each(|kernel| _ = b.insert(kernel));
        });
        gpu::Module { sym_name: Name::new("kernels"), targets: None, handler: None, body }
    });
    Builder::before(ir, first).insert(module);
    functions.into_iter().for_each(|op| ir.erase(op));
    Ok(())
}

/// An external array of no length is how PTX names the shared memory that a launch provides.
fn declare_shared_memory(b: &mut Builder) {
    let initializer = b.new_region();
    let global = b.build(llvm::Global {
        sym_name: Name::new(SHARED_MEMORY),
        global_type: llvm::array(0, Type::I8),
        initializer,
    });
    b.set_attr(global, "addr_space", Attr::int(Type::I32, gpu::SHARED_SPACE.into()));
    b.set_attr(global, "alignment", Attr::int(Type::I64, SWIZZLE_ALIGNMENT.into()));
}

fn distribute(ir: &Ir, target: Target) -> Result<Ir> {
    let function: func::Func = ir.get(ir.root()).expect("only functions are distributed");
    let parameters = check_signature(ir, &function)?;
    let Some(resources) = laid_out(ir)? else {
        return Err(ir.error(ir.root(), "this function has no layouts").help("run `simt-assign-layouts` first"));
    };
    let types: Vec<Type> = parameters.iter().copied().map(scalar_type).collect();
    let mut outcome = Ok(Vec::new());
    let mut kernel = Ir::build(plain(ir.location(ir.root())), |b| {
        let body = b.new_region();
        let entry = b.add_block(body, &types);
        let thread = Thread::new(&mut b.at(Point::End(entry)), resources.warps);
        let (values, blocks, maps) = Default::default();
        let mut distributor = Distributor { ir, resources, target, thread, values, blocks, maps };
        let done = distributor.region(b, function.body, body);
        outcome = done.map(|()| distributor.maps.into_iter().map(|(map, _)| map).collect());
        let function_type = Type::function(b.types(b.arguments(entry)), Vec::new());
        gpu::Func::kernel(function.sym_name, function_type, function.arg_attrs, body)
    });
    declare_maps(&mut kernel, parameters.len(), &outcome?);
    resources.set(&mut kernel);
    for (position, &ty) in parameters.iter().enumerate() {
        kernel.set_parameter_attr(position, "tile.pointee", tile::pointee(ty).map(scalar_type).map(Attr::Type));
    }
    Ok(kernel)
}

/// Marks the parameters from `first` on as tensor maps, which are passed by value and read where they are.
fn declare_maps(kernel: &mut Ir, first: usize, maps: &[TensorMap]) {
    TensorMap::set(maps, kernel);
    for position in first..first + maps.len() {
        kernel.set_parameter_attr(position, "llvm.byval", Some(Attr::Type(llvm::array(TensorMap::BYTES, Type::I8))));
        kernel.set_parameter_attr(position, "llvm.align", Some(Attr::int(Type::I64, 64)));
        // From these LLVM infers `nvvm.grid_constant`, which MLIR does not allow on a `gpu.func`.
        for promise in ["llvm.readonly", "llvm.nocapture"] {
            kernel.set_parameter_attr(position, promise, Some(Attr::Unit));
        }
    }
}

/// The parameters of a function that can be launched.
fn check_signature(ir: &Ir, function: &func::Func) -> Result<&'static [Type]> {
    let (parameters, results) = function.function_type.signature().unwrap_or_default();
    let is_scalar = |ty: Type| ty.is_int_or_index() || ty.is_float() || tile::pointee(ty).is_some();
    let is_plain = |(position, letter): (usize, char)| {
        letter == '_' || letter.is_ascii_alphabetic() || (position > 0 && letter.is_ascii_digit())
    };
    let problem = match parameters.iter().find(|&&ty| !is_scalar(ty)) {
        Some(ty) => format!("a GPU kernel takes numbers and pointers, not {ty}"),
        None if !results.is_empty() => "a GPU kernel cannot return a value".into(),
        None if function.sym_name.chars().enumerate().all(is_plain) && *function.sym_name != *SHARED_MEMORY => {
            return Ok(parameters);
        }
        None => format!("PTX cannot have a kernel named `{}`", function.sym_name),
    };
    Err(ir.error(ir.root(), problem))
}
