"""Find the modes of a posterior, and weigh them roughly, so that a sampler can visit all that matter.

A log-concave posterior has one. Others can have several, which chains that start together would
never notice: Student-t errors, heavy-tailed priors, variance components, and any scale that can take
up a conflict between a prior and the data.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from skbayes.model.densities import location_log_density
from skbayes.model.description import Model
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers import starts, variance_modes
from skbayes.samplers.hamiltonian.conditioning import condition_terms
from skbayes.samplers.likelihood import Likelihood
from skbayes.samplers.marginal import Marginal, collapse
from skbayes.samplers.pilot import Pilot, climb_unless, run_pilot
from skbayes.samplers.quadratic import Point
from skbayes.samplers.starts import Start
from skbayes.support.types import Array

_MAX_STARTS = 60
_MARGIN = 10.0  # How far a rough log mass may be below the best, for its mode still to be sampled.


@dataclass
class Mode:
    """A local maximum, with roots of the covariance of the coefficients and of the hyperparameters.

    `log_mass` is its Laplace approximation, up to a constant. It has a `pilot` unless it is a mode
    of a `Marginal`.
    """

    point: Point
    factor: Array
    t_factor: Array
    log_mass: float = 0.0
    pilot: Pilot | None = None

    @functools.cached_property
    def sds(self) -> Array:
        """The sds of the coefficients, and then of the hyperparameters."""
        return np.sqrt(np.concatenate([(f**2).sum(axis=1) for f in (self.factor, self.t_factor)]))

    def distances(self, theta: Array, t: Array) -> Array:
        """How many sds away each parameter lies. A scale's sd counts as at least 20%."""
        floor = np.repeat([0.0, 0.2], [len(theta), len(t)])
        gaps = np.concatenate([theta.T - self.point.theta, t.T - self.point.t], axis=-1)
        return gaps / np.maximum(self.sds, floor)

    def contains(self, point: Point) -> bool:
        """Whether `point` lies in the bulk of this mode."""
        if not (np.abs(self.distances(point.theta, point.t)) < 2).all():
            return False
        whitened = np.linalg.solve(self.factor, point.theta - self.point.theta)
        return bool(whitened @ whitened < 4 + 2 * len(whitened))


@dataclass
class Survey:
    """What is known about a model before sampling it.

    Attributes
    ----------
    found : list of Mode
        Every local maximum that was found, the heaviest first.
    tried : list of ndarray
        The coefficients at each start.
    marginal : Marginal or None
        The density of the hyperparameters alone, where that is cheap.
    is_complete : bool
        False if the search ran out of starts while it was still finding modes that matter.
    """

    model: Model
    found: list[Mode] = field(default_factory=list)
    tried: list[Array] = field(default_factory=list)
    marginal: Marginal | None = None
    is_complete: bool = True

    @property
    def modes(self) -> list[Mode]:
        """The modes that may matter. Their masses are the rougher, the more effects are integrated out."""
        n_effects = sum(values.size for values in self.found[0].point.effects)
        margin = _MARGIN + (self.marginal is None) * 2 * np.sqrt(n_effects)
        return [mode for mode in self.found if mode.log_mass >= self.found[0].log_mass - margin]

    def pilot(self, mode: Mode) -> Pilot:
        """The Gaussian approximation of all the coefficients and effects at a mode."""
        return mode.pilot or run_pilot(self.model, Start(mode.point))


def explore(model: Model, n_jobs: int | None = None) -> Survey:
    """Climb from every start that the model calls for."""
    if (marginal := collapse(model, n_jobs)) is not None:
        return _explore_marginal(model, marginal)
    prior, search = model.prior, _Search(model)
    found = search.survey.found
    if prior.shrinkage is not None:
        return search.survey
    has_heavy_tails = prior.coefficient_constants[4].any()
    has_scales = bool(prior.positives) or prior.models_sigma
    if prior.has_own_prior.any() and (has_scales or has_heavy_tails):
        search.climb([_at_likelihood(model, found[0]), *starts.at_priors(model)])
    if prior.family.heavy_tailed:
        search.climb(starts.without_outliers(model, found[0].point))
    if prior.models_sigma:
        search.climb(starts.with_tilted_sigma(model, found[0].point))
    if groups := list(range(len(prior.groups))):
        search.climb(starts.pooled_and_unpooled(model, found[0].point, groups))
        for k in groups if len(found) > 1 and len(groups) > 1 else ():
            search.climb(starts.pooled_and_unpooled(model, found[0].point, [k]))
    expanded: list[int] = []
    while has_heavy_tails and (todo := [m for m in search.survey.modes if id(m) not in expanded]):
        expanded.append(id(todo[0]))
        search.climb(starts.across_heavy_tails(model, todo[0].point, todo[0].factor))
        if len(search.survey.tried) >= _MAX_STARTS:
            # What is left lies beyond the modes that were not expanded, and has less mass than they.
            rest = [m.log_mass for m in found if id(m) not in expanded]
            search.survey.is_complete = max(rest, default=-np.inf) < found[0].log_mass - 4
            break
    return search.survey


def mode_of(pilot: Pilot) -> Mode:
    """Describe where a pilot fit ended."""
    point = replace(pilot.point, theta=pilot.point.theta + pilot.quadratic.theta_step)
    return Mode(point, pilot.quadratic.factor, pilot.t_factor, pilot=pilot)


class _Search:
    """A survey in the making. The first mode is weighed only once there is a second."""

    def __init__(self, model: Model) -> None:
        self.model, self.survey = model, Survey(model, [mode_of(run_pilot(model))])

    def is_known(self, point: Point) -> bool:
        return any(mode.contains(point) for mode in self.survey.found)

    def climb(self, candidates: Iterable[Start]) -> None:
        found = self.survey.found
        for start in candidates:
            self.survey.tried.append(start.point.theta)
            try:
                pilot = climb_unless(self.model, start, self.is_known)
            except np.linalg.LinAlgError:  # The start is so far out that the density overflows.
                continue
            if pilot is None or self.is_known(pilot.point):
                continue
            if len(found) == 1 and found[0].pilot is not None:
                found[0].log_mass = _log_mass(self.model, found[0].pilot)
            if (log_mass := _log_mass(self.model, pilot)) > -1e300:
                found.append(replace(mode_of(pilot), log_mass=log_mass))
                found.sort(key=lambda mode: -mode.log_mass)


def _at_likelihood(model: Model, mode: Mode) -> Start:
    """Where the fit ends when the user's priors for coefficients are as good as flat."""
    prior, data = model.prior, model.data
    squares = np.concatenate([basis.cross(data.weights, basis).diagonal() for basis in data.bases])
    spread = np.abs(data.y).max() + 1.0 if prior.family.has_sigma else 1.0
    loc, inverse_scale = prior.coefficient_constants[:2]
    scales = np.abs(loc) + 100 * spread * np.sqrt(
        data.weights.sum() / np.where(squares, squares, 1)
    )
    names, own = prior.coefficient_names, np.flatnonzero(prior.has_own_prior)
    factors = {names[j]: max(scales[j] * inverse_scale[j], 1.0) for j in own}
    return Start(run_pilot(Model(prior.widened(factors), data), Start(mode.point)).point)


def _log_mass(model: Model, pilot: Pilot) -> float:
    prior, point, quadratic = model.prior, pilot.point, pilot.quadratic
    likelihood, hyper = Likelihood(model), Hyperparameters(prior)
    noise = hyper.noise(point.t[:, None])
    etas = likelihood.linear_predictors(point.theta[:, None], [b[..., None] for b in point.effects])
    total = np.sum(likelihood.kernel(etas, noise) + likelihood.normalizer(noise))
    total += location_log_density(point.theta, prior.coefficient_constants)[0].sum()
    total += hyper.log_prior(point.t) + quadratic.decrement / 2
    total += sum(np.linalg.slogdet(factor)[1] for factor in (quadratic.factor, pilot.t_factor))
    sequence = sorted(range(len(prior.groups)), key=lambda k: prior.groups[k].n_levels)
    for k, term in zip(sequence, condition_terms(point, quadratic, sequence)):
        effects, precision = point.effects[k], quadratic.precisions[k]
        total -= np.vdot(effects @ precision, effects) / 2
        total += len(effects) * np.linalg.slogdet(precision)[1] / 2
        total -= np.linalg.slogdet(term.information + precision)[1].sum() / 2
    return float(total) if np.isfinite(total) else -1e300


def _explore_marginal(model: Model, marginal: Marginal) -> Survey:
    survey, usual = Survey(model, marginal=marginal), starts.starting_point(model)
    for t, t_factor, log_mass in variance_modes.find_all(marginal):
        theta, factor = marginal.coefficients(t)
        survey.found.append(Mode(replace(usual, theta=theta, t=t), factor, t_factor, log_mass))
    return survey
