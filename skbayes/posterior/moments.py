"""The mean and sd of the predictive distribution on a chunk of rows."""

import itertools
import math

import numpy as np
from numpy.polynomial import hermite_e

from skbayes.model.families import Family, Parameters
from skbayes.model.links import IDENTITY, LOG
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.compression import solve_directly
from skbayes.posterior.mixture import Mixture
from skbayes.posterior.new_groups import Variances, links_of, shifted, steadied
from skbayes.support.types import Array


def no_such_moment(what: str, reason: str) -> ValueError:
    """The error for a moment that is infinite or undefined."""
    return ValueError(
        f"The predictive {what} does not exist: {reason}. Use the median and quantiles instead: "
        "stable=True in the scores, or predict_quantiles."
    )


def mean_and_sd(chunk: Chunk, with_sd: bool) -> Array:
    """Return an array of shape (n_rows, 1 + with_sd)."""
    family, order = chunk.family, 1 + with_sd
    tails_vary = any(not parameter.is_scale for parameter in chunk.spec.modelled)
    for rows in chunk.blocks(None if tails_vary else np.arange(1)) if family.heavy_tailed else ():
        if np.min(family.moment_limit(chunk.parameters(rows))) <= order:
            reason = f"in some draws the tails have {order} degrees of freedom or fewer"
            raise no_such_moment("sd" if with_sd else "mean", reason)
    if family.mean_is_mu and family.link in (IDENTITY, LOG):
        return _in_closed_form(chunk, with_sd)

    def task(mixture: Mixture, rows: Array) -> Array:
        means = family.mean(p := mixture.parameters)
        mean = mixture.average(means)[:, None]
        if not with_sd:
            return mean
        variance = mixture.average(family.variance(p) + (means - mean) ** 2)
        return np.column_stack([mean, np.sqrt(variance)])

    return solve_directly(chunk, task, order, chunk.posterior.steady_rare_means)


def _in_closed_form(chunk: Chunk, with_sd: bool) -> Array:
    """In a new group, the expected outcome is then normal or lognormal."""
    family, results = chunk.family, np.empty((len(chunk.rows), 1 + with_sd))
    if family.is_linear:
        results[:, 0] = chunk.mean_eta()
    for rows in chunk.blocks() if with_sd or not family.is_linear else ():
        p, variances = chunk.parameters(rows), {}
        if chunk.is_new[rows].any():
            variances = steadied(family, p, chunk.new_variances(rows))
        within = _expected_variance(family, p, variances) if with_sd else 0.0
        means, between = p.eta, variances.get("eta", np.zeros((1, 1)))
        if not family.is_linear:
            means = np.exp(np.add(means, between / 2, out=means), out=means)
            results[rows, 0] = means.mean(axis=1)
        if with_sd:
            between = between if family.is_linear else means**2 * np.expm1(between)
            means -= results[rows, :1]
            spread = np.vecdot(means, means) / means.shape[1]
            results[rows, 1] = np.sqrt(within + between.mean(axis=1) + spread)
    return results


def _expected_variance(family: Family, p: Parameters, variances: Variances) -> Array:
    """The variance of y, averaged over the draws and, by Gauss-Hermite rules, over new groups."""
    sds, rules = {name: np.sqrt(values) for name, values in variances.items()}, []
    for name, sd in sds.items():
        size = 3 if links_of(family)[name] is IDENTITY else int(min(8 + 12 * sd.max(), 150))
        nodes, weights = hermite_e.hermegauss(size)
        rules.append(list(zip(nodes, weights / weights.sum())))
    total = np.zeros(len(p.eta))
    for choice in itertools.product(*rules):
        moved = shifted(family, p, {name: sds[name] * z for name, (z, _) in zip(sds, choice)})
        total += math.prod(weight for _, weight in choice) * family.variance(moved).mean(axis=-1)
    return total


def class_probabilities(chunk: Chunk) -> Array:
    """The posterior mean probability of each class, accurate for the rarer ones too."""
    family = chunk.family
    if family.has_classes:
        assert chunk.posterior.classes is not None
        return solve_directly(
            chunk,
            lambda mixture, _: mixture.average(family.probabilities(mixture.parameters)).T,
            len(chunk.posterior.classes),
        )

    def task(mixture: Mixture, rows: Array) -> Array:
        odds = family.to_kernel(mixture.parameters.eta)  # The log odds, and then in place the odds.
        second_is_likely = odds.sum(axis=1, keepdims=True) > 0
        odds *= np.where(second_is_likely, 1.0, -1.0)
        np.exp(odds, out=odds)
        odds += 1.0
        rarer = mixture.average(np.reciprocal(odds, out=odds))[:, None]
        return np.where(second_is_likely == [False, True], 1 - rarer, rarer)

    return solve_directly(chunk, task, 2, chunk.posterior.steady_rare_means)
