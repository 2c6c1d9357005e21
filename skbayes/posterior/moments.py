"""The mean and sd of the predictive distribution on a chunk of rows."""

import numpy as np

from skbayes.posterior.chunk import Chunk
from skbayes.posterior.compression import Task, solve_directly
from skbayes.posterior.mixture import Mixture
from skbayes.posterior.new_groups import spread_over_nodes
from skbayes.support.types import Array

_RARE_LOGITS = (4.0, 7.0)


def no_such_moment(what: str, reason: str) -> ValueError:
    """The error for a moment that is infinite or undefined."""
    return ValueError(
        f"The predictive {what} does not exist: {reason}. Use the median and quantiles instead: "
        "stable=True in the scores, or predict_quantiles."
    )


def typical_new_variance(chunk: Chunk, rows: Array) -> Array:
    """The posterior median of what new groups add. Under a log link its mean can be too wild."""
    variance = np.zeros((len(rows), 1))
    if (new := chunk.is_new[rows]).any():
        variance[new] = np.median(chunk.new_variance(rows[new]), axis=1, keepdims=True)
    return variance


def mean_and_sd(chunk: Chunk, with_sd: bool) -> Array:
    """Return an array of shape (n_rows, 1 + with_sd)."""
    family = chunk.family
    if family.heavy_tailed and chunk.draws.aux is not None and chunk.draws.aux.min() <= 1 + with_sd:
        reason = f"some draws of {family.aux_name} are below {1 + with_sd}"
        raise no_such_moment("sd" if with_sd else "mean", reason)
    if family.link == "logit":
        return solve_directly(chunk, _steadied(chunk, _logit_moments), 2)[:, : 1 + with_sd]
    results = np.empty((len(chunk.rows), 1 + with_sd))
    if family.has_sigma:
        results[:, 0] = chunk.mean_eta()
    for rows in chunk.blocks() if with_sd or not family.has_sigma else ():
        p = chunk.parameters(rows)
        means, square = p.eta, None
        if family.has_sigma:
            between = chunk.new_variance(rows).mean(axis=1) if chunk.is_new[rows].any() else 0.0
        else:
            variance = typical_new_variance(chunk, rows)
            means = np.exp(np.add(means, variance / 2, out=means), out=means)
            results[rows, 0] = means.mean(axis=1)
            if not with_sd:
                continue
            square = means**2 * np.exp(variance)
            between = square.mean(axis=1) * -np.expm1(-variance[:, 0])
        within = family.variance(means, square, p).mean(axis=-1)
        means -= results[rows, :1]
        results[rows, 1] = np.sqrt(within + between + np.vecdot(means, means) / means.shape[1])
    return results


def _steadied(chunk: Chunk, task: Task) -> Task:
    """For a rare event the logit is a log, so a new group's variance moves to its median there too."""

    def steadied(mixture: Mixture, rows: Array) -> Array:
        p = chunk.parameters(rows) if chunk.is_new[rows].any() else None
        if p is not None:
            rarity = np.interp(np.abs(p.eta.mean(axis=1, keepdims=True)), _RARE_LOGITS, (0, 1))
            if rarity.any():
                variance = chunk.new_variance(rows) ** (1 - rarity)
                variance *= typical_new_variance(chunk, rows) ** rarity
                mixture = Mixture(chunk.family, *spread_over_nodes(p, variance))
        return task(mixture, rows)

    return steadied if chunk.posterior.steady_rare_means and chunk.prior.n_means == 1 else task


def _logit_moments(mixture: Mixture, rows: Array) -> Array:
    p, family = mixture.parameters, mixture.family
    means = family.mean(p)
    mean, square = mixture.average(means)[:, None], mixture.average(means**2)[:, None]
    return np.hstack(
        [mean, np.sqrt(family.variance(mean, square, p) + np.maximum(square - mean**2, 0))]
    )


def class_probabilities(chunk: Chunk) -> Array:
    """The posterior mean probability of each class, accurate for the rarer ones too."""

    def task(mixture: Mixture, rows: Array) -> Array:
        eta = mixture.parameters.eta
        if eta.ndim == 3:
            return mixture.average(mixture.family.mean(mixture.parameters)).T
        second_is_likely = eta.sum(axis=1, keepdims=True) > 0
        eta *= np.where(second_is_likely, 1.0, -1.0)
        np.exp(eta, out=eta)
        eta += 1.0
        rarer = mixture.average(np.reciprocal(eta, out=eta))[:, None]
        return np.where(second_is_likely == [False, True], 1 - rarer, rarer)

    n_classes = max(2, chunk.prior.n_means)
    return solve_directly(chunk, _steadied(chunk, task), n_classes)
