"""Teach numba the portable mathematics, with an exp and a log that vectorise.

numba calls the C library for these, one number at a time. The versions here are polynomials and
bit operations, accurate to a few units in the last place.
"""

import functools
import hashlib
import math
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.extending import overload, register_jitable

from skbayes.model import special, tails
from skbayes.samplers.compiled.cache import attach_cache

# Kernels allocate nothing, so they go without reference counts, which threads would fight over.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
# Sums may be reordered, which lets them vectorise; NaN and inf keep their meaning.
_FAST: dict[str, Any] = {**_OPTIONS, "fastmath": {"contract", "reassoc", "nsz", "arcp"}}
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_STRICT: dict[str, Any] = {**_OPTIONS, "fastmath": {"contract"}}

kernel: Callable[[special.Function], special.Function] = numba.njit(**_FAST, **_UNWRAPPED)
inlined: Callable[[special.Function], special.Function] = numba.njit(**_FAST, inline="always")

_SOURCES = sorted(Path(__file__).parents[2].rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]
_lock = threading.Lock()


def compiled_as(function: Any, options: dict[str, Any] = _FAST) -> Callable[[Any], Any]:
    """Decorate what compiled code is to run where it calls a NumPy `function`."""
    inlined: Any = {**options, "forceinline": True}
    register = overload(function, jit_options=inlined, strict=False)
    return lambda body: register(lambda *types: body)


def constant(value: int | bool) -> Any:
    """Make a constant argument an ordinary value. numba compiles a callee again for each literal."""
    return np.array(value)[()]


def compile_unit(
    function: Any, returns: Any, *examples: Any, entry: bool = False, **options: Any
) -> Any:
    """Compile `function` for arguments like `examples`, or load it from the cache on disk.

    An `entry` is called from Python. Any other unit is handed to compiled code as a pointer,
    because numba optimises a function's callees again inside it, and deep calls compile slowly.
    """
    with _lock:
        for each in special.PORTABLE:
            _register(each)
        if "unit" not in vars(function):
            # numba's cache does not notice changes to callees, so the name must carry them.
            function.__qualname__ = f"{function.__name__}_{_DIGEST}"
            signature = returns(*map(numba.typeof, examples))
            build = _compile_entry if entry else _compile_pointer
            function.unit = build(function, signature, _FAST | options)
    # Typing the nested arguments takes a millisecond, so it is done here, once, and not at each call.
    return (
        function.unit.get_overload(tuple(map(numba.typeof, examples))) if entry else function.unit
    )


def _compile_entry(function: Any, signature: Any, options: dict[str, Any]) -> Any:
    options = options | {"nogil": True, "no_cfunc_wrapper": True}
    unit: Any = numba.njit(**options)(function)
    attach_cache(unit, function)
    unit.compile(signature)
    unit.disable_compile()
    return unit


def _compile_pointer(function: Any, signature: Any, options: dict[str, Any]) -> Any:
    unit = CFunc(function, (signature.args, signature.return_type), {}, options)
    attach_cache(unit, function)
    unit.compile()
    return unit


_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which lands in the low bits.
_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_SQRT_HALF_BITS = np.uint64(0x3FE6A09E667F3BCD)
_TO_ONE = np.uint64(0x3FF0000000000000) - _SQRT_HALF_BITS
_MANTISSA, _TWO_52_BITS = np.uint64(2**52 - 1), np.uint64(0x4330000000000000)
_SHIFT, _BIAS = np.uint64(52), np.uint64(1023)
_E = tuple(1 / math.factorial(k) for k in range(14))


@compiled_as(special.exp, _STRICT)
def _exp(x: float) -> float:
    low = -708.0 if x < -708.0 else x
    clipped = 709.0 if low > 709.0 else low
    rounded = clipped * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    r = (clipped - k * _LN2_HIGH) - k * _LN2_LOW
    s = r * r
    even = _E[2] + s * (_E[4] + s * (_E[6] + s * (_E[8] + s * (_E[10] + s * _E[12]))))
    odd = _E[3] + s * (_E[5] + s * (_E[7] + s * (_E[9] + s * (_E[11] + s * _E[13]))))
    power = np.uint64((np.float64(rounded).view(np.uint64) + _BIAS) << _SHIFT).view(np.float64)
    return (1.0 + (r + s * (even + r * odd))) * power


@compiled_as(special.log, _STRICT)
def _log(x: float) -> float:
    bits = np.float64(x).view(np.uint64) + _TO_ONE
    mantissa = np.uint64((bits & _MANTISSA) + _SQRT_HALF_BITS).view(np.float64)
    exponent = np.uint64((bits >> _SHIFT) | _TWO_52_BITS).view(np.float64) - (2.0**52 + 1023.0)
    r = (mantissa - 1.0) / (mantissa + 1.0)
    s = r * r
    f = s * s
    even = 2 / 3 + f * (2 / 7 + f * (2 / 11 + f * (2 / 15 + f * (2 / 19))))
    odd = 2 / 5 + f * (2 / 9 + f * (2 / 13 + f * (2 / 17)))
    # x - x is NaN where x is not finite.
    return exponent * 0.6931471805599453 + r * (2.0 + s * (even + s * odd)) + (x - x)


@compiled_as(special.log1p, _STRICT)
def _log1p(x: float) -> float:
    total = 1.0 + x
    return special.log(total) + (x - (total - 1.0)) / total  # With the rounding error put back.


@compiled_as(special.where, _STRICT)
def _where(condition: bool, if_true: float, if_false: float) -> float:
    return if_true if condition else if_false


@compiled_as(special.everywhere, _STRICT)
def _everywhere(condition: bool) -> bool:
    return condition


@compiled_as(tails.log_gamma_tail)
def _log_gamma_tail(shape: float, x: float, side: float) -> float:
    if x > shape + 1.0:
        found = tails.log_upper_gamma(shape, x)
        return found if side > 0 else special.log1p(-special.exp(found))
    found = tails.log_lower_gamma(shape, x)
    return found if side < 0 else special.log(special.exponential_cdf(-found))


@compiled_as(tails.log_beta_cdf)
def _log_beta_cdf(a: float, b: float, x: float, rest: float) -> float:
    if x * (b + 1.0) < rest * (a + 1.0):
        return tails.log_lower_beta(a, b, x, rest)
    return special.log(special.exponential_cdf(-tails.log_lower_beta(b, a, rest, x)))


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(**_FAST, forceinline=True)(function)
