"""Elementwise functions that NumPy runs on arrays and numba compiles for scalars.

They have no branches, so that compiled loops over them vectorise. The compiled sampler replaces
`exp` and `log` with its own, and compiles whatever is marked `portable` as it stands.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from skbayes.support.types import Numeric

Function = TypeVar("Function", bound=Callable[..., Any])

LOG_SQRT_2PI = 0.9189385332046728
PORTABLE: list[Callable[..., Any]] = []


def portable(function: Function) -> Function:
    """Mark a function as callable from compiled code too."""
    PORTABLE.append(function)
    return function


def exp(x: Numeric) -> Numeric:
    """The exponential."""
    return np.exp(x)


def log(x: Numeric) -> Numeric:
    """The natural logarithm."""
    return np.log(x)


@portable
def log1p(x: Numeric) -> Numeric:
    """log(1 + x), with the sum's rounding error put back. It is quicker than NumPy's own."""
    total = 1.0 + x
    return log(total) + (x - (total - 1.0)) / total


@portable
def softplus(x: Numeric) -> Numeric:
    """log(1 + exp(x)), without overflow."""
    return 0.5 * (x + abs(x)) + log1p(exp(-abs(x)))


@portable
def expit(x: Numeric) -> Numeric:
    """The derivative of `softplus`, with which it shares one exponential when compiled."""
    small = exp(-abs(x))
    return (small + (x > 0) * (1.0 - small)) / (1.0 + small)


@portable
def stirling_error(x: Numeric) -> tuple[Numeric, Numeric]:
    """log Gamma(x) minus Stirling's formula, and its derivative.

    The asymptotic series is taken at x + 8 and carried back by the recurrence.
    """
    u = 1.0 / x
    base, square = 1.0 + 8.0 * u, u * u
    # The product of 1 + k / x for k = 1 to 7, with k and 8 - k paired, and minus its log's slope.
    a, b, c, d = base + 7.0 * square, base + 12.0 * square, base + 15.0 * square, 1.0 + 4.0 * u
    product = a * b * c * d
    decline = square * (
        (8.0 + 14.0 * u) / a + (8.0 + 24.0 * u) / b + (8.0 + 30.0 * u) / c + 4.0 / d
    )
    r = 1.0 / (x + 8.0)
    s = r * r
    series = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    slope = -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    step = log1p(8.0 * u)
    return (
        series + (x + 7.5) * step - 8.0 - log(product),
        slope + step - 8.0 * (x + 7.5) * r * u + decline,
    )


@portable
def log_rising(x: Numeric, n: Numeric) -> tuple[Numeric, Numeric]:
    """log(Gamma(x + n) / (Gamma(x) x^n)) and its derivative in x, accurate for huge x."""
    upper, upper_slope = stirling_error(x + n)
    lower, lower_slope = stirling_error(x)
    step = log1p(n / x)
    return (
        (x + n - 0.5) * step - n + upper - lower,
        step - (x + n - 0.5) * n / (x * (x + n)) + upper_slope - lower_slope,
    )
