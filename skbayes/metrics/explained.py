"""Shares of variance: Bayesian R squared and the intraclass correlation."""

from typing import Any

import numpy as np

from skbayes.design.target import check_row_order, read_weights
from skbayes.model.families import Parameters
from skbayes.posterior.posterior import Posterior
from skbayes.posterior.predictive import Predictive
from skbayes.support.types import Array
from skbayes.wrappers import unwrap


class _RunningVariance:
    """The weighted variance over rows for each draw, fed in blocks."""

    def __init__(self) -> None:
        self.origin: Any = None
        self.sums: Any = 0.0
        self.total = 0.0

    def add(self, values: Array, weights: Array) -> None:
        self.origin = values[0].copy() if self.origin is None else self.origin
        shifted = values - self.origin
        self.sums += np.array([weights @ shifted, weights @ shifted**2])
        self.total += weights.sum()

    def result(self) -> Array:
        return (self.sums[1] - self.sums[0] ** 2 / self.total) / max(self.total - 1, self.total / 2)


def bayes_r2(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
    """Return draws of var(fit) / (var(fit) + var(y - fit)) (Gelman et al. 2019).

    Parameters
    ----------
    model : fitted estimator
        Anything that `skbayes.predictive` takes. Group effects count as fit.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies or relative weights.

    Returns
    -------
    ndarray of shape (n_draws,)
    """
    check_row_order(X, y=y, sample_weight=sample_weight)
    predictive = unwrap(model).predictive(X)
    predictive.require_order("R squared")
    predictive.require_exact("R squared")
    outcomes = predictive.outcomes(y, check=False)
    weights = read_weights(sample_weight, len(predictive))
    weights = np.ones(len(outcomes)) if weights is None else weights
    fit, residual = _RunningVariance(), _RunningVariance()
    for rows, p in predictive.evaluator.blocks():
        expected = (predictive.family.mean if predictive.is_multiclass else predictive.expected)(p)
        fit.add(expected, weights[rows])
        residual.add(outcomes[rows, None] - expected, weights[rows])
    return fit.result() / (fit.result() + residual.result())


def icc(model: Any, X: Any = None) -> Array:
    """Return draws of the share of variance that lies between groups (Nakagawa et al. 2017).

    All variances are on the scale of the linear predictor. The groups' variance is averaged over
    rows, so varying slopes count. The noise has the variance pi^2 / 3 under the logit link, 1
    under the probit, pi^2 / 6 under the cloglog, and log(1 + variance / mean^2), at the mean of y,
    under the log link.

    Parameters
    ----------
    model : fitted estimator with group terms
        Anything that `skbayes.predictive` takes.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features), optional
        Without it, the adjusted ICC: groups / (groups + noise). With it, the conditional ICC,
        whose denominator also holds the variance of the population-level terms over these rows.

    Returns
    -------
    ndarray of shape (n_draws,)
    """
    unwrapped = unwrap(model)
    posterior = unwrapped.estimator._posterior
    spec, draws = posterior.spec, posterior.draws
    groups, family = [group for group in spec.groups if not group.predictor], spec.family
    if not groups or family.takes_labels:
        raise ValueError("icc needs a model with group terms and, for a classifier, two classes.")
    if X is None and spec.modelled:
        raise ValueError(
            f"With {spec.modelled[0].role}_formula the noise differs by row, so icc needs X."
        )
    with np.errstate(all="ignore"):
        moments, typical = [group.second_moments for group in groups], posterior.at_mean_outcome()
    fixed, noise = np.zeros((2, len(draws)))
    if X is None:
        noise = _noise_variance(posterior, typical)
    else:
        table, running = unwrapped.table(X), _RunningVariance()
        pooled = Predictive(posterior, table, group_effects=False)
        for rows, p in pooled.evaluator.blocks():
            running.add(p.eta, np.ones(len(rows)))
        own = Predictive(posterior, table)
        for _, p in own.evaluator.blocks():
            by_row = _noise_variance(posterior, p.replace(eta=typical.eta))
            noise += np.broadcast_to(by_row, p.eta.shape).sum(axis=0) / table.n_rows
        slopes = [own.rows.groups[group.grouping].matrix() for group in groups]
        moments, fixed = [z.T @ z / len(z) for z in slopes], running.result()
    roots = [draws[group.root_key] for group in groups]
    between = sum(np.einsum("ij,iks,jks->s", m, root, root) for m, root in zip(moments, roots))
    return np.asarray(between / (between + noise + fixed))


def _noise_variance(posterior: Posterior, p: Parameters) -> Any:
    family = posterior.spec.family
    with np.errstate(all="ignore"):
        variance = family.latent_variance(p)
    if np.isnan(variance).all():
        raise ValueError(
            f"icc is not defined for the {family.name} family, whose noise has no one variance on "
            "the scale of the linear predictor. Read the groups' sds in summary() instead."
        )
    return variance
