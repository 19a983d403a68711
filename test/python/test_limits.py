"""Each row goes just past a limit, which must be refused by name, and which the manual must state.

Limits that are not here have a test beside their code.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import tegula
from tegula import amg

ROOT = Path(__file__).parents[2]
BINARIES = Path(os.environ.get("TEGULA_BIN", ROOT / "target/release"))


def each(count, line):
    """`count` copies of a line, in which `#` is its number and `^` the next."""
    return "\n".join(line.replace("#", str(at)).replace("^", str(at + 1)) for at in range(count))


def function(body, parameters=""):
    return f"func.func @f({parameters}) {{\n{body}\nreturn\n}}"


def loops(*bounds, body="affine.store %x, %m[%i0] : memref<?xf32>"):
    headers = "".join(f"affine.for %i{at} = 0 to {bound} {{\n" for at, bound in enumerate(bounds))
    return function(headers + body + "}" * len(bounds), "%m: memref<?xf32>, %x: f32")


def ptx(body="", variables="", parameters=""):
    return f""".version 8.0\n.target sm_80\n.address_size 64\n{variables}
    .func again() {{ call again; ret; }}
    .visible .entry k({parameters}) {{ .reg .u32 %r<2>; {body} ret; }}"""


def stencils(count):
    field = "!graph.field<f32, 1>"
    step = f"""%f^ = graph.define (%i) : {field} {{
        %a = graph.read %f#[%i] : {field}  %b = graph.read %f#[%i + 1] : {field}
        %c = arith.mulf %a, %b : f32  graph.yield %c : f32 }}"""
    return f"""func.func @f(%t: tensor<8xf32>) -> tensor<8xf32> {{
        %f0 = graph.define (%i) : {field} {{ %a = graph.read %t[%i] clamp : tensor<8xf32>  graph.yield %a : f32 }}
        {each(count, step)}
        %r = graph.define (%i < 8) : tensor<8xf32> {{ %a = graph.read %f{count}[%i] : {field}  graph.yield %a : f32 }}
        return %r : tensor<8xf32> }}"""


def long_stage(count):
    row = "tensor<8xf32>"
    body = f"""%t = graph.load %m : memref<8xf32>
        %l = graph.define "long" (%i < 8) : {row} {{ %x0 = graph.read %t[%i] : {row}
            {each(count, "%x^ = arith.mulf %x#, %x0 : f32")} graph.yield %x{count} : f32 }}
        %r = graph.define "last" (%i < 8) : {row} {{ %x = graph.read %l[7 - %i] : {row}  graph.yield %x : f32 }}
        graph.store %r, %n : {row} to memref<8xf32>"""
    return function(body, "%m: memref<8xf32>, %n: memref<8xf32>")


def doubling_calls(count):
    calls = each(count, "tt.func private @f^() { tt.call @f#() : () -> ()  tt.call @f#() : () -> ()  tt.return }")
    leaf = each(100, "%x# = tt.get_program_id x : i32")
    return f"""tt.func private @f0() {{ {leaf} tt.return }} {calls}
        tt.func public @k() {{ tt.call @f{count}() : () -> ()  tt.return }}"""


def table(size):
    tile, pointers = f"tensor<{size}xi32>", f"tensor<{size}x!tile.ptr<i32>>"
    body = f"""%c = arith.constant dense<{list(range(size, 0, -1))}> : {tile}
        %r = tile.range : {tile}  %s = tile.splat %p : {pointers}  %o = tile.offset %s, %r : {pointers}, {tile}
        tile.store %c, %o : {pointers}"""
    return function(body, "%p: !tile.ptr<i32>")


STORE = "affine.store %x, %m[%i0] : memref<?xf32>"
INTERPRET, SIMULATE = "tegula run input --device interp", "tegula run input --device sim --block 1"
SCHEDULE = "tegula-opt input --expose-loops --apply-schedule=file=other"

#: The page and its words; the error's words; the command; `input`, and perhaps `other`.
COMMANDS = {
    "call depth": (
        "architecture",
        "| 10,000 |",
        "call depth limit of 10000",
        INTERPRET,
        function("call @f() : () -> ()"),
    ),
    "buffer": (
        "architecture",
        "| 4 GiB |",
        "limit of 4294967296",
        INTERPRET,
        function("%m = memref.alloc() : memref<4294967297xi8>"),
    ),
    "pipeline": (
        "architecture",
        "pipelines | 1,000",
        "limit of 1000",
        "tegula-opt input -p " + "builtin.module(" * 1002 + ")" * 1002,
        "",
    ),
    "vector": (
        "architecture",
        "tile or vector | 2^20",
        "limit of 1048576",
        "tegula-opt input",
        function("%e = vector.to_elements %v : vector<1048577xi8>", "%v: vector<1048577xi8>"),
    ),
    "image": (
        "architecture",
        "globals of one CPU program | 2 GiB",
        "limit of 2 GiB",
        "tegula run input",
        "memref.global @g : memref<2147483649xi8> = uninitialized\n"
        + function(
            "%m = memref.get_global @g : memref<2147483649xi8>\n%i = arith.constant 0 : index\n"
            "%x = memref.load %m[%i] : memref<2147483649xi8>\nvector.print %x : i8"
        ),
    ),
    "npy header": (
        "architecture",
        "`.npy` file | 65,535",
        "limit is 65535",
        f"{INTERPRET} -- other",
        function("", "%m: memref<?xf32>"),
        "\x93NUMPY\2\0\0\0\1\0" + " " * 65536,
    ),
    "dynamic tensor": (
        "graph",
        "2^28",
        "limit of 268435456",
        f"{INTERPRET} -- 268435457",
        function("%t = graph.define (%i < %n) : tensor<?xindex> { graph.yield %i : index }", "%n: index"),
    ),
    "checked input": (
        "checking",
        "64 MiB",
        "limit of 64 MiB",
        "tegula equiv input other",
        function("", "%m: memref<67108865xi8>"),
        function("%c = arith.constant true", "%m: memref<67108865xi8>"),
    ),
    "lit condition": (
        "lit",
        "nest up to 100",
        "limit of 100",
        "tegula lit input.mlir",
        "// REQUIRES: " + "(" * 101 + "x" + ")" * 101 + "\n// RUN: true",
    ),
    "gradient": (
        "autodiff",
        "65,536 ops",
        "too large once inlined",
        "tegula-opt input --graph-differentiate",
        stencils(17),
    ),
    "Triton's calls": (
        "triton",
        "2^20 ops",
        "limit of 1048576",
        "tegula-opt input --import-triton",
        doubling_calls(14),
    ),
    "GPU constant": ("gpu", "4,096 elements", "at most 4096 elements", "tegula-opt input --gpu", table(4097)),
    "dependences": (
        "loops",
        "compares | 1,000",
        "limit of 1000",
        "tegula-opt input --print-dependences",
        loops(4, body=each(1001, STORE)),
    ),
    "lanes": ("loops", "`vectorize` | 1,024", "1 to 1024 lanes", SCHEDULE, loops(4), "vectorize S0.i 2048"),
    "skew": ("loops", "factor | 65,536", "limit of 65536", SCHEDULE, loops(4, 4), "skew S0.j i 65537"),
    "bound": ("loops", "| 2^60", "limit of 2^60", SCHEDULE, loops(2**60 + 1), "split S0.i 4 o"),
    "trips": ("loops", "`fuse` | 2^31", "1 to 2^31", SCHEDULE, loops(4, 2**31 + 1), "fuse S0.i j k"),
    "contraction": ("loops", "| 16, and 64", "limit of 16 loops", SCHEDULE, loops(*[2] * 17), "contract S0.i"),
    "inlined terms": ("loops", "`inline` | 4,096", "more than 4096 terms", SCHEDULE, long_stage(4097), "inline long"),
    "PTX text": ("simulator", "| 128 MiB", "at most 134217728 bytes", SIMULATE, lambda: ptx() + " " * (128 << 20)),
    "PTX variables": (
        "simulator",
        "1 GiB each",
        "at most 1073741824 bytes",
        SIMULATE,
        ptx(variables=each(2, ".global .b8 v#[536870913];")),
    ),
    "PTX parameters": ("simulator", "32,764", "32764 bytes", SIMULATE, ptx(parameters=".param .b8 p[32765]")),
    "PTX modifiers": ("simulator", "32 modifiers", "32 modifiers", SIMULATE, ptx("mov" + ".u32" * 33 + " %r0, 0;")),
    "PTX branches": (
        "simulator",
        "2^22",
        "at most 4194304 targets",
        SIMULATE,
        ptx(f"list: .branchtargets {'end, ' * 2047}end;\n{each(2049, 'brx.idx %r0, list;')}\nend:"),
    ),
    "PTX calls": ("simulator", "1024 calls", "at most 1024 calls", SIMULATE, ptx("call again;")),
}

#: The page and its words; the error's words; the call.
CALLS = {
    "axes": ("tensors", "32 axes", "32 axes", lambda: tegula.zeros((1,) * 33)),
    "places": (
        "architecture",
        "`interpolate` | 2^28",
        "268435456",
        lambda: tegula.interpolate(tegula.zeros((1, 1, 2)), 2**28 + 1),
    ),
    "degree": ("architecture", "polynomial | 1,000", "1 to 1000", lambda: solve(9, amg.Chebyshev(degree=1001))),
    "shadows": ("architecture", "IDR | 64", "1 to 64", lambda: solve(9, amg.IDR(shadows=65))),
    "dense rows": ("architecture", "dense LU | 2,048", "at most 2048", lambda: solve(2049, amg.DenseLU())),
}


def solve(rows, method):
    amg.solve(sparse.eye(rows, format="csr"), np.ones(rows), method=method)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_refuses(name, tmp_path):
    page, stated, refusal, command, *texts = COMMANDS[name]
    assert stated in (ROOT / f"docs/{page}.md").read_text()
    for file, text in zip(["input.mlir", "other"], texts, strict=False):
        (tmp_path / file).write_text(text() if callable(text) else text, "latin-1")
    program, *words = ["input.mlir" if word == "input" else word for word in command.split()]
    done = subprocess.run([BINARIES / program, *words], cwd=tmp_path, capture_output=True, text=True, check=False)
    (tmp_path / "input.mlir").unlink()
    assert refusal in done.stdout + done.stderr, done.stderr[:1000]
    assert done.returncode in (1, 2) or done.stderr.startswith("warning: could not check")


@pytest.mark.parametrize("name", CALLS)
def test_a_call_refuses(name):
    page, stated, refusal, call = CALLS[name]
    assert stated in (ROOT / f"docs/{page}.md").read_text()
    with pytest.raises(ValueError, match=refusal):
        call()


@pytest.mark.parametrize(("depth", "calls"), [(201, 1), (40, 2)])
def test_inlining_stops_at_its_depth_and_its_growth(depth, calls):
    callers = each(depth, "func.func private @f^() { " + "call @f#() : () -> () " * calls + "return }")
    leaf = "func.func private @f0() { " + each(50, 'vector.print str "#"') + " return }"
    text = leaf + callers + function(f"call @f{depth}() : () -> ()")
    done = subprocess.run([BINARIES / "tegula-opt", "--inline"], input=text, capture_output=True, text=True, check=True)
    assert "call @f" in done.stdout and done.stdout.count("\n") < 2**18 + 1000
