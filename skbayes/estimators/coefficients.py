"""The posterior means that an estimator shows as `coef_` and `intercept_`."""

import numpy as np

from skbayes.design.design import Design
from skbayes.posterior.posterior import Posterior
from skbayes.support.types import Array


def point_estimates(
    posterior: Posterior, has_formula: bool
) -> tuple[Array | None, Array, list[str]]:
    """Return the coefficients and the intercept of each linear predictor, and the former's names.

    Other code reads as many coefficients as X has columns as one for each column. So they are put
    in X's order, or are None if they do not pair off with its columns.
    """
    design, spec = posterior.design, posterior.spec
    first = int(design.mean.intercept)
    means = np.array([posterior.draws[t.key].mean(axis=1) for t in spec.predictors[: spec.n_means]])
    shown = spec.predictors[0].shown[first:]
    coef, intercept = means[:, shown], means[:, 0].copy() if first else np.zeros(len(means))
    names = [spec.predictors[0].names[j] for j in shown]
    if spec.n_means > 1:
        names = [design.mean.columns[j - first].name for j in shown]
    plain = design.mean.plain_names
    if plain == design.names:
        return coef, intercept, names
    if not has_formula and plain is not None:
        place = {name: j for j, name in enumerate(plain)}
        padded = np.hstack([coef, np.zeros((len(coef), 1))])
        return padded[:, [place.get(n, -1) for n in design.names]], intercept, list(design.names)
    if len(names) != len(design.names):
        return coef, intercept, names
    if (order := _in_order_of_columns(design, [j - first for j in shown])) is None:
        return None, intercept, names
    return coef[:, order], intercept, [names[j] for j in order]


def _in_order_of_columns(design: Design, shown: list[int]) -> list[int] | None:
    """For each column of X, the position in `shown` of the coefficient that reads it alone."""
    layout, names = design.mean, set(design.names)
    sources = [
        frozenset(name for k in block.factors for name in layout.factors[k].source.columns) & names
        for block in layout.blocks
    ]
    blocks = np.searchsorted(layout.starts, shown, side="right") - 1
    place = {sources[block]: j for j, block in enumerate(blocks)}
    order = [place.get(frozenset([name]), -1) for name in design.names]
    return None if -1 in order else order
