"""Indexing and random ops through the back end, with the ops and the gradients that are not in Core ATen."""

import pytest
import torch
import torch.nn.functional as F

PLACES = torch.tensor([3, 0, 3, 1, 2])


def compiled(function, **options):
    torch._dynamo.reset()
    return torch.compile(function, backend="tegula", fullgraph=True, options={"fallback": False} | options)


def updates(x):
    y = x.clone()
    y[1:, ::2] = x[:3, :3] * 2
    y[0] = x[-1]
    y[y < -1] = 0.5
    return y.index_add(1, PLACES, x, alpha=2).index_fill(0, PLACES[:1], 1)


FUNCTIONS = {
    "updates": updates,
    "embedding": lambda x: F.embedding(PLACES[None], x, padding_idx=0, scale_grad_by_freq=True),
    "gathers": lambda x: x[PLACES, PLACES - 1] + x.gather(1, PLACES[None]) + x.index_select(0, PLACES),
    "pads": lambda x: F.pad(F.pad(x[None], (2, -1, 1, 1), mode="reflect"), (1, 2), mode="replicate"),
    "views": lambda x: x.unfold(1, 2, 2).sum(-1) * x.diagonal(1)[:, None] + x.as_strided((4, 2), (1, 3), 2),
    "moves": lambda x: torch.cat([x.roll(2, 1).tril(1), x.triu(), torch.eye(4, 5)]),
    "orders": lambda x: x.cumsum(0).topk(2).values + x.cummax(1).values.sort(0).values[:, :2],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_training_agrees_with_eager(name):
    torch.manual_seed(0)
    x = torch.randn(4, 5, dtype=torch.float64, requires_grad=True)
    got, wanted = compiled(FUNCTIONS[name])(x), FUNCTIONS[name](x)
    torch.testing.assert_close(got, wanted)
    seed = torch.randn_like(wanted)
    torch.testing.assert_close(torch.autograd.grad(got, x, seed), torch.autograd.grad(wanted, x, seed))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_pytorch_can_differentiate_our_bags(mode):
    def bags(x):
        return F.embedding_bag(PLACES, x, torch.tensor([0, 3, 3]), mode=mode, padding_idx=1)

    x = torch.randn(4, 5, requires_grad=True)
    got, wanted = compiled(bags, fallback=True)(x), bags(x)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(torch.autograd.grad(got, x, wanted), torch.autograd.grad(wanted, x, wanted))


@pytest.mark.parametrize("token", [4, -1])
def test_a_token_out_of_range_is_refused(token):
    with pytest.raises(IndexError, match="outside axis 0, of size 4"):
        compiled(F.embedding)(torch.tensor([0, token]), torch.zeros(4, 5))


def test_dropout_and_its_gradient_share_a_mask():
    torch.manual_seed(0)
    x = torch.ones(4000, requires_grad=True)
    dropped = compiled(lambda x: F.dropout(x, 0.25))(x)
    torch.testing.assert_close(dropped.unique(), torch.tensor([0, 1 / 0.75]))
    assert abs((dropped == 0).double().mean() - 0.25) < 0.03
    torch.testing.assert_close(torch.autograd.grad(dropped.sum(), x)[0], dropped)


def test_draws_follow_the_seed_and_differ_from_each_other():
    draw = compiled(lambda x: (torch.rand_like(x), torch.rand(50), torch.randint(-2, 3, (50,)), torch.randperm(50)))
    torch.manual_seed(0)
    first, second = draw(torch.zeros(50)), draw(torch.zeros(50))
    torch.manual_seed(0)
    torch.testing.assert_close(draw(torch.zeros(50)), first)
    assert not any(map(torch.equal, first, second)) and not torch.equal(first[0], first[1])
    assert first[2].unique().tolist() == [-2, -1, 0, 1, 2] and first[3].sort().values.tolist() == list(range(50))
