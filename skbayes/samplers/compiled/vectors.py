"""Compiled operations on vectors, which allocate nothing."""

from skbayes.samplers.compiled.jit import kernel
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


@kernel
def add_product(out: Array, scale: float, left: Array, right: Array) -> None:
    """Add a multiple of an elementwise product."""
    for i in range(len(out)):
        out[i] += scale * left[i] * right[i]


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
