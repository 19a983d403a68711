"""Random numbers, against Philox's published answers and against Triton's own code."""

import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import triton
from tiles import assert_same, evaluate
from triton.backends.compiler import GPUTarget

import tegula
import tegula.language as tl

# From Random123's `kat_vectors`: the counter, the key and the result of ten rounds.
KNOWN = {
    np.uint32: [
        "0 0 0 0  0 0  6627e8d5 e169c58d bc57ac4c 9b00dbd8",
        "ffffffff " * 6 + "408f276d 41c83b0e a20bc7c6 6d5451fd",
        "243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1",
    ],
    np.uint64: ["0 0 0 0  0 0  16554d9eca36314c db20fe9d672d0fdc d7e772cee186176b 7e68b68aec7ba23b"],
}


@pytest.mark.parametrize("word", KNOWN)
def test_known_answers(device, word):
    columns = np.array([[int(digits, 16) for digits in row.split()] for row in KNOWN[word]], word).T
    assert_same(np.array(evaluate(tl.philox_impl, *columns[:6])), columns[6:])


def test_wide_words_are_numpys(device):
    want = np.random.Philox(key=2**63 + 5, counter=np.uint64([0, 7, 8, 9])).random_raw(4 * 6).reshape(6, 4)
    got = evaluate(lambda counter: tl.philox(2**63 + 5, counter, 7, 8, 9), np.arange(1, 7, dtype=np.uint64))
    assert_same(np.array(got).T, want)


STREAMS = """
def streams(seed, offsets, words, floats):
    at = tl.arange(0, 64)
    key, offset = tl.load(seed), tl.load(offsets + at)
    integers = tl.randint4x(key, offset) + (tl.randint(key, offset, 7), tl.randint(-3, offset))
    for row in tl.static_range(6):
        tl.store(words + 64 * row + at, integers[row])
    uniform = tl.rand4x(key, offset) + (tl.rand(key, offset), tl.uint_to_uniform_float(offset))
    reals = uniform + tl.randn4x(key, offset) + (tl.randn(key, offset),)
    for row in tl.static_range(11):
        tl.store(floats + 64 * row + at, reals[row])
"""


def run_tritons(source, arrays, folder):
    """The arrays after Triton's TTIR for the kernel has run on the interpreter."""
    kernel = triton.jit(define(source, triton.language))
    types = ["*" + f"{array.dtype.kind}{8 * array.itemsize}".replace("f", "fp") for array in arrays]
    parsed = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)))
    (folder / "kernel.ttir").write_text(
        triton.compile(parsed, GPUTarget("cuda", 80, 32), {"enable_fp_fusion": True}).asm["ttir"]
    )
    inputs = [folder / f"{position}.npy" for position in range(len(arrays))]
    for path, array in zip(inputs, arrays, strict=True):
        np.save(path, array)
    program = Path(tegula.__file__).parent / "bin" / "tegula"
    command = [program, "run", folder / "kernel.ttir", "--device", "interp", "--save", folder, "--", *inputs]
    subprocess.run(command, check=True)
    return [np.load(folder / f"arg{position}.npy") for position in range(len(arrays))]


def define(source, language):
    return runpy.run_path(str(source), {"tl": language})["streams"]


@pytest.mark.parametrize("integers", [np.int32, np.int64])
def test_streams_are_tritons(rng, tmp_path, monkeypatch, integers):
    source, limits = tmp_path / "streams.py", np.iinfo(integers)
    source.write_text(STREAMS)
    offsets = rng.integers(limits.min, limits.max, 64, integers)
    offsets[:4] = limits.min, limits.max, 0, -1
    arrays = [integers([limits.min // 3]), offsets, np.zeros((6, 64), np.uint32), np.zeros((11, 64), np.float32)]
    *_, want_words, want_floats = run_tritons(source, arrays, tmp_path)
    for device in ("cpu", "interp", "sim"):
        monkeypatch.setenv("TEGULA_DEVICE", device)
        words, floats = np.zeros_like(want_words), np.zeros_like(want_floats)
        tegula.jit(define(source, tl))[(1,)](*arrays[:2], words, floats)
        assert_same(words, want_words)
        assert_same(floats[:6], want_floats[:6])
        np.testing.assert_allclose(floats[6:], want_floats[6:], rtol=1e-5, atol=1e-6)
        assert floats[:6].max() < 1


def test_distributions():
    uniform, normal, scalar = evaluate(lambda x: [tl.rand(1, x), tl.randn(2, x), tl.rand(1, 9)], np.arange(30_000))
    assert scipy.stats.kstest(uniform, "uniform").pvalue > 0.01
    assert scipy.stats.kstest(normal, "norm").pvalue > 0.01
    assert scalar == uniform[9]


def test_a_seed_must_be_an_integer():
    with pytest.raises(tegula.errors.CompilationError, match="a seed must be an integer, not `0.5`"):
        evaluate(lambda x: tl.rand(0.5, x), np.arange(4))
