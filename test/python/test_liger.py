"""Kernels that others wrote: those of liger-kernel, as installed, held against PyTorch on the CPU."""

import builtins
import importlib.util

import pytest
import torch
import torch.nn.functional as F

import tegula

both_types = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["f32", "bf16"])

# As a fraction of the largest value expected. The reference is computed in f64, from the same rounded inputs.
TOLERANCE = {torch.float32: 2e-5, torch.bfloat16: 2e-2}


@pytest.fixture(scope="module")
def liger():
    """Liger's functions, imported under an alias that ends with this module: other tests need the real Triton."""
    import triton  # noqa: F401 (so that the alias lends nothing to `sys.modules`)

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in ((builtins, "__import__"), (importlib, "import_module"), (importlib.util, "find_spec")):
            patch.setattr(owner, name, getattr(owner, name))
        patch.setattr(tegula._alias, "_importer", None)
        tegula.alias_triton()
        from liger_kernel.ops import rms_norm
        from liger_kernel.transformers import functional

        assert rms_norm.tl is tegula.language
        yield functional


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def normal(dtype, *shape):
    return torch.randn(shape).to(dtype)


def check(ours, reference, *inputs):
    """Holds a function's results, and the gradient of each input, against a reference's."""

    def run(function, dtype, gradients):
        leaves = [value.to(dtype, copy=True).requires_grad_() for value in inputs]
        # Liger works in place wherever it can, so it is given copies.
        results = function(*(leaf.clone() for leaf in leaves))
        results = results if isinstance(results, tuple) else (results,)
        values = [result.detach().clone() for result in results]
        gradients = gradients or [torch.randn_like(result) for result in results]
        torch.autograd.backward(results, [g.to(r.dtype, copy=True) for g, r in zip(gradients, results, strict=True)])
        return values + [leaf.grad for leaf in leaves], gradients

    dtype = inputs[0].dtype
    actual, gradients = run(ours, dtype, None)
    expected, _ = run(reference, torch.float64, gradients)
    for got, wanted in zip(actual, expected, strict=True):
        torch.testing.assert_close(got.double(), wanted, rtol=0, atol=TOLERANCE[dtype] * wanted.abs().max().item())


def check_rms_norm(liger, x, offset=0.0, **options):
    width = x.shape[-1]
    check(
        lambda x, weight: liger.liger_rms_norm(x, weight, 1e-6, offset, **options),
        lambda x, weight: F.rms_norm(x, (width,), weight + offset, 1e-6),
        *(x, normal(x.dtype, width)),
    )


def check_layer_norm(liger, x):
    width = x.shape[-1]
    check(
        lambda x, weight, bias: liger.liger_layer_norm(x, weight, bias, 1e-5),
        lambda x, weight, bias: F.layer_norm(x, (width,), weight, bias, 1e-5),
        *(x, normal(x.dtype, width), normal(x.dtype, width)),
    )


def check_swiglu(liger, x):
    check(liger.liger_swiglu, lambda a, b: F.silu(a) * b, x, torch.randn_like(x))


def check_geglu(liger, x):
    check(liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b, x, torch.randn_like(x))


def check_rope(liger, query, key_heads=2, is_batched=False, rotated=None):
    batch, _, length, width = query.shape
    rotated = rotated or width
    angles = torch.rand(batch if is_batched else 1, length, rotated // 2).repeat(1, 1, 2) * 6
    cos, sin = angles.cos().to(query.dtype), angles.sin().to(query.dtype)

    def rotate(x):
        low, high, rest = x.split([rotated // 2, rotated // 2, width - rotated], -1)
        turned = torch.cat([low, high], -1) * cos[:, None] + torch.cat([-high, low], -1) * sin[:, None]
        return torch.cat([turned, rest], -1)

    check(
        lambda query, key: liger.liger_rope(query, key, cos, sin),
        lambda query, key: (rotate(query), rotate(key)),
        *(query, normal(query.dtype, batch, key_heads, length, width)),
    )


def check_cross_entropy(liger, logits, is_weighted=False, softcap=None, lse_square_scale=0.0, **options):
    rows, classes = logits.shape
    target = torch.randint(classes, (rows,))
    target[1] = -100
    weight = torch.rand(classes).to(logits.dtype) + 0.5 if is_weighted else None

    def reference(x):
        x = softcap * torch.tanh(x / softcap) if softcap else x
        loss = F.cross_entropy(x, target, weight.double() if is_weighted else None, **options)
        return loss + lse_square_scale * x[target >= 0].logsumexp(-1).square().mean()

    extras = {"softcap": softcap, "lse_square_scale": lse_square_scale}
    check(lambda x: liger.liger_cross_entropy(x, target, weight, **extras, **options), reference, logits)


@both_types
@pytest.mark.parametrize(
    "options",
    [{}, {"offset": 1.0, "casting_mode": "gemma", "in_place": False}, {"casting_mode": "none"}],
    ids=["llama", "gemma", "uncast"],
)
def test_rms_norm(liger, dtype, options):
    check_rms_norm(liger, normal(dtype, 2, 7, 300), **options)


def test_rms_norm_of_many_short_rows(liger):
    """Liger has other kernels for these, which take a block of rows at a time."""
    check_rms_norm(liger, normal(torch.float32, 32771, 24))


@both_types
def test_layer_norm(liger, dtype):
    check_layer_norm(liger, normal(dtype, 2, 7, 300) + 1)


@both_types
def test_swiglu(liger, dtype):
    check_swiglu(liger, 3 * normal(dtype, 2, 7, 431))


@both_types
def test_geglu(liger, dtype):
    check_geglu(liger, 3 * normal(dtype, 2, 7, 431))


@both_types
@pytest.mark.parametrize("options", [{}, {"is_batched": True, "key_heads": 3}, {"rotated": 16}], ids=str)
def test_rope(liger, dtype, options):
    check_rope(liger, normal(dtype, 2, 6, 9, 40), **options)


@both_types
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reduction": "none", "label_smoothing": 0.1},
        {"reduction": "sum", "is_weighted": True, "label_smoothing": 0.1},
        {"softcap": 5.0, "lse_square_scale": 0.01},
    ],
    ids=["plain", "smoothed", "weighted", "capped"],
)
def test_cross_entropy(liger, dtype, options):
    check_cross_entropy(liger, 2 * normal(dtype, 9, 1003), **options)


def test_cross_entropy_of_more_classes_than_a_block_holds(liger):
    check_cross_entropy(liger, normal(torch.float32, 3, 40001))


def test_other_ops(liger):
    x, weight = normal(torch.float32, 9, 32), normal(torch.float32, 300, 32) / 4
    target, teacher = torch.randint(300, (9,)), torch.randn(9, 300).softmax(-1)
    check(liger.liger_softmax, lambda x: x.softmax(-1), x)
    check(
        lambda x, weight: liger.liger_fused_linear_cross_entropy(x, weight, target),
        lambda x, weight: F.cross_entropy(x @ weight.T, target),
        *(x, weight),
    )
    check(
        lambda x, weight: liger.liger_fused_linear_kl_div(x, weight, teacher),
        lambda x, weight: F.kl_div((x @ weight.T).log_softmax(-1), teacher.double(), reduction="batchmean"),
        *(x, weight),
    )
    check(
        lambda x, scale, shift: liger.liger_group_norm(x, scale, shift, 6, 2, 1e-5),
        lambda x, scale, shift: F.group_norm(x, 2, scale, shift, 1e-5),
        *(normal(torch.float32, *shape) for shape in [(3, 6, 50), (6,), (6,)]),
    )


@pytest.mark.parametrize("device", ["interp", "sim"], indirect=True)
def test_the_checkers_find_nothing(liger, device):
    for check_op in (check_rms_norm, check_layer_norm, check_swiglu, check_geglu, check_cross_entropy):
        check_op(liger, normal(torch.float32, 5, 200))
    check_rope(liger, normal(torch.float32, 2, 3, 4, 24))
