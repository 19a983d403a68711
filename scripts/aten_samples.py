"""Finds the calls of a Core ATen overload that the samples of PyTorch's OpInfo database make."""

import contextlib
import copy
import functools
import itertools
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch._decomp import _core_aten_decompositions_post_autograd
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

CONVOLUTIONS = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]

# The OpInfos that call an op, where they are not named after it.
SOURCES = {
    "_cdist_forward": ["cdist"],
    "_fft_c2r": ["fft.irfft"],
    "_fft_r2c": ["fft.rfft"],
    "_local_scalar_dense": ["item"],
    "_native_batch_norm_legit_no_training": ["native_batch_norm"],
    "_pdist_forward": ["pdist"],
    "_to_copy": ["to", "bool", "half", "long", "float"],
    "alias": ["alias_copy"],
    "clamp": ["clamp", "hardsigmoid", "logit"],
    "col2im": ["unfold"],
    "convolution": CONVOLUTIONS,
    "convolution_backward": CONVOLUTIONS,
    "copy": ["pad"],
    "embedding_dense_backward": ["embedding"],
    "index": ["__getitem__"],
    "rand": ["randn"],
    "upsample_bilinear2d": ["interpolate", "upsample_bilinear"],
    "upsample_nearest2d": ["interpolate", "upsample_nearest"],
} | {f"{kind}_pad{rank}d": ["pad"] for kind in ("reflection", "replication") for rank in (1, 2, 3)}

# These take the arguments of another overload's calls, since no sample calls them.
BORROWED = {aten.copy.default: aten.copy_.default, aten.rand.default: aten.randn.default}

DECOMPOSITIONS = _core_aten_decompositions_post_autograd()


class Call(NamedTuple):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def copy(self) -> "Call":
        """Each tensor keeps its strides and its offset."""
        return Call(*tree_map_only(torch.Tensor, lambda tensor: copy.deepcopy(tensor.detach()), tuple(self)))


def core_overloads() -> list[Any]:
    names = (name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    overloads = (getattr(getattr(aten, op), form or "default") for op, _, form in (n.partition(".") for n in names))
    return sorted((overload for overload in overloads if torch.Tag.core in overload.tags), key=name_of)


def name_of(overload: Any) -> str:
    return str(overload.name()).removeprefix("aten::")


def calls_of(overload: Any, dtype: torch.dtype) -> Iterator[Call]:
    """Its OpInfos take turns. The order is shuffled, so that the first few vary, but it is the same in every run."""
    name = overload.overloadpacket.__name__
    plain = name.lstrip("_").removeprefix("native_").removesuffix("_backward").removesuffix("_with_indices")
    names = SOURCES.get(name, [name, plain])
    infos = [info for info in op_db if info.name.removeprefix("nn.functional.") in names]
    streams = [_calls_in(info, overload, dtype) for info in infos if dtype in info.supported_dtypes("cpu")]
    return (call for turn in itertools.zip_longest(*streams) for call in turn if call is not None)


def _calls_in(info: Any, overload: Any, dtype: torch.dtype) -> Iterator[Call]:
    has_gradient = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    for differentiates in (False, True)[: 1 + has_gradient]:
        is_found = False
        for sample in _samples(info, dtype, differentiates):
            for call in _record(info, sample, overload, differentiates):
                is_found = True
                yield call
        if is_found:
            return


def _samples(info: Any, dtype: torch.dtype, differentiates: bool) -> Iterator[Any]:
    """The usual ones, and then those with extreme values and odd strides, which elementwise ops have."""
    is_elementwise = isinstance(info, UnaryUfuncInfo | BinaryUfuncInfo)
    for source in (info.sample_inputs, info.reference_inputs)[: 1 + is_elementwise]:
        torch.manual_seed(0)
        samples = list(source("cpu", dtype, requires_grad=differentiates))
        random.Random(0).shuffle(samples)
        yield from samples


def _record(info: Any, sample: Any, overload: Any, differentiates: bool) -> list[Call]:
    recorder = Recorder(overload)
    # Below autograd, the recorder also sees the ops that are written in terms of others.
    level = contextlib.nullcontext() if differentiates else torch._C._AutoDispatchBelowAutograd()
    # Some samples do not survive PyTorch's own decompositions. The calls that were made by then still count.
    with contextlib.suppress(Exception), level, recorder:
        results = tree_leaves(info(sample.input, *sample.args, **sample.kwargs))
        if results := [result for result in results if isinstance(result, torch.Tensor) and result.requires_grad]:
            torch.autograd.backward(results, [torch.randn_like(result) for result in results])
    return recorder.calls


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Keeps the calls of one overload that succeed, and looks inside the ops that are not core."""

    def __init__(self, overload: Any) -> None:
        super().__init__()
        self.overload = overload
        self.calls: list[Call] = []

    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if (call := self._as_wanted(op, Call(tuple(arguments), keywords))) is not None:
            call = call.copy()
            result = op(*arguments, **keywords)
            self.calls.append(call)
            return result
        with self:
            result = op.decompose(*arguments, **keywords)
            if result is NotImplemented and op in DECOMPOSITIONS and torch.Tag.core not in op.tags:
                result = DECOMPOSITIONS[op](*arguments, **keywords)
        return op(*arguments, **keywords) if result is NotImplemented else result

    def _as_wanted(self, op: Any, call: Call) -> Call | None:
        if op is BORROWED.get(self.overload, self.overload):
            return call
        position = _scalar_position(self.overload, op)
        if position is None or isinstance(operand := call.arguments[position], torch.Tensor) and operand.ndim:
            return None
        number = operand.item() if isinstance(operand, torch.Tensor) else operand
        arguments = (*call.arguments[:position], number, *call.arguments[position + 1 :])
        return Call(arguments, call.keywords) if isinstance(arguments[1 - position], torch.Tensor) else None


@functools.cache
def _scalar_position(overload: Any, op: Any) -> int | None:
    """Which operand of `op`, as a number, makes a call of `overload`. Python seldom picks `add.Scalar` by itself."""
    forms = (overload._overloadname, op._overloadname)
    pairs = {("Scalar", "Tensor"): 1, ("Scalar_mode", "Tensor_mode"): 1, ("Tensor_Scalar", "Tensor_Tensor"): 1}
    return (
        (pairs | {("Scalar", "Tensor_Tensor"): 0}).get(forms) if op.overloadpacket is overload.overloadpacket else None
    )
