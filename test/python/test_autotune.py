"""`autotune` and `heuristics`. Where a test needs a known winner, `do_bench` gives made-up times."""

import os
import signal
import threading

import numpy as np
import pytest
import torch

import tegula
import tegula.language as tl
from tegula import Config
from tegula._runtime.autotune import Autotuner
from tegula.errors import AutotunerError, CompilationError, CompileTimeAssertionFailure, LaunchError
from tegula.tools.tensor_descriptor import TensorDescriptor

SIZE = 100


@tegula.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= 64, "the block is too large")
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(total + at, at < n) + tl.load(x + at, at < n), at < n)


def grid(meta):
    return (tegula.cdiv(meta["n"], meta["BLOCK"]),)


def blocks(*sizes, **options):
    return [Config({"BLOCK": size}, **options) for size in sizes]


def tuned(configs, kernel=accumulate, key=("n",), **options):
    return tegula.autotune(configs, key, **{"cache_results": False, **options})(kernel)


def arrays(dtype=np.float32):
    return np.arange(SIZE, dtype=dtype), np.full(SIZE, 7, dtype)


class Referee:
    """A `do_bench` that gives these times in turn."""

    def __init__(self, *times):
        self.times, self.calls = times, 0

    def __call__(self, call, quantiles):
        call()
        call()
        self.calls += 1
        return [self.times[(self.calls - 1) % len(self.times)]] * len(quantiles)


def test_tuning_leaves_the_result_of_one_launch(device):
    kernel, (x, total) = tuned(blocks(128, 16, 32)), arrays()
    compiled = kernel[grid](x, total, SIZE)
    np.testing.assert_array_equal(total, x + 7)
    assert compiled.device == device and list(kernel.cache.values()) == [kernel.best_config]
    if device == "cpu":
        assert [np.isfinite(times[0]) for times in kernel.configs_timings.values()] == [False, True, True]
    else:
        assert kernel.best_config.kwargs == {"BLOCK": 16} and not kernel.configs_timings


def test_the_clock_finds_the_one_that_does_less():
    @tegula.jit
    def spin(x, n, ROUNDS: tl.constexpr):
        value = tl.load(x)
        for _ in range(n * ROUNDS):
            value = value * 0.5 + 1.0
        tl.store(x, value)

    kernel = tuned([Config({"ROUNDS": 1_000_000}), Config({"ROUNDS": 1})], spin)
    kernel[(1,)](np.zeros(1, np.float32), 2)
    assert kernel.best_config.kwargs == {"ROUNDS": 1}


def test_a_winner_holds_for_a_key_the_dtypes_and_a_device(monkeypatch):
    referee = Referee(2, 1)
    kernel = tuned(blocks(16, 32), do_bench=referee)
    for n, dtype, calls in [(SIZE, np.float32, 2), (SIZE, np.float32, 2), (50, np.float32, 4), (50, np.int32, 6)]:
        kernel[grid](*arrays(dtype), n)
        kernel[grid](*arrays(dtype), n=np.int32(n))
        assert referee.calls == calls and kernel.best_config is kernel.configs[1]
    monkeypatch.setenv("TEGULA_DEVICE", "interp")
    kernel[grid](*arrays(), SIZE)
    assert kernel.cache[SIZE, "float32", "float32", "interp"] is kernel.configs[0]
    assert kernel.cache[SIZE, "float32", "float32", "cpu"] is kernel.configs[1]


def test_an_array_in_the_key_counts_by_its_size():
    kernel = tuned(blocks(16, 32), key=["x"], do_bench=Referee(1))
    for _ in range(2):
        kernel[grid](*arrays(), SIZE)
    assert list(kernel.cache) == [(SIZE, "float32", "float32", "cpu")]


def test_a_gpus_options_make_no_other_configuration_on_the_cpu():
    referee = Referee(1)
    configs = [Config({"BLOCK": size}, warps, stages) for size in (16, 32) for warps in (2, 4) for stages in (1, 2)]
    tuned(configs, do_bench=referee)[grid](*arrays(), SIZE)
    tuned(configs[:4], do_bench=referee)[grid](*arrays(), SIZE)
    assert referee.calls == 2


def test_every_run_starts_from_the_given_arrays_of_any_kind():
    class Exported:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    @tegula.jit
    def count(backwards, pair, described, STEP: tl.constexpr, *rest):
        for pointer in (backwards, pair[0], pair[1], rest[0]):
            tl.store(pointer, tl.load(pointer) + 1)
        described.store([0], described.load([0]) + 1)

    @tegula.jit
    def launch(backwards, pair, described, *rest, STEP: tl.constexpr):
        count(backwards, pair, described, STEP, rest[0])

    plain, exported, base, last = (np.zeros(4, np.float32) for _ in range(4))
    tensor, seen = torch.zeros(1, dtype=torch.bfloat16, requires_grad=True), []

    def state():
        return [plain[-1], tensor.item(), exported[0], base[0], last[0]]

    def do_bench(call, quantiles):
        for _ in range(2):
            call()
            seen.append(state())
        return 1.0

    kernel = tuned([Config({"STEP": 1}), Config({"STEP": 2})], launch, [], do_bench=do_bench)
    kernel[(1,)](plain[::-1], (tensor, Exported(exported)), TensorDescriptor.from_tensor(base, [4]), last)
    assert [*seen, state()] == [[1] * 5] * 5


def test_ctrl_c_restores_the_arrays_and_keeps_no_winner():
    x, total = arrays()

    def interrupt(arguments, exception):
        assert total[1] == 8
        os.kill(os.getpid(), signal.SIGINT)

    kernel = tuned(blocks(16, 32), post_hook=interrupt)
    with pytest.raises(KeyboardInterrupt):
        kernel[grid](x, total, SIZE)
    assert (total == 7).all() and not kernel.cache


def test_ctrl_c_does_not_wait_for_what_is_compiling():
    is_raised, waited = threading.Event(), []

    @tegula.constexpr_function
    def stall(is_first):
        if is_first:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            waited.append(is_raised.wait(60))

    @tegula.jit
    def fill(x, n, BLOCK: tl.constexpr):
        stall(BLOCK == 1)

    with pytest.raises(KeyboardInterrupt):
        tuned(blocks(1, 2), fill)[(1,)](arrays()[0], SIZE)
    assert not waited
    is_raised.set()


def test_a_launch_that_fails_stops_the_tuning():
    x, total = arrays()
    total.flags.writeable = False
    with pytest.raises(LaunchError, match="read-only") as caught:
        tuned(blocks(16, 32))[grid](x, total, SIZE)
    assert "while tuning `accumulate`, with BLOCK: 16" in caught.value.__notes__[0]
    with pytest.raises(LaunchError, match="`reset_to_zero` cannot zero `total`: .*read-only"):
        tuned(blocks(16, 32), reset_to_zero=["total"])[grid](x, total, SIZE)


@pytest.mark.parametrize("device", ["cpu", "interp"], indirect=True)
@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])
def test_reset_to_zero_precedes_the_launch_that_tunes(device, wrap):
    kernel, (x, total) = tuned(blocks(16, 32), reset_to_zero=["total"], do_bench=Referee(1)), arrays()
    for launches in (1, 2):
        kernel[grid](wrap(x), wrap(total), SIZE)
        np.testing.assert_array_equal(total, x * launches)


def test_hooks_see_each_run_and_what_they_write_is_undone():
    events, (x, total) = [], arrays()

    def own(arguments):
        events.append(f"config {arguments['BLOCK']}")
        arguments["x"] += 1

    kernel = tuned(
        [Config({"BLOCK": 128}), Config({"BLOCK": 16}, pre_hook=own), Config({"BLOCK": 32})],
        pre_hook=lambda arguments, reset_only=False: events.append(f"pre {arguments['BLOCK']} {reset_only}"),
        post_hook=lambda arguments, exception: events.append(f"post {type(exception).__name__}"),
        do_bench=lambda call, quantiles: (call(), [1.0])[1],
    )
    kernel[grid](x, total, SIZE)
    assert events == [
        "config 16",
        *["pre 128 False", "post CompileTimeAssertionFailure"],
        *["config 16", "pre 16 False", "post NoneType"],
        *["pre 32 False", "post NoneType"],
        *["pre 16 True", "config 16"],
    ]
    np.testing.assert_array_equal(total, np.arange(SIZE) + 8)


def test_a_configurations_hook_may_shape_a_descriptor():
    @tegula.jit
    def double(data, n, BLOCK: tl.constexpr):
        tl.static_assert(data.block_shape[0] == BLOCK)
        data.store([tl.program_id(0) * BLOCK], data.load([tl.program_id(0) * BLOCK]) * 2)

    def shape(arguments):
        arguments["data"].block_shape = [arguments["BLOCK"]]

    referee, (x, _) = Referee(3, 1, 2), arrays()
    kernel = tuned(blocks(8, 16, 32, pre_hook=shape), double, do_bench=referee)
    kernel[grid](TensorDescriptor.from_tensor(x, [1]), SIZE)
    assert referee.calls == 3 and kernel.best_config.kwargs == {"BLOCK": 16}
    np.testing.assert_array_equal(x, np.arange(SIZE) * 2)


@pytest.mark.parametrize("device", ["cpu", "interp"], indirect=True)
def test_if_none_compiles_the_error_says_why(device):
    with pytest.raises(CompileTimeAssertionFailure, match=r"(?s)none of the 2 .*BLOCK: 128.*1 more.*too large.*\^"):
        tuned(blocks(128, 256))[grid](*arrays(), SIZE)
    with pytest.raises(CompilationError, match=r"(?s)BLOCK: 128.*too large.*BLOCK: 0.*arange") as caught:
        tuned(blocks(128, 0))[grid](*arrays(), SIZE)
    assert type(caught.value) is CompilationError


def test_configurations_compile_at_once_and_are_timed_afterwards():
    together, events = threading.Barrier(min(2, len(os.sched_getaffinity(0))), timeout=60), []

    @tegula.constexpr_function
    def meet():
        together.wait()
        events.append("built")

    @tegula.jit
    def fill(x, n, BLOCK: tl.constexpr):
        meet()
        tl.store(x, BLOCK)

    kernel = tuned(blocks(1, 2, 3, 4), fill, do_bench=lambda call, quantiles: events.append("timed") or 1.0)
    kernel[(1,)](arrays()[0], SIZE)
    assert events == ["built"] * 4 + ["timed"] * 4


def test_a_kernel_is_tuned_after_the_main_thread_has_ended(run_script):
    script = """
        import atexit, threading
        import numpy as np
        import tegula
        import tegula.language as tl

        @tegula.autotune([tegula.Config({"BLOCK": size}) for size in (1, 2)], ["n"], cache_results=False)
        @tegula.jit
        def fill(x, n, BLOCK: tl.constexpr):
            tl.store(x + tl.arange(0, BLOCK), n)

        def launch(n):
            fill[(1,)](x := np.zeros(2, np.int32), n)
            print(x[0])

        atexit.register(launch, 4)
        threading.Thread(target=lambda: (threading.main_thread().join(), launch(3))).start()
    """
    assert run_script(script).stdout.split() == ["3", "4"]


def test_threads_that_miss_together_tune_once():
    referee, pairs = Referee(1), [arrays() for _ in range(4)]
    kernel = tuned(blocks(16, 32), do_bench=referee)
    threads = [threading.Thread(target=kernel[grid], args=(*pair, SIZE)) for pair in pairs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert referee.calls == 2 and all((total == x + 7).all() for x, total in pairs)


@pytest.mark.parametrize("top_k", [2, 0.7])
def test_pruning(top_k):
    def early(configs, named_args, **kwargs):
        assert named_args["x"].size == kwargs["n"]
        return [config for config in configs if config.kwargs["BLOCK"] != 64]

    pruners = {"early_config_prune": early, "perf_model": lambda n, BLOCK, **_: n / BLOCK, "top_k": top_k}
    kernel = tuned(blocks(8, 16, 32, 64), prune_configs_by=pruners, do_bench=Referee(1))
    kernel[grid](*arrays(), n=SIZE)
    assert list(kernel.configs_timings) == blocks(32, 16)
    with pytest.raises(AutotunerError, match="no configuration"):
        tuned(blocks(16, 32), prune_configs_by={"early_config_prune": lambda *_, **__: []})[grid](*arrays(), SIZE)


def test_warmup_compiles_and_runs_nothing():
    kernel, (x, total) = tuned(blocks(16, 128, 32)), arrays()
    assert [each.name for each in kernel.warmup(np.float32, torch.float32, SIZE, grid=(1,))] == ["accumulate"] * 2
    assert kernel.run(x, total, SIZE, grid=grid, warmup=True).name == "accumulate"
    assert (total == 7).all() and not kernel.cache


@tegula.jit
def report(out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr, TWICE: tl.constexpr):
    tl.store(out, BLOCK)
    tl.store(out + 1, EVEN)
    tl.store(out + 2, TWICE)


def test_heuristics_stack_with_autotune_in_either_order():
    out = np.zeros(3, np.int32)
    inside = {"EVEN": lambda args: args["n"] % args["BLOCK"] == 0, "TWICE": lambda args: 2 * args["EVEN"]}
    tuned(blocks(16, 10), tegula.heuristics(inside)(report), do_bench=Referee(2, 1))[(1,)](out, SIZE)
    assert out.tolist() == [10, 1, 2]

    outside = {"EVEN": lambda args: args["n"] % 2 == 0, "TWICE": lambda args: 2 * args["n"]}
    kernel = tegula.heuristics(outside)(tuned(blocks(16, 10), report, ["EVEN"], do_bench=Referee(1, 2)))
    kernel[(1,)](out, n=5)
    assert out.tolist() == [16, 0, 10] and list(kernel.fn.cache) == [(False, "int32", "cpu")]
    assert len(kernel.warmup(out, 5, grid=(1,))) == 2 and kernel.base_fn is report.fn


@pytest.mark.parametrize("variable", ["TRITON_PRINT_AUTOTUNING", "TEGULA_PRINT_AUTOTUNING"])
def test_the_outcome_is_printed_on_request(variable, monkeypatch, capsys):
    monkeypatch.setenv(variable, "1")
    kernel = tuned(blocks(16, 128, 32), do_bench=Referee(2.5, 1))
    for _ in range(2):
        kernel[grid](*arrays(), SIZE)
    first, failed, _, last = capsys.readouterr().out.splitlines()
    assert first.endswith(": 2.5 ms") and "too large" in failed
    assert "Tuned accumulate" in last and "BLOCK: 32" in last


def test_a_key_that_names_no_parameter_is_passed_over():
    kernel, (x, total) = tuned(blocks(16, 32), key=["m", "n"], do_bench=Referee(2, 1)), arrays()
    with pytest.warns(UserWarning, match="`key` names 'm', which is no parameter of `accumulate`"):
        kernel[grid](x, total, SIZE)
    assert [key[0] for key in kernel.cache] == [SIZE] and kernel.best_config.kwargs == {"BLOCK": 32}


def test_a_subclass_may_have_a_search_of_its_own(device):
    class Search(Autotuner):
        def run(self, *args, **kwargs):
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            self.times = {each: self._bench(*args, config=each, **kwargs) for each in self.prune_configs(kwargs)}
            self.pre_hook(self.nargs, reset_only=True)
            return self.fn.run(*args, **kwargs, **min(self.times, key=self.times.get).all_kwargs())

    pruners = {"early_config_prune": lambda configs, named, **_: configs[: named["n"] // 50]}
    kernel = Search(accumulate, accumulate.arg_names, blocks(128, 16, 32), ["n"], None, None, prune_configs_by=pruners)
    x, total = arrays()
    kernel[grid](x, total, SIZE)
    np.testing.assert_array_equal(total, x + 7)
    assert [np.isfinite(times).tolist() for times in kernel.times.values()] == [[False] * 3, [True] * 3]
    assert not kernel.user_defined_pre_hook and not kernel.user_defined_post_hook


def test_a_cache_key_follows_the_text_and_what_it_names():
    def scaling(factor):
        @tegula.jit
        def scale(x):
            return x * factor

        return scale

    assert scaling(2).cache_key == scaling(2).cache_key != scaling(3).cache_key
    assert f"_{accumulate.cache_key}".isidentifier() and accumulate.cache_key != scaling(2).cache_key


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="`restore_value` names 'm', but the parameters of `accumulate` are x, total"):
        tuned(blocks(16), restore_value=["m"])
    with pytest.raises(TypeError, match="above `@jit`"):
        tuned(blocks(16), accumulate.fn)
    with pytest.raises(TypeError, match="no option `BLOCK`"):
        Config({}, BLOCK=16)
    for configs in (blocks(16), blocks(16, 32)):
        with pytest.raises(ValueError, match="`BLOCK` is chosen by `autotune`"):
            tuned(configs)[grid](*arrays(), SIZE, BLOCK=8)
        with pytest.raises(TypeError, match="`n`"):
            tuned(configs)[grid](*arrays())
    with pytest.raises(TypeError, match="launch it with a grid"):
        tuned(blocks(16))(*arrays(), SIZE)
