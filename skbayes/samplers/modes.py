"""Find the modes of a posterior, and weigh them roughly, so that a sampler can visit all that matter.

A log-concave posterior has one. Others can have several, which chains that start together would
never notice: Student-t errors, heavy-tailed priors, variance components, and any scale that can take
up a conflict between a prior and the data.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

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

_MAX_STARTS, _MAX_WIDTH = 150, 300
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

    def joint(self) -> tuple[Array, Array]:
        """The coefficients and then the hyperparameters, and a root of their covariance."""
        return np.append(self.point.theta, self.point.t), linalg.block_diag(
            self.factor, self.t_factor
        )

    def contains(self, point: Point, least: Array) -> bool:
        """Whether `point` lies in the bulk of this mode.

        A scale's sd counts as at least 20%, and hyperparameters below `least` are all alike.
        """
        t_gaps = np.maximum(point.t, least) - np.maximum(self.point.t, least)
        gaps = np.append(point.theta - self.point.theta, t_gaps)
        floor = np.repeat([0.0, 0.2], [len(point.theta), len(point.t)])
        if not (np.abs(gaps) < 2 * np.maximum(self.sds, floor)).all():
            return False
        whitened = np.linalg.solve(self.factor, point.theta - self.point.theta)
        return bool(whitened @ whitened < 4 + 2 * len(whitened))


@dataclass
class Survey:
    """What is known about a model before sampling it.

    Attributes
    ----------
    found : list of Mode
        Every local maximum that was found, the heaviest first. There may be none for a horseshoe.
        Priors that only PyMC knows are taken for flat.
    tried : list of ndarray
        The coefficients at the other points that the search passed.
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

    @functools.cached_property
    def modes(self) -> list[Mode]:
        """The modes that may matter. Their masses are the rougher, the more effects are integrated out."""
        if not self.found:
            return [mode_of(run_pilot(self.model))]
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
    if model.prior.shrinkage is not None:
        return _explore_horseshoe(model)
    prior, search = model.prior, _Search(model)
    found = search.survey.found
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
    while has_heavy_tails and (mode := next((m for m in found if id(m) not in expanded), None)):
        gap = found[0].log_mass - mode.log_mass
        if gap > _MARGIN or search.n_starts >= _MAX_STARTS:
            # What has not been found lies beyond this mode, and is unlikely to outweigh it.
            search.survey.is_complete = gap > _MARGIN / 3
            break
        expanded.append(id(mode))
        search.climb(starts.across_heavy_tails(model, mode.point, mode.factor))
    return search.survey


def mode_of(pilot: Pilot) -> Mode:
    """Describe where a pilot fit ended."""
    point = replace(pilot.point, theta=pilot.point.theta + pilot.quadratic.theta_step)
    return Mode(point, pilot.quadratic.factor, pilot.t_factor, pilot=pilot)


class _Search:
    """A survey in the making. The first mode is weighed only once there is a second."""

    def __init__(self, model: Model) -> None:
        self.model, self.survey = model, Survey(model, [mode_of(run_pilot(model))])
        self.n_starts = 1

    @functools.cached_property
    def least(self) -> Array:
        """Group sds that are too small beside the noise to matter, and which a pilot nears slowly."""
        found = starts.with_sds(self.model, self.survey.found[0].point, 0.15)
        return np.where(found.t == self.survey.found[0].point.t, -np.inf, found.t)

    def is_known(self, point: Point) -> bool:
        self.survey.tried.append(point.theta)
        return any(mode.contains(point, self.least) for mode in self.survey.found)

    def climb(self, candidates: Iterable[Start]) -> None:
        found = self.survey.found
        for start in candidates:
            self.n_starts += 1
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


def _vast_scales(model: Model) -> Array:
    """For each coefficient, a prior sd that is as good as flat."""
    prior, data = model.prior, model.data
    squares = np.concatenate([basis.cross(data.weights, basis).diagonal() for basis in data.bases])
    spread = np.abs(data.y).max() + 1.0 if prior.family.has_sigma else 1.0
    return 1e3 * spread * np.sqrt(data.weights.sum() / np.where(squares, squares, 1))


def _at_likelihood(model: Model, mode: Mode) -> Start:
    """Where the fit ends when the user's priors for coefficients are as good as flat."""
    prior, data = model.prior, model.data
    loc, inverse_scale = prior.coefficient_constants[:2]
    scales = np.abs(loc) + _vast_scales(model)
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


def _explore_horseshoe(model: Model) -> Survey:
    """Where the data want a coefficient beyond the slab, the slab may be small or large.

    The two are not weighed here: the sampler jumps between them.
    """
    prior, usual = model.prior, starts.starting_point(model)
    assert prior.shrinkage is not None and usual.shrunk_sds is not None
    if (
        2 * len(usual.theta) > model.data.weights @ model.data.trials
        or len(usual.theta) > _MAX_WIDTH
    ):
        return Survey(model)
    shrunk, units = prior.shrinkage.positions, prior.shrinkage.units
    point = replace(usual, shrunk_sds=_vast_scales(model)[shrunk])
    free = mode_of(run_pilot(model, Start(point)))
    estimates, scales = np.abs(free.point.theta[shrunk]), Hyperparameters(prior).shrinkage
    largest = np.log(
        np.max(estimates / units, where=estimates > 3 * free.sds[shrunk], initial=1e-300)
    )
    if not largest > usual.t[scales][1]:
        return Survey(model)
    point = replace(free.point, t=free.point.t.copy(), shrunk_sds=units * np.exp(largest))
    point.t[scales] = largest
    return Survey(model, [mode_of(run_pilot(model)), mode_of(run_pilot(model, Start(point)))])


def _explore_marginal(model: Model, marginal: Marginal) -> Survey:
    survey, usual = Survey(model, marginal=marginal), starts.starting_point(model)
    for t, t_factor, log_mass in variance_modes.find_all(marginal):
        theta, factor = marginal.coefficients(t)
        survey.found.append(Mode(replace(usual, theta=theta, t=t), factor, t_factor, log_mass))
    # The fit within groups alone, with sigma so small that no prior has a say in it.
    t = starts.with_sds(model, survey.found[0].point, 1e3).t
    t[0] -= 4.0
    survey.tried.append(marginal.coefficients(t)[0])
    return survey
