//! The C functions that a bundle's entries become: one for all of an entry's CPU codes, and one for all its GPU codes.

use std::cmp::Reverse;

use tegula_ir::{Result, bail, ensure};
use tegula_runtime::bundle::{Code, CpuCode, GpuCode};
use tegula_runtime::gpu::{self, Architecture, Record};
use tegula_runtime::{Contract, DType, Parameter, Signature};

use super::header::{OWN_NAMES, STATUSES};
use super::names::{Scope, spell, spell_first};
use super::{Library, directives, link};

/// All that a library exports.
pub(super) struct Interface<'b> {
    /// The name of the library's file.
    pub(super) file: &'b str,
    /// What each name starts with, before an underscore.
    pub(super) prefix: String,
    pub(super) functions: Vec<Function<'b>>,
}

pub(super) struct Function<'b> {
    pub(super) identifier: String,
    pub(super) signature: Signature,
    pub(super) codes: Codes<'b>,
    /// For each parameter, its name and then those of its dynamic sizes.
    pub(super) names: Vec<Vec<String>>,
    pub(super) result_names: Vec<String>,
}

/// The best comes first.
pub(super) enum Codes<'b> {
    Cpu(Vec<&'b CpuCode>),
    Cuda(Vec<Kernel<'b>>),
}

pub(super) struct Kernel<'b> {
    pub(super) code: &'b GpuCode,
    pub(super) record: &'b Record,
    pub(super) architecture: Architecture,
}

impl<'b> Interface<'b> {
    pub(super) fn new(library: &Library<'b>, file: &'b str, name: &str) -> Result<Self> {
        let mut functions = Vec::new();
        for codes in library.bundle.codes().chunk_by(|a, b| a.entry() == b.entry()) {
            functions.extend(Function::for_cpu(codes.iter().filter_map(Code::as_cpu).collect()));
            functions.extend(Function::for_cuda(codes.iter().filter_map(Code::as_gpu))?);
        }
        ensure!(!functions.is_empty(), "the bundle has no code to make a library of");
        let prefix = spell_first(name).unwrap_or_else(|| format!("lib{}", spell(name)));
        let mut scope = Scope::new(link::support_sources());
        OWN_NAMES.iter().for_each(|name| _ = scope.take(format!("{prefix}_{name}")));
        STATUSES.iter().for_each(|(name, _)| _ = scope.take(format!("{}_{name}", prefix.to_uppercase())));

        // An entry whose name needs no change has the first claim to it.
        let mut claims: Vec<_> = functions.iter_mut().collect();
        claims.sort_by_key(|function| (spell(&function.signature.name) != function.signature.name, function.is_cuda()));
        for function in claims {
            let suffix = if function.is_cuda() { "cuda" } else { "" };
            function.identifier = scope.take(spell(&format!("{prefix} {} {suffix}", function.signature.name)));
        }
        for function in &mut functions {
            function.name_parameters(&function.targets()[0].1.parameter_names, scope.clone());
        }
        Ok(Self { file, prefix, functions })
    }

    pub(super) fn cpu_codes(&self) -> impl Iterator<Item = &'b CpuCode> {
        self.functions.iter().flat_map(|function| match &function.codes {
            Codes::Cpu(codes) => codes.clone(),
            Codes::Cuda(_) => Vec::new(),
        })
    }

    pub(super) fn has_cuda(&self) -> bool {
        self.functions.iter().any(Function::is_cuda)
    }

    /// The C type of a number or an element.
    pub(super) fn c_type(&self, dtype: DType) -> String {
        match dtype {
            DType::Bool => "bool".into(),
            DType::F16 | DType::BF16 => format!("{}_{dtype}", self.prefix),
            DType::F32 => "float".into(),
            DType::F64 => "double".into(),
            _ if dtype.is_unsigned() => format!("uint{}_t", dtype.bits()),
            _ => format!("int{}_t", dtype.bits()),
        }
    }

    /// The declaration of `function`, with no semicolon. Its launch has a line to itself, as has each parameter.
    pub(super) fn declaration(&self, function: &Function) -> String {
        let grid = if function.takes_grid() { "uint32_t grid_x, uint32_t grid_y, uint32_t grid_z, " } else { "" };
        let launch =
            grid.to_owned() + if function.is_cuda() { "struct CUstream_st *stream" } else { "uint32_t threads" };
        let Signature { parameters, results, .. } = &function.signature;
        let parameters = parameters.iter().zip(&function.names).enumerate().map(|(position, (parameter, names))| {
            let (ty, name) = (self.c_type(parameter.dtype()), &names[0]);
            let sizes: String = names[1..].iter().map(|size| format!(", size_t {size}")).collect();
            match parameter {
                Parameter::Scalar(_) => format!("{ty} {name}"),
                _ if function.writes(position) => format!("{ty} *{name}{sizes}"),
                _ => format!("const {ty} *{name}{sizes}"),
            }
        });
        let results =
            results.iter().zip(&function.result_names).map(|(&dtype, name)| format!("{} *{name}", self.c_type(dtype)));
        let lines: Vec<_> = [launch].into_iter().chain(parameters).chain(results).collect();
        format!("{}_status {}(\n    {})", self.prefix, function.identifier, lines.join(",\n    "))
    }
}

impl<'b> Function<'b> {
    fn new(signature: Signature, codes: Codes<'b>) -> Self {
        Self { identifier: String::new(), signature, codes, names: Vec::new(), result_names: Vec::new() }
    }

    fn for_cpu(mut codes: Vec<&'b CpuCode>) -> Option<Self> {
        codes.sort_by_key(|code| Reverse(code.rank()));
        let best = *codes.first()?;
        Some(Self::new(best.signature.clone(), Codes::Cpu(codes)))
    }

    fn for_cuda(codes: impl Iterator<Item = &'b GpuCode>) -> Result<Option<Self>> {
        let mut kernels: Vec<_> = codes.map(Kernel::new).collect::<Result<_>>()?;
        kernels.sort_by_key(|kernel| Reverse(kernel.architecture.capability()));
        let Some(best) = kernels.first() else { return Ok(None) };
        let (signature, code) = (best.signature()?, best.code);
        for other in &kernels {
            let (entry, targets) = (&code.entry, [&code.target, &other.code.target]);
            ensure!(other.signature()? == signature, "`{entry}` has different signatures for {targets:?}");
        }
        Ok(Some(Self::new(signature, Codes::Cuda(kernels))))
    }

    /// Names are in lower case, since a program may well have a macro `N`.
    fn name_parameters(&mut self, given: &[String], mut scope: Scope) {
        ["grid_x", "grid_y", "grid_z", "threads", "stream"].into_iter().for_each(|name| _ = scope.take(name.into()));
        for (position, parameter) in self.signature.parameters.iter().enumerate() {
            let wanted = given.get(position).and_then(|name| spell_first(&name.to_lowercase()));
            let name = scope.take(wanted.unwrap_or_else(|| format!("arg{position}")));
            let shape = if let Parameter::MemRef(_, shape) = parameter { &shape[..] } else { &[] };
            let dynamic = (0..shape.len()).filter(|&axis| shape[axis].is_none());
            let sizes: Vec<_> = dynamic.map(|axis| scope.take(format!("{name}_size{axis}"))).collect();
            self.names.push([vec![name], sizes].concat());
        }
        let count = self.signature.results.len();
        let result = |position| if count == 1 { "result".into() } else { format!("result{position}") };
        self.result_names = (0..count).map(|position| scope.take(result(position))).collect();
    }

    pub(super) fn is_cuda(&self) -> bool {
        matches!(self.codes, Codes::Cuda(_))
    }

    /// Whether the caller gives the grid. This follows from the source alone, so a new schedule keeps the declaration.
    pub(super) fn takes_grid(&self) -> bool {
        let is_kernel = self.signature.parameters.iter().any(|parameter| matches!(parameter, Parameter::Pointer(_)));
        let is_known = |contract: &Contract| match &contract.grid[..] {
            [] => !is_kernel && !self.is_cuda() && !contract.reads_grid,
            axes => axes.iter().all(|axis| directives::can_evaluate(axis, &self.signature)),
        };
        !self.contracts().all(is_known)
    }

    /// Whether the parameter at `position` is a buffer that may be changed.
    pub(super) fn writes(&self, position: usize) -> bool {
        self.signature.parameters[position].is_buffer()
            && !self.contracts().all(|contract| contract.read_only.contains(&position))
    }

    pub(super) fn may_alias(&self) -> bool {
        self.contracts().all(|contract| contract.may_alias)
    }

    /// What the number or the address at `position` must be a multiple of.
    pub(super) fn divisor(&self, position: usize) -> u64 {
        let promised = self.signature.divisors.get(position).map_or(1, |&divisor| divisor.max(1));
        match &self.signature.parameters[position] {
            Parameter::Scalar(dtype) if dtype.is_float() => 1,
            Parameter::Scalar(_) => promised,
            buffer => {
                let natural = buffer.dtype().size().trailing_zeros();
                promised << natural.saturating_sub(promised.trailing_zeros())
            }
        }
    }

    /// The target and the contract of each code.
    pub(super) fn targets(&self) -> Vec<(&'b str, &'b Contract)> {
        match &self.codes {
            Codes::Cpu(codes) => codes.iter().map(|code| (&*code.target, &code.contract)).collect(),
            Codes::Cuda(kernels) => kernels.iter().map(|it| (&*it.code.target, &it.code.contract)).collect(),
        }
    }

    fn contracts(&self) -> impl Iterator<Item = &'b Contract> {
        self.targets().into_iter().map(|(_, contract)| contract)
    }
}

impl<'b> Kernel<'b> {
    fn new(code: &'b GpuCode) -> Result<Self> {
        let GpuCode { entry, target, .. } = code;
        let Some(record) = code.records.iter().find(|record| record.name == *entry) else {
            bail!("the code of `{entry}` for {target} has no kernel of that name");
        };
        let Some(architecture) = code.architecture() else { bail!("the PTX of `{entry}` has no `.target`") };
        ensure!(record.block.is_some(), "`{entry}` does not say how many threads its blocks have");
        Ok(Self { code, record, architecture })
    }

    fn signature(&self) -> Result<Signature> {
        let Record { name, parameters, divisors, .. } = self.record;
        let typed = parameters.iter().map(|&parameter| match parameter {
            gpu::Parameter::Scalar(dtype) => Ok(Parameter::Scalar(dtype)),
            gpu::Parameter::Pointer(Some(dtype)) => Ok(Parameter::Pointer(dtype)),
            _ => bail!("`{name}` takes a `{parameter}`, which has no C type"),
        });
        let mut signature = Signature::new(name, typed.collect::<Result<_>>()?, Vec::new());
        signature.divisors.clone_from(divisors);
        Ok(signature)
    }
}
