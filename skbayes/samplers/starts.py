"""The points from which to look for the modes of a posterior."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from skbayes.model.densities import location_precision
from skbayes.model.description import Model
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.likelihood import Likelihood
from skbayes.samplers.quadratic import Point, inverse_root
from skbayes.samplers.robust import robust_fits
from skbayes.support.types import Array

_SD_FACTOR, _N_HELD, _MAX_SIGMA_COLUMNS = 30.0, 4, 6


class Start(NamedTuple):
    """A point, and the number of steps that the coefficients may take before the scales move."""

    point: Point
    n_held: int = 0


def starting_point(model: Model) -> Point:
    """The intercept-only fit, with scales as wide as the spread of y."""
    prior, data = model.prior, model.data
    hyper, weights, offset = Hyperparameters(prior), data.weights, data.offsets[0]
    theta, t = np.zeros(len(prior.coefficient_names)), np.zeros(hyper.size)
    level, spread = 0.0, 1.0
    knows_spread = prior.family.discrete or (prior.models_sigma and not len(prior.outputs[-1]))
    if not knows_spread and weights.sum() > 1 and np.ptp(data.y) == np.ptp(offset) == 0:
        raise ValueError(
            f"y is constant ({data.y[0]:g} in every row), so there is no spread to estimate."
        )
    if prior.family.has_sigma:
        level = np.average(data.y - offset, weights=weights) * prior.outputs[0].intercept
        spread = np.sqrt(np.average((data.y - offset - level) ** 2, weights=weights))
        spread = spread or abs(level) or 1.0
    elif prior.family.link == "log":
        level = prior.family.best_eta(weights @ data.y, 1.0) - special.logsumexp(offset, b=weights)
    elif prior.family.link == "logit":
        level = prior.family.best_eta(weights @ data.y, weights @ data.trials) - offset.mean()
    theta[: int(prior.outputs[0].intercept)] = level
    if prior.models_sigma and prior.outputs[-1].intercept:
        theta[prior.spans[-1].start] = np.log(spread) - data.offsets[-1].mean()
    if hyper.sigma is not None:
        t[hyper.sigma] = np.log(spread)
    if prior.aux is not None:
        t[hyper.aux] = np.clip(prior.aux.typical_log(), -2, 4)
    for sds, slopes in zip(hyper.sds, data.slopes):
        size = np.sqrt(np.mean(slopes**2, axis=0))
        t[sds] = np.log(0.7 * spread / np.where(size > 0, size, 1.0))
    point = Point(theta, [np.zeros((g.n_levels, len(g.sd))) for g in prior.groups], t)
    if (scales := prior.shrinkage) is not None:
        t[hyper.shrinkage] = scales.tau.typical_log(), scales.slab.typical_log()
        point.shrunk_sds = scales.units * min(
            10 * np.exp(t[hyper.shrinkage][0]), np.exp(t[hyper.shrinkage][1]) / 4
        )
    return point


def with_sds(model: Model, point: Point, ratio: float, groups: list[int] | None = None) -> Point:
    """Set the sds of some `groups` to about `ratio` times the noise, or the spread of y if above 1."""
    usual, sds, t = starting_point(model).t, Hyperparameters(model.prior).sds, point.t.copy()
    shift = t[0] - usual[0] if model.prior.sigma is not None and ratio < 1 else 0.0
    for k in range(len(sds)) if groups is None else groups:
        t[sds[k]] = usual[sds[k]] + np.log(ratio) + shift
    return replace(point, t=t)


def pooled_and_unpooled(model: Model, point: Point, groups: list[int]) -> Iterator[Start]:
    """With huge and with tiny sds for these `groups`.

    A slope may be one thing between groups and another within them, and each can be a mode.
    """
    for ratio in (_SD_FACTOR, 1 / _SD_FACTOR):
        yield Start(with_sds(model, point, ratio, groups), _N_HELD)


def at_priors(model: Model) -> Iterator[Start]:
    """With the coefficients where the user's priors are centred, and scales that take up the misfit."""
    prior, data = model.prior, model.data
    usual, hyper = starting_point(model), Hyperparameters(prior)
    theta = np.where(prior.has_own_prior, prior.coefficient_constants[0], usual.theta)
    shift = data.bases[0].times((theta - usual.theta)[prior.spans[0]])
    misfit = np.sqrt(np.average(shift**2, weights=data.weights))
    if not misfit > 0:
        return
    t = usual.t.copy()
    if hyper.sigma is not None:
        t[hyper.sigma] = max(t[hyper.sigma], np.log(misfit))
    elif hyper.aux is not None and not prior.family.has_sigma:
        t[hyper.aux] = -np.log1p(misfit)
    yield Start(replace(usual, theta=theta, t=t))
    if prior.groups:
        t = usual.t.copy()
        for sds, slopes in zip(hyper.sds, data.slopes):
            t[sds] = np.maximum(t[sds], np.log(misfit / (np.abs(slopes).mean(axis=0) + 1e-300)))
        yield Start(replace(usual, theta=theta, t=np.minimum(t, usual.t + 30)), _N_HELD)


def without_outliers(model: Model, point: Point) -> Iterator[Start]:
    """At fits that ignore the rows which disagree with the rest, however far out their predictors lie."""
    prior, data, hyper = model.prior, model.data, Hyperparameters(model.prior)
    span, zeros = prior.spans[0], [np.zeros_like(values) for values in point.effects]
    for effects in (point.effects, zeros)[: 1 + bool(prior.groups)]:
        etas = Likelihood(model).linear_predictors(
            point.theta[:, None], [values[..., None] for values in effects]
        )
        unit = np.exp(etas[-1][0]) if prior.models_sigma else np.exp(point.t[0])
        for step, scale in robust_fits(data.bases[0], data.y - etas[0][0], unit, data.weights):
            theta, t = point.theta.copy(), point.t.copy()
            theta[span] += step
            if hyper.sigma is not None:
                t[hyper.sigma] += np.log(scale)
            elif prior.outputs[-1].intercept:
                theta[prior.spans[-1].start] += np.log(scale)
            # Where the noise and the coefficients are as before, the tails need not differ either.
            if prior.aux is not None and scale < 0.6:
                t[hyper.aux] = min(t[hyper.aux], 0.0)
            yield Start(replace(point, theta=theta, effects=effects, t=t))


def with_tilted_sigma(model: Model, point: Point) -> Iterator[Start]:
    """Trusting the rows at either end of each column of the model for sigma.

    Where two sets of rows disagree about the mean, either may be the noisy one.
    """
    basis, span = model.data.bases[-1], model.prior.spans[-1]
    for j in range(int(model.prior.outputs[-1].intercept), min(basis.width, _MAX_SIGMA_COLUMNS)):
        column = basis.times(np.eye(basis.width)[j])
        for sign in (1, -1) if np.ptp(column) else ():
            theta = point.theta.copy()
            theta[span.start + j] = sign * min(1.5 / column.std(), 10 / np.ptp(column))
            weights = model.data.weights * np.exp(
                -2 * (basis.times(theta[span]) + model.data.offsets[-1])
            )
            theta[model.prior.spans[0]] += _least_squares_step(model, point, weights)
            yield Start(replace(point, theta=theta))


def _least_squares_step(model: Model, point: Point, weights: Array) -> Array:
    basis, span = model.data.bases[0], model.prior.spans[0]
    effects = [values[..., None] for values in point.effects]
    eta = Likelihood(model).linear_predictors(point.theta[:, None], effects)[0][0]
    precision = location_precision(point.theta, model.prior.coefficient_constants)[span]
    root = inverse_root(basis.cross(weights, basis) + np.diag(precision))
    return root @ (root.T @ basis.transposed_times(weights * (model.data.y - eta)))


def without_own_prior(theta: Array, variance: Array, constants: Array) -> tuple[Array, Array]:
    """Each coefficient's mean and precision if its own prior were flat, given those at a mode."""
    precision = location_precision(theta, constants)
    information = np.maximum(1 / variance - precision, 1e-12 * precision + 1e-300)
    return theta + precision * (theta - constants[0]) / information, information


def across_heavy_tails(model: Model, point: Point, factor: Array) -> Iterator[Start]:
    """With one coefficient moved from the peak of its heavy-tailed prior to the likelihood's, or back.

    ``factor @ factor.T`` is the covariance at `point`.
    """
    constants = model.prior.coefficient_constants
    loc, inverse_scale, tail = constants[0], constants[1], constants[4]
    variance = (factor**2).sum(axis=1)
    best, information = without_own_prior(point.theta, variance, constants)
    z = np.abs(best - loc) * np.sqrt(information)
    # Two peaks need a prior that is narrower than the likelihood, and well to one side of it.
    may_split = (tail > 0) & (information < 4 * inverse_scale**2) & (z > 2)
    for j in sorted(np.flatnonzero(may_split), key=lambda j: abs(z[j] - 4)):
        is_at_prior = abs(point.theta[j] - loc[j]) < abs(point.theta[j] - best[j])
        step = (best if is_at_prior else loc)[j] - point.theta[j]
        yield Start(replace(point, theta=point.theta + factor @ factor[j] * (step / variance[j])))
