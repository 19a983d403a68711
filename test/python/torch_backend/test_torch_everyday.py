"""Ops outside Core ATen that everyday models and optimisers reach, with no fallback."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def strict(function):
    return torch.compile(function, backend="tegula", options={"fallback": False})


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (torch.optim.AdamW, {}),
        (torch.optim.Adam, {"foreach": True, "amsgrad": True, "weight_decay": 0.1}),
        (torch.optim.SGD, {"foreach": True, "momentum": 0.9}),
    ],
)
def test_an_optimiser_steps_with_clipped_gradients(kind, settings):
    def train(model, compile):
        optimiser = kind(model.parameters(), lr=0.1, **settings)
        clip, step = compile(lambda: nn.utils.clip_grad_norm_(model.parameters(), 0.5)), compile(optimiser.step)
        for x in batches:
            optimiser.zero_grad()
            model(x).square().sum().backward()
            clip(), step()
        return model.state_dict()

    model, batches = nn.Linear(3, 2), torch.randn(3, 4, 3)
    assert_close(train(copy.deepcopy(model), strict), train(model, lambda function: function))


def test_norms_train():
    def function(x):
        return F.normalize(layer(x)) + x.norm(1) + torch.linalg.vector_norm(x, torch.inf) + (x * 0).norm()

    layer, x = nn.utils.parametrizations.weight_norm(nn.Linear(3, 4)), torch.randn(2, 3, requires_grad=True)
    got, want, slope = strict(function)(x), function(x), torch.randn(2, 4)
    assert_close(got, want)
    assert_close(*(torch.autograd.grad(y, [x, *layer.parameters()], slope) for y in (got, want)))


PADDING = torch.tensor([[False, False, True], [False, True, True]])
FUTURE = torch.ones(3, 3, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(
    ("settings", "masks"),
    [
        ({}, {"src_key_padding_mask": PADDING}),
        ({"norm_first": True, "activation": "gelu"}, {"src_mask": FUTURE, "src_key_padding_mask": PADDING}),
    ],
)
@torch.no_grad()
def test_an_encoder_layer_infers(settings, masks):
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **settings).eval(), torch.randn(2, 3, 8)
    for parameter in layer.parameters():
        parameter.normal_(std=0.5)
    assert_close(strict(layer)(x, **masks), layer(x, **masks))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_scale_is_not_rounded_to_16_bits(dtype):
    def function(x, scale):
        return x * scale, x * 1024 / scale, x.div(1 / scale, rounding_mode="floor")

    x, scale = (torch.randn(64) / 100).to(dtype), torch.tensor(100_100.0)
    assert_close(strict(function)(x, scale)[0], x * scale, rtol=0, atol=0)
    assert_close(strict(function)(x, scale), function(x, scale))


def test_a_distribution_may_have_tensors_for_parameters():
    def draw(x):
        return torch.empty_like(x).bernoulli_(x), torch.normal(x, 2.0), torch.normal(1.0, x), torch.normal(x, x)

    draws = torch.stack(strict(draw)(torch.full((20_000,), 0.2)))
    assert_close(draws.mean(1), torch.tensor([0.2, 0.2, 1, 0.2]), rtol=0, atol=0.06)
    assert_close(draws.std(1), torch.tensor([0.4, 2, 0.2, 0.2]), rtol=0.03, atol=0)
