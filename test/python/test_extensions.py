"""What libraries build on from the inside of Triton."""

import numpy as np
import pytest
from tiles import evaluate

import tegula.language as tl
from tegula._alias.modules import find
from tegula.errors import CompilationError, UnsupportedLanguageConstruct
from tegula.language import core

X = np.linspace(-2, 2, 8, dtype=np.float32)


def external(symbol):
    @core.extern
    def function(x, _semantic=None):
        symbols = {(core.dtype("fp32"),): (symbol, core.dtype("fp32"))}
        return core.extern_elementwise("", "", [x], symbols, is_pure=True, _semantic=_semantic)

    return function


@pytest.mark.parametrize(("symbol", "reference"), [("__nv_tanhf", np.tanh), ("__nv_fast_expf", np.exp)])
def test_a_symbol_of_libdevice_can_be_called(symbol, reference):
    np.testing.assert_allclose(evaluate(external(symbol), X), reference(X), rtol=1e-6)


def test_other_symbols_and_types_are_named():
    for symbol in ("tanh", "__nv_frobnicatef"):
        with pytest.raises(UnsupportedLanguageConstruct, match=f"`{symbol}` is not supported"):
            evaluate(external(symbol), X)
    with pytest.raises(CompilationError, match=r"no symbol for operands of \(fp64\)"):
        evaluate(external("__nv_tanhf"), X.astype(np.float64))


def test_a_builtin_has_the_language_but_not_tritons_compiler():
    @core.builtin
    def doubled(x, *, _semantic):
        return tl.add(x, x)

    @core.builtin
    def direct(x, _builder=None):
        return _builder.create_fadd(x.handle, x.handle)

    @core.builtin
    def passing_on(x, _semantic=None):
        return tl.add(x, x, _semantic=_semantic)

    np.testing.assert_array_equal(evaluate(doubled, X), 2 * X)
    for function, name in [(direct, "_builder.create_fadd"), (passing_on, "_semantic=")]:
        with pytest.raises(UnsupportedLanguageConstruct, match=f"`{name}` is not supported"):
            evaluate(function, X)


def test_knobs_can_be_read_but_not_changed():
    runtime = find("triton").knobs.runtime
    runtime.interpret = False
    assert runtime.interpret is False and runtime.launch_enter_hook is None and not hasattr(runtime, "debug")
    with pytest.raises(NotImplementedError, match=r"triton\.knobs\.runtime\.launch_enter_hook"):
        runtime.launch_enter_hook = print
    with pytest.raises(NotImplementedError, match="ASTSource"):
        find("triton.compiler").ASTSource(None, {})


def test_a_jitted_function_has_its_modules_globals():
    @find("triton").jit
    def nothing():
        pass

    assert nothing.__globals__ is globals()
