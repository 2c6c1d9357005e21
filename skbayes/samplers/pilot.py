"""A quick approximate fit, which tells the samplers where to look. It is never reported."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from skbayes.model.densities import location_log_density, positive_log_density
from skbayes.model.description import Model
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.likelihood import Likelihood
from skbayes.samplers.optimize import find_mode
from skbayes.samplers.propriety import flat_positions, improper
from skbayes.samplers.quadratic import Point, Quadratic
from skbayes.support.messages import listing
from skbayes.support.types import Array

_SD_MOVES = np.linspace(-2.5, 2.5, 101)[:, None]


@dataclass
class Pilot:
    """A point near the centre of the posterior, and the Gaussian approximation there.

    ``t_factor @ t_factor.T`` is a rough covariance of the hyperparameters.
    """

    point: Point
    quadratic: Quadratic
    t_factor: Array


def run_pilot(model: Model) -> Pilot:
    """Alternate Newton steps on the coefficients and effects with updates of the scales."""
    with np.errstate(all="ignore"):
        return _Fitter(model).run()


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


class _Fitter:
    def __init__(self, model: Model) -> None:
        self.model, self.likelihood = model, Likelihood(model)
        self.hyper = Hyperparameters(model.prior)
        self.point = starting_point(model)
        self.t_factor = 0.3 * np.eye(self.hyper.size)
        self.etas = self.linear_predictors(self.point)

    def linear_predictors(self, point: Point) -> list[Array]:
        effects = [values[..., None] for values in point.effects]
        return self.likelihood.linear_predictors(point.theta[:, None], effects)

    @property
    def noise(self) -> dict[str, Any]:
        return self.hyper.noise(self.point.t[:, None])

    def run(self) -> Pilot:
        prior = self.model.prior
        has_flat = bool(flat_positions(prior.outputs[0]))
        # Warm-up refines a fit with groups, so that may stop early.
        n_steps, tolerance = (
            (15, 1.0) if (prior.groups or prior.shrinkage) and not has_flat else (80, 1e-3)
        )
        moved = np.inf if self.hyper.size else 0.0
        for _ in range(n_steps):
            derivatives = self.likelihood.derivatives(self.etas, self.noise)
            quadratic = Quadratic(
                self.model, self.point, self.hyper.factors(self.point.t), derivatives
            )
            if quadratic.decrement < tolerance and moved < 0.15:
                break
            self.climb(quadratic)
            moved = self.update_scales(quadratic)
        if has_flat and not prior.family.has_sigma:
            self.check_separation(quadratic)
        return Pilot(self.point, quadratic, self.t_factor)

    def objective(self, point: Point, etas: list[Array], quadratic: Quadratic) -> float:
        value = self.likelihood.kernel(etas, self.noise)[0]
        value += location_log_density(point.theta, self.model.prior.coefficient_constants)[0].sum()
        if (scales := self.model.prior.shrinkage) is not None:
            value -= 0.5 * ((point.theta[scales.positions] / point.shrunk_sds) ** 2).sum()
        return value - 0.5 * sum(
            np.vdot(b @ p, b) for b, p in zip(point.effects, quadratic.precisions)
        )

    def climb(self, quadratic: Quadratic) -> None:
        """Take the Newton step, halved until it gains."""
        start, before = self.point, self.objective(self.point, self.etas, quadratic)
        for share in 0.5 ** np.arange(40):
            effects = [b + share * step for b, step in zip(start.effects, quadratic.effect_steps)]
            point = replace(
                start, theta=start.theta + share * quadratic.theta_step, effects=effects
            )
            etas = self.linear_predictors(point)
            gain = self.objective(point, etas, quadratic) - before
            if gain >= 0.1 * share * quadratic.decrement - 1e-13 * abs(before):
                self.point, self.etas = point, etas
                return

    def update_scales(self, quadratic: Quadratic) -> float:
        """Update each scale, allowing for the degrees of freedom used (MacKay 1992).

        Returns the largest move, in rough posterior sds.
        """
        hyper, t = self.hyper, self.point.t
        before = t.copy()
        used = len(quadratic.factor) - quadratic.prior_precision @ (quadratic.factor**2).sum(axis=1)
        for sds, effects, within, precision in zip(
            hyper.sds, self.point.effects, quadratic.within, quadratic.precisions
        ):
            degrees = np.einsum("gij,gji->i", np.linalg.inv(within + precision), within)
            grid = t[sds] + _SD_MOVES
            values = positive_log_density(grid, hyper.constants[sds].T)[0] - degrees * grid
            values -= 0.5 * (effects**2).sum(axis=0) * np.exp(-2 * grid)
            t[sds] += _SD_MOVES[np.nan_to_num(values, nan=-np.inf).argmax(axis=0), 0]
            self.t_factor[sds, sds] = np.diag(1 / np.sqrt(2 + degrees**2 * 2 / len(effects)))
            used += degrees.sum()
        if n := hyper.n_noise:
            used = min(used, 0.95 * self.model.data.weights.sum()) * (hyper.sigma is not None)

            def log_density(points: Array) -> Array:
                noise = hyper.noise(points)
                value = self.likelihood.kernel(self.etas, noise) + self.likelihood.normalizer(noise)
                prior = positive_log_density(points.T, hyper.constants[:n].T)[0].sum(axis=1)
                return value + prior + used * points[0]

            t[:n], self.t_factor[:n, :n] = find_mode(log_density, t[:n], n_steps=2)
        sd = np.sqrt((self.t_factor**2).sum(axis=1))
        return float(np.max(np.abs(t - before) / np.maximum(sd, 0.02), initial=0.0))

    def check_separation(self, quadratic: Quadratic) -> None:
        """Under separation each Newton step moves some rows a whole unit and gains nothing."""
        prior, basis = self.model.prior, self.model.data.bases[0]
        flat = flat_positions(prior.outputs[0])
        step = np.zeros(len(self.point.theta))
        step[flat] = quadratic.theta_step[flat]
        if not np.abs(basis.times(step)).max() < 0.5:
            sizes = np.abs(step) * np.sqrt(basis.cross(self.model.data.weights, basis).diagonal())
            names = np.array(prior.coefficient_names)[~(sizes < 0.1 * sizes.max())].tolist()
            raise improper(
                f"the outcome is perfectly separated, or all zeros, along {listing(names)}, so the "
                "likelihood never falls in that direction"
            )
