"""The functions of NVIDIA's libdevice, by their names in Triton. They run on every device, and need no CUDA toolkit.

Operands are promoted and broadcast as those of `tl.exp` and of operators are. docs/triton-support.md has error bounds.
"""

from collections.abc import Callable
from itertools import product

from tegula.language import math as _math
from tegula.language._casts import cast
from tegula.language._tensor import tensor
from tegula.language._types import dtype, float32, float64, int1, int32, int64, uint32, uint64
from tegula.language.extra import _bessel, _error_functions, _floats, _gamma, _integers, _rounding
from tegula.language.extra._calls import call, call_on_floats, refused, typed

_Function = Callable[..., tensor]


def _unary(symbol: str, result: dtype | None = None) -> _Function:
    return lambda arg0: call_on_floats(symbol, arg0, result=result)


def _binary(symbol: str) -> _Function:
    return lambda arg0, arg1: call_on_floats(symbol, arg0, arg1)


def _predicate(symbol: str) -> _Function:
    return lambda arg0: cast(call_on_floats(symbol, arg0, result=int32), int1)


def _conversion(symbol: str, source: dtype, result: dtype) -> _Function:
    return lambda arg0: call(symbol, typed(arg0, source), result=result)


# fmt: off
_UNARY = (
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "erf", "erfc", "exp", "exp10",
    "exp2", "expm1", "floor", "log", "log10", "log1p", "log2", "nearbyint", "normcdf", "rint", "round", "rsqrt",
    "saturatef", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
    "fast_cosf", "fast_exp10f", "fast_log10f", "fast_log2f", "fast_logf", "fast_sinf", "fast_tanf", "fast_tanhf",
)
_BINARY = ("atan2", "copysign", "fast_powf", "fmod", "hypot", "pow")
_WRITTEN = {
    _bessel: ("cyl_bessel_i0", "cyl_bessel_i1", "j0", "j1", "y0", "y1"),
    _error_functions: ("erfcinv", "erfcx", "erfinv", "normcdfinv"),
    _floats: (
        "double2hiint", "double2loint", "fdim", "hiloint2double", "ilogb", "ldexp", "logb", "nextafter", "norm3d",
        "norm4d", "rcbrt", "remainder", "rhypot", "rnorm3d", "rnorm4d",
    ),
    _gamma: ("cospi", "lgamma", "sinpi", "tgamma"),
    _integers: ("brev", "byte_perm", "clz", "ffs", "hadd", "mul24", "mulhi", "popc", "rhadd", "sad"),
}
_CONVERSIONS = {
    "float_as_int": (float32, int32), "int_as_float": (int32, float32),
    "float_as_uint": (float32, int32), "uint_as_float": (uint32, float32),
    "double_as_longlong": (float64, int64), "longlong_as_double": (int64, float64),
    "int2float_rn": (int32, float32), "int2double_rn": (int32, float64),
    "uint2float_rn": (uint32, float32), "uint2double_rn": (uint32, float64),
    "ll2float_rn": (int64, float32), "ll2double_rn": (int64, float64),
    "ull2float_rn": (uint64, float32), "ull2double_rn": (uint64, float64),
    "double2float_rn": (float64, float32),
}
# fmt: on

# As in Triton, an unsigned result of these has a signed type.
_CONVERSIONS |= {
    f"{source}2{unsigned}{result}_{rounding}": (source_type, result_type)
    for (source, source_type), unsigned, (result, result_type), rounding in product(
        [("float", float32), ("double", float64)], ["", "u"], [("int", int32), ("ll", int64)], ["rn", "rz", "rd", "ru"]
    )
}
_ONLY_TO_NEAREST = ("add", "fma", "sub", "ll2double", "ll2float", "ull2double", "ull2float")
_REFUSED = ("jn", "yn", "rcp64h", *map("_".join, product(_ONLY_TO_NEAREST, ["rz", "rd", "ru"])))

_FUNCTIONS: dict[str, _Function] = {
    **{name: _unary(name) for name in _UNARY},
    **{name: _binary(name) for name in _BINARY},
    **{f"{name}_rn": _unary(f"f{name}_rn") for name in ("rcp", "rsqrt", "sqrt")},
    **{f"{name}_rn": _binary(f"f{name}_rn") for name in ("add", "div", "mul", "sub")},
    **{name: _predicate(name) for name in ("finitef", "isfinited", "isinf", "isnan")},
    **{name: _conversion(name, *types) for name, types in _CONVERSIONS.items()},
    **{name: getattr(module, name) for module, names in _WRITTEN.items() for name in names},
    **{name: function for mode in ("rz", "rd", "ru") for name, function in _rounding.directed(mode).items()},
    **{name: refused(f"libdevice.{name}") for name in _REFUSED},
    **dict.fromkeys(["fma", "fma_rn"], lambda arg0, arg1, arg2: _math.fma(arg0, arg1, arg2)),
    "abs": lambda arg0: _math.abs(arg0),
    "fast_dividef": lambda arg0, arg1: _math.fdiv(arg0, arg1),
    "fast_expf": lambda arg0: _math.exp(arg0),
    "llrint": _unary("llrint", int64),
    "llround": _unary("llround", int64),
    "scalbn": _floats.ldexp,
    "signbit": _unary("signbit", int32),
}

__all__ = list(_FUNCTIONS)


def __getattr__(name: str) -> _Function:
    if name not in _FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _FUNCTIONS[name]


def __dir__() -> list[str]:
    return __all__
