"""The work that the simulator counts for kernels whose addresses or shapes tempt the compiler into waste."""

import json

import launch
import numpy as np
import pytest
import triton
import triton.language as tl
from from_triton import specialise, to_ttir
from test_moves import instructions, starting
from test_tensor_cores import attention, matmul
from tiles import offsets2

TARGETS = ["sm_80", "sm_90"]


def counters(folder, target, kernel, *args, **constants):
    """Runs one program, from the TTIR that keeps its descriptors."""
    source, report = folder / "kernel.ttir", folder / "report.json"
    source.write_text(to_ttir(specialise(kernel, list(args), constants), 90))
    words = [folder / f"{at}.npy" if isinstance(arg, np.ndarray) else arg for at, arg in enumerate(args)]
    for word, arg in zip(words, args, strict=True):
        if isinstance(arg, np.ndarray):
            np.save(word, arg)
    launch.run(launch.TEGULA, "run", source, "--device", "sim", "--target", target, "--report", report, "--", *words)
    return json.loads(report.read_text())["counters"]


def sectors(*arrays):
    return sum(array.nbytes for array in arrays) // 32


@triton.jit
def strided_product(a, b, c, rows, across, along):
    line = tl.arange(0, 64)
    at, live = line[:, None] * across + line[None, :] * along, line[:, None] < rows
    tl.store(c + at, tl.dot(tl.load(a + at, mask=live, other=0), tl.load(b + at)), mask=live)


@pytest.mark.parametrize("target", TARGETS)
def test_unknown_strides_are_taken_for_row_major(tmp_path, target):
    a, b, c = np.ones((3, 64, 64), np.float16)
    assert counters(tmp_path, target, strided_product, a, b, c, 64, 64, 1)["global_sectors"] == sectors(a, b, c)


def test_rows_that_are_masked_alike_share_a_comparison(tmp_path):
    opcodes = instructions(tmp_path, "sm_80", strided_product, *np.ones((3, 64, 64), np.float16), 64, 64, 3)
    assert len(starting(opcodes, "setp")) <= 64 // 16


@triton.jit
def doubled(x, to, rows, columns):
    tile = tl.make_tensor_descriptor(x, [rows, columns], [columns, 1], [32, 64]).load([0, 0])
    tl.make_tensor_descriptor(to, [rows, columns], [columns, 1], [32, 64]).store([0, 0], 2 * tile)


def test_a_dense_descriptor_moves_vectors_whatever_its_width(tmp_path):
    def work(columns):
        x, to = np.ones((2, 32, columns), np.float32)
        return counters(tmp_path, "sm_90", doubled, x, to, 32, columns)["warp_instructions"]

    assert work(60) == work(64)


def test_bytes_stored_across_the_sum_are_read_without_conflicts(tmp_path):
    def wavefronts(stored):
        a, b, c = np.ones((64, 64), np.int8), np.ones((64, 64), np.int8), np.zeros((64, 64), np.int32)
        constants = {"BM": 64, "BN": 64, "BK": 64, "TYPE": tl.int8, "A": "rows", "B": stored}
        return counters(tmp_path, "sm_80", matmul, a, b, c, 64, 64, 64, **constants)["shared_wavefronts"]

    # Two warps read each byte, 32 at a time where `ldmatrix` would take 128.
    assert wavefronts("rows") - wavefronts("columns") == 2 * 64 * 64 // 32 - 2 * 64 * 64 // 128


def test_bytes_stored_across_the_sum_reach_warpgroups(tmp_path):
    buffers = np.ones(1, np.int8), np.ones(1, np.int8), np.ones(1, np.int32)
    constants = {"BM": 64, "BN": 64, "BK": 64, "TYPE": tl.int8, "A": "rows", "B": "rows"}
    assert starting(instructions(tmp_path, "sm_90", matmul, *buffers, 64, 64, 64, **constants), "wgmma.mma_async")


def test_each_warp_of_attention_shares_its_reads_between_two_blocks_of_rows(tmp_path):
    buffers = np.ones((4, 128, 64), np.float16)
    work = counters(tmp_path, "sm_80", attention, *buffers, 128, 1.0, D=64, BM=128, BN=64)
    # The queries and the result are written and read once. Keys and values are written once, and read by four warps.
    assert work["shared_wavefronts"] == (2 * 2 + 2 * (1 + 4)) * buffers[0].nbytes // 128


@triton.jit
def centred(x, to, columns):
    at = offsets2(4, 1) * columns + tl.arange(0, 256)[None, :]
    tile = tl.load(x + at)
    tl.store(to + at, tile - tl.max(tile, 1)[:, None])


def test_warps_exchange_several_totals_in_one_write_and_one_read(tmp_path):
    assert counters(tmp_path, "sm_80", centred, *np.ones((2, 4, 257), np.float32), 257)["shared_wavefronts"] == 2 * 4
