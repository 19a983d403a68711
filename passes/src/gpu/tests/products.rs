//! Random products on tensor cores, of small integers so that every order of the sums gives the same bits.

use tegula_ir::Type;

use super::*;

#[derive(Clone, Debug)]
struct Case {
    /// Of the factors, and of the sums.
    types: (&'static str, &'static str),
    batch: Vec<i64>,
    /// M, N and K.
    sizes: [i64; 3],
    /// For each factor, whether it is stored by columns, and whether it is loaded as its transpose.
    storage: [(bool, bool); 2],
    starts_from_zero: bool,
    /// Whether the result is then the left factor of a second product.
    is_chained: bool,
}

impl Case {
    fn shape(&self, rows: i64, columns: i64) -> Vec<i64> {
        [&self.batch[..], &[rows, columns]].concat()
    }

    /// A factor of the given size from `buffer`, and its type.
    fn factor(&self, kernel: &mut Kernel, buffer: &str, side: usize, [rows, columns]: [i64; 2]) -> (String, String) {
        let (by_columns, is_transposed) = self.storage[side];
        kernel.element = self.types.0;
        kernel.shape = if is_transposed { self.shape(columns, rows) } else { self.shape(rows, columns) };
        kernel.tile = kernel.load(buffer, by_columns);
        if is_transposed {
            kernel.rearrange(0, self.batch.len());
        }
        // Padding is loaded as zero, which must not be what makes the sums right.
        if !self.sizes[2].unsigned_abs().is_power_of_two() {
            let (one, add) = if self.types.0 == "i8" { ("1", "addi") } else { ("1.0", "addf") };
            let ones = kernel.emit(1, format!("arith.constant dense<{one}> : {}", kernel.ty()));
            kernel.combine(add, &ones);
        }
        (kernel.tile.clone(), kernel.ty())
    }

    /// Multiplies two factors into sums of the given size.
    fn product(
        &self,
        kernel: &mut Kernel,
        [(lhs, left), (rhs, right)]: [(String, String); 2],
        [rows, columns]: [i64; 2],
    ) {
        (kernel.element, kernel.shape) = (self.types.1, self.shape(rows, columns));
        let acc = match (self.starts_from_zero, self.types.0) {
            (true, "i8") => kernel.constant(0),
            (true, _) => kernel.emit(1, format!("arith.constant dense<0.0> : {}", kernel.ty())),
            (false, _) => kernel.load("%c", false),
        };
        kernel.tile =
            kernel.emit(1, format!("tile.dot {lhs}, {rhs}, {acc} precision tf32 : {left}, {right} to {}", kernel.ty()));
    }

    fn text(&self) -> String {
        let ((factor, sum), [m, n, k]) = (self.types, self.sizes);
        let buffers = [("a", factor), ("b", factor), ("c", sum)];
        let buffers =
            buffers.map(|(name, element)| format!("%{name}: !tile.ptr<{element}> {{tile.divisibility = 16}}"));
        let text = format!("func.func @kernel({}) {{\n", buffers.join(", "));
        let kernel = &mut Kernel { text, names: 0, element: factor, tile: String::new(), shape: Vec::new() };
        let factors = [self.factor(kernel, "%a", 0, [m, k]), self.factor(kernel, "%b", 1, [k, n])];
        self.product(kernel, factors, [m, n]);
        if self.is_chained {
            let (cast, narrow) = (if factor == "i8" { "trunci" } else { "truncf" }, tensor(&kernel.shape, factor));
            if factor != sum {
                kernel.tile = kernel.emit(1, format!("arith.{cast} {} : {} to {narrow}", kernel.tile, kernel.ty()));
            }
            let factors = [(kernel.tile.clone(), narrow), self.factor(kernel, "%b", 1, [n, k])];
            self.product(kernel, factors, [m, k]);
        }
        kernel.store("%c", false);
        std::mem::take(&mut kernel.text) + "return\n}"
    }

    /// The sums after one program of the module's kernel has run.
    fn run(&self, module: &Ir) -> Vec<u8> {
        let mut machine = Machine::new(module);
        let longest = self.sizes.into_iter().max().unwrap();
        let buffers = [(self.types.0, 1), (self.types.0, 2), (self.types.1, 3)].map(|(name, salt)| {
            let ty = [Type::F16, Type::BF16, Type::F32, Type::I8, Type::I32]
                .into_iter()
                .find(|ty| ty.to_string() == name)
                .unwrap();
            let element = |position: i64| {
                let number = ((position * (position + salt) * 2_654_435_761) >> 13) % 3 - 1;
                let bits = ty.float_kind().map_or(number as u64, |kind| kind.encode(number as f64));
                bits.to_le_bytes().into_iter().take(ty.bytes().unwrap())
            };
            machine
                .memory
                .import(name, (0..self.shape(longest, longest).iter().product()).flat_map(element).collect())
                .unwrap()
        });
        launch(&mut machine, module, &buffers.map(Datum::from));
        machine.memory.free(buffers[2]).unwrap()
    }
}

fn cases() -> impl Strategy<Value = Case> {
    let types = [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("f32", "f32"), ("i8", "i32"), ("i8", "i8")];
    let size = |usual: &'static [i64]| prop_oneof![3 => proptest::sample::select(usual), 1 => 1..=40i64];
    let sizes = (size(&[16, 48, 64, 64, 128]), size(&[8, 16, 24, 32, 96]), size(&[8, 16, 32, 32, 48]));
    let batch = prop_oneof![3 => Just(Vec::new()), 1 => vec(1..=3i64, 1)];
    let case = |(types, batch, (m, n, k), storage, starts_from_zero, is_chained): ((_, _), _, _, _, _, bool)| {
        // A second product's sums would be too large to be exact in 16 bits.
        let is_chained = is_chained && types.1 != "f16";
        Case { types, batch, sizes: [m, n, k], storage, starts_from_zero, is_chained }
    };
    (proptest::sample::select(types.to_vec()), batch, sizes, any::<[(bool, bool); 2]>(), any::<bool>(), any::<bool>())
        .prop_map(case)
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, max_shrink_iters: 32, ..ProptestConfig::with_cases(32) })]

    #[test]
    fn tensor_cores_compute_what_dots_do(
        case in cases(),
        target in proptest::sample::select(&["sm_80", "sm_90", "sm_90"][..]),
        warps in proptest::sample::select(&[1, 2, 4, 4, 8][..]),
    ) {
        let [m, n, k] = case.sizes.map(|size| size.unsigned_abs().next_power_of_two());
        prop_assume!(m * n.max(k) * if case.batch.is_empty() { 1 } else { 4 } <= 4096 * warps);
        let registry = registry();
        let module = registry.parse(&case.text(), "random.mlir").unwrap();
        let expected = case.run(&module);
        for until in ["gpu", "threads"] {
            let mut module = module.clone();
            registry.run(&format!("gpu{{target={target} num-warps={warps} until={until}}}"), &mut module).unwrap();
            prop_assert!(case.run(&module) == expected, "at `{}`", until);
        }
    }
}
