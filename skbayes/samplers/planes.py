"""Many small matrices at once, with the matrices' axes first, so that every step is a long loop.

The compiled sampler replaces the three steps with loops of its own, which allocate nothing.
"""

import numpy as np

from skbayes.model.special import portable
from skbayes.support.types import Array, Numeric


def add_product(out: Array, scale: float, left: Array, right: Array) -> None:
    """Add a multiple of an elementwise product."""
    out += scale * left * right


def scale_by(out: Array, values: Array) -> None:
    """Multiply elementwise."""
    out *= values


def set_pivot(out: Array, diagonal: Array, ridge: Numeric) -> None:
    """Write one over the root of a diagonal, which rounding may have made negative, plus `ridge`."""
    out[:] = 1 / np.sqrt(np.maximum(diagonal, 0.0) + ridge)


@portable
def invert_cholesky(out: Array, matrix: Array, ridge: Numeric) -> None:
    """Set `out` to the inverse Cholesky factor of ``matrix + ridge * I``, overwriting `matrix`."""
    for j in range(len(out)):
        for k in range(j):
            for i in range(j, len(out)):
                add_product(matrix[i, j], -1.0, matrix[i, k], matrix[j, k])
        set_pivot(out[j, j], matrix[j, j], ridge)
        for i in range(j + 1, len(out)):
            scale_by(matrix[i, j], out[j, j])
        for i in range(j):
            out[j, i][:] = 0.0
            for k in range(i, j):
                add_product(out[j, i], -1.0, matrix[j, k], out[k, i])
            scale_by(out[j, i], out[j, j])
