//! Turning the functions of a module into the kernels of a `gpu.module`.

use tegula_dialects::arith::Build as _;
use tegula_dialects::gpu::{self, Resources, TensorMap};
use tegula_dialects::{func, llvm, tile};
use tegula_ir::{Attr, Builder, Ir, Name, Op, Point, Result, Symbol, Type, pass};

use super::super::buffers::SWIZZLE_ALIGNMENT;
use super::super::encoding::laid_out;
use super::super::{KERNELS, Target, is_host};
use super::thread::{SHARED_MEMORY, Thread};
use super::{Distributor, plain, scalar_type};

/// Replaces the public functions of a module, whose layouts have been assigned, with a `gpu.module` of kernels that say
/// what one thread does. Host functions stay, and launch those.
#[pass("convert-tile-to-gpu", module)]
pub(in crate::gpu) fn convert_tile_to_gpu(
    ir: &mut Ir,
    /// The GPU, whose instructions are used.
    #[default("sm_80")]
    target: Target,
) -> Result {
    let is_kernel = |ir: &Ir| ir.is::<func::Func>(ir.root()) && !is_host(ir);
    let holds_kernels = |ir: &Ir| ir.is::<gpu::Module>(ir.root()) && ir.children().any(is_kernel);
    // A host function may call a declaration.
    let has_host = ir.children().any(is_host);
    let is_replaced = |ir: &Ir| holds_kernels(ir) || (is_kernel(ir) && !(has_host && ir.function_body().is_none()));
    let replaced: Vec<Op> = ir.walk(ir.root()).filter(|&op| ir.nested(op).is_some_and(is_replaced)).collect();
    let Some(&first) = replaced.first() else { return Ok(()) };
    let functions = replaced.iter().filter_map(|&op| ir.nested(op)).flat_map(|ir| ir.children().chain([ir]));
    let public = functions.filter(|function| is_kernel(function) && !function.is_private(function.root()));
    let kernels: Vec<Ir> = public.map(|function| distribute(function, target)).collect::<Result<_>>()?;
    ir.for_each_child(false, |host| {
        size_blocks(host, &kernels);
        Ok(())
    })?;
    let module = Ir::build(ir.location(first).clone(), |b| {
        let body = b.region(&[], |b, _| {
            if kernels.iter().filter_map(Resources::of).any(|resources| resources.shared_bytes > 0) {
                declare_shared_memory(b);
            }
            kernels.into_iter().for_each(|kernel| _ = b.insert(kernel));
        });
        gpu::Module { sym_name: Name::new(KERNELS), targets: None, handler: None, body }
    });
    Builder::before(ir, first).insert(module);
    replaced.into_iter().for_each(|op| ir.erase(op));
    Ok(())
}

/// Gives each launch of one of `kernels` the threads and the shared memory that it needs.
fn size_blocks(host: &mut Ir, kernels: &[Ir]) {
    for op in host.all::<gpu::LaunchFunc>() {
        let Some(gpu::LaunchFunc { kernel: symbol, block_x, .. }) = host.get(op) else { continue };
        let kernel = kernels.iter().find(|kernel| kernel.symbol_name(kernel.root()) == Some(symbol.path()[1]));
        let Some(Resources { warps, shared_bytes }) = kernel.and_then(Resources::of) else { continue };
        let mut b = Builder::before(host, op);
        let threads = b.int(b.ty(block_x), (warps * gpu::WARP_SIZE).into());
        let shared_bytes = (shared_bytes > 0).then(|| b.int(Type::I32, shared_bytes.into()));
        b.update(op, |launch: &mut gpu::LaunchFunc| {
            (launch.block_x, launch.shared_bytes) = (threads, shared_bytes);
            launch.kernel = Symbol::nested(KERNELS, symbol.path()[1]);
        });
    }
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
