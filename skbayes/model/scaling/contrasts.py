"""Coordinates in which independent normal priors treat all the levels of a factor alike.

Independent priors on the contrasts with a reference level would give that level a narrower prior
than the others. Independent priors on any orthonormal contrasts make the levels exchangeable
(Rouder et al. 2012), and Haar's wavelets are such contrasts with few non-zeros.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skbayes.design.layout import Layout
from skbayes.support.types import Array, Matrix


@dataclass
class Exchangeable:
    """A layout's columns, recoded so that they do not depend on any reference level.

    Attributes
    ----------
    mix : CSR array of shape (n_columns, n_columns), or None for the identity
        Takes the new coefficients to the layout's own. Its rows have unit length.
    pools : ndarray of shape (n_columns,)
        For each column, the first of those that must share a prior scale with it.
    shares : ndarray of shape (n_columns,)
        The weights that make the sum of a pool's variances the mean variance of a level's column.
    gains : ndarray of shape (n_columns,)
        The sd of a product within the levels, over that of its column for one of equal levels.
    """

    mix: Matrix | None
    pools: Array
    shares: Array
    gains: Array


def exchangeable(layout: Layout, is_default: Array, is_ridge: Array) -> Exchangeable:
    """Recode each block of contrasts whose columns all have default priors, or all a ridge."""
    pools, (shares, gains), parts = np.arange(len(is_default)), np.ones((2, len(is_default))), []
    for block, start, stop in zip(layout.blocks, layout.starts, layout.starts[1:]):
        if not any(block.reduced) or start == stop:
            continue
        if not (is_default[start:stop].all() or is_ridge[start:stop].all()):
            continue
        # The first factor varies fastest.
        axes = [(layout.width(*pair), pair[1]) for pair in zip(block.factors, block.reduced)][::-1]
        share = math.prod(2 / (width + 1) for width, reduced in axes if reduced)
        if share < 1 or len(axes) > 1:
            gains[start:stop] = math.prod((w + 1) / math.sqrt(w) for w, reduced in axes if reduced)
        if share == 1:
            continue
        own = pools[start:stop].reshape([width for width, _ in axes])
        own[:] = own[tuple(slice(1 if reduced else None) for _, reduced in axes)]
        shares[start:stop] = share
        factors = [_haar(w + 1) if reduced else sparse.eye_array(w) for w, reduced in axes]
        parts.append((start, sparse.coo_array(functools.reduce(sparse.kron, factors))))
    if not parts:
        return Exchangeable(None, pools, shares, gains)
    kept = np.flatnonzero(shares == 1)
    entries = [(np.ones(len(kept)), kept, kept)]
    entries += [(part.data, start + part.row, start + part.col) for start, part in parts]
    values, rows, columns = map(np.concatenate, zip(*entries))
    return Exchangeable(sparse.csr_array((values, (rows, columns))), pools, shares, gains)


@functools.lru_cache(maxsize=32)
def _haar(n_levels: int) -> Matrix:
    """Each level's difference from the first, for each wavelet, over the square root of 2."""
    wavelets, todo = [], [(0, n_levels)]
    for low, high in todo:
        if high - low > 1:
            middle = (low + high) // 2
            ratio = math.sqrt((high - middle) / (middle - low))
            values = np.repeat([-ratio, 1 / ratio], [middle - low, high - middle])
            values /= math.sqrt(2 * (high - low))
            if low == 0:
                values = np.pad(values, (0, n_levels - high))[1:] - values[0]
            rows = max(low - 1, 0) + np.flatnonzero(values)
            wavelets.append((values[values != 0], rows, np.full(len(rows), middle - 1)))
            todo += [(low, middle), (middle, high)]
    values, rows, columns = map(np.concatenate, zip(*wavelets))
    return sparse.coo_array((values, (rows, columns)), (n_levels - 1,) * 2)
