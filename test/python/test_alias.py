"""`alias_triton`, and living in one process with PyTorch and the real Triton. Each test needs a process of its own."""

import textwrap

import pytest

HIDE_TRITON = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "triton" else find(name, *rest)
"""

ALIAS = "import tegula; tegula.alias_triton()"

KERNEL = """
@triton.jit
def double(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)
"""

OUR_KERNEL = "import tegula, tegula.language as tl" + KERNEL.replace("triton", "tegula")

COMPILE = """
import torch, warnings

@torch.compile
def function(x):
    x, out = x.sin(), torch.empty_like(x)
    double[lambda sizes: (tegula.cdiv(x.numel(), sizes["BLOCK"]),)](x, out, x.numel(), BLOCK=64)
    return out + 1

with warnings.catch_warnings(record=True) as caught:
    for _ in range(2):
        x = torch.randn(100)
        torch.testing.assert_close(function(x), 2 * x.sin() + 1)
assert not [warning for warning in caught if "tegula" in str(warning).lower()], [str(each) for each in caught]
assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 2, torch._dynamo.utils.counters
"""

REAL_KERNEL = """
import triton as real
from triton import language as their_language
from triton.backends.compiler import GPUTarget

@real.jit
def theirs(x):
    their_language.store(x, 1.0)
"""

REAL_COMPILE = """
import pickle

target = pickle.loads(pickle.dumps(GPUTarget("cuda", 80, 32)))
assert ".entry theirs" in real.compile(real.compiler.ASTSource(theirs, {"x": "*fp32"}), target).asm["ptx"]
"""

ALIASED_KERNEL = "import triton, triton.language as tl\nassert triton.jit is tegula.jit" + KERNEL

NAMES = """
import importlib.util, sys
import triton, triton.backends.compiler, triton.language.extra.libdevice, triton.runtime.autotuner
from triton import language, testing
from triton.compiler.errors import CompilationError
from triton.language.math import rsqrt
from triton.runtime import driver
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

assert (triton.jit, triton.autotune, triton.cdiv) == (tegula.jit, tegula.autotune, tegula.cdiv)
assert (language, testing, JITFunction) == (tegula.language, tegula.testing, tegula.JITFunction)
assert (rsqrt, triton.language.extra.libdevice) == (language.math.rsqrt, language.extra.libdevice)
assert TensorDescriptor is tegula.tools.tensor_descriptor.TensorDescriptor
assert triton.runtime.autotuner.Config is tegula.Config
assert CompilationError is tegula.errors.CompilationError and issubclass(OutOfResources, triton.TritonError)
assert triton.__version__.startswith("3.")
assert importlib.import_module("triton") is __import__("triton.language") is triton
assert importlib.util.find_spec("triton") is triton.__spec__ and not importlib.util.find_spec("triton.profiler")
for name in ("triton.profiler", "triton.language.absent", "triton.language.extra.absent.deeper", "triton._runtime"):
    with pytest.raises(ModuleNotFoundError, match=f"{name}.*Tegula"):
        __import__(name)
"""


def script(*parts):
    return "\n".join(map(textwrap.dedent, parts))


@pytest.mark.parametrize("before", [HIDE_TRITON, "", "import triton"], ids=["absent", "installed", "imported"])
def test_names(run_script, before):
    again = "import builtins; hook = builtins.__import__; tegula.alias_triton(); assert builtins.__import__ is hook"
    run_script(script("import pytest", before, ALIAS, again, NAMES, "assert 'torch' not in sys.modules"))


def test_code_that_reads_sys_modules(run_script):
    run_script(script(ALIAS, "import pytest; assert pytest.importorskip('triton.language') is tegula.language"))


def test_a_persistent_kernel_sizes_its_grid_from_the_driver(run_script):
    launch = """
        import torch
        driver = triton.runtime.driver.active
        device = driver.get_active_torch_device()
        assert device == torch.device("cpu") and driver.get_current_target().backend == "cpu"

        @triton.jit
        def number(out, n):
            for at in tl.range(tl.program_id(0), n, tl.num_programs(0)):
                tl.store(out + at, at)

        out = torch.zeros(1000, device=device)
        compiled = number.warmup(out, 1000, grid=(1,))
        sizes = driver.utils.get_device_properties(device.index)
        by_registers = sizes["max_num_regs"] // (compiled.n_regs * sizes["warpSize"] * 8)
        each = min(by_registers, sizes["max_shared_mem"] // compiled.metadata.shared)
        number[(sizes["multiprocessor_count"] * each,)](out, 1000)
        assert out.tolist() == list(range(1000))
    """
    run_script(script(ALIAS, ALIASED_KERNEL, launch), TEGULA_DEVICE="cpu")


def test_imports_inside_compiled_functions(run_script):
    function = """
        import importlib.util, torch

        @torch.compile(backend="eager", fullgraph=True)
        def whole(x):
            import math
            return x + math.e + triton.cdiv(len(x), 2) if importlib.util.find_spec("numpy") else x

        assert whole(torch.zeros(4)).int().tolist() == [4] * 4

        @torch.compile(backend="eager")
        def function(x):
            import triton.language as tl
            return x + 1, tl.float32

        assert function(torch.ones(2))[1] is tegula.language.float32
    """
    run_script(script(ALIAS, "import triton", function))


@pytest.mark.parametrize(
    "order",
    [
        (ALIAS, ALIASED_KERNEL, COMPILE),
        (HIDE_TRITON, "import torch", ALIAS, ALIASED_KERNEL, COMPILE),
        ("import torch._dynamo", REAL_KERNEL, ALIAS, ALIASED_KERNEL, COMPILE, REAL_COMPILE),
        (OUR_KERNEL, REAL_KERNEL, REAL_COMPILE, COMPILE),
    ],
    ids=["alias first", "no Triton", "alias last", "no alias"],
)
def test_torch_compile(run_script, order):
    run_script(script(*order))


TRITON_OP = """
import pytest, torch
from torch.library import triton_op, wrap_triton

@triton_op("test::double", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    wrap_triton(double)[(1,)](x, out, x.numel(), BLOCK=64)
    return out

x = torch.randn(50)
torch.testing.assert_close(doubled(x), 2 * x)
# A trace without the launch would give wrong results.
with pytest.raises(Exception, match="FakeTensor"):
    torch.compile(doubled, backend="aot_eager", fullgraph=True)(x)
"""


@pytest.mark.parametrize("before", ["import torch", HIDE_TRITON], ids=["after PyTorch", "without Triton"])
def test_a_triton_op_runs_but_is_not_traced(run_script, before):
    run_script(f"{before}\n{ALIAS}\n{ALIASED_KERNEL}\n{TRITON_OP}")
