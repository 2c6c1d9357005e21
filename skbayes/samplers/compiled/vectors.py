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
