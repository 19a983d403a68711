//! A library computes and prints what `tegula run` does, bit for bit.

use std::collections::BTreeSet;
use std::fs;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};
use tegula::runtime::cpu::{C_SYMBOLS, RUNTIME_SYMBOLS};
use tegula::runtime::{Buffer, Bundle, DType, Parameter, npy};

use crate::{Workspace, workspace};

enum Given {
    Number(&'static str),
    Array(Buffer),
}
use Given::{Array, Number};

fn floats(shape: &[usize]) -> Given {
    let mut random = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    let values: Vec<_> = (0..shape.iter().product()).map(|_| random.f32() * 4.0 - 2.0).collect();
    Array(Buffer::from_slice(shape, &values).unwrap())
}

fn zeros(dtype: DType, shape: &[usize]) -> Given {
    Array(Buffer::zeros(dtype, shape).unwrap())
}

impl Workspace {
    /// Holds the only entry of `file` against `tegula run`, and gives the symbols that its code uses. The library gets
    /// buffers with no more alignment than its header asks for.
    fn agrees(&self, file: &str, grid: Option<&str>, arguments: &[Given]) -> BTreeSet<String> {
        self.emit(file, "cpu");
        self.printed(&format!("tegula compile {file} --target cpu --emit bundle -o k.bundle"));
        let bundle = Bundle::read(self.path("k.bundle")).unwrap();
        let code = bundle.best_here(None).unwrap();
        let (mut words, mut call, mut before, mut after) = (String::new(), String::new(), String::new(), String::new());
        for (at, (argument, parameter)) in arguments.iter().zip(&code.signature.parameters).enumerate() {
            let buffer = match argument {
                Array(buffer) => buffer,
                Number(text) => {
                    (words, call) = (format!("{words} {text}"), format!("{call}, {text}"));
                    continue;
                }
            };
            npy::write(&self.path(&format!("{at}.npy")), buffer).unwrap();
            self.write(&format!("{at}.bin"), buffer.bytes());
            let (bytes, alignment) = (buffer.bytes().len(), buffer.dtype().size());
            before += &format!("void *buffer{at} = load(\"{at}.bin\", {bytes}, {alignment});\n");
            after += &format!("save(\"{at}.bin\", buffer{at}, {bytes});\n");
            (words, call) = (format!("{words} {at}.npy"), format!("{call}, buffer{at}"));
            if let Parameter::MemRef(_, shape) = parameter {
                let dynamic = shape.iter().zip(buffer.shape()).filter(|(fixed, _)| fixed.is_none());
                call.extend(dynamic.map(|(_, size)| format!(", {size}")));
            }
        }
        let (flag, grid) = grid.map(|grid| (format!("--grid {grid}"), format!("{grid}, "))).unwrap_or_default();
        let expected = self.printed(&format!("tegula run {file} {flag} --threads 3 --save out --{words}"));
        let name = &code.signature.name;
        assert_eq!(self.main_prints(&format!("{before}CHECK(k_{name}({grid}3{call}) == K_OK);\n{after}")), expected);
        for at in (0..arguments.len()).filter(|&at| matches!(arguments[at], Array(_))) {
            let expected = npy::read(&self.path(&format!("out/arg{at}.npy"))).unwrap();
            assert!(fs::read(self.path(&format!("{at}.bin"))).unwrap() == expected.bytes(), "{file}: argument {at}");
        }
        let object = ElfFile64::<LittleEndian>::parse(&*code.object).unwrap();
        object.symbols().filter(ObjectSymbol::is_undefined).map(|symbol| symbol.name().unwrap().into()).collect()
    }
}

#[test]
fn on_tile_kernels() {
    let workspace = workspace();
    let add = [floats(&[2500]), floats(&[50, 50]), zeros(DType::F32, &[2500]), Number("2500")];
    workspace.agrees("add.mlir", Some("3,1,1"), &add);
    let [m, n, k] = ["300", "270", "130"].map(Number);
    let product = [floats(&[300, 130]), floats(&[130, 270]), zeros(DType::F32, &[300, 270]), m, n, k];
    workspace.agrees("matmul.mlir", Some("3,3,1"), &product);
}

#[test]
fn on_every_symbol_that_code_may_use() {
    let workspace = workspace();
    workspace.write("maths.mlir", maths());
    let mut used = workspace.agrees("maths.mlir", None, &[Number("0.75"), Number("8")]);
    used.extend(workspace.agrees("services.mlir", None, &[floats(&[5, 7]), zeros(DType::F32, &[5, 7]), Number("-3")]));
    used.extend(workspace.agrees("narrow.mlir", None, &narrow_floats()));
    let image = || floats(&[700, 900]);
    used.extend(workspace.agrees("graph/blur.mlir --autoschedule", None, &[image(), image()]));
    used.extend(workspace.agrees("triangle.mlir", None, &[zeros(DType::I64, &[1001])]));
    let unused: Vec<_> =
        [RUNTIME_SYMBOLS, C_SYMBOLS].concat().into_iter().filter(|&name| !used.contains(name)).collect();
    assert!(unused.is_empty(), "no test reaches {unused:?}");
}

/// A function that prints the result of each of the C library's functions of numbers. Each is called through a volatile
/// address, or LLVM would put an instruction in its place.
fn maths() -> String {
    let mut body = String::from(
        "func.func @main(%f64: f64, %i32: i32) {
           %f32 = arith.truncf %f64 : f64 to f32
           %i64 = arith.extsi %i32 : i32 to i64
           %ptr = func.call @malloc(%i64) : (i64) -> !llvm.ptr
           %address = func.call @malloc(%i64) : (i64) -> !llvm.ptr
           llvm.store %f64, %ptr : f64, !llvm.ptr\n",
    );
    let mut declarations = String::from("func.func private @malloc(i64) -> !llvm.ptr\n");
    for name in C_SYMBOLS.iter().chain(&["roundeven", "roundevenf"]).filter(|name| !name.ends_with("jmp")) {
        let is_single =
            if name.starts_with("__") { name.contains("sf") } else { name.ends_with('f') && *name != "erf" };
        let float = if is_single { "f32" } else { "f64" };
        let (inputs, result): (&[&str], _) = match name.trim_end_matches('f') {
            "memcpy" | "memmove" | "memcmp" => (&["ptr", "ptr", "i64"], "()"),
            "memset" => (&["ptr", "i32", "i64"], "()"),
            "sincos" => (&[float, "ptr", "ptr"], "()"),
            "frexp" => (&[float, "ptr"], float),
            "fma" => (&[float; 3], float),
            "atan2" | "fmax" | "fmin" | "fmod" | "pow" => (&[float; 2], float),
            "ldexp" | "__powisf2" | "__powidf2" => (&[float, "i32"], float),
            // An `i128` is passed as its two halves.
            other if other.ends_with("ti3") => (&["i64"; 4], "i64"),
            other if other.starts_with("__float") => (&["i64"; 2], float),
            other if other.starts_with("__fix") => (&[float], "i64"),
            _ => (&[float], float),
        };
        let ty = format!("({}) -> {result}", inputs.join(", ").replace("ptr", "!llvm.ptr"));
        declarations += &format!("func.func private @{name}{ty}\n");
        let (assign, print) = match result {
            "()" => Default::default(),
            _ => (format!("%{name}.result ="), format!("vector.print %{name}.result : {result}")),
        };
        body += &format!(
            "%{name}.known = func.constant @{name} : {ty}
             %{name}.stored = builtin.unrealized_conversion_cast %{name}.known : {ty} to !llvm.ptr
             llvm.store volatile %{name}.stored, %address : !llvm.ptr, !llvm.ptr
             %{name}.loaded = llvm.load volatile %address : !llvm.ptr -> !llvm.ptr
             %{name} = builtin.unrealized_conversion_cast %{name}.loaded : !llvm.ptr to {ty}
             {assign} func.call_indirect %{name}(%{}) : {ty}
             {print}\n",
            inputs.join(", %")
        );
    }
    declarations + &body + "return\n}\n"
}

/// Every 16-bit float, and wider ones that are on, just beside and far from the ties between those.
fn narrow_floats() -> [Given; 4] {
    let mut random = fastrand::Rng::with_seed(1);
    let count = 1 << 18;
    let single = |random: &mut fastrand::Rng| {
        let exponent = if random.bool() { random.u32(100..146) } else { random.u32(..256) };
        let (bits, zeros) = (random.u32(..) & 0x807f_ffff | exponent << 23, random.u32(..24));
        f32::from_bits((bits >> zeros << zeros).wrapping_add_signed(random.i32(-1..=1)))
    };
    let singles: Vec<_> = (0..count).map(|_| single(&mut random)).collect();
    let nudge = |&single| f64::from_bits(f64::from(single).to_bits().wrapping_add_signed(random.i64(-1..=1)));
    let doubles: Vec<_> = singles.iter().map(nudge).collect();
    let inputs = [Buffer::from_slice(&[count], &singles), Buffer::from_slice(&[count], &doubles)];
    let [singles, doubles] = inputs.map(|buffer| Array(buffer.unwrap()));
    [singles, doubles, zeros(DType::I16, &[count, 4]), zeros(DType::I64, &[count, 2])]
}
