"""Keep a wide ridge's approximation to the few directions that the data inform well.

Nothing here is columns by columns. Outside those directions only the diagonal of the information
is kept, so a step costs the design's non-zeros.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from skbayes.model.data import Model
from skbayes.support.seeds import fixed_generator
from skbayes.support.types import Array

_WIDE, _MOST_DIRECTIONS, _LEAST_DIRECTIONS = 200, 400, 12
_SPARSE_SHARE = 1 / 8  # Of a sparse design's non-zeros. Its diagonal says most of the rest.


def affordable_rank(model: Model, width: int) -> int:
    """How many directions of a block cost a gradient less than its rows do. All, if it is narrow."""
    columns = (basis.columns for basis in model.data.bases)
    cost = sum(_SPARSE_SHARE * own.nnz if sparse.issparse(own) else own.size for own in columns)
    rank = min(max(int(cost / width), _LEAST_DIRECTIONS), len(model.data.y) * len(model.data.bases))
    return width if width <= _WIDE or rank > min(width / 2, _MOST_DIRECTIONS) else rank


def is_wide(model: Model) -> bool:
    """Whether some learnt scale has too many coefficients for dense algebra."""
    widths = (len(term.positions) for term in model.spec.learnt)
    return any(affordable_rank(model, width) < width for width in widths)


def multiply(model: Model, information: dict[tuple[int, int], Array], values: Array) -> Array:
    """The rows' information about the coefficients, times the columns of `values`."""
    bases, spans = model.data.bases, model.spec.spans
    etas = [basis.times(values[span]) for basis, span in zip(bases, spans)]
    scores = [
        sum(w[:, None] * etas[k] for (i, k), w in information.items() if i == j)
        for j in range(len(bases))
    ]
    return np.vstack([basis.transposed_times(own) for basis, own in zip(bases, scores)])


class Frame(NamedTuple):
    """The directions that are kept.

    Attributes
    ----------
    columns : ndarray of shape (n_coefficients, size)
        The coefficients outside wide blocks, one by one, and each such block's directions, which
        are orthonormal in its units.
    inverse : ndarray of shape (size, n_coefficients)
        Takes coefficients to the amounts of those columns.
    places : ndarray of shape (n_coefficients,)
        The column of each coefficient that has its own, or -1.
    blocks : list of ndarray
        The columns of each learnt scale.
    diagonal : ndarray of shape (n_coefficients,)
        The rows' information about each coefficient.
    """

    columns: Array
    inverse: Array
    places: Array
    blocks: list[Array]
    diagonal: Array


def find_frame(
    model: Model,
    information: dict[tuple[int, int], Array],
    precision: Array,
    theta: Array,
    gradient: Array,
) -> Frame:
    """Take each wide block's leading eigenvectors, and the path of its mean as its scale changes."""
    spec, width = model.spec, len(theta)
    diagonal = np.concatenate(
        [b.squares(information[k, k]) for k, b in enumerate(model.data.bases)]
    )
    curvature = LinearOperator(
        (width, width),
        lambda v: multiply(model, information, v[:, None])[:, 0] + precision * v,
        dtype=float,
    )
    inverse = sparse.diags_array(1 / (diagonal + precision + 1e-300))
    path = [theta, theta + cg(curvature, gradient, rtol=1e-3, maxiter=200, M=inverse)[0]]
    for _ in range(2):
        path.append(cg(curvature, precision * path[-1], rtol=1e-2, maxiter=100, M=inverse)[0])
    parts, is_own, sizes, wide = [], np.ones(width, bool), np.ones(width), {}
    for k, term in enumerate(spec.learnt):
        own, units = term.positions, term.units[:, None]
        if (rank := affordable_rank(model, len(own))) == len(own):
            continue
        part, directions = (
            np.zeros((width, rank)),
            fixed_generator().standard_normal((len(own), rank)),
        )
        for _ in range(3):
            part[own] = units * directions
            directions = np.linalg.qr(units * multiply(model, information, part)[own])[0]
        directions = np.linalg.qr(np.column_stack([directions, np.transpose(path)[own] / units]))[0]
        parts.append(np.zeros((width, directions.shape[1])))
        parts[-1][own], is_own[own], wide[k] = units * directions, False, len(parts) - 1
        sizes[own] = term.units
    n_own = int(is_own.sum())
    places = np.where(is_own, np.cumsum(is_own) - 1, -1)
    starts = np.cumsum([n_own, *(part.shape[1] for part in parts)])
    blocks = [
        np.arange(*starts[wide[k] : wide[k] + 2]) if k in wide else places[term.positions]
        for k, term in enumerate(spec.learnt)
    ]
    columns = np.hstack([places[:, None] == np.arange(n_own), *parts])
    return Frame(columns, columns.T / sizes**2, places, blocks, diagonal)
