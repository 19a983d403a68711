"""PyTorch's layers through the back end, with the backward ops that its database has no samples of."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def attention(x):
    mask = torch.ones(5, 5, dtype=torch.bool).tril(-1)
    hidden = F.scaled_dot_product_attention(x, x[:, :2] * 2, x[:, 2:], attn_mask=mask, enable_gqa=True)
    return F.scaled_dot_product_attention(hidden, x, x, is_causal=True, scale=0.3)


def sampling(x):
    return F.grid_sample(x, x[..., :2], align_corners=False)


def distances(x):
    return torch.cdist(x, x[0] + 1, p=1).sum() * F.pdist(x[0])


MODELS = {
    "convolutions": (
        lambda: [nn.Conv1d(4, 4, 3, stride=2, groups=2), nn.SiLU(), nn.ConvTranspose1d(4, 2, 2, stride=2, bias=False)],
        (2, 4, 7),
    ),
    "pools": (lambda: [nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2, 1), nn.AdaptiveAvgPool2d(2)], (2, 3, 8, 8)),
    "pools of volumes": (lambda: [nn.MaxPool3d(2, 1), nn.AvgPool3d(2, 1), nn.AdaptiveAvgPool3d(2)], (1, 2, 4, 4, 5)),
    "softmax": (lambda: [nn.Softplus(2), Function(lambda x: torch.ops.aten._safe_softmax(x, 0))], (3, 4)),
    "layer norm": (lambda: [nn.LayerNorm((3, 5)), nn.GELU("tanh"), nn.LayerNorm(5, bias=False)], (2, 3, 5)),
    "group norm": (lambda: [nn.GroupNorm(2, 4)], (2, 4, 5)),
    "batch norm": (lambda: [nn.BatchNorm1d(4), nn.BatchNorm1d(4).eval()], (2, 4, 5)),
    "attention": (lambda: [Function(attention)], (2, 4, 5, 3)),
    "sampling": (lambda: [Function(sampling)], (2, 2, 3, 4)),
    "distances": (lambda: [Function(distances)], (2, 3, 4)),
}


@pytest.mark.parametrize("name", MODELS)
def test_training_agrees_with_eager(name):
    torch.manual_seed(0)
    torch._dynamo.reset()
    layers, shape = MODELS[name]
    model = nn.Sequential(*layers()).double()
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    twin, x = copy.deepcopy(model), torch.randn(shape, dtype=torch.float64, requires_grad=True)
    got, wanted = torch.compile(twin, backend="tegula", fullgraph=True, options={"fallback": False})(x), model(x)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(twin.state_dict(), model.state_dict())
    seed = torch.randn_like(wanted)
    torch.testing.assert_close(
        torch.autograd.grad(got, [x, *twin.parameters()], seed),
        torch.autograd.grad(wanted, [x, *model.parameters()], seed),
    )
