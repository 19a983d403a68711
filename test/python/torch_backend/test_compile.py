"""`torch.compile(backend="tegula")`, against eager PyTorch."""

import copy

import pytest
import torch
from torch import fx, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import tegula
import tegula.torch
from tegula._torch import region
from tegula._torch.backend import compile_graph
from tegula._torch.options import Options
from tegula._torch.registry import LOWERINGS, Unsupported
from tegula.torch import Fallback, FallbackError

aten = torch.ops.aten


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)
    tegula.torch.report(clear=True)


@pytest.fixture
def traces(monkeypatch):
    """The programs that regions trace."""
    made, trace = [], region.Region._trace

    def counted(*arguments):
        made.append(trace(*arguments))
        return made[-1]

    monkeypatch.setattr(region.Region, "_trace", counted)
    return made


def strict(function, dynamic=None, **options):
    options |= {"fallback": False}
    return torch.compile(function, backend="tegula", fullgraph=True, dynamic=dynamic, options=options)


def lenient(function, **settings):
    return torch.compile(function, backend="tegula", fullgraph=True, **settings)


def check(function, *arguments, compile=strict):
    got = compile(function)(*arguments)
    assert_close(got, function(*arguments), check_stride=True, equal_nan=True)
    return got


def check_training(model, *shapes, **options):
    twin = copy.deepcopy(model)
    compiled = strict(twin, **options)
    for shape in shapes:
        x = torch.randn(shape)
        got, want = compiled(x), model(x)
        slope = torch.randn_like(want)
        got.backward(slope), want.backward(slope)
        assert_close(got, want, rtol=1e-4, atol=1e-4)
        assert_close(*([each.grad for each in side.parameters()] for side in (twin, model)), rtol=1e-4, atol=1e-4)
        assert_close(twin.state_dict(), model.state_dict())


def test_pytorch_is_imported_only_on_demand(run_script):
    run_script(
        """
        import sys, tegula
        tegula.asarray([1.0])
        assert "torch" not in sys.modules
        assert tegula.torch.report() == []
        """
    )


def test_a_perceptron_trains_with_a_changing_batch():
    model = nn.Sequential(nn.Linear(5, 6), nn.GELU(), nn.LayerNorm(6), nn.Linear(6, 3), nn.LogSoftmax(-1))
    check_training(model, (4, 5), (7, 5), (9, 5))


def test_attention_trains():
    check_training(nn.TransformerEncoderLayer(8, 2, 12, dropout=0.0, batch_first=True), (2, 5, 8))


def test_a_convolution_trains_and_updates_its_statistics():
    model = nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    check_training(model, (3, 2, 6, 6))


def test_the_simulator_trains():
    check_training(nn.Sequential(nn.Linear(5, 6), nn.Tanh()), (4, 5), device="sim")


def test_a_new_size_costs_a_trace_and_a_known_one_nothing(traces):
    def function(x):
        return x.flatten().exp() / x.shape[0] ** 0.5, x.shape[0] * 2 + 1

    compiled = strict(function, dynamic=True)
    compiled(torch.randn(3, 4))
    kernels = tegula.statistics().kernels
    for shape in [(5, 6), (3, 4), (5, 6), (5, 6), (7, 2)]:
        x = torch.randn(shape)
        assert_close(compiled(x), function(x))
    assert (len(traces), tegula.statistics().kernels) == (3, kernels)


def test_only_so_many_programs_are_kept(traces, monkeypatch):
    monkeypatch.setattr(region, "MOST_PROGRAMS", 2)
    compiled = strict(lambda x: x + 1, dynamic=True)
    for size in (2, 3, 2, 4, 2, 3):
        assert compiled(torch.zeros(size)).sum() == size
    assert len(traces) == 4


def test_numbers_may_change():
    compiled, x = strict(lambda x, count, scale: x * scale + count), torch.randn(5)
    for count, scale in [(2, 0.5), (3, 1.5), (4, -2.0), (3, 1.5)]:
        assert_close(compiled(x, count, scale), x * scale + count)


@pytest.mark.parametrize(
    "x",
    [
        torch.arange(24.0).view(2, 3, 4).permute(2, 0, 1),
        torch.arange(24.0).view(1, 2, 3, 4).contiguous(memory_format=torch.channels_last),
        torch.arange(24.0).view(4, 6)[1:, ::2],
        torch.arange(3.0).expand(2, 3),
        torch.zeros(2, 0),
        torch.tensor(2.0),
    ],
    ids=["permuted", "channels last", "sliced", "expanded", "empty", "scalar"],
)
def test_outputs_have_eager_strides(x):
    check(lambda x: (x + 1, x.clone(memory_format=torch.contiguous_format)), x)


def test_symbolic_strides_are_evaluated():
    def function(x):
        y = x.t() + 1
        return y, y[1:], y.stride(1), y.numel()

    compiled = strict(function, dynamic=True)
    for shape in [(3, 4), (6, 5)]:
        x = torch.randn(shape)
        assert_close(compiled(x), function(x), check_stride=True)


def test_questions_about_a_layout_get_pytorchs_answers():
    x, graph = torch.randn(2, 3, 4, 5).permute(0, 3, 1, 2), fx.Graph()

    def add(op, *arguments):
        node = graph.call_function(op, arguments)
        node.meta["val"] = op(*fx.map_arg(arguments, lambda source: source.meta["val"]))
        return node

    source = graph.placeholder("x")
    source.meta["val"] = x
    y = add(aten.slice.Tensor, add(aten.neg.default, source), 0, 1)
    questions = [(aten.sym_size.int, 1), (aten.sym_stride.int, 2), (aten.sym_numel.default,)]
    questions += [(aten.sym_storage_offset.default,), (aten.sym_is_contiguous.default,)]
    questions += [(aten.sym_is_contiguous.default, torch.channels_last)]
    graph.output([add(op, y, *rest) for op, *rest in questions])
    compiled = compile_graph(fx.GraphModule({}, graph), [x], Options(fallback=False))
    assert list(compiled([x])) == [5, 20, 60, 60, False, True]


def test_a_write_keeps_its_place_in_a_graph():
    def function(x):
        before = x.lgamma() + x
        x.fill_(7)
        return before, x * 2

    x = torch.ones(3)
    compiled = compile_graph(make_fx(function, tracing_mode="fake")(x), [x], Options())
    assert [each.tolist() for each in compiled([x])] == [[1] * 3, [14] * 3]


@pytest.mark.parametrize("writes", [False, True])
def test_a_storage_offset_counts_from_the_storage_wherever_the_input_starts(writes):
    def function(x):
        if writes:
            x[1:].add_(10)
        return x[:4].as_strided((2,), (1,), 2) * 2

    compiled = strict(function)
    for start in (0, 1, 2, 0):
        assert_close(*(each(torch.arange(8.0)[start : start + 5]) for each in (compiled, function)))


def test_a_layout_may_have_gaps():
    check(lambda x: torch.empty_strided((2, 3), (8, 2)).copy_(x), torch.randn(2, 3))


def test_outputs_share_memory_just_as_in_eager_mode():
    def function(x):
        y = x + 1
        return x.clone(), y, y.clone(), y.sum(1, keepdim=True), torch.ones(3), torch.ones(3), y[1:], x.t()

    x = torch.randn(3, 1)
    *distinct, part, transposed = check(function, x)
    assert len({each.data_ptr() for each in [x, *distinct]}) == 7
    assert (part.data_ptr(), transposed.data_ptr()) == (distinct[1][1:].data_ptr(), x.data_ptr())


def test_a_later_call_leaves_earlier_results_alone():
    compiled = strict(lambda x: (x + 1, torch.zeros(2)))
    first, zeros = compiled(torch.zeros(2))
    zeros += 1
    assert [each.tolist() for each in (first, *compiled(torch.ones(2)))] == [[1, 1], [2, 2], [0, 0]]


def test_a_result_that_needs_a_gradient_may_be_changed():
    model, x = nn.Linear(4, 3), torch.randn(2, 5, 4)
    strict(model)(x).relu_().sum().backward()
    assert_close(model.bias.grad, (model(x) > 0).sum((0, 1)).float())


def test_inputs_are_mutated():
    def function(x, y):
        x.mul_(2)
        y[:, 1] = x
        return x + 1

    ours, theirs = ([torch.arange(6.0)[::2], torch.ones(3, 2)] for _ in range(2))
    assert_close(strict(function)(*ours), function(*theirs))
    assert_close(ours, theirs)


def test_a_layer_is_one_launch_and_saves_its_weight_uncopied(traces):
    model = nn.Linear(4, 3)
    compiled, x = strict(lambda x: model(x).tanh()), torch.randn(5, 4, requires_grad=True)
    with torch.no_grad():
        compiled(x)
    assert [program.traced.launches for program in traces] == [1]
    result = compiled(x)
    saved = {tensor.data_ptr() for tensor in result.grad_fn.saved_tensors}
    assert {model.weight.data_ptr(), x.data_ptr()} <= saved


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_a_misaligned_parameter_is_moved_and_any_other_tensor_copied(mode):
    def misaligned(values):
        return torch.frombuffer(bytearray(b"?" + torch.tensor(values).numpy().tobytes()), dtype=torch.float32, offset=1)

    x, weight = misaligned([1.0, 2.0]), nn.Parameter(misaligned([3.0, 4.0]))
    with mode():
        assert strict(torch.mul)(x, weight).tolist() == [3, 8]
    assert (x.data_ptr() % 4, weight.data_ptr() % 4, weight.is_inference()) == (1, 0, False)


def test_promotion_is_pytorchs():
    def function(bytes_, half, wide):
        return bytes_ + 300, bytes_ * 0.5, bytes_ / 2, bytes_ > 1.5, half * wide, half == 0.1, bytes_.sum()

    check(
        function, torch.tensor([1, 250], dtype=torch.uint8), torch.tensor([0.1, 3]).half(), torch.tensor(2.0).double()
    )


def test_a_range_of_integers_may_have_fractional_bounds():
    check(lambda x: x + torch.arange(1.5, 7.5, 2.5, dtype=torch.int32), torch.ones(1))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x.copysign(y), x.hypot(y), x.logaddexp(y), x.nextafter(y), x // y, x.true_divide(y), 2 - x),
        lambda x, y: (x.erfc(), x.exp2(), x.signbit(), x.sgn(), x.clamp_min(y), x.clamp_max(0.5)),
        lambda x, y: ((x > 0) * 5 << 2, 64 >> (y > 0) * 3, x.masked_fill(y > 0, 7), x.log().fmax(y), y.fmin(x.log())),
        lambda x, y: (*torch.var_mean(x, 0), x.max(), x.min(), (x > -1).all(1), (x > -9).all(), x.sum()),
        lambda x, y: (x.mv(y[0]), x[0].dot(y[1]), x[:, 0].addmv(y, x[0], beta=2), torch.tril_indices(2, 3)),
        lambda x, y: torch.baddbmm(x[:, :1], x[None], y.t()[None], beta=0.5, alpha=3),
        lambda x, y: torch.as_strided_scatter(x.t(), y[:, :2], (2, 2), (1, 2), 1),
        lambda x, y: (aten.sigmoid_backward(x, y), aten.tanh_backward(x, y), aten.threshold_backward(x, y, 0)),
    ],
    ids=["binary", "unary", "choices", "reductions", "vectors", "batches", "storage", "slopes"],
)
def test_ops_that_are_not_core(function):
    check(function, torch.randn(2, 3), torch.randn(2, 3))


def test_a_constant_in_the_graph():
    check(lambda x: x * torch.tensor([1.0, 2.0, 3.0]), torch.randn(3))


def test_random_numbers_follow_pytorchs_generator():
    compiled = strict(lambda x: (torch.rand_like(x), torch.rand_like(x)), dynamic=True)

    def draw(seed):
        torch.manual_seed(seed)
        return [*compiled(torch.empty(40)), *compiled(torch.empty(40)), *compiled(torch.empty(50))]

    first = draw(1)
    assert len({each[0].item() for each in first + draw(2)}) == 12
    assert_close(draw(1), first)


def test_dropout_masks_its_gradient_alike():
    x = torch.ones(200, requires_grad=True)
    result = strict(nn.Dropout(0.5))(x)
    result.sum().backward()
    assert_close(x.grad, result)
    assert 60 < result.count_nonzero() < 140


def test_what_has_no_lowering_runs_in_pytorch_between_regions(traces):
    def function(x):
        return (x + 1).lgamma() * (x * 2).lgamma() + x.exp()

    compiled, x = lenient(function), torch.rand(4)
    for _ in range(3):
        assert_close(compiled(x), function(x))
    assert len(traces) == 2
    assert tegula.torch.report(clear=True) == [Fallback("aten.lgamma.default", "it has no lowering", 6)]
    assert tegula.torch.report() == []


def test_gradients_pass_through_pytorchs_ops():
    x = torch.rand(4, requires_grad=True)
    lenient(lambda x: (x + 1).lgamma().sum())(x).backward()
    assert_close(x.grad, (x + 1).digamma())


def test_complex_numbers_stay_in_pytorch():
    check(lambda x: (torch.fft.rfft(x + 1) * 2).abs() + 1, torch.randn(8), compile=lenient)
    assert Fallback("aten.mul.Tensor", "Tegula has no torch.complex64", 1) in tegula.torch.report()


def test_sizes_may_depend_on_data():
    def function(x):
        places = (x > 0).nonzero()
        return places.t() * 2, x + (x > 0).sum().item()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        compiled = lenient(function)
        for x in (torch.randn(4, 3), torch.randn(4, 3), -torch.ones(4, 3)):
            assert_close(compiled(x), function(x))
    assert {each.op for each in tegula.torch.report()} == {"aten.nonzero.default", "aten._local_scalar_dense.default"}


def test_a_lowering_may_refuse_some_sizes(monkeypatch):
    def sine(x):
        if x.size > 3:
            raise Unsupported("it is long")
        return tegula.sin(x)

    monkeypatch.setitem(LOWERINGS, torch.ops.aten.sin.default, sine)
    compiled = lenient(lambda x: (x + 1).sin()[1:] * 2, dynamic=True)
    for size in (3, 5, 2, 6):
        x = torch.randn(size + 1)[1:].clone()
        assert_close(compiled(x), (x + 1).sin()[1:] * 2)
    assert tegula.torch.report() == [Fallback("aten.sin.default", "it is long", 2)]
    with pytest.raises(FallbackError, match="aten.sin.default, because it is long"):
        strict(torch.sin)(torch.randn(5))


def test_a_fallback_can_be_forbidden():
    with pytest.raises(FallbackError, match="aten.lgamma.default, because it has no lowering"):
        strict(torch.lgamma)(torch.rand(3))


def test_an_index_out_of_range_is_an_error():
    with pytest.raises(IndexError, match="index"):
        strict(nn.Embedding(3, 2))(torch.tensor([1, 3]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"fast": True}}, "no option 'fast'"),
        ({"options": {"fallback": "no"}}, "True or False"),
        ({"options": {"device": "tpu"}}, "'cpu' or 'sim'"),
        ({"mode": "max-autotune"}, "no modes"),
    ],
)
def test_unknown_settings_are_refused(settings, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
        lenient(lambda x: x + 1, **settings)(torch.ones(2))
