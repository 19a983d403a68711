//! The generated part of a library: the tables and wrappers that `support/interface.h` describes.
//!
//! What is declared here has a name without an underscore, so none can be that of an exported function.

use tegula_ir::{Result, bail};
use tegula_runtime::bundle::CpuCode;
use tegula_runtime::cpu::Kind;
use tegula_runtime::cpu::features::{self, Feature, Probe};
use tegula_runtime::{DType, Parameter, Signature};

use super::function::{Codes, Function, Interface, Kernel};
use super::syntax::{ended, list, numbers, string};
use super::{directives, object, tensor_map};

/// The C source. `architecture` is that of the CPU codes, if there are any.
pub(super) fn source(interface: &Interface, architecture: Option<&str>) -> Result<String> {
    let mut tables = Tables { text: String::new(), features: architecture.map_or(&[], features::all), objects: 0 };
    let prefix = &interface.prefix;
    tables.line("#include \"interface.h\"");
    tables.line("#pragma GCC visibility push(default)\n#include \"library.h\"\n#pragma GCC visibility pop");
    tables.line(format!("Feature tegula_features[] = {};", ended(tables.features.iter().map(feature), "{0}")));
    tables.line(format!("const char *{prefix}_last_error(void) {{ return tegula_message(); }}"));
    if interface.has_cuda() {
        tables.line(format!("{prefix}_status {prefix}_cuda_unload(void) {{ return (int)tegula_unload(); }}"));
    }
    for (number, function) in interface.functions.iter().enumerate() {
        let call = tables.function(function, &format!("Function{number}"))?;
        tables.line(format!("{} {{\n    return (int){call};\n}}", interface.declaration(function)));
    }
    Ok(tables.text)
}

struct Tables {
    text: String,
    features: &'static [Feature],
    /// The CPU codes so far, which come in the order of [`Interface::cpu_codes`].
    objects: usize,
}

impl Tables {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    /// Declares the table of `function`, as `table`, and gives the call that its wrapper makes.
    fn function(&mut self, function: &Function, table: &str) -> Result<String> {
        let (signature, slots) = (signature(function), ended(slots(function), "0"));
        let grid = if function.takes_grid() { "(uint32_t[]){grid_x, grid_y, grid_z}" } else { "NULL" };
        match &function.codes {
            Codes::Cpu(codes) => {
                let rows = codes.iter().map(|code| self.cpu_code(code)).collect::<Result<Vec<_>>>()?;
                let results = &function.signature.results;
                let bits = ended(results.iter().map(|dtype| dtype.bits().to_string()), "0");
                let codes = format!("(const CpuCode[]){}, {}", list(rows), codes.len());
                let results = format!("(const unsigned[]){bits}, {}", results.len());
                self.line(format!("static const CpuFunction {table} = {{{signature},\n{codes},\n{results}}};"));
                let results = ended(function.result_names.iter().cloned(), "NULL");
                Ok(format!("tegula_run(&{table}, {grid}, threads, (uint64_t[]){slots}, (void *[]){results})"))
            }
            Codes::Cuda(kernels) => {
                let row =
                    |(number, kernel)| self.cuda_code(kernel, &function.signature, &format!("{table}Maps{number}"));
                let rows = kernels.iter().enumerate().map(row).collect::<Result<Vec<_>>>()?;
                let codes = format!("(const CudaCode[]){}, {}", list(rows), kernels.len());
                self.line(format!("static const CudaFunction {table} = {{{signature},\n{codes}}};"));
                Ok(format!("tegula_launch(&{table}, stream, {grid}, (uint64_t[]){slots})"))
            }
        }
    }

    fn cpu_code(&mut self, code: &CpuCode) -> Result<String> {
        let entry = object::renamed(self.objects, object::ENTRY);
        self.objects += 1;
        self.line(format!("void {entry}(uint64_t *slots);"));
        let find = |name: &String| match self.features.iter().position(|feature| feature.name == name) {
            Some(position) => Ok(format!("&tegula_features[{position}]")),
            None => bail!("`{}` needs the feature `{name}`, which this Tegula does not know", code.signature.name),
        };
        let features = ended(code.features.iter().map(find).collect::<Result<Vec<_>>>()?, "NULL");
        let (takes_grid, scratch_bytes) = match code.kind {
            Kind::Function => (false, 0),
            Kind::Grid { scratch_bytes } => (true, scratch_bytes),
        };
        let (target, directives) = (string(&code.target), directives::initialiser(&code.contract, &code.signature));
        let features = format!("(const Feature *const[]){features}");
        Ok(format!("{{{target}, {features}, {entry}, {takes_grid}, {scratch_bytes}u, {directives}}}"))
    }

    /// The row of `kernel`. The function that describes its tensor maps is declared as `describe`.
    fn cuda_code(&mut self, kernel: &Kernel, signature: &Signature, describe: &str) -> Result<String> {
        let Kernel { code, record, architecture } = kernel;
        self.line(format!("static void {describe}(const uint64_t *slots, TensorMap *maps) {{"));
        self.line("    (void)slots, (void)maps;");
        for (position, recipe) in record.tensor_maps.iter().enumerate() {
            self.line(format!("    maps[{position}] = (TensorMap){};", tensor_map::initialiser(recipe, signature)?));
        }
        self.line("}");
        let earliest = architecture.capability();
        let latest = (earliest..1000).take_while(|&capability| architecture.runs_on(capability)).last().unwrap_or(0);
        // The driver's compiler refuses other characters even in a comment, or in the name of a source file.
        let ptx = code.ptx.replace(|c: char| !c.is_ascii() || c == '\0', "?");
        let ptx: Vec<_> = ptx.split_inclusive('\n').map(string).collect();
        let (target, ptx, block) = (string(&code.target), ptx.join("\n"), numbers(record.block.iter().flatten()));
        let (shared, maps) = (record.shared_bytes, record.tensor_maps.len());
        let directives = directives::initialiser(&code.contract, signature);
        Ok(format!("{{{target}, {earliest}, {latest},\n{ptx},\n{block}, {shared}, {describe}, {maps}, {directives}}}"))
    }
}

fn feature(feature: &Feature) -> String {
    let (leaf, word, bit, state) = match feature.probe {
        Probe::Cpuid { leaf, register, bit, state } => (leaf, register as u32, bit, state),
        Probe::Hwcap { word, bit } => ([0; 2], word, bit, 0),
    };
    format!("\n    {{{}, {:#x}, {}, {word}, {bit}, {state:#x}, false}}", string(feature.name), leaf[0], leaf[1])
}

fn signature(function: &Function) -> String {
    let Signature { name, parameters, .. } = &function.signature;
    let rows = parameters.iter().enumerate().map(|(position, parameter)| {
        let (kind, rank) = match parameter {
            Parameter::Scalar(_) => ("Number", 0),
            Parameter::MemRef(_, shape) => ("MemRef", shape.len()),
            _ => ("Pointer", 0),
        };
        let label = string(&format!("`{}` of `{name}`", function.names[position][0]));
        let (bytes, divisor) = (parameter.dtype().size(), function.divisor(position));
        format!("\n    {{{label}, {kind}, {bytes}, {rank}, {divisor}u, {}}}", function.writes(position))
    });
    let (name, rows) = (string(name), ended(rows, "{0}"));
    format!("{{{name}, (const Parameter[]){rows}, {}, {}}}", parameters.len(), function.may_alias())
}

/// What each slot of a call is filled with. A memref's strides are left to the support code.
fn slots(function: &Function) -> Vec<String> {
    let mut slots = Vec::new();
    for (parameter, names) in function.signature.parameters.iter().zip(&function.names) {
        let (name, mut dynamic) = (&names[0], names[1..].iter().cloned());
        let address = format!("(uintptr_t){name}");
        match parameter {
            Parameter::Scalar(DType::F32) => slots.push(format!("tegula_float_slot({name})")),
            Parameter::Scalar(DType::F64) => slots.push(format!("tegula_double_slot({name})")),
            Parameter::Scalar(_) => slots.push(name.clone()),
            Parameter::MemRef(_, shape) => {
                slots.extend([address.clone(), address, "0".into()]);
                slots
                    .extend(shape.iter().filter_map(|size| size.map(|it| format!("{it}u")).or_else(|| dynamic.next())));
                slots.extend(shape.iter().map(|_| "0".into()));
            }
            _ => slots.push(address),
        }
    }
    slots
}
