"""Checks of a function of tensors: against a reference, and against its own finite differences."""

import numpy as np

import tegula

TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-12}


def transposed(array, device):
    """A tensor with the elements of `array`, whose first axis is the quickest."""
    return tegula.permute_dims(tegula.asarray(array.T, device=device), tuple(reversed(range(array.ndim))))


def backwards(array, device):
    """A tensor with the elements of `array`, whose strides are negative."""
    return tegula.flip(tegula.asarray(np.flip(array), device=device))


def row_major(array, device):
    return tegula.asarray(array, device=device)


def through_torch(function):
    """A reference that gets PyTorch's tensors in place of NumPy's arrays."""
    import torch

    return lambda *arrays: function(*(torch.from_numpy(np.array(x)) if _is_array(x) else x for x in arrays))


def check(function, reference, *arrays, device="cpu", dtype=None, tolerance=None, layouts=True):
    """Checks that `function` of tensors gives what `reference` does of the NumPy `arrays`: one result, or a tuple.

    Each result must have the reference's shape, and `dtype` or else the reference's. With `layouts` the inputs are also
    given transposed and negatively strided, each of which is another kernel.
    """
    with np.errstate(all="ignore"):
        wanted = [np.asarray(each) for each in _several(reference(*arrays))]
    ways = [row_major, transposed, backwards] if layouts else [row_major]
    results = [_several(function(*(way(x, device) if _is_array(x) else x for x in arrays))) for way in ways]
    tegula.evaluate(*(each for result in results for each in result))
    for way, result in zip(ways, results, strict=True):
        for got, want in zip(result, wanted, strict=True):
            name = want.dtype.name if dtype is None else dtype.name
            assert (got.shape, got.dtype.name, got.device) == (want.shape, name, device), way.__name__
            if name in TOLERANCES:
                bound = TOLERANCES[name] if tolerance is None else tolerance
                np.testing.assert_allclose(np.asarray(got), want, rtol=bound, atol=bound, err_msg=way.__name__)
            else:
                np.testing.assert_array_equal(np.asarray(got), want, err_msg=way.__name__)


def check_gradient(function, *arrays, device="cpu", step=1e-6, tolerance=1e-6):
    """Checks the gradient for each array of floats against central differences, in float64.

    The results that are floats get random cotangents. Each gradient is tried along a few random directions.
    """
    rng = np.random.default_rng(1)
    varied = [at for at, x in enumerate(arrays) if _is_array(x) and x.dtype.kind == "f"]
    arrays = [x.astype(np.float64) if at in varied else x for at, x in enumerate(arrays)]
    assert varied, "no array is of floats"

    def floats(arrays, variables=()):
        inputs = [
            tegula.asarray(x, device=device, requires_grad=at in variables) if _is_array(x) else x
            for at, x in enumerate(arrays)
        ]
        return inputs, [each for each in _several(function(*inputs)) if each.dtype.kind == "f"]

    def loss(at, change):
        _, results = floats([x + change if own == at else x for own, x in enumerate(arrays)])
        tegula.evaluate(*results)
        return sum(np.sum(np.asarray(result) * seed) for result, seed in zip(results, seeds, strict=True))

    inputs, results = floats(arrays, varied)
    seeds = [rng.standard_normal(result.shape) for result in results]
    cotangents = [tegula.asarray(seed, device=device) for seed in seeds]
    gradients = tegula.grad(results, [inputs[at] for at in varied], cotangents)
    tegula.evaluate(*gradients)
    for at, gradient in zip(varied, gradients, strict=True):
        assert (gradient.shape, gradient.dtype, gradient.device) == (arrays[at].shape, tegula.float64, device)
        for direction in rng.standard_normal((2, *gradient.shape)):
            slope = (loss(at, step * direction) - loss(at, -step * direction)) / (2 * step)
            found = np.sum(np.asarray(gradient) * direction)
            np.testing.assert_allclose(found, slope, rtol=tolerance, atol=tolerance, err_msg=f"argument {at}")


def _is_array(value):
    return isinstance(value, np.ndarray | np.generic)


def _several(result):
    return list(result) if isinstance(result, tuple | list) else [result]
