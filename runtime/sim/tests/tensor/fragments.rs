//! `ldmatrix`, `stmatrix`, `movmatrix` and `mma.sync`, against the ISA's formulas for each element.

use tegula_sim::FaultKind;

use crate::{Kernel, bytes, encode, pack, sample, store_registers, vector};

/// Row `t` of the tile has the 16-bit elements `8t` to `8t + 7`, and `%at` is its address.
fn with_rows(stride: usize, body: &str) -> Kernel {
    let body = format!(
        "mad.wide.u32 %d0, %t, 16, %in;
        ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%d0];
        mad.lo.u32 %at, %t, {stride}, %tile;
        st.shared.v4.b32 [%at], {{%r0, %r1, %r2, %r3}};
        bar.warp.sync -1;
        {body}
        {}",
        store_registers(4)
    );
    Kernel { input: (0..256u16).flat_map(u16::to_le_bytes).collect(), ..Kernel::new(32, body) }
}

const LOAD: &str = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1, %r2, %r3}, [%at];";

#[test]
fn matrices_are_loaded() {
    let (plain, _) = with_rows(16, LOAD).run();
    let (transposed, _) = with_rows(16, LOAD).edit(".x4", ".x4.trans").run();
    let (moved, _) = with_rows(16, &format!("{LOAD} movmatrix.sync.aligned.m8n8.trans.b16 %r2, %r2;")).run();
    for (lane, matrix) in (0..32).flat_map(|lane| (0..4).map(move |matrix| (lane, matrix))) {
        let at = |row: usize, column: usize| (64 * matrix + 8 * row + column) as u32;
        let (group, pair, index) = (lane / 4, 2 * (lane % 4), 4 * lane + matrix);
        assert_eq!(plain[index], at(group, pair) | at(group, pair + 1) << 16);
        assert_eq!(transposed[index], at(pair, group) | at(pair + 1, group) << 16);
        assert_eq!(moved[index], if matrix == 2 { transposed[index] } else { plain[index] });
    }
}

#[test]
fn storing_undoes_loading() {
    let body = format!(
        "{LOAD}
        stmatrix.sync.aligned.m8n8.x2.shared.b16 [%at + 1024], {{%r2, %r3}};
        stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%at + 2048], {{%r0}};
        bar.warp.sync -1;
        setp.lt.u32 %p, %t, 16;
        @%p ld.shared.b32 %r0, [%at + 1024];
        setp.lt.u32 %p, %t, 8;
        @%p ld.shared.b32 %r1, [%at + 2048];"
    );
    let (words, _) = with_rows(16, &body).run();
    assert!((0..16).all(|row| words[4 * row as usize] == (128 + 8 * row) | (129 + 8 * row) << 16));
    assert!((0..8).all(|row| words[4 * row as usize + 1] == row | (row + 8) << 16));
}

#[test]
fn each_matrix_has_its_own_bank_conflicts() {
    let cost =
        |stride| with_rows(stride, LOAD).run().1.shared_wavefronts - with_rows(stride, "").run().1.shared_wavefronts;
    assert_eq!([16, 32, 128, 144].map(cost), [4, 8, 32, 4]);
}

#[test]
fn rows_are_checked() {
    let kernel = with_rows(16, LOAD);
    kernel.edit("%r3}, [%at]", "%r3}, [%at + 8]").fails(FaultKind::Misaligned, &["ldmatrix"]);
    kernel.edit("bar.warp.sync -1;", "xor.b32 %at, %at, 16;").fails(FaultKind::Race, &["ldmatrix"]);
    kernel.edit("%r3}, [%at]", "%r3}, [%at + 512]").fails(FaultKind::Uninitialised, &["ldmatrix"]);
    kernel.edit("ldmatrix", "@%first ret; ldmatrix").fails(FaultKind::DivergentBarrier, &["32 threads"]);
}

/// Runs one `mma` on each lane's bytes of A, B and C, and gives each lane's bytes of D.
fn multiply(opcode: &str, fragments: impl Fn(usize) -> [Vec<u8>; 3]) -> (Vec<Vec<u8>>, u64) {
    let (prefix, size) = if opcode.ends_with("f64") { ("%d", 8) } else { ("%r", 4) };
    let [a, b, c] = fragments(0).map(|bytes| bytes.len() / size);
    let (stride, bits) = ((a + b + c) * size, 8 * size);
    let mut body = format!("mad.wide.u32 %d30, %t, {stride}, %in; mad.wide.u32 %d31, %t, {}, %out;", c * size);
    body.extend((0..a + b + c).map(|at| format!("ld.global.b{bits} {prefix}{at}, [%d30 + {}];\n", at * size)));
    let [left, right, sums] = [0..a, a..a + b, a + b..a + b + c].map(|numbers| vector(prefix, numbers));
    body += &format!("mma.sync.aligned.{opcode} {sums}, {left}, {right}, {sums};\n");
    body.extend((0..c).map(|at| format!("st.global.b{bits} [%d31 + {}], {prefix}{};\n", at * size, a + b + at)));
    let input = (0..32).flat_map(|lane| fragments(lane).concat()).collect();
    let (words, counters) = Kernel { input, ..Kernel::new(32, body) }.run();
    (bytes(words).chunks(c * size).take(32).map(<[u8]>::to_vec).collect(), counters.mma_flops)
}

/// The row and K of element `i` of A, and the K of element `i` of B, for a thread's `group` and its place in that.
fn factors(size: usize, m: usize, group: usize, place: usize, i: usize) -> ((usize, usize), usize) {
    match (size, m) {
        (1, 8) => ((group, 4 * place + i), 4 * place + i),
        (1, _) => ((group + (i & 4) * 2, 4 * place + (i & 3) + (i & 8) * 2), 4 * place + (i & 3) + (i & 4) * 4),
        (2, _) => ((group + (i & 2) * 4, 2 * place + (i & 1) + (i & 4) * 2), 2 * place + (i & 1) + (i & 2) * 4),
        _ => ((group + (i & 1) * 8, place + (i & !1) * 2), place + 4 * i),
    }
}

#[test]
fn every_shape_multiplies() {
    let cases: [(_, _, _, &[_]); 9] = [
        ("f32", "f16", "f16", &[(16, 8), (16, 16)]),
        ("f16", "f16", "f16", &[(16, 8), (16, 16)]),
        ("f32", "bf16", "bf16", &[(16, 8), (16, 16)]),
        ("f32", "tf32", "tf32", &[(16, 4), (16, 8)]),
        ("s32", "s8", "s8", &[(8, 16), (16, 16), (16, 32)]),
        ("s32", "u8", "s8", &[(16, 32)]),
        ("f32", "e4m3", "e5m2", &[(16, 16), (16, 32)]),
        ("f16", "e5m2", "e4m3", &[(16, 32)]),
        ("f64", "f64", "f64", &[(8, 4), (16, 4), (16, 8), (16, 16)]),
    ];
    for (sum, a, b, shapes) in cases {
        for &(m, k) in shapes {
            let left = |(row, column)| if a == "u8" { sample(1, row, column) & 0xff } else { sample(1, row, column) };
            let place = |lane: usize, i| factors(encode(a, 0).0, m, lane / 4, lane % 4, i);
            let sums = |lane: usize| (0..m / 4).map(move |i| (lane / 4 + (i & 2) * 4, 2 * (lane % 4) + (i & 1)));
            let opcode = format!("m{m}n8k{k}.row.col.{sum}.{a}.{b}.{sum}");
            let (results, flops) = multiply(&opcode, |lane| {
                let a = pack(a, (0..m * k / 32).map(|i| left(place(lane, i).0)));
                let b = pack(b, (0..k / 4).map(|i| sample(2, place(lane, i).1, lane / 4)));
                [a, b, pack(sum, sums(lane).map(|(row, column)| sample(3, row, column)))]
            });
            let product = |(row, column)| {
                sample(3, row, column) + (0..k).map(|at| left((row, at)) * sample(2, at, column)).sum::<i32>()
            };
            assert_eq!(results, (0..32).map(|lane| pack(sum, sums(lane).map(product))).collect::<Vec<_>>(), "{opcode}");
            assert_eq!(flops as usize, 2 * m * 8 * k);
        }
    }
}

#[test]
fn tf32_is_cut_and_integers_wrap_or_saturate() {
    let uniform = |opcode, [a, b, c]: [u32; 3]| {
        multiply(opcode, |_| [bytes([a; 2]), bytes([b]), bytes([c; 4])]).0[0][..4].to_vec()
    };
    let nearly_next = 1f32.to_bits() + 0x1fff;
    assert_eq!(uniform("m16n8k4.row.col.f32.tf32.tf32.f32", [nearly_next, nearly_next, 0]), 4f32.to_le_bytes());
    let ones = [0x0101_0101, 0x0101_0101, i32::MAX as u32];
    assert_eq!(uniform("m16n8k16.row.col.s32.s8.s8.s32", ones), (i32::MIN + 15).to_le_bytes());
    assert_eq!(uniform("m16n8k16.row.col.satfinite.s32.s8.s8.s32", ones), i32::MAX.to_le_bytes());
}

#[test]
fn other_forms_are_refused() {
    let refused = |opcode, cause| Kernel::new(32, format!("mma.sync.aligned.{opcode} %r0;")).is_refused(cause);
    refused("m16n8k32.row.col.f32.f16.f16.f32", "no such shape");
    refused("m16n8k16.row.col.f16.bf16.bf16.f16", "do not go together");
    refused("m16n8k16.col.row.f32.f16.f16.f32", "`.row.col`");
    refused("m16n8k64.row.col.s32.s4.s4.s32", "does not support");
}
