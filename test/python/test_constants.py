"""Holds the types that the front end gives to expressions against those that Triton's own front end gives."""

PROBES = """
import sys
from typing import NamedTuple

if sys.argv[1] == "tegula":
    import tegula
    tegula.alias_triton()
import triton
import triton.language as tl

GLOBAL = tl.constexpr(0.5)

class Point(NamedTuple):
    x: object
    y: object

@triton.jit
def show(label, value):
    if isinstance(value, tl.tensor):
        tl.static_print(label, "is a tensor of", value.dtype, len(value.shape))
    else:
        tl.static_print(label, "is the constant", value)

@triton.jit
def same(x, y=2.0):
    return x, y

@triton.jit
def either(x, first, second):
    if x > 0:
        return first
    return second

@triton.jit
def no_last_return(x):
    if x > 0:
        return 1
    elif x <= 0:
        return 2

@triton.jit
def kernel(p, n, wide, unsigned: tl.uint32, N: tl.constexpr):
    half, byte = tl.load(p), n.to(tl.int8)
    show("literal", 1); show("folded", -7 // N + 2**40); show("global", GLOBAL); show("weak", half * GLOBAL)
    a = 1; b = 0.5; c = True; d = 2**31; e = 2**32; f = 1e300; g = N // 2; h = None; k = tl.float16
    show("a", a); show("b", b); show("c", c); show("d", d); show("e", e); show("f", f); show("g", g); show("h", h)
    show("k", k); show("strong", half * b); show("weak byte", byte + 1); show("strong byte", byte + a)
    C: tl.constexpr = N * 2
    D: tl.constexpr = (N, 0.5)
    annotated: tl.int64 = 1
    LATER: tl.constexpr
    LATER = 3
    held: tl.constexpr = n
    show("C", C); show("D", D[1]); show("annotated", annotated); show("LATER", LATER); show("held", held)
    C += 1
    show("updated", C); show("walrus", (w := 2)); show("value", N.value)
    pair = (1, (0.5, None)); first, second = N, 2.0; items = [N, n]; point = Point(1, half)
    show("pair", pair[1][0]); show("first", first); show("second", second); show("item", items[0])
    show("field", point.x); show("unassigned item", (1, 2)[0]); show("size", tl.arange(0, N).shape[0])
    show("comprehension", [i + 1 for i in (1, 2)][1]); show("passed", same(1)[0]); show("default", same(1)[1])
    show("one result", either(n, 3, 3)); show("two results", either(n, 3, 4)); show("mixed", either(n, 3, n))
    show("no last return", no_last_return(n))
    show("choice", 1 if n > 0 else 2); show("same choice", 1.0 if n else 1.0); show("static choice", 1 if N else 2)
    show("and", n > 0 and N); show("false and", n > 0 and 0); show("or", 0 or N); show("true or", n > 0 or N)
    show("lone", N and n); show("both", n > 0 and n < 9); show("not", not N); show("not tensor", not (n > 0))
    show("chain", 0 < n < 9); show("static chain", 0 < N < 9); show("cut chain", 9 < N < n); show("is", n is None)
    show("min", min(N, 2)); show("min tensor", min(byte, 2)); show("max", max(N, half, 1)); show("float", float(N))
    show("len", len(pair)); show("int", int(2.5)); show("is constexpr", isinstance(N, tl.constexpr))
    show("text", f"{N}!"); show("equal tuples", tl.arange(0, N).shape == (4,)); show("cdiv", tl.cdiv(N, 3))
    for i in range(N): show("index", i)
    show("index afterwards", i)
    for i in range(wide): show("wide index", i)
    for i in range(0, unsigned): show("unsigned index", i)
    for i in range(unsigned, wide, -1): show("mixed index", i)
    for i in range(byte): show("promoted index", i)
    for i in tl.range(byte, byte, byte): show("byte index", i)
    for i in range(0, 2**32, 2**31): show("large index", i)
    for s in tl.static_range(1, 2): show("static index", s)
    show("static index afterwards", s)
    if n > 0:
        merged = 1
        KEPT: tl.constexpr = 2
        show("kept", KEPT)
    else:
        merged = 1
    while n > 0:
        n -= 1
        if N > 9:
            N = 0
    show("merged", merged); show("not carried", N)

if sys.argv[1] == "tegula":
    import numpy as np
    kernel.warmup(np.float16, 5, 2**40, 5, 4)
else:
    from triton._C.libtriton import ir
    target = triton.backends.compiler.GPUTarget("cuda", 80, 32)
    backend, context = triton.compiler.make_backend(target), ir.context()
    options = backend.parse_options({})
    ir.load_dialects(context)
    signature = {"p": "*fp16", "n": "i32", "wide": "i64", "unsigned": "u32", "N": "constexpr"}
    source = triton.compiler.ASTSource(kernel, signature, {"N": 4})
    source.make_ir(target, options, backend.get_codegen_implementation(options), backend.get_module_map(), context)
"""


def test_every_probe_has_the_type_that_triton_gives_it(run_script):
    ours, tritons = (run_script(PROBES, name, TEGULA_DEVICE="interp").stdout for name in ("tegula", "triton"))
    assert len(ours.splitlines()) == PROBES.count('show("')
    assert set(ours.splitlines()) == set(tritons.splitlines())
