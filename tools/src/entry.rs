//! The function that a run starts in, and what it takes.

use std::ffi::OsStr;

use tegula_dialects::{gpu, llvm, memref, tile};
use tegula_ir::{Attr, DYNAMIC, Diagnostic, FloatKind, Ir, Name, Registry, Result, Signedness, Type, TypeKind};
use tegula_ir::{bail, row_major_strides, sign_extend};
use tegula_passes::loops::search::Estimates;
use tegula_runtime::{Argument, Contract, DType, Parameter, Signature};

use crate::console::diagnostic;

/// The parameters that `lower-launch` appends: the program's id, the grid's size and the scratch memory.
pub(crate) const LAUNCH_PARAMETERS: usize = 7;

/// A function that can be launched.
#[derive(Clone, Debug)]
pub struct Entry {
    signature: Signature,
}

impl Entry {
    /// Chooses the function called `name`; or else the one called `main`, the only one, or the only public one.
    ///
    /// Triton's IR is imported first. The function becomes the module's only public one, so that no time is spent on
    /// those that it does not call.
    pub fn select(registry: &Registry, module: &mut Ir, name: Option<&str>) -> Result<Self> {
        import(registry, module)?;
        let name = choose(module, name)?;
        let entry = Self::of(find(module, &name)?, &name)?;
        module.for_each_child(false, |child| {
            let root = child.root();
            if child.function_body().is_some() {
                let visibility = (child.symbol_name(root) != Some(name)).then(|| Attr::string("private"));
                child.set_attr(root, "sym_visibility", visibility);
            }
            Ok(())
        })?;
        Ok(entry)
    }

    pub(crate) fn of(function: &Ir, name: &str) -> Result<Self> {
        let (mut inputs, results) = function.function_type().unwrap_or_default();
        let fail =
            |message: String| function.error(function.root(), format!("`@{name}` cannot be launched: {message}"));
        if scratch_bytes(function).is_some() {
            let launch: Vec<_> = [Type::I32; LAUNCH_PARAMETERS - 1].into_iter().chain([llvm::ptr()]).collect();
            let lacking =
                || fail(format!("it has `tile.scratch_bytes`, so its parameters must end in {}", Type::list(&launch)));
            inputs = inputs.strip_suffix(&launch[..]).ok_or_else(lacking)?;
        }
        let maps = gpu::TensorMap::of(function).map_err(|error| error.at(function.location(function.root())))?;
        inputs = &inputs[..inputs.len().saturating_sub(maps.len())];
        let parameters = inputs.iter().enumerate().map(|(position, &ty)| {
            let pointee = function.parameter_attr(position, "tile.pointee").and_then(Attr::as_type);
            parameter(ty, pointee).ok_or_else(|| {
                fail(format!("parameter {position} is of type {ty}"))
                    .help("an entry takes numbers, `!tile.ptr`s to numbers, and dense memrefs of numbers")
            })
        });
        let results =
            results.iter().map(|&ty| dtype(ty).ok_or_else(|| fail(format!("it returns {ty}, which is not a number"))));
        let mut signature = Signature::new(name, parameters.collect::<Result<_>>()?, results.collect::<Result<_>>()?);
        signature.divisors = (0..inputs.len()).map(|position| divisor(function, position)).collect();
        Ok(Self { signature })
    }

    /// Its name, parameters and results.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// How it uses its arguments and its launch. This is most exact for a `module` that has not been lowered.
    pub(crate) fn contract(&self, module: &Ir) -> Result<Contract> {
        Ok(crate::accesses::contract::of(module, self.function(module)?))
    }

    /// Reads and checks command-line words: a number for each scalar, and a `.npy` file for each buffer.
    pub fn parse_arguments(&self, words: &[impl AsRef<OsStr>]) -> Result<Vec<Argument>> {
        self.signature.parse_arguments(words).map_err(diagnostic)
    }

    /// Checks `arguments` against the signature, and against each `tile.divisibility`, which compiled code relies on.
    pub fn check(&self, arguments: &[Argument]) -> Result {
        self.signature.check(arguments).map_err(diagnostic)
    }

    /// Tells the autoscheduler that the function will be given sizes and whole numbers like those in `arguments`.
    pub fn estimate(&self, module: &mut Ir, arguments: &[Argument]) -> Result {
        self.signature.check(arguments).map_err(diagnostic)?;
        let number = |value: i64| Attr::int(Type::I64, value);
        let estimate = |argument: &Argument| match argument {
            Argument::Scalar(scalar) if scalar.dtype().is_float() => None,
            Argument::Scalar(scalar) => Some(number(sign_extend(scalar.bits(), scalar.dtype().bits()))),
            Argument::Buffer(buffer) => {
                Some(Attr::Array(buffer.shape().iter().map(|&size| number(size as i64)).collect()))
            }
        };
        module.for_each_child(false, |child| {
            if child.function_body().is_some()
                && child.symbol_name(child.root()) == Some(Name::new(&self.signature.name))
            {
                for (position, argument) in arguments.iter().enumerate() {
                    child.set_parameter_attr(position, Estimates::ATTRIBUTE, estimate(argument));
                }
            }
            Ok(())
        })
    }

    /// The function in `module`, at whatever stage that is.
    pub(crate) fn function<'m>(&self, module: &'m Ir) -> Result<&'m Ir> {
        find(module, &self.signature.name)
    }
}

/// Converts any of Triton's IR in `module`, if the registry knows how.
pub(crate) fn import(registry: &Registry, module: &mut Ir) -> Result {
    registry.find_pass("import-triton").map_or(Ok(()), |pass| registry.run(pass.name(), module))
}

/// The size of the scratch memory of a function that `lower-launch` has been through.
pub(crate) fn scratch_bytes(function: &Ir) -> Option<usize> {
    function.attr(function.root(), "tile.scratch_bytes")?.as_int()?.try_into().ok()
}

pub(crate) fn functions(module: &Ir) -> impl Iterator<Item = (Name, &Ir)> {
    let kernels = module.children().filter(|child| child.is::<gpu::Module>(child.root())).flat_map(Ir::children);
    let defined = module.children().chain(kernels).filter(|child| child.function_body().is_some());
    defined.filter_map(|function| Some((function.symbol_name(function.root())?, function)))
}

/// Each public function that a run could start in, or else why it cannot be launched.
pub(crate) fn public(module: &Ir) -> Vec<Result<Entry>> {
    let public = candidates(module).filter(|(_, function)| !function.is_private(function.root()));
    public.map(|(name, function)| Entry::of(function, &name)).collect()
}

/// The functions, but for the kernels that a host function launches.
fn candidates(module: &Ir) -> impl Iterator<Item = (Name, &Ir)> {
    let has_host = module.children().any(crate::gpu::is_host);
    functions(module).filter(move |(_, function)| !has_host || crate::gpu::is_host(function))
}

fn find<'m>(module: &'m Ir, name: &str) -> Result<&'m Ir> {
    functions(module).find(|(other, _)| other.as_str() == name).map(|(_, function)| function).ok_or_else(|| {
        let error = Diagnostic::new(format!("there is no function `@{name}`"));
        error.suggest(name, functions(module).map(|(name, _)| name.as_str()))
    })
}

fn choose(module: &Ir, name: Option<&str>) -> Result<Name> {
    if let Some(name) = name {
        return Ok(Name::new(name.trim_start_matches('@')));
    }
    let all: Vec<_> = candidates(module).collect();
    let public: Vec<_> = all.iter().filter(|(_, function)| !function.is_private(function.root())).collect();
    match (all.iter().find(|(name, _)| name.as_str() == "main"), &all[..], &public[..]) {
        (Some((name, _)), ..) | (_, [(name, _)], _) | (.., &[(name, _)]) => Ok(*name),
        (_, [], _) => bail!("there is no function to run"),
        _ => {
            let names: Vec<_> = all.iter().take(10).map(|(name, _)| name.as_str()).collect();
            let error = Diagnostic::new(format!("there are {} functions, and none is called `main`", all.len()));
            Err(error.help(format!("name one with `--entry`, such as: {}", names.join(", "))))
        }
    }
}

/// What `function` takes its argument at `position` to be a multiple of, whatever path it follows.
fn divisor(function: &Ir, position: usize) -> u64 {
    let promised = function.parameter_attr(position, tile::DIVISIBILITY).and_then(Attr::as_int).unwrap_or(1).max(1);
    let Some(block) = function.function_body().map(|body| function.entry(body)) else { return promised as u64 };
    let users = function.users(function.arguments(block)[position]);
    let assumptions = users
        .filter(|&op| function.parent_block(op) == Some(block))
        .filter_map(|op| function.get::<memref::AssumeAlignment>(op));
    let twos = assumptions.map(|assumed| assumed.alignment.trailing_zeros()).max().unwrap_or(0);
    (promised as u64) << twos.saturating_sub(promised.trailing_zeros())
}

/// The parameter for `ty`. `pointee` is what a lowered pointer pointed to.
fn parameter(ty: Type, pointee: Option<Type>) -> Option<Parameter> {
    if let Some(pointee) = tile::pointee(ty).or(pointee.filter(|_| llvm::address_space(ty).is_some())) {
        return dtype(pointee).map(Parameter::Pointer);
    }
    let TypeKind::MemRef { shape, element, .. } = ty.kind() else { return dtype(ty).map(Parameter::Scalar) };
    let (strides, offset) = ty.strides()?;
    let allows = |declared: i64, dense: i64| declared == DYNAMIC || declared == dense;
    let is_dense = allows(offset, 0) && strides.iter().zip(row_major_strides(shape)).all(|(&a, b)| allows(a, b));
    let sizes = shape.iter().map(|&size| size.try_into().ok()).collect();
    is_dense.then_some(Parameter::MemRef(dtype(*element)?, sizes))
}

fn dtype(ty: Type) -> Option<DType> {
    use DType::*;
    match *ty.kind() {
        TypeKind::Index => Some(Index),
        TypeKind::Integer { width, signedness } => {
            let family =
                if signedness == Signedness::Unsigned { [Bool, U8, U16, U32, U64] } else { [Bool, I8, I16, I32, I64] };
            family.into_iter().find(|dtype| dtype.bits() == width)
        }
        TypeKind::Float(FloatKind::F16) => Some(F16),
        TypeKind::Float(FloatKind::BF16) => Some(BF16),
        TypeKind::Float(FloatKind::F32) => Some(F32),
        TypeKind::Float(FloatKind::F64) => Some(F64),
        _ => None,
    }
}
