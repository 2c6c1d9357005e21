"""Default and autoscaled priors of coefficients, from the moments of the training rows.

The defaults are weak, and predictions under them do not depend on a predictor's units, nor on its
origin or reference level where the model itself does not.
"""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skbayes import priors
from skbayes.design.layout import ColumnInfo, Layout
from skbayes.model.moments import EPS, Moments
from skbayes.model.scaling.contrasts import Exchangeable, exchangeable
from skbayes.model.scaling.ridge import ridge_spreads
from skbayes.model.terms import Coefficients
from skbayes.support.types import Array, Matrix

_DEFAULT_LEVEL = 2.5
_EMPTY_CELL = 0.4  # The scale in a direction that no row reaches, where the prior alone predicts.


@dataclass
class Outcome:
    """What the priors take from y, on the scale of the linear predictor.

    `spread` is the sd of y under the identity link and 1 under the others; `size` is likewise its
    root mean square.
    """

    centre: float
    spread: float
    size: float

    def unit(self, layout: Layout) -> float:
        """The scale for default priors: about zero, if nothing in the model fits y's level."""
        return self.spread if layout.intercept or _cells(layout) else self.size


def scale_coefficients(
    key: str,
    layout: Layout,
    moments: Moments,
    outcome: Outcome,
    given: list[Any],
    *,
    centred: bool,
    ranges: Array | None = None,
    ridge_limits: Array | float = math.inf,
    default_scale: float = 2.5,
    multiplier: float = 1.0,
    cells_at_centre: bool = False,
    narrow_empty_levels: bool = False,
) -> tuple[Coefficients, Array]:
    """Scale the `given` priors (None for a default), which start with the intercept's if any.

    `ranges` holds the range of each two-valued column, and 0 for the others, where defaults are to
    be scaled by it. Under a ridge no column's sd counts as over its `ridge_limits`. Also returns the
    factor that each slope's prior was multiplied by. `narrow_empty_levels` is for levels that these
    rows lack, but which are predicted from their own coefficients.
    """
    columns, first = layout.columns, int(layout.intercept)
    is_default = np.array([prior is None for prior in given], bool)
    is_ridge = np.array([type(p) is priors.Ridge and p.autoscale for p in given[first:]], bool)
    cells = set() if layout.intercept else set(_cells(layout))
    sd = column_sds(moments)
    least = 1 if narrow_empty_levels else 2  # The factors in a term whose empty cells are narrowed.
    mix, spread, pools = _default_basis(
        layout, moments, is_default[first:], is_ridge, cells, ranges, ridge_limits, least
    )
    unit = outcome.unit(layout)

    shown, scaled, factors = [], [], np.empty(len(columns))
    if layout.intercept:
        prior = given[0]
        if prior is None:
            prior = priors.Normal(outcome.centre, _DEFAULT_LEVEL, autoscale=True)
        shown.append(prior)
        scaled.append(autoscaled(prior, outcome.spread))
    default = priors.Normal(0, default_scale, autoscale=True)
    for j, prior in enumerate(given[first:]):
        if is_ridge[j]:
            factors[j] = unit / spread[j]
        elif prior is not None:
            factors[j] = outcome.spread / sd[j] if getattr(prior, "autoscale", False) else 1.0
        elif j in cells and not moments.mean[j] and len(columns[j].degrees) >= least:
            prior, factors[j] = priors.Normal(outcome.centre, _EMPTY_CELL, autoscale=True), unit
        elif j in cells and cells_at_centre:
            prior, factors[j] = priors.Normal(outcome.centre, _DEFAULT_LEVEL), 1.0
        else:
            prior, factors[j] = default, (outcome.size if j in cells else unit) / spread[j]
        factors[j] *= multiplier
        if priors.is_pymc_prior(prior) and multiplier != 1:
            raise ValueError("prior_scale cannot rescale a PyMC distribution: leave it at 1.")
        shown.append(prior)
        scaled.append(prior if priors.is_pymc_prior(prior) else prior.rescaled(factors[j]))

    names = ["Intercept"] * first + [column.name for column in columns]
    centre = moments.mean[:-1] if layout.intercept and centred else np.zeros(len(columns))
    found = Coefficients(key, names, shown, scaled, layout.intercept, centre, mix)
    found.pools = np.where(is_default, np.concatenate([np.arange(first), first + pools]), -1)
    found.multiplier = float(multiplier)
    found.hidden = [first + j for smooth in layout.smooths for j in smooth.columns]
    return found, factors


def autoscaled(prior: Any, factor: float) -> Any:
    """Apply `factor` to a prior that asks for it."""
    return prior.rescaled(factor) if getattr(prior, "autoscale", False) else prior


def column_sds(moments: Moments) -> Array:
    """The sd of each column of X. A constant one takes its own size, or 1 if it is all zeros."""
    return _positive(moments.sds[:-1], np.abs(moments.mean[:-1]))


def two_valued_ranges(X: Matrix, moments: Moments) -> Array:
    """The range of each column that takes exactly two values, and 0 for the others.

    Only such a column reaches the Bhatia-Davis bound on its variance.
    """
    if not X.shape[1]:
        return np.zeros(0)
    low, high = (np.ravel(e.toarray() if sparse.issparse(e) else e) for e in (X.min(0), X.max(0)))
    mean, variance = moments.mean[:-1], moments.squares[:-1] / moments.total
    at_bound = variance >= (1 - 1e-6) * (high - mean) * (mean - low)
    return np.where(at_bound & (variance > 0), high - low, 0.0)


def _positive(values: Array, fallback: Array) -> Array:
    return np.where(values > 0, values, np.where(fallback > 0, fallback, 1.0))


def _cells(layout: Layout) -> list[int]:
    return [j for j, column in enumerate(layout.columns) if column.is_cell]


def _default_basis(
    layout: Layout,
    moments: Moments,
    is_default: Array,
    is_ridge: Array,
    cells: set[int],
    ranges: Array | None,
    ridge_limits: Array | float,
    least: int,
) -> tuple[Matrix | None, Array, Array]:
    """Return the mixing matrix, the spread by which to scale each basis column, and its pool."""
    levels = exchangeable(layout, is_default, is_ridge)
    mixed = moments if levels.mix is None else moments.mixed(levels.mix)
    mix, spread, varies = _residualise(layout, mixed, is_default | is_ridge, cells)
    if levels.mix is not None:
        mix = levels.mix if mix is None else levels.mix @ mix
    per_level = spread
    if (levels.gains != 1).any():
        spread, per_level = _pool(levels, moments, spread, varies, ranges)
    elif ranges is not None:
        spread = np.where(ranges > 0, ranges, spread)
    if is_ridge.any():
        limited = np.minimum(per_level, ridge_limits)
        spread = np.where(
            is_ridge, ridge_spreads(layout, moments, limited, levels.gains == 1), spread
        )
    if not varies.all():  # Such as the indicator of a level that these rows lack.
        is_idle = (moments.sds[:-1] == 0) & (layout.intercept | (moments.mean[:-1] == 0))
        spread = np.where(
            is_idle & (levels.gains == 1), spread * _DEFAULT_LEVEL / _EMPTY_CELL, spread
        )
    if layout.plain_names is None:
        spreads = spread, per_level
        mix = _narrow_empty_cells(layout, moments, is_default, mix, *spreads, levels.pools, least)
    return mix, spread, levels.pools


def _pool(
    levels: Exchangeable, moments: Moments, spread: Array, varies: Array, ranges: Array | None
) -> tuple[Array, Array]:
    """One spread for each pool, and the spread of its product within a level."""

    def pooled(values: Array, combine: np.ufunc) -> Array:
        totals = np.zeros(len(values))
        combine.at(totals, levels.pools, values)
        return totals[levels.pools]

    squares = pooled(levels.shares * varies * spread**2, np.add)
    spread = np.where(squares > 0, np.sqrt(squares), pooled(spread, np.maximum))
    per_level = spread * np.where(squares > 0, levels.gains, 1.0)
    if ranges is None:
        return spread, per_level
    # Under a link, a level's prior must not grow with the number of levels.
    has_more_values = pooled((ranges == 0) & (moments.sds[:-1] > 0), np.add)
    ranges = pooled(ranges, np.maximum)
    return np.where((ranges > 0) & (has_more_values == 0), ranges, per_level), per_level


def _narrow_empty_cells(
    layout: Layout,
    moments: Moments,
    is_default: Array,
    mix: Matrix | None,
    spread: Array,
    per_level: Array,
    pools: Array,
    least: int,
) -> Matrix | None:
    """Narrow the priors in the directions of an interaction with a factor that no row reaches.

    Those are its empty cells, and the slopes of levels with one row. Under a log link a wide prior
    there would predict many times any outcome seen. Returns the new mixing matrix, and changes
    `spread` in place.
    """
    for block, start, stop in zip(layout.blocks, layout.starts, layout.starts[1:]):
        if len(block.factors) < least or not any(block.reduced) or not is_default[start:stop].all():
            continue
        shares = moments.mean[start:stop]
        if len(block.factors) == 1 and shares.all() and not math.isclose(shares.sum(), 1):
            continue
        about_zero = moments.uncentred_root()[:, :-1]
        root = about_zero[1:] if layout.intercept else about_zero
        noise = 1e-11 * np.linalg.norm(about_zero[:, start:stop])
        for pool in np.unique(pools[start:stop]):
            members = np.flatnonzero(pools == pool)
            columns = root[:, members] if mix is None else root @ mix[:, members]
            _, sizes, directions = np.linalg.svd(columns, full_matrices=False)
            reached = directions[sizes > noise]
            narrow = (
                _DEFAULT_LEVEL
                / _EMPTY_CELL
                * (1.0 if layout.columns[pool].is_indicator else per_level[pool])
            )
            if not len(reached):
                spread[members] = narrow
            elif len(reached) < len(members) and mix is not None:
                change = (1 - spread[pool] / narrow) * (reached.T @ reached - np.eye(len(members)))
                picks = sparse.eye_array(len(pools), format="csr")[members]
                mix = sparse.csr_array(mix + mix[:, members] @ sparse.csr_array(change) @ picks)
    return mix


def _residualise(
    layout: Layout, moments: Moments, is_default: Array, cells: set[int]
) -> tuple[Matrix | None, Array, Array]:
    """Take the lower-order columns out of each column with a default prior.

    A column with the user's own prior is left out on both sides, so that this prior keeps its
    meaning. Returns the mixing matrix, the spread of what is left of each column, and whether
    anything is left; where nothing is, the spread is a stand-in.
    """
    columns, mean = layout.columns, moments.mean[:-1]
    own = moments.sds[:-1]
    if not layout.intercept:
        own = np.hypot(own, moments.spread(math.sqrt(moments.total) * mean[None]))
    spread, varies = _positive(own, np.abs(mean)), own > 0
    if layout.plain_names is not None:
        return None, spread, varies
    kinds = defaultdict(list)
    for j, column in enumerate(columns):
        if is_default[j] and j not in cells:
            kinds[tuple(sorted(column.degrees.items()))].append(j)
    default_cells = [j for j in sorted(cells) if is_default[j]]
    mix = sparse.eye_array(len(columns), format="csr")
    for kind, members in kinds.items():
        parents = default_cells + [j for lower in _lower(kind, kinds) for j in kinds[lower]]
        parents = [j for j in parents if own[j] > 0]
        if not parents:
            continue
        root = moments.dense_root if layout.intercept else moments.uncentred_root()
        scaled = root[:, parents] / own[parents]
        # Powers can be all but collinear. Empty levels are exactly so, up to the moments' rounding.
        has_levels = any(columns[j].is_indicator for j in parents)
        weights = np.linalg.lstsq(scaled, root[:, members], 1e-10 if has_levels else 1e-13)[0]
        left = moments.spread(root[:, members] - scaled @ weights)
        noise = 1e-11 * own[members] + 4 * EPS * np.abs(mean[members])
        varies[members] = left > noise
        spread[members] = np.where(
            left > noise, left, _stand_in(columns, moments, parents, members)
        )
        where = np.repeat(parents, len(members)), np.tile(members, len(parents))
        mix = mix - sparse.csr_array(((weights / own[parents, None]).ravel(), where), mix.shape)
    return (mix if mix.nnz > len(columns) else None), spread, varies


def _stand_in(
    columns: list[ColumnInfo], moments: Moments, parents: list[int], members: list[int]
) -> Array:
    """A spread for products that the data cannot tell from their parents, as in an empty cell."""
    sd = moments.sds[:-1]
    numeric = [j for j in parents if not columns[j].is_indicator]
    about_mean, about_zero = (
        s[numeric].max(initial=0.0) for s in (sd, np.hypot(sd, moments.mean[:-1]))
    )
    return _positive(np.where(sd[members] > 0, about_mean, about_zero), np.ones(1))


def _lower(kind: tuple[tuple[str, int], ...], kinds: dict[Any, list[int]]) -> list[Any]:
    """The kinds of column present whose degree is at most this one's in every variable."""
    if any(power < 0 for _, power in kind):
        return []
    if math.prod(power + 1 for _, power in kind) > len(kinds):
        bounds = dict(kind)
        found = [k for k in kinds if all(0 < power <= bounds.get(name, 0) for name, power in k)]
    else:
        choices = [[(name, k) for k in range(power + 1)] for name, power in kind]
        found = [tuple(pair for pair in c if pair[1]) for c in itertools.product(*choices)]
    return [lower for lower in found if lower != kind and lower in kinds]
