//! The matrix and asynchronous instructions, on hand-written PTX. Each fault is a working kernel with one edit.

mod bulk;
mod copies;
mod fragments;
mod warpgroups;

use tegula_sim::{Counters, Fault, FaultKind, Launch, Memory, Module, TensorMap};

/// The size of the input, of the output, and of the shared array.
const BYTES: usize = 1 << 16;

/// One block. Its body finds `%t` (the thread), `%first` (whether that is 0), the global addresses `%in` and `%out`,
/// the shared addresses `%tile` and `%bar` (of two mbarriers), and the generic address `%map`.
#[derive(Clone)]
struct Kernel {
    threads: u32,
    body: String,
    input: Vec<u8>,
    /// Its address is 0 for the input and 1 for the output.
    map: Option<TensorMap>,
}

impl Kernel {
    /// Word `i` of its input is `i`.
    fn new(threads: u32, body: impl Into<String>) -> Self {
        Self { threads, body: body.into(), input: bytes(0..BYTES as u32 / 4), map: None }
    }

    #[track_caller]
    fn edit(&self, from: &str, to: &str) -> Self {
        assert!(self.body.contains(from), "the kernel has no `{from}`");
        Self { body: self.body.replacen(from, to, 1), ..self.clone() }
    }

    fn text(&self) -> String {
        format!(
            ".version 8.7
            .target sm_90a
            .address_size 64
            .extern .shared .align 1024 .b8 tile[];
            .entry test(.param .u64 in, .param .u64 out, .param .align 64 .b8 map[128]) {{
                .reg .pred %first, %p;
                .reg .b32 %t, %tile, %bar, %at, %r<200>;
                .reg .b64 %in, %out, %map, %d<32>;
                mov.u32 %t, %tid.x;
                setp.eq.u32 %first, %t, 0;
                ld.param.u64 %in, [in];
                ld.param.u64 %out, [out];
                mov.u64 %map, map;
                cvta.param.u64 %map, %map;
                mov.u32 %tile, tile;
                add.u32 %bar, %tile, {BYTES};
                {}
                ret;
            }}",
            self.body
        )
    }

    fn launch(&self) -> Result<(Vec<u32>, Counters), Fault> {
        let module = Module::parse(&self.text(), "test.ptx").unwrap_or_else(|error| panic!("{error}"));
        let mut memory = Memory::new();
        let buffers = [memory.allocate("in", BYTES)?, memory.allocate("out", BYTES)?];
        memory.write(buffers[0], &self.input)?;
        let map = self.map.clone().map(|map| TensorMap { address: buffers[map.address as usize], ..map });
        let map = map.map_or([0; 128], |map| map.encode().unwrap());
        let launch = Launch { grid: [1; 3], block: [self.threads, 1, 1], shared_bytes: BYTES + 16, threads: 1 };
        let parameters: [&[u8]; 3] = [&buffers[0].to_le_bytes(), &buffers[1].to_le_bytes(), &map];
        let profile = module.kernel("test").unwrap().launch(&launch, &parameters, &mut memory, &mut Vec::new())?;
        let mut output = vec![0; BYTES];
        memory.read(buffers[1], &mut output)?;
        Ok((output.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(), profile.total()))
    }

    /// The words of the output, and the counters.
    #[track_caller]
    fn run(&self) -> (Vec<u32>, Counters) {
        self.launch().unwrap_or_else(|fault| panic!("{fault}"))
    }

    /// Each of `parts` must be in the report, which quotes the instructions on both sides.
    #[track_caller]
    fn fails(&self, kind: FaultKind, parts: &[&str]) {
        let Err(fault) = self.launch() else { panic!("the kernel ran with no fault") };
        assert!(fault.kind == kind && parts.iter().all(|part| fault.to_string().contains(part)), "{fault}");
    }

    #[track_caller]
    fn is_refused(&self, cause: &str) {
        let Err(error) = Module::parse(&self.text(), "test.ptx") else { panic!("the kernel was accepted") };
        assert!(error.to_string().contains(cause), "{error}");
    }
}

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// `{%r4, %r5}` for the prefix `%r` and `4..6`.
fn vector(prefix: &str, numbers: std::ops::Range<usize>) -> String {
    format!("{{{}}}", numbers.map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(", "))
}

/// Stores `%r0` and on, `count` of them for each thread in turn.
fn store_registers(count: usize) -> String {
    let width = if count.is_multiple_of(4) { 4 } else { 2 };
    let store = |at| format!("st.global.v{width}.b32 [%d31 + {}], {};\n", 4 * at, vector("%r", at..at + width));
    let stores = (0..count).step_by(width).map(store);
    format!("mad.wide.u32 %d31, %t, {}, %out;\n{}", 4 * count, stores.collect::<String>())
}

/// A small integer that has no simple pattern.
fn sample(seed: usize, row: usize, column: usize) -> i32 {
    ((seed * 7919 + row * 131 + column * 31 + row * column * 17) % 61 % 9) as i32 - 4
}

/// The width of a PTX type, and its bits for a small integer.
fn encode(ty: &str, value: i32) -> (usize, u64) {
    let half = u64::from(half::f16::from_f32(value as f32).to_bits());
    match ty {
        "f64" => (8, f64::from(value).to_bits()),
        "f32" | "tf32" => (4, (value as f32).to_bits().into()),
        "s32" => (4, (value as u32).into()),
        "f16" => (2, half),
        "bf16" => (2, ((value as f32).to_bits() >> 16).into()),
        "e5m2" => (1, half >> 8),
        "e4m3" if value == 0 => (1, 0),
        "e4m3" => (1, half >> 8 & 0x80 | (((half & 0x7fff) >> 7) - (8 << 3))),
        _ => (1, (value as u8).into()),
    }
}

/// The bytes of `values` as elements of a PTX type.
fn pack(ty: &str, values: impl IntoIterator<Item = i32>) -> Vec<u8> {
    let element = |(size, bits): (usize, u64)| bits.to_le_bytes().into_iter().take(size);
    values.into_iter().flat_map(|value| element(encode(ty, value))).collect()
}
