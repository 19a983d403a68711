"""Activations, softmax and cross-entropy."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import check, check_gradient, through_torch

import tegula

rng = np.random.default_rng(0)
X = rng.standard_normal((3, 5)) * 2
CLASSES = np.array([4, 0, 2])

ACTIVATIONS = [
    (tegula.relu, F.relu),
    (lambda x: tegula.leaky_relu(x, 0.2), lambda x: F.leaky_relu(x, 0.2)),
    (lambda x: tegula.elu(x, 1.5, scale=0.7, input_scale=2), lambda x: torch.ops.aten.elu(x, 1.5, 0.7, 2)),
    (tegula.sigmoid, F.sigmoid),
    (tegula.silu, F.silu),
    (tegula.gelu, F.gelu),
    (partial(tegula.gelu, approximate="tanh"), partial(F.gelu, approximate="tanh")),
    (lambda x: tegula.softplus(x, 2, 5), lambda x: F.softplus(x, 2, 5)),
    (tegula.hardtanh, F.hardtanh),
]


def ours(x):
    return [activation(x) for activation, _ in ACTIVATIONS]


@through_torch
def theirs(x):
    return [reference(x) for _, reference in ACTIVATIONS]


def test_activations(on):
    check(ours, theirs, X, device=on)
    check_gradient(ours, X, device=on)


@pytest.mark.parametrize("x", [X[:0], X[0, 0], np.array([np.nan, 0, 1, -1, 800, -800])], ids=["empty", "0-d", "edges"])
def test_activations_at_the_edges(x):
    check(ours, theirs, x, layouts=False)


def test_gradients_at_kinks_and_far_out_are_right():
    places = np.array([-3e38, -1e15, -200, -1, 0, 1, 200, 1e15, 3e38], np.float32)
    x, exact = tegula.asarray(places, requires_grad=True), torch.tensor(places.astype(np.float64), requires_grad=True)
    for activation, reference in ACTIVATIONS:
        (wanted,) = torch.autograd.grad(reference(exact).sum(), exact)
        np.testing.assert_allclose(np.asarray(tegula.grad(activation(x), x, tegula.ones_like(x))), wanted, atol=1e-6)


def test_integers_stay_integers_only_where_they_can():
    x = tegula.asarray([-3, 0, 5])
    assert (tegula.relu(x).tolist(), tegula.hardtanh(x).dtype, tegula.gelu(x).dtype) == (
        [0, 0, 5],
        x.dtype,
        tegula.float32,
    )


def test_softmax(on):
    def both(x):
        return tegula.softmax(x), tegula.log_softmax(x, 0)

    check(both, through_torch(lambda x: (x.softmax(-1), x.log_softmax(0))), X + 900, device=on)
    check_gradient(both, X, device=on)


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (3, 1)])
def test_softmax_of_few_elements(shape):
    check(tegula.softmax, through_torch(lambda x: x.softmax(-1)), np.ones(shape), layouts=False)


def test_a_row_that_is_all_masked(on):
    x = np.array([[-np.inf, -np.inf], [0, -np.inf], [np.nan, 0]])
    check(
        partial(tegula.softmax, safe=True),
        lambda _: np.array([[0, 0], [1, 0], [np.nan] * 2]),
        x,
        device=on,
        layouts=False,
    )
    check(tegula.softmax, through_torch(lambda x: x.softmax(-1)), x, device=on, layouts=False)
    check_gradient(partial(tegula.softmax, safe=True), np.vstack([X, np.full(5, -np.inf)]), device=on)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_short_floats_are_rounded_once(name):
    x = tegula.asarray(X, dtype=getattr(tegula, name))
    for op in tegula.softmax, tegula.gelu:
        assert op(x).tolist() == tegula.astype(op(tegula.astype(x, tegula.float32)), x.dtype).tolist()


def test_softmax_is_one_kernel():
    x, before = tegula.asarray(X), tegula.statistics().launches
    tegula.evaluate(tegula.softmax(tegula.gelu(x)))
    assert tegula.statistics().launches - before == 1


def test_cross_entropy(on):
    check(tegula.cross_entropy, through_torch(F.cross_entropy), X, CLASSES, device=on)
    check_gradient(tegula.cross_entropy, X, CLASSES, device=on)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("target", [CLASSES, rng.dirichlet(np.ones(5), 3)], ids=["classes", "probabilities"])
def test_cross_entropy_with_weights_and_smoothing(reduction, target):
    options = {"reduction": reduction, "label_smoothing": 0.1} | ({"ignore_index": 0} if target.ndim == 1 else {})
    operands = X, target, rng.random(5)

    def loss(x, target, weight):
        return tegula.cross_entropy(x, target, weight=weight, **options)

    check(loss, through_torch(partial(F.cross_entropy, **options)), *operands, layouts=False)
    if reduction == "mean":
        check_gradient(loss, *operands)


def test_cross_entropy_with_masked_classes_or_no_rows():
    reference = through_torch(F.cross_entropy)
    check(tegula.cross_entropy, reference, np.where(np.arange(5) == 1, -np.inf, X), CLASSES, layouts=False)
    check(tegula.cross_entropy, reference, X[:0], CLASSES[:0], layouts=False)
    check(tegula.cross_entropy, reference, X[0], CLASSES[0], layouts=False)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tegula.gelu(x, approximate="fast"), ValueError, '"none" or "tanh"'),
        (lambda x: tegula.softplus(x, 0), ValueError, "cannot be 0"),
        (lambda x: tegula.relu(x > 0), TypeError, "not bool"),
        (lambda x: tegula.softmax(x, 2), IndexError, "no axis 2"),
        (lambda x: tegula.softmax(x[0, 0]), IndexError, "no axis -1"),
        (lambda x: tegula.cross_entropy(x, CLASSES + 1), IndexError, "not among the 5"),
        (lambda x: tegula.cross_entropy(x, CLASSES[:2]), ValueError, r"shape \[3\]"),
        (lambda x: tegula.cross_entropy(x, x[:2]), ValueError, r"shape \[3, 5\]"),
        (lambda x: tegula.cross_entropy(x, x, ignore_index=0), ValueError, "needs classes"),
        (lambda x: tegula.cross_entropy(x, x, weight=x), ValueError, "`weight` must"),
        (lambda x: tegula.cross_entropy(x, x, reduction="max"), ValueError, "`reduction` must"),
        (lambda x: tegula.cross_entropy(x, x, label_smoothing=2), ValueError, "from 0 to 1"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(tegula.asarray(X))
