"""Tile kernels as PyTorch's ops."""

import pytest
import torch
from torch.testing import assert_close

import tegula
import tegula.language as tl
import tegula.torch


@tegula.jit
def scaled_product(x, y, out, scale, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) * tl.load(y + at, at < n) * scale, at < n)


def product_gradient(cotangent, _result, x, y, scale):
    return product(cotangent, y, scale), product(cotangent, x, scale), None


@tegula.torch.op("tests::product", gradient=product_gradient)
def product(x: torch.Tensor, y: torch.Tensor, scale: float) -> torch.Tensor:
    out, n = x.new_empty(x.shape), x.numel()
    scaled_product[(tegula.cdiv(n, 16),)](x.contiguous(), y.contiguous(), out, scale, n, BLOCK=16)
    return out


product_into = tegula.torch.op(
    "tests::product_into",
    scaled_product,
    schema="(Tensor x, Tensor y, Tensor(a!) out, float scale, SymInt n, int BLOCK) -> ()",
    grid=lambda meta: (tegula.cdiv(meta["n"], meta["BLOCK"]),),
)


def strict(function):
    return torch.compile(function, backend="tegula", fullgraph=True, options={"fallback": False})


def test_they_pass_pytorchs_checks():
    x, y = (torch.randn(20, requires_grad=True) for _ in range(2))
    assert set(torch.library.opcheck(product, (x, y, 2.0)).values()) == {"SUCCESS"}
    arguments = (x.detach(), y.detach(), torch.zeros(20), 2.0, 20, 16)
    assert set(torch.library.opcheck(product_into, arguments).values()) == {"SUCCESS"}


def test_a_function_trains_in_one_graph_at_any_size():
    compiled = strict(lambda x, y: product(x + 1, y, 3.0).sum())
    tegula.torch.report(clear=True)
    for size in (20, 35):
        x, y = (torch.randn(size, requires_grad=True) for _ in range(2))
        compiled(x, y).backward()
        assert_close((x.grad, y.grad), (3 * y, 3 * (x + 1)))
    assert tegula.torch.report() == []


def test_a_kernel_writes_its_argument_in_one_graph():
    def function(x):
        out = torch.empty_like(x)
        product_into(x, x + 1, out, 2.0, x.numel(), 16)
        return out - 1

    x = torch.randn(20)
    assert_close(strict(function)(x), 2 * x * (x + 1) - 1)


def test_a_gradient_gets_several_results_and_keywords():
    def gradient(cotangents, results, x, *, scale):
        return 2 * scale * x * cotangents[0] + results[1] * cotangents[1]

    @tegula.torch.op("tests::pair", gradient=gradient, fake=lambda x, *, scale: (x.clone(), x.clone()))
    def pair(x: torch.Tensor, *, scale: float) -> tuple[torch.Tensor, torch.Tensor]:
        return product(x, x, scale), x.exp()

    x = torch.randn(5, requires_grad=True)
    sum(pair(x, scale=3.0)).sum().backward()
    assert_close(x.grad, 6 * x + x.exp())


def test_refusals():
    with pytest.raises(TypeError, match="needs a `schema` and a `grid`"):
        tegula.torch.op("tests::bare", scaled_product)
    with pytest.raises(TypeError, match="takes no `grid`"):
        tegula.torch.op("tests::gridded", lambda: None, grid=(1,))
