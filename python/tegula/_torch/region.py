"""A part of a graph that Tegula runs as one program."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

import tegula
from tegula import _native

from .interpreter import Interpreter, Refused, Step, blaming
from .layouts import Finish, Symbols, aligned, arranged
from .nodes import anchor_of, is_random, is_tensor, reads_offset
from .types import dtype_of

MOST_PROGRAMS = 128
"""Each is for one set of shapes. They share their kernels, so one that is dropped costs only a trace to make again."""


@dataclass
class Program:
    """A region, for inputs of certain shapes and strides, and certain numbers."""

    numbers: str
    traced: _native.Traced = field(init=False)
    finishes: list[tuple[int, Finish]] = field(default_factory=list)
    constants: list[object] = field(default_factory=list)
    """The outputs that are not tensors."""
    is_random: bool = False
    unused_seed: list[torch.Tensor] = field(default_factory=list)

    def run(self, tensors: list[torch.Tensor], device: torch.device) -> list[Any] | None:
        """The outputs, unless it was traced for other tensors."""
        seed = [torch.randint(1 << 62, (), device=device)] if self.is_random else self.unused_seed
        try:
            results = self.traced.run_torch(tensors + seed)
        except TypeError:
            results = self.traced.run_torch([*map(aligned, tensors), *seed])
        if results is None:
            return None
        for position, finish in self.finishes:
            results[position] = finish(results[position])
        return results + self.constants


class Region:
    """Among `inputs` and `outputs`, the tensors come first. `split` gives a function that leaves nodes to PyTorch."""

    def __init__(
        self,
        inputs: list[fx.Node],
        body: list[fx.Node],
        outputs: list[fx.Node],
        device: torch.device,
        target: str | None,
        split: Callable[[Mapping[fx.Node, str]], Callable[..., Any]],
    ) -> None:
        self._inputs, self._steps, self._outputs = inputs, [Step.of(node) for node in body], outputs
        self._device, self._target, self._split = device, target or str(device), split
        self._tensor_count, self._may_draw = sum(map(is_tensor, inputs)), any(map(is_random, body))
        anchors = {anchor_of(node.args[0], inputs) for node in body if reads_offset(node)}
        self._anchors = [position for position, node in enumerate(inputs) if node in anchors]
        self._programs: dict[object, Program | Callable[..., Any]] = {}
        self._splits: dict[tuple[fx.Node, str], Callable[..., Any]] = {}
        self._last: Program | None = None
        self._lock = threading.Lock()

    def run(self, *arguments: Any) -> Any:
        # As text, 0.0 is not -0.0, and NaN is itself.
        tensors, numbers = list(arguments[: self._tensor_count]), repr(arguments[self._tensor_count :])
        for position in self._anchors:
            numbers += f" {tensors[position].storage_offset()}"
        last = self._last
        if last is not None and last.numbers == numbers and (results := last.run(tensors, self._device)) is not None:
            return results
        program = self._program_for(arguments, numbers)
        if not isinstance(program, Program):
            return program(*arguments)
        # A random one would use up a seed even when it turns out not to fit.
        self._last = None if program.is_random else program
        results = program.run(tensors, self._device)
        if results is None:
            raise ValueError(f"the graph was compiled for plain tensors on {self._device}")
        return results

    def _program_for(self, arguments: Sequence[Any], numbers: str) -> Program | Callable[..., Any]:
        layouts = [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in arguments[: self._tensor_count]]
        key = (numbers, *layouts)
        with self._lock:
            program = self._programs.pop(key, None)
        if program is None:
            try:
                program = self._trace(arguments, layouts, numbers)
            except Refused as refused:
                cause = (refused.node, refused.reason)
                program = self._splits.get(cause) or self._splits.setdefault(cause, self._split(dict([cause])))
        with self._lock:
            self._programs[key] = program
            if len(self._programs) > MOST_PROGRAMS:
                del self._programs[next(iter(self._programs))]
        return program

    def _trace(self, arguments: Sequence[Any], layouts: list[Any], numbers: str) -> Program:
        program, given = Program(numbers), dict(zip(self._inputs, arguments, strict=True))
        inputs = [(dtype_of(dtype), tuple(shape), strides) for dtype, shape, strides in layouts]
        if self._may_draw:
            inputs.append((tegula.int64, (), ()))
            program.unused_seed.append(torch.zeros((), dtype=torch.int64, device=self._device))

        def record(stand_ins: list[tegula.Tensor]) -> list[tegula.Tensor]:
            symbols, values = Symbols(given), given | dict(zip(self._inputs, stand_ins[: len(layouts)], strict=False))
            interpreter = Interpreter(self._target, symbols, stand_ins[-1] if self._may_draw else None)
            interpreter.run(self._steps, values)
            program.is_random = interpreter.seeds_given > 0
            program.constants = [values[node] for node in self._outputs if not is_tensor(node)]
            stored = []
            for position, node in enumerate(filter(is_tensor, self._outputs)):
                with blaming(node):
                    tensor, finish = arranged(values[node], *symbols.layout(node))
                stored.append(tensor)
                program.finishes += [(position, finish)] if finish else []
            return stored

        program.traced = _native.Traced(inputs, self._target, record, for_torch=True)
        return program
