"""Stand a few dozen components in for the thousands of draws, where that changes nothing.

A row's CDF is the mean over draws of a smooth function of the linear predictor and of at most two
other parameters. Interpolating that function at Chebyshev points turns the mean into a weighted sum
over those points, with weights that need only cheap moments of the draws. The size of the last
Chebyshev terms shows the error, and a row that is not within tolerance is done draw by draw.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from skbayes.model.family import Parameters
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.mixture import Mixture
from skbayes.support.types import Array, Numeric

_ORDERS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 144, 216)
# The widest range of the draws, in noise sds either side of its middle, that each order resolves.
_REACHES = (0.002, 0.13, 0.45, 1.15, 1.9, 3.3, 4.7, 7.5, 10.4, 16.0, 24.0, 37.0)
_MAX_POWERS = 24

Task = Callable[[Mixture, Array], Array]
"""Computes a row of results for each row of a mixture, given the rows' positions in the chunk."""


@dataclass
class Compressed(Mixture):
    """A mixture over a Chebyshev grid. `moments` are those of the draws, on the same grid."""

    moments: Array = field(default_factory=lambda: np.zeros(0))

    def take(self, rows: Array) -> "Compressed":
        return replace(super().take(rows), moments=self.moments[rows])

    def average_with_error(self, values: Array) -> tuple[Array, Array]:
        terms = values.reshape(self.moments.shape)
        for order in self.moments.shape[1:]:
            terms = np.tensordot(terms, _to_coefficients(order), (1, 1))
        terms = np.abs(terms * self.moments)
        # The terms of a long series fall slowly, so more of them must stand for those left out.
        terms[(slice(None), *(slice(order - max(2, order // 10)) for order in terms.shape[1:]))] = (
            0.0
        )
        return self.average(values), terms.reshape(len(terms), -1).sum(axis=1)


def solve(
    chunk: Chunk, task: Task, width: int, tail_error: float = 0.0, rough: bool = False
) -> Array:
    """Run `task` on every row, compressed where that is accurate. Returns (n_rows, width).

    A task that can often do with a `rough` CDF is first given lower orders.
    """
    results = np.full((len(chunk.rows), width), np.nan)
    for boost in (-1, 0, 1)[not rough :] if chunk.sigma_X is None else ():
        todo = np.flatnonzero(np.isnan(results).any(axis=1) & ~chunk.is_new)
        for rows, mixture in _compress(chunk, todo, boost) if todo.size else ():
            mixture.tail_error = tail_error
            results[rows] = task(mixture, rows)
    return _fill_gaps(chunk, task, results)


def solve_directly(chunk: Chunk, task: Task, width: int) -> Array:
    """Run `task` on every row's mixture over all draws. Returns (n_rows, width)."""
    return _fill_gaps(chunk, task, np.full((len(chunk.rows), width), np.nan))


def _fill_gaps(chunk: Chunk, task: Task, results: Array) -> Array:
    """Fill the rows of `results` that hold NaN, from the mixture over all draws."""
    todo = np.isnan(results).any(axis=1)
    for new in (False, True):
        for rows in chunk.blocks(np.flatnonzero(todo & (chunk.is_new == new))):
            results[rows] = task(Mixture(chunk.family, *chunk.integrated(rows)), rows)
    return results


@functools.cache
def _to_coefficients(order: int) -> Array:
    """From values at the Chebyshev points to the coefficients of their interpolant."""
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(order), order - 1))


def _rung(reach: Array, boost: int) -> Array:
    """Which of `_ORDERS` to try, or their number if none will do."""
    if boost >= 0:
        return np.searchsorted(_REACHES, reach) + boost
    # A function that is far from resolved would hide its error, so only smooth ones are cut short.
    return np.searchsorted(_REACHES, np.maximum(0.3 * reach, 0.6 * reach - 0.5))


def _span(values: Array) -> tuple[Array, Array]:
    low, high = values.min(axis=-1), values.max(axis=-1)
    return (low + high) / 2, np.maximum((high - low) / 2, 1e-300)


def _shared_grid(chunk: Chunk, boost: int) -> tuple[Array, dict[str, Array], list[int]] | None:
    """The Chebyshev basis of the draws of sigma and aux, their grid, and its shape."""
    basis = np.full((1, len(chunk.draws)), 1 / len(chunk.draws))
    axes = {}
    for name, sensitivity in (("sigma", 3.0), ("aux", 1.0 if chunk.family.has_sigma else 1.5)):
        if (values := getattr(chunk.draws, name)) is not None:
            middle, half = _span(logs := np.log(values))
            rung = _rung(sensitivity * half, boost)
            if rung >= len(_ORDERS):
                return None
            own = chebyshev.chebvander((logs - middle) / half, _ORDERS[rung] - 1).T
            basis = (basis[:, None] * own).reshape(-1, len(logs))
            axes[name] = np.exp(middle + half * chebyshev.chebpts1(_ORDERS[rung]))
    grid = [values.ravel() for values in np.meshgrid(*axes.values(), indexing="ij")]
    return basis, dict(zip(axes, grid)), [len(values) for values in axes.values()]


def _compress(chunk: Chunk, todo: Array, boost: int) -> Iterator[tuple[Array, Compressed]]:
    """Yield rows that need the same order together, with their mixture. Skip hopeless rows."""
    if (shared := _shared_grid(chunk, boost)) is None:
        return
    basis, grid, shape = shared
    orders = [order for order in _ORDERS if order * len(basis) < len(chunk.draws) / 3]
    found: dict[int, list[Any]] = {}
    # These steps are so light that threads would queue for the interpreter on ordinary blocks.
    for rows in chunk.blocks(todo, len(chunk.draws) // 4) if orders else ():
        p = chunk.parameters(rows)
        middle, half = _span(p.eta)
        rungs = _rung(half * _sharpness(chunk, p, middle + half / 2), boost)
        for rung in np.unique(rungs[rungs < len(orders)]):
            own = slice(None) if (rungs == rung).all() else rungs == rung
            unit = p.eta[own]
            unit -= middle[own, None]
            unit *= 1 / half[own, None]
            moments = _chebyshev_moments(unit, basis, orders[rung])
            found.setdefault(orders[rung], []).append((rows[own], middle[own], half[own], moments))
    for order, parts in found.items():
        every = [np.concatenate(arrays) for arrays in zip(*parts)]
        for some in chunk.blocks(np.arange(len(every[0])), order * len(basis)):
            rows, middle, half, moments = (values[some] for values in every)
            weights = moments = moments.reshape(len(rows), order, *shape)
            for size in (order, *shape):
                weights = np.tensordot(weights, _to_coefficients(size), (1, 0))
            eta = middle[:, None] + half[:, None] * np.repeat(
                chebyshev.chebpts1(order), math.prod(shape)
            )
            others = {name: np.tile(values, order) for name, values in grid.items()}
            if chunk.rows.trials is not None:
                others["trials"] = chunk.rows.trials[rows, None]
            yield (
                rows,
                Compressed(
                    chunk.family,
                    Parameters(eta, **others),
                    weights.reshape(eta.shape),
                    moments=moments,
                ),
            )


def _chebyshev_moments(unit: Array, basis: Array, order: int) -> Array:
    """The sums over draws of each Chebyshev polynomial of `unit` times each row of `basis`.

    Powers take half the time of the recurrence, but at high orders they would cancel.
    """
    moments = np.empty((len(unit), order, len(basis)))
    moments[:, 0] = basis.sum(axis=1)
    previous: Numeric = 1.0
    by_powers, current = order <= _MAX_POWERS, unit
    for k in range(1, order):
        if k > 1 and by_powers:
            current = np.multiply(current, unit, out=None if k == 2 else current)
        elif k > 1:
            previous, current = current, 2 * unit * current - previous
        moments[:, k] = (basis @ current.T).T
    return _from_powers(order) @ moments if by_powers else moments


@functools.cache
def _from_powers(order: int) -> Array:
    """From the means of powers to the means of Chebyshev polynomials."""
    rows = [chebyshev.cheb2poly(row) for row in np.eye(order)]
    return np.array([np.pad(row, (0, order - len(row))) for row in rows])


def _sharpness(chunk: Chunk, p: Parameters, eta: Array) -> Array:
    """One over the change in the linear predictor that shifts the outcome by about one sd."""
    family = chunk.family
    if family.has_sigma:
        return np.full(len(eta), (1 + family.heavy_tailed) / p.sigma.mean())
    at = Parameters(eta[:, None], aux=np.mean(p.aux), trials=p.trials)
    return 0.5 + np.sqrt(family.information(family.mean(at), at.trials, at.eta, at.aux))[:, 0]
