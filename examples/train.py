"""Trains a small network to tell three spirals apart, with Tegula alone.

    python examples/train.py [--device cpu|sim|cuda] [--steps N]

The first steps compile the kernels of the network, of its gradients and of the optimiser. The rest only run them.
"""

import argparse
from itertools import pairwise

import numpy as np

import tegula
from tegula import Tensor

CLASSES = 3


def spirals(count: int, random: np.random.Generator, device: str) -> tuple[Tensor, Tensor]:
    """Points in the plane, and the spiral that each is on."""
    labels, radius = random.integers(CLASSES, size=count), random.uniform(0.1, 1, count)
    angle = 2 * np.pi * labels / CLASSES + 5 * radius + random.normal(0, 0.15, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return tegula.asarray(points, dtype=tegula.float32, device=device), tegula.asarray(labels, device=device)


class Network:
    """Dense layers with `tanh` between them."""

    def __init__(self, widths: list[int], random: np.random.Generator, device: str) -> None:
        def variable(array: object) -> Tensor:
            return tegula.asarray(array, dtype=tegula.float32, device=device, requires_grad=True)

        self.weights = [variable(random.normal(0, shape[0] ** -0.5, shape)) for shape in pairwise(widths)]
        self.biases = [variable(np.zeros(width)) for width in widths[1:]]

    def __call__(self, x: Tensor) -> Tensor:
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            x = tegula.tanh(x @ weight + bias)
        return x @ self.weights[-1] + self.biases[-1]


class Adam:
    """Steps against a running mean of each gradient, over the root of a running mean of its square."""

    def __init__(self, variables: list[Tensor], rate: float) -> None:
        self.rate, self.steps = rate, 0
        self.moments = {variable: (tegula.zeros_like(variable), tegula.zeros_like(variable)) for variable in variables}

    @tegula.no_grad()
    def step(self) -> None:
        self.steps += 1
        rate = self.rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for variable, (mean, square) in self.moments.items():
            assert variable.grad is not None
            mean += 0.1 * (variable.grad - mean)
            square += 0.001 * (variable.grad**2 - square)
            variable -= rate * mean / (tegula.sqrt(square) + 1e-8)
            variable.grad = None
        tegula.evaluate(*self.moments)


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    is_right = tegula.expand_dims(labels, axis=1) == tegula.arange(CLASSES, device=labels.device)
    return tegula.mean(tegula.logsumexp(scores, axis=1) - tegula.sum(tegula.where(is_right, scores, 0), axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=400)
    options, random = parser.parse_args(), np.random.default_rng(0)

    network = Network([2, 32, 32, CLASSES], random, options.device)
    optimiser = Adam(network.weights + network.biases, rate=0.02)
    for step in range(options.steps):
        points, labels = spirals(128, random, options.device)
        loss = cross_entropy(network(points), labels)
        loss.backward()
        optimiser.step()
        if step % 50 == 0:
            print(f"step {step:3}: loss {loss:.3f}, {tegula.statistics().kernels} kernels compiled")

    points, labels = spirals(1000, random, options.device)
    with tegula.no_grad():
        accuracy = tegula.mean(tegula.argmax(network(points), axis=1) == labels)
    print(f"accuracy on new points: {accuracy:.1%}")


if __name__ == "__main__":
    main()
