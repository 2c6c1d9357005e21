"""The CDF of Student's t, several times quicker than SciPy's where many values share each `nu`.

With ``a = nu / 2`` and ``x = 1 / (1 + t**2 / nu)``, both tails together are the incomplete beta
function ``I_x(a, 1/2)``. Its recurrence in ``a`` peels off a few positive terms. What is left has a
large ``a``, and is an error function plus a short series in ``log(x)``, as in DiDonato and Morris
(1992). The relative error is below 1e-11 in the whole lower tail.
"""

import numpy as np
from scipy import special

from skbayes.support.types import Array, Numeric

_N_PEELED = 8
# The power series of (sinh(s / 2) / (s / 2)) ** -0.5, from its second term.
_SERIES = (0.0, -1 / 48, 0.0, 1 / 2560, 0.0, -61 / 7741440, 0.0, 1261 / 7431782400)


def student_cdf(t: Array, nu: Numeric) -> Array:
    """P(T <= t). `nu` broadcasts to the shape of `t`."""
    a = nu / 2
    rate = a + _N_PEELED - 0.25
    series: list[Numeric] = [0.0]
    for power in range(len(_SERIES), 0, -1):
        series.append((_SERIES[power - 1] + (power + 0.5) * series[-1]) / rate)
    scale = np.sqrt(rate / np.pi) / (1 + series[-1] / 2)
    peeled = [scale / (a + _N_PEELED)]
    for k in range(_N_PEELED, 0, -1):
        peeled.append(peeled[-1] * (a + k) / (a + k - 0.5))

    ratio = t.clip(-1e150, 1e150) ** 2 / nu
    x, s = 1 / (1 + ratio), np.log1p(ratio)
    exponent = rate * s
    tails = special.erfc(np.sqrt(exponent))
    tails += _horner([scale * term for term in series[1:]], s) * np.sqrt(s) * np.exp(-exponent)
    tails += _horner(peeled[1:], x) * np.sqrt(ratio * x) * np.exp(-a * s)
    tails *= np.isfinite(t) / 2
    return np.where(t > 0, 1 - tails, tails)


def _horner(coefficients: list[Numeric], x: Array) -> Array:
    """A polynomial from its highest power down. Unlike NumPy's, it works in place."""
    total = np.zeros_like(x) + coefficients[0]
    for coefficient in coefficients[1:]:
        total *= x
        total += coefficient
    return total
