"""Stand a few dozen components in for the thousands of draws, where that changes nothing.

A row's CDF is the mean over draws of a smooth function of the linear predictor and of at most two
other parameters. Interpolating that function at Chebyshev points turns the mean into a weighted sum
over those points, with weights that need only cheap moments of the draws. The size of the last
Chebyshev terms shows the error, and a row that is not within tolerance is done draw by draw.

The chance of a family's own zero needs no points, because the CDF is linear in it. Its mean takes its
place, and each draw counts by the chance that it leaves to the other outcomes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from skbayes.model.families import Family, Parameter, Parameters
from skbayes.model.families.censoring import log_likelihood
from skbayes.posterior import chebyshev
from skbayes.posterior.chebyshev import Span
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.mixture import Mixture
from skbayes.posterior.new_groups import N_NODES, sharp_log_density
from skbayes.support.types import Array

_ORDERS = np.array([4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 144, 216, np.inf])
# The widest range of the draws, in noise sds either side of its middle, that each order resolves.
_REACHES = (0.002, 0.13, 0.45, 1.15, 1.9, 3.3, 4.7, 7.5, 10.4, 16.0, 24.0, 37.0)
_MAX_SHARE = 1 / 3  # A grid with more points than this share of the draws would save too little.

Task = Callable[[Mixture, Array], Array]
"""Computes a row of results for each row of a mixture, given the rows' positions in the chunk."""


@dataclass
class Compressed(Mixture):
    """A mixture over a Chebyshev grid. `moments` are those of the draws, on the same grid."""

    moments: Array = field(default_factory=lambda: np.zeros(0))

    def take(self, rows: Array) -> "Compressed":
        return replace(super().take(rows), moments=self.moments[rows])

    def average_with_error(self, values: Array) -> tuple[Array, Array]:
        terms = np.abs(chebyshev.coefficients(values.reshape(self.moments.shape)) * self.moments)
        # The terms of a long series fall slowly, so more of them must stand for those left out.
        leading = [slice(order - max(2, order // 10)) for order in self.moments.shape[1:]]
        terms[:, *leading] = 0.0
        return self.average(values), terms.reshape(len(terms), -1).sum(axis=1)


class _Reduced(NamedTuple):
    """Rows of the chunk with their moments and their points in eta, and in any parameter of their own.

    `odds` has one column if the family has zeros of its own, and otherwise none.
    """

    rows: Array
    moments: Array
    eta: Array
    own: Array
    odds: Array


def solve(
    chunk: Chunk,
    task: Task,
    width: int,
    tail_error: float = 0.0,
    *,
    rough: bool = False,
    light: bool = False,
) -> Array:
    """Run `task` on every row, compressed where that is accurate. Returns (n_rows, width).

    A task that can often do with a `rough` CDF is first given lower orders. A `light` one
    takes too few CDFs to pay for a grid for each row.
    """
    results = np.full((len(chunk.rows), width), np.nan)
    # A row may have a second parameter of its own: from a formula, or as a new group widens sigma.
    is_plain = ~chunk.is_new & (not chunk.spec.noise_is_modelled)
    has_own = ~is_plain & ~chunk.needs_nodes & (len(_gridded(chunk.family)) == 1 and not light)
    for boost in (-1, 0, 1)[not rough :]:
        for chosen, compress in ((is_plain, _on_shared_grid), (has_own, _on_own_grid)):
            todo = np.flatnonzero(np.isnan(results).any(axis=1) & chosen)
            for rows, mixture in compress(chunk, todo, boost) if todo.size else ():
                mixture.tail_error = tail_error
                results[rows] = task(mixture, rows)
    return _fill_gaps(chunk, task, results)


def solve_directly(chunk: Chunk, task: Task, width: int, steady: bool = False) -> Array:
    """Run `task` on every row's mixture over all draws. Returns (n_rows, width)."""
    return _fill_gaps(chunk, task, np.full((len(chunk.rows), width), np.nan), steady)


def log_densities(chunk: Chunk, y: Array, sides: Array | None) -> Array:
    """The log density of each row's outcome, or of its censored tail. Returns (n_rows, 1)."""
    results, family = np.full((len(y), 1), np.nan), chunk.family

    def given_draws(rows: Array, p: Parameters) -> Array:
        return log_likelihood(family, y, sides, rows, p)

    if not (family.has_normal_noise or family.takes_labels):
        for rows in chunk.blocks(np.flatnonzero(chunk.is_new)):
            results[rows, 0] = sharp_log_density(
                family,
                y[rows],
                chunk.parameters(rows),
                chunk.new_variances(rows),
                lambda own, p, rows=rows: given_draws(rows[own], p),  # type: ignore[misc]
            )

    def task(mixture: Mixture, rows: Array) -> Array:
        return mixture.log_average(given_draws(rows, mixture.parameters))[:, None]

    return _fill_gaps(chunk, task, results)


def _fill_gaps(chunk: Chunk, task: Task, results: Array, steady: bool = False) -> Array:
    """Fill the rows of `results` that hold NaN, from the mixture over all draws."""
    todo = np.isnan(results).any(axis=1)
    for with_nodes in (False, True):
        width = len(chunk.draws) * (N_NODES if with_nodes else 1)
        for rows in chunk.blocks(np.flatnonzero(todo & (chunk.needs_nodes == with_nodes)), width):
            results[rows] = task(Mixture(chunk.family, *chunk.integrated(rows, steady)), rows)
    return results


def _order(reach: Array, boost: int) -> Array:
    """The order to try, or infinity if none will do."""
    if boost < 0:
        # A function that is far from resolved would hide its error, so only smooth ones are cut short.
        reach, boost = np.maximum(0.3 * reach, 0.6 * reach - 0.5), 0
    return _ORDERS.take(np.searchsorted(_REACHES, reach) + boost, mode="clip")


def _by_order(orders: Array, usable: Array) -> Iterator[tuple[int, Array | slice]]:
    """Yield each usable order with its rows: a slice if they are all, which copies nothing."""
    for order in np.unique(orders[usable]):
        yield int(order), slice(None) if (orders == order).all() else orders == order


def _gridded(family: Family) -> list[Parameter]:
    return [parameter for parameter in family.others if not parameter.is_odds]


def _pool_zeros(family: Family, p: Parameters, rows: Array | slice) -> tuple[Array | None, Array]:
    """What each draw of these rows counts for, and their one odds of a zero."""
    for parameter in (parameter for parameter in family.others if parameter.is_odds):
        odds = np.broadcast_to(getattr(p, parameter.name), p.eta.shape)[rows]
        rest = 1 / (1 + odds)
        rest /= rest.mean(axis=1, keepdims=True)
        return rest, (odds * rest).mean(axis=1, keepdims=True)
    return None, np.zeros(p.eta[rows, :0].shape)


def _on_shared_grid(chunk: Chunk, todo: Array, boost: int) -> Iterator[tuple[Array, Compressed]]:
    """Compress rows whose other parameters are constants. Skip hopeless rows."""
    n_draws, axes = len(chunk.draws), {}
    basis = np.full((1, n_draws), 1 / n_draws)
    for parameter in _gridded(chunk.family):
        span = Span.of(logs := np.log(chunk.draws[parameter.name]))
        size = _order(parameter.sharpness * span.half[0], boost)
        if _ORDERS[0] * size * len(basis) >= _MAX_SHARE * n_draws:
            return
        own = chebyshev.polynomials(span.to_unit(logs), int(size))
        basis = (basis[:, None] * own).reshape(-1, n_draws)
        axes[parameter.name] = np.exp(span.points(int(size)))
    shape, found = [len(points) for points in axes.values()], defaultdict(list)
    # These steps are so light that threads would queue for the interpreter on ordinary blocks.
    for rows in chunk.blocks(todo, n_draws // 4):
        p = chunk.parameters(rows)
        span = Span.of(p.eta)
        orders = _order(span.half * _sharpness(chunk.family, p, span), boost)[:, 0]
        for order, some in _by_order(orders, orders * len(basis) < _MAX_SHARE * n_draws):
            shares, odds = _pool_zeros(chunk.family, p, some)
            moments = chebyshev.moments(span.take(some).to_unit(p.eta[some]), basis, order, shares)
            eta = span.take(some).points(order)
            moments = moments.reshape(len(eta), order, *shape)
            found[order].append(_Reduced(rows[some], moments, eta, eta[:, :0], odds))
    grid = [values.ravel() for values in np.meshgrid(*axes.values(), indexing="ij")]
    yield from _mixtures(chunk, found, dict(zip(axes, grid)))


def _on_own_grid(chunk: Chunk, todo: Array, boost: int) -> Iterator[tuple[Array, Compressed]]:
    """Compress rows that each have their own second parameter, on a square grid. Skip hopeless rows."""
    n_draws, found, (other,) = len(chunk.draws), defaultdict(list), _gridded(chunk.family)
    for rows in chunk.blocks(todo):
        p = chunk.integrated(rows)[0]
        logs = np.log(getattr(p, other.name) + np.zeros((len(rows), 1)))
        span, noise = Span.of(p.eta), Span.of(logs)
        reach = np.maximum(
            span.half * _sharpness(chunk.family, p, span), other.sharpness * noise.half
        )
        orders = _order(reach, boost)[:, 0]
        for order, some in _by_order(orders, orders**2 < _MAX_SHARE * n_draws):
            basis = chebyshev.polynomials(noise.take(some).to_unit(logs[some]), order)
            shares, odds = _pool_zeros(chunk.family, p, some)
            moments = chebyshev.moments(span.take(some).to_unit(p.eta[some]), basis, order, shares)
            eta, logs_at = (each.take(some).points(order) for each in (span, noise))
            found[order].append(_Reduced(rows[some], moments / n_draws, eta, np.exp(logs_at), odds))
    yield from _mixtures(chunk, found, {})


def _mixtures(
    chunk: Chunk, found: dict[int, list[_Reduced]], shared: dict[str, Array]
) -> Iterator[tuple[Array, Compressed]]:
    """Yield the rows of each order in blocks, with their mixture."""
    for order, parts in found.items():
        every = _Reduced(*map(np.concatenate, zip(*parts)))
        n_points = every.moments[0].size
        for some in chunk.blocks(np.arange(len(every.rows)), n_points):
            rows, moments, eta, own, odds = (values[some] for values in every)
            grid = shared | ({_gridded(chunk.family)[0].name: own} if own.size else {})
            others = {name: np.tile(values, order) for name, values in grid.items()}
            others |= {own.name: odds for own in chunk.family.others if own.is_odds}
            if chunk.rows.trials is not None:
                others["trials"] = chunk.rows.trials[rows, None]
            p = Parameters(np.repeat(eta, n_points // order, axis=1), **others)
            weights = chebyshev.weights(moments).reshape(len(rows), -1)
            yield rows, Compressed(chunk.family, p, weights, moments=moments)


def _sharpness(family: Family, p: Parameters, span: Span) -> Array:
    """One over the change in the linear predictor that shifts the outcome by about one sd."""
    typical = {own.name: getattr(p, own.name).mean(axis=-1, keepdims=True) for own in family.others}
    typical |= {own.name: 1e-100 for own in family.others if own.is_odds}
    at = Parameters(span.middle + span.half / 2, p.trials, **typical)
    root = np.sqrt(family.mean_derivatives(family.mean(at), at)[1])
    return (1.4 if family.heavy_tailed else 1.0) * root + 0.5 * (not family.is_linear)
