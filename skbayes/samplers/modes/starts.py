"""The points from which to look for the modes of a posterior."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skbayes.model.data import Model
from skbayes.model.densities import location_precision
from skbayes.model.specification import Specification
from skbayes.model.training import pooled_level
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.laplace.quadratic import Point, inverse_root
from skbayes.samplers.modes.robust import robust_fits
from skbayes.support.types import Array

_SD_FACTOR, _N_HELD, _MAX_TILTED = 30.0, 4, 6


class Start(NamedTuple):
    """A point, and the number of steps that the coefficients may take before the scales move."""

    point: Point
    n_held: int = 0


def starting_point(model: Model) -> Point:
    """The intercept-only fit, with scales as wide as the spread of y."""
    spec, data, family, hyper = model.spec, model.data, model.spec.family, model.spec.hyper
    weights, offset, first = data.weights, data.offsets[0], int(spec.predictors[0].intercept)
    theta, t = np.zeros(len(spec.coefficient_names)), np.zeros(hyper.size)
    knows_spread = family.discrete or not all(map(len, spec.predictors[1:]))
    knows_spread |= data.censored is not None
    if not knows_spread and weights.sum() > 1 and np.ptp(data.y) == np.ptp(offset) == 0:
        raise ValueError(
            f"y is constant ({data.y[0]:g} in every row), so there is no spread to estimate."
        )
    theta[:first] = level = first * pooled_level(family, data.y, data.trials, weights, offset)
    spread = 1.0
    if family.has_noise_in_y:
        fitted = family.link.inverse(level + offset)
        spread = np.sqrt(np.average((data.y - fitted) ** 2, weights=weights))
        spread = spread or abs(fitted[0]) or 1.0
    pooled = family.pooled_others(data.y, weights)
    for k, parameter in enumerate(spec.modelled, spec.n_means):
        if spec.predictors[k].intercept:
            typical = parameter.link.forward(spread) if parameter.is_scale else 0.0
            typical = pooled.get(parameter.name, typical)
            theta[spec.spans[k].start] = typical - data.offsets[k].mean()
    for k, constant in enumerate(spec.constants):
        t[k] = np.log(spread) if k == hyper.scale else np.clip(constant.prior.typical_log(), -2, 4)
        t[k] = pooled.get(constant.name, t[k])
    for group, sds, columns in zip(spec.groups, hyper.sds, data.group_columns):
        size = np.sqrt(np.mean(columns**2, axis=0))
        unit = spread if family.is_linear else 1.0
        unit = unit if group.predictor < spec.n_means else 0.5
        t[sds] = np.log(0.7 * unit / np.where(size > 0, size, 1.0))
    t[hyper.learnt] = [term.prior.typical_log() - 1 for term in spec.learnt]
    point = Point(theta, [np.zeros((g.n_levels, len(g.sd))) for g in spec.groups], t)
    if (scales := spec.shrinkage) is not None:
        t[hyper.shrinkage] = scales.tau.typical_log(), scales.slab.typical_log()
        point.shrunk_sds = scales.units * min(
            10 * np.exp(t[hyper.shrinkage][0]), np.exp(t[hyper.shrinkage][1]) / 4
        )
    return point


def mean_groups(spec: Specification) -> list[int]:
    """The positions of the mean's group terms."""
    return [k for k, group in enumerate(spec.groups) if group.predictor < spec.n_means]


def with_sds(model: Model, point: Point, ratio: float, groups: list[int] | None = None) -> Point:
    """Set the sds of some `groups` to about `ratio` times the noise, or the spread of y if above 1."""
    usual, hyper, t = starting_point(model).t, model.spec.hyper, point.t.copy()
    shift = t[hyper.scale] - usual[hyper.scale] if hyper.scale is not None and ratio < 1 else 0.0
    for k in range(len(hyper.sds)) if groups is None else groups:
        t[hyper.sds[k]] = usual[hyper.sds[k]] + np.log(ratio) + shift
    return replace(point, t=t)


def pooled_and_unpooled(model: Model, point: Point, groups: list[int]) -> Iterator[Start]:
    """With huge and with tiny sds for these `groups`.

    A slope may be one thing between groups and another within them, and each can be a mode.
    """
    for ratio in (_SD_FACTOR, 1 / _SD_FACTOR):
        yield Start(with_sds(model, point, ratio, groups), _N_HELD)


def at_priors(model: Model) -> Iterator[Start]:
    """With the coefficients where the user's priors are centred, and scales that take up the misfit."""
    spec, data = model.spec, model.data
    usual, hyper, is_linear = starting_point(model), spec.hyper, spec.family.is_linear
    theta = np.where(spec.has_own_prior, spec.coefficient_densities[0], usual.theta)
    shift = data.bases[0].times((theta - usual.theta)[spec.spans[0]])
    misfit = np.sqrt(np.average(shift**2, weights=data.weights))
    if not misfit > 0:
        return
    t = usual.t.copy()
    if hyper.scale is not None:
        t[hyper.scale] = max(t[hyper.scale], np.log(misfit)) if is_linear else t[hyper.scale] + 1
    elif not is_linear:
        t[: hyper.n_constants] = -np.log1p(misfit)
    yield Start(replace(usual, theta=theta, t=t))
    if groups := mean_groups(spec):
        t = usual.t.copy()
        for k in groups:
            size, sds = np.abs(data.group_columns[k]).mean(axis=0) + 1e-300, hyper.sds[k]
            t[sds] = np.maximum(t[sds], np.log(misfit / size))
        yield Start(replace(usual, theta=theta, t=np.minimum(t, usual.t + 30)), _N_HELD)


def without_outliers(model: Model, point: Point) -> Iterator[Start]:
    """At fits that ignore the rows which disagree with the rest, however far out their predictors lie."""
    spec, data, hyper, likelihood = model.spec, model.data, model.spec.hyper, Likelihood(model)
    span, zeros = spec.spans[0], [np.zeros_like(values) for values in point.effects]
    for effects in (point.effects, zeros)[: 1 + bool(spec.groups)]:
        p = likelihood.parameters(likelihood.at(point.theta, effects), point.t[:, None])
        unit = spec.family.spread(p)[0]
        for step, scale in robust_fits(data.bases[0], data.y - p.eta[0], unit, data.weights):
            theta, t = point.theta.copy(), point.t.copy()
            theta[span] += step
            # Where the noise and the coefficients are as before, the tails need not differ either.
            if scale < 0.6:
                t[: hyper.n_constants] = np.minimum(t[: hyper.n_constants], 0.0)
            if hyper.scale is not None:
                t[hyper.scale] = point.t[hyper.scale] + np.log(scale)
            for k, parameter in enumerate(spec.modelled, spec.n_means):
                if parameter.is_scale and spec.predictors[k].intercept:
                    theta[spec.spans[k].start] += np.log(scale)
            yield Start(replace(point, theta=theta, effects=effects, t=t))


def with_tilted_noise(model: Model, point: Point, k: int) -> Iterator[Start]:
    """Trusting the rows at either end of each column of linear predictor `k`, which is not the mean's.

    Where two sets of rows disagree about the mean, either may be the noisy one.
    """
    spec, basis = model.spec, model.data.bases[k]
    for j in range(int(spec.predictors[k].intercept), min(basis.width, _MAX_TILTED)):
        if spec.is_learnt[spec.spans[k].start + j]:
            continue
        column = basis.times(np.eye(basis.width)[j])
        for sign in (1, -1) if np.ptp(column) else ():
            theta = point.theta.copy()
            theta[spec.spans[k].start + j] = sign * min(1.5 / column.std(), 10 / np.ptp(column))
            theta[spec.spans[0]] += _least_squares_step(model, replace(point, theta=theta))
            yield Start(replace(point, theta=theta))


def _least_squares_step(model: Model, point: Point) -> Array:
    """One step of iteratively reweighted least squares, for the mean's coefficients."""
    spec, data, family, likelihood = model.spec, model.data, model.spec.family, Likelihood(model)
    p = likelihood.parameters(likelihood.at(point.theta, point.effects), point.t[:, None])
    rate, basis = family.link.derivative(p.eta), data.bases[0]
    weights = data.weights * rate / family.spread(p) ** 2
    precision = location_precision(point.theta, spec.densities_given(point.t))[spec.spans[0]]
    root = inverse_root(basis.cross((weights * rate)[0], basis) + np.diag(precision))
    step = root @ (root.T @ basis.transposed_times((weights * (data.y - family.mean(p)))[0]))
    return step if family.is_linear else step / max(np.abs(basis.times(step)).max() / 2, 1.0)


def without_own_prior(theta: Array, variance: Array, constants: Array) -> tuple[Array, Array]:
    """Each coefficient's mean and precision if its own prior were flat, given those at a mode."""
    precision = location_precision(theta, constants)
    information = np.maximum(1 / variance - precision, 1e-12 * precision + 1e-300)
    return theta + precision * (theta - constants[0]) / information, information


def across_heavy_tails(model: Model, point: Point, root: Array) -> Iterator[Start]:
    """With one coefficient moved from the peak of its heavy-tailed prior to the likelihood's, or back.

    ``root @ root.T`` is the covariance at `point`.
    """
    constants = model.spec.coefficient_densities
    loc, inverse_scale, tail = constants[[0, 1, 4]]
    variance = (root**2).sum(axis=1)
    best, information = without_own_prior(point.theta, variance, constants)
    z = np.abs(best - loc) * np.sqrt(information)
    # Two peaks need a prior that is narrower than the likelihood, and well to one side of it.
    may_split = (tail > 0) & (information < 4 * inverse_scale**2) & (z > 2)
    for j in sorted(np.flatnonzero(may_split), key=lambda j: abs(z[j] - 4)):
        is_at_prior = abs(point.theta[j] - loc[j]) < abs(point.theta[j] - best[j])
        step = (best if is_at_prior else loc)[j] - point.theta[j]
        yield Start(replace(point, theta=point.theta + root @ root[j] * (step / variance[j])))
