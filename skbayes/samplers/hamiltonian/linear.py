"""Compiled products with the sparse pool and with planes.

A *plane* has shape (size, size, n_levels): one small matrix for each level, or in its first column
one small vector. With the levels innermost, every loop vectorises.
"""

from skbayes.samplers.compiled.jit import kernel
from skbayes.samplers.hamiltonian.program import Pool
from skbayes.samplers.planes import add_product
from skbayes.support.types import Array


@kernel
def gather(out: Array, pool: Pool, first_row: int, values: Array) -> None:
    """Add ``pool[first_row:][: len(out)] @ values``."""
    starts = pool.starts[first_row:]
    for i in range(len(out)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += pool.entries[k] * values[pool.columns[k]]
        out[i] += total


@kernel
def scatter(adjoint: Array, pool: Pool, first_row: int, derivatives: Array) -> None:
    """Carry a gradient back through `gather`."""
    starts = pool.starts[first_row:]
    for i in range(len(derivatives)):
        derivative = derivatives[i]
        for k in range(starts[i], starts[i + 1]):
            adjoint[pool.columns[k]] += pool.entries[k] * derivative


@kernel
def multiply(
    out: Array, scale: float, left: Array, transposed: bool, right: Array, n_columns: int
) -> None:
    """Set the first columns of a plane to ``scale * left @ right``, or with `left` transposed."""
    size = len(out)
    for i in range(size):
        for j in range(n_columns):
            target = out[i, j]
            for k in range(size):
                a, b = left[k, i] if transposed else left[i, k], right[k, j]
                if k:
                    add_product(target, scale, a, b)
                else:
                    for level in range(len(target)):
                        target[level] = scale * a[level] * b[level]
