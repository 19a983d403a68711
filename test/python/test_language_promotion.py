"""Holds promotion, casts and the operators against the installed Triton.

Each front end builds one kernel that tries every case on the same data. They must refuse the same cases, and give the
rest the same type and, when the interpreter runs both kernels, the same bits.
"""

import itertools
import math
import operator
import subprocess
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as theirs
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

import tegula
import tegula.language as ours
from tegula._frontend import trace
from tegula._native import Builder, Location

INTEGERS = ["int1", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
TYPES = [*INTEGERS, "float16", "bfloat16", "float32", "float64"]
LITERALS = [True, 0, 3, -2, 200, 70000, 2**31, 2**40, -(2**40), 2**63, 2**64, 0.1, -1e6, 1e-50, 1e300, math.inf]
PAIRS = [
    *itertools.product([*TYPES, "pointer"], repeat=2),
    *itertools.product([*TYPES, "pointer"], LITERALS),
    *itertools.product(LITERALS, [*TYPES, "pointer"]),
]
NUMBER_PAIRS = [pair for pair in PAIRS if "pointer" not in pair]
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod"]
BITS = ["and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]

# A row for the left operand, and one for the right.
WHOLE = np.array([[0, 1, -1, 7, -100, 2**31 + 5, -(2**63), 77777], [3, 0, -1, -2, 7, 2**40 + 1, -1, 33]])
REAL = np.array([[0, 1.5, -0.0, np.nan, -7.3, 65519.9, 1e30, 2.7], [0, -2.25, 3, 1, np.nan, 0.1, np.inf, -0.7]])
LANES = WHOLE.shape[1]


class Language:
    """One front end, called from plain Python."""

    def __init__(self, tl, refusals, **keywords):
        self.tl, self.refusals, self.keywords = tl, refusals, keywords

    def __call__(self, function, *arguments, **keywords):
        return getattr(self.tl, function)(*arguments, **keywords, **self.keywords)

    def operate(self, name, *operands):
        if self.tl is ours:
            return getattr(operator, f"__{name}__")(*operands)
        if isinstance(operands[0], theirs.tensor):
            return getattr(operands[0], f"__{name}__")(*operands[1:], **self.keywords)
        return getattr(operands[1], f"__r{name}__")(operands[0], **self.keywords)

    def type(self, name):
        return self.tl.pointer_type(self.tl.float32) if name == "pointer" else getattr(self.tl, name)

    def sweep(self, apply, cases, whole, real, results):
        """Writes the bits of each case's result to a row of `results`, and gives its type or `None`."""
        lanes = self("arange", 0, LANES)

        def row(pointer, number):
            return self("add", pointer, self("add", lanes, number * LANES))

        tiles = {
            (side, name): self("cast", self("load", row(real if "float" in name else whole, side)), self.type(name))
            for side, name in itertools.product(range(2), [*TYPES, "pointer"])
        }
        types = []
        for number, case in enumerate(cases):
            try:
                result = apply(self, *(tiles.get((side % 2, each), each) for side, each in enumerate(case)))
            except self.refusals:
                types.append(None)
                continue
            types.append(str(result.dtype))
            width = 64 if result.dtype.is_ptr() else result.dtype.primitive_bitwidth
            bits = self("cast", result, self.tl.core.get_int_dtype(width, False), bitcast=True)
            self("store", row(results, number), bits)
        return types


def build_ours(apply, cases):
    parameters = [ours.pointer_type(element) for element in (ours.int64, ours.float64, ours.uint64)]
    builder = Builder("sweep", [(type.ir, 1) for type in parameters], Location(__file__, 1, 1))
    with trace.tracing(trace.Trace(builder, capability=None, debug=False)):
        pointers = map(ours.tensor, builder.arguments(builder.region), parameters)
        types = Language(ours, (TypeError, ValueError)).sweep(apply, cases, *pointers)
    return types, str(builder.finish())


def build_theirs(apply, cases):
    types = []

    @theirs.core.builtin
    def body(*pointers, _semantic):
        language = Language(theirs, Exception, _semantic=_semantic)
        types.extend(language.sweep(apply, cases, *pointers))

    @triton.jit
    def sweep(whole, real, results):
        body(whole, real, results)

    target, context = GPUTarget("cuda", 80, 32), ir.context()
    backend = triton.compiler.make_backend(target)
    options = backend.parse_options({"sanitize_overflow": False})
    ir.load_dialects(context)
    backend.load_dialects(context)
    source = triton.compiler.ASTSource(sweep, {"whole": "*i64", "real": "*fp64", "results": "*u64"})
    module = source.make_ir(target, options, backend.get_codegen_implementation(options), {}, context)
    return types, str(module)


@pytest.fixture
def agree(tmp_path):
    def run(text, count):
        arrays = {"whole": WHOLE, "real": REAL, "results": np.zeros((count, LANES), np.uint64)}
        for name, array in arrays.items():
            np.save(tmp_path / name, array)
        (tmp_path / "kernel.mlir").write_text(text)
        command = [Path(tegula.__file__).parent / "bin" / "tegula", "run", "kernel.mlir", "--device", "interp"]
        subprocess.run([*command, "--save", "out", "--", *(f"{name}.npy" for name in arrays)], cwd=tmp_path, check=True)
        return np.load(tmp_path / "out" / "arg2.npy").tolist()

    def check(apply, cases):
        outcomes = []
        for build in (build_ours, build_theirs):
            types, text = build(apply, cases)
            outcomes.append(list(zip(types, run(text, len(cases)), strict=True)))
        assert any(type for type, _ in outcomes[0])
        assert [(case, got, want) for case, got, want in zip(cases, *outcomes, strict=True) if got != want] == []

    return check


@pytest.mark.parametrize("name", ARITHMETIC + BITS + COMPARISONS)
def test_binary_operators(agree, name):
    # Triton negates a narrow distance in its own type, so that an unsigned one goes forwards. Ours goes back.
    differing = ["int1", "uint8", "uint16", "uint32", True, 2**31] if name == "sub" else []
    cases = [(x, y) for x, y in PAIRS if not (x == "pointer" and y in differing)]
    agree(lambda tl, x, y: tl.operate(name, x, y), cases)


@pytest.mark.parametrize("name", ["neg", "invert"])
def test_unary_operators(agree, name):
    agree(lambda tl, x: tl.operate(name, x), [(type,) for type in [*TYPES, "pointer"]])


@pytest.mark.parametrize(("name", "nan"), [("minimum", "NONE"), ("maximum", "ALL")])
def test_extremes(agree, name, nan):
    cases = PAIRS + list(itertools.product(LITERALS, repeat=2))
    agree(lambda tl, x, y: tl(name, x, y, getattr(tl.tl.PropagateNan, nan)), cases)


def test_where(agree):
    cases = [*NUMBER_PAIRS, ("pointer", "pointer"), *itertools.product(LITERALS, repeat=2)]
    agree(lambda tl, x, y, flags: tl("where", flags, x, y), [(*pair, "int1") for pair in cases])


def test_clamp(agree):
    operands = ["int8", "uint32", "float16", "bfloat16", "float64", True, -2, 2**31, 0.1]
    agree(lambda tl, *operands: tl("clamp", *operands), list(itertools.product(operands, repeat=3)))


@pytest.mark.parametrize("keywords", [{}, {"bitcast": True}, {"fp_downcast_rounding": "rtz"}], ids=str)
def test_casts(agree, keywords):
    cases = [(source, f"to {target}") for source, target in itertools.product(TYPES + LITERALS, TYPES)]
    cases += [("pointer", f"to {target}") for target in TYPES]
    # The importer takes only addresses of 64 bits.
    cases += [(source, "to pointer") for source in ("int64", "uint64", "float64")]
    agree(lambda tl, x, target: tl("cast", x, tl.type(target.removeprefix("to ")), **keywords), cases)


@pytest.mark.parametrize("name", [*TYPES, "float8e4b15", "float8e4nv", "float8e4b8", "float8e5", "float8e5b16"])
def test_types_describe_themselves_alike(name):
    def answers(type):
        questions = [
            each for each in dir(theirs.dtype) if each.startswith("is_") and each not in ("is_dtype", "is_void")
        ]
        questions += ["codegen_name", "kind"] + ["get_int_min_value", "get_int_max_value"] * type.is_int()
        facts = {fact: getattr(type, fact) for fact in vars(getattr(theirs, name))}
        return str(type), str(facts), {question: str(getattr(type, question)()) for question in questions}

    assert answers(getattr(ours, name)) == answers(getattr(theirs, name))
