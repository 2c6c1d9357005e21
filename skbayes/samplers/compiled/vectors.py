"""Compiled operations on vectors, which allocate nothing."""

import numpy as np

from skbayes.samplers import planes
from skbayes.samplers.compiled.jit import compiled_as, kernel
from skbayes.support.types import Array


@kernel
def fill(out: Array, value: float) -> None:
    """Set every entry."""
    for i in range(len(out)):
        out[i] = value


@kernel
def copy(out: Array, values: Array) -> None:
    """Copy the first ``len(out)`` values."""
    for i in range(len(out)):
        out[i] = values[i]


@kernel
def add_scaled(out: Array, scale: float, values: Array) -> None:
    """Add a multiple of the first ``len(out)`` values."""
    for i in range(len(out)):
        out[i] += scale * values[i]


@kernel
def dot(left: Array, right: Array) -> float:
    """The inner product over the length of `left`."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled_as(planes.add_product)
def _add_product(out: Array, scale: float, left: Array, right: Array) -> None:
    for i in range(len(out)):
        out[i] += scale * left[i] * right[i]


@compiled_as(planes.scale_by)
def _scale_by(out: Array, values: Array) -> None:
    for i in range(len(out)):
        out[i] *= values[i]


@compiled_as(planes.set_pivot)
def _set_pivot(out: Array, diagonal: Array, ridge: float) -> None:
    for i in range(len(out)):
        out[i] = 1.0 / np.sqrt(max(diagonal[i], 0.0) + ridge)


@kernel
def add_combination(out: Array, scales: Array, matrix: Array, start: int) -> None:
    """Add ``scales @ matrix[:, start:]``. Taking four rows at a time keeps the memory bus busy."""
    whole = len(scales) - len(scales) % 4
    for j in range(0, whole, 4):
        a, b = matrix[j, start:], matrix[j + 1, start:]
        c, d = matrix[j + 2, start:], matrix[j + 3, start:]
        p, q, r, s = scales[j], scales[j + 1], scales[j + 2], scales[j + 3]
        for i in range(len(out)):
            out[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
    for j in range(whole, len(scales)):
        add_scaled(out, scales[j], matrix[j, start:])


@kernel
def add_dots(out: Array, values: Array, matrix: Array, start: int) -> None:
    """Add ``matrix[:, start:] @ values``, from the last rows, which are the likeliest in the cache."""
    whole = len(out) - len(out) % 4
    for j in range(whole, len(out)):
        out[j] += dot(values, matrix[j, start:])
    for j in range(whole - 4, -1, -4):
        a, b = matrix[j, start:], matrix[j + 1, start:]
        c, d = matrix[j + 2, start:], matrix[j + 3, start:]
        p = q = r = s = 0.0
        for i in range(len(values)):
            p += a[i] * values[i]
            q += b[i] * values[i]
            r += c[i] * values[i]
            s += d[i] * values[i]
        out[j] += p
        out[j + 1] += q
        out[j + 2] += r
        out[j + 3] += s
