"""Exact Polya-Gamma draws, which make a logistic likelihood Gaussian (Polson, Scott and Windle 2013)."""

import math

import numpy as np

from skbayes.samplers.compiled.jit import kernel

_CUT = 0.64  # Where the two series for the density meet.


@kernel
def _term(n: int, x: float) -> float:
    """The n-th term of the alternating series, over the first."""
    exponent = -0.5 * math.pi**2 * x if x > _CUT else -2.0 / x
    return (2 * n + 1) * math.exp(exponent * n * (n + 1))


@kernel
def _short_inverse_gaussian(z: float) -> float:
    """An inverse Gaussian with mean 1 / z and shape 1, below the cut."""
    while z * _CUT < 1.0:
        first = np.random.standard_exponential()
        if first * first * _CUT <= 2.0 * np.random.standard_exponential():
            x = _CUT / (1.0 + _CUT * first) ** 2
            if np.random.random() < math.exp(-0.5 * z * z * x):
                return x
    while True:
        half = np.random.standard_normal() ** 2 / (2.0 * z)
        x = 1.0 / (z * (1.0 + half + math.sqrt(half * (2.0 + half))))
        if np.random.random() * (1.0 + x * z) > 1.0:
            x = 1.0 / (z * z * x)
        if x < _CUT:
            return x


@kernel
def polya_gamma(count: int, eta: float) -> float:
    """Draw from PG(count, eta), as a sum of Devroye's draws from PG(1, eta)."""
    z = 0.5 * abs(eta)
    rate, tail_share = 0.125 * math.pi**2 + 0.5 * z * z, 0.0
    if z < 30.0:
        scale, decay = math.sqrt(0.5 / _CUT), math.exp(-z)
        head = (
            decay * math.erfc(scale * (1.0 - _CUT * z))
            + math.erfc(scale * (1.0 + _CUT * z)) / decay
        )
        tail = 0.5 * math.pi / rate * math.exp(-rate * _CUT)
        tail_share = tail / (tail + head)
    total = 0.0
    while count > 0:
        in_tail = np.random.random() < tail_share
        x = (
            _CUT + np.random.standard_exponential() / rate
            if in_tail
            else _short_inverse_gaussian(z)
        )
        level, partial_sum, n = np.random.random(), 1.0, 0
        while level > 0.99:  # The density is never below 0.994 of its first term.
            n += 1
            partial_sum += _term(n, x) * (-1.0 if n % 2 else 1.0)
            if (level <= partial_sum) == (n % 2 == 1):
                break
        if n % 2 or not n:
            total += 0.25 * x
            count -= 1
    return total
