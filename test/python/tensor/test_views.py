"""Views, and ops that make tensors from nothing."""

import numpy as np
import pytest
from cases import check, check_gradient

import tegula

VIEWS = {
    "reshape": lambda xp, x: xp.reshape(x, (4, -1)),
    "reshape of a transpose": lambda xp, x: xp.reshape(x.mT, (-1,)),
    "broadcast_to": lambda xp, x: xp.broadcast_to(xp.expand_dims(x, axis=1), (2, 2, 3, 4)),
    "broadcast_arrays": lambda xp, x: xp.broadcast_arrays(x, xp.unstack(x, axis=0)[1]),
    "permute_dims": lambda xp, x: xp.permute_dims(x, (2, 0, 1)),
    "moveaxis": lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)),
    "matrix_transpose": lambda xp, x: xp.matrix_transpose(x),
    "squeeze": lambda xp, x: xp.squeeze(xp.expand_dims(x, axis=(0, -1)), axis=0),
    "flip": lambda xp, x: xp.flip(x, axis=(0, 2)),
    "unstack": lambda xp, x: xp.unstack(x, axis=1),
    "slice": lambda xp, x: x[:, ::-2, 1:],
    "select": lambda xp, x: x[-1],
}


@pytest.mark.parametrize("name", VIEWS)
def test_views(on, rng, name):
    ours, x = lambda x: VIEWS[name](tegula, x), rng.standard_normal((2, 3, 4))
    check(ours, lambda x: VIEWS[name](np, x), x, device=on)
    check_gradient(ours, x, device=on)


def test_views_of_no_elements_and_of_no_axes(on):
    check(lambda x: tegula.flip(tegula.reshape(x.T, (0, 6))), lambda x: x.reshape(0, 6), np.zeros((3, 0)), device=on)
    check(lambda x: tegula.squeeze(tegula.reshape(x, (1, 1))), np.copy, np.array(2.0), device=on)


def test_a_view_is_only_strides():
    x, before = tegula.asarray(np.zeros((4, 6))), tegula.statistics()
    view = tegula.reshape(x, (2, 2, 6))[:, 1, ::2].T
    tegula.evaluate(view)
    assert (view.shape, view.strides, view.stride(-1), tegula.statistics()) == ((3, 2), (2, 12), 12, before)


@pytest.mark.parametrize("arguments", [(5,), (2, 11, 4), (5, -3, -3), (0.0, 1.0, 0.25), (3, 1)], ids=str)
def test_arange(on, arguments):
    dtype = tegula.float32 if isinstance(arguments[0], float) else tegula.int64
    check(lambda: tegula.arange(*arguments, device=on), lambda: np.arange(*arguments), device=on, dtype=dtype)


def test_constants(on):
    like = tegula.empty((2, 1), dtype=tegula.int8, device=on)
    made = [
        (tegula.zeros((2, 1), device=on), 0, "float32"),
        (tegula.ones((2, 1), dtype=tegula.bool, device=on), True, "bool"),
        (tegula.full((2, 1), 7, device=on), 7, "int64"),
        (tegula.full((2, 1), tegula.asarray(1.5, device=on)), 1.5, "float32"),
        (tegula.zeros_like(like), 0, "int8"),
        (tegula.empty_like(like), 0, "int8"),
        (tegula.ones_like(like, dtype=tegula.float16), 1, "float16"),
        (tegula.full_like(like, -3), -3, "int8"),
    ]
    for tensor, value, dtype in made:
        assert (tensor.tolist(), tensor.dtype.name, tensor.device) == ([[value]] * 2, dtype, on)


def test_broadcast_shapes():
    assert (tegula.broadcast_shapes((2, 1), (3,), ()), tegula.broadcast_shapes()) == ((2, 3), ())


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda x: tegula.reshape(x, (4, -1)), ValueError, r"\[2, 3\] cannot take the shape \[4, -1\]"),
        (lambda x: tegula.broadcast_to(x, (3,)), ValueError, "does not broadcast to"),
        (lambda x: tegula.permute_dims(x, (0,)), ValueError, "not an order of 2 axes"),
        (lambda x: tegula.squeeze(x, axis=0), ValueError, "not all of size 1"),
        (lambda x: tegula.expand_dims(x, axis=3), IndexError, "no axis 3"),
        (lambda x: tegula.ones(3).T, ValueError, "needs two axes"),
        (lambda x: tegula.zeros((2, -1)), ValueError, "not a negative integer"),
        (lambda x: tegula.zeros((2**40, 2**40)), ValueError, "too large"),
        (lambda x: tegula.zeros(2, device="gpu"), ValueError, "there is no device `gpu`"),
        (lambda x: tegula.full(2, 256, dtype=tegula.uint8), ValueError, "uint8 cannot hold 256"),
        (lambda x: tegula.arange(0, 5, 0), ValueError, "the step cannot be 0"),
        (
            lambda x: tegula.evaluate(tegula.copy(tegula.ones(2**55))),
            tegula.errors.EvaluationError,
            "not enough memory",
        ),
    ],
)
def test_an_error_is_raised_at_the_call(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt(tegula.ones((2, 3)))
