"""Find the modes of a posterior, and weigh them roughly, so that a sampler can visit all that matter.

A log-concave posterior has one. Others can have several, which chains that start together would
never notice: Student-t errors, heavy-tailed priors, variance components, and any scale that can take
up a conflict between a prior and the data.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from skbayes.model.data import Model
from skbayes.model.densities import location_log_density
from skbayes.model.specification import Specification
from skbayes.samplers.gaussian.marginal import Marginal, collapse
from skbayes.samplers.hamiltonian.conditioning import condition_terms
from skbayes.samplers.laplace.approximation import Laplace, approximate, climb_unless
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.laplace.quadratic import Point
from skbayes.samplers.modes import starts, variances
from skbayes.samplers.modes.starts import Start
from skbayes.samplers.modes.survey import MARGIN, Mode, Survey
from skbayes.support.types import Array

_MAX_STARTS, _NOISE_WIDENING = 150, 10.0


def explore(model: Model, n_jobs: int | None = None, earlier: Survey | None = None) -> Survey:
    """Climb from every start that the model calls for.

    Under a link, the lone mode of an `earlier` survey with other priors spares the first climb's steps.
    """
    if (marginal := collapse(model, n_jobs)) is not None:
        return _explore_marginal(model, marginal)
    spec, start = model.spec, None
    if earlier is not None and len(earlier.found) == 1 and not spec.family.is_linear:
        start = Start(earlier.found[0].point)
    search = _Search(model, start)
    found = search.survey.found
    has_heavy_tails = spec.coefficient_densities[4].any()
    has_scales = bool(spec.positives or spec.modelled)
    if spec.has_own_prior.any() and (has_scales or has_heavy_tails):
        search.climb([*_at_likelihood(model, found[0]), *starts.at_priors(model)])
    search.climb_likelihood()
    expanded: list[int] = []
    while has_heavy_tails and (mode := next((m for m in found if id(m) not in expanded), None)):
        gap = found[0].log_mass - mode.log_mass
        if gap > MARGIN or search.n_starts >= _MAX_STARTS:
            # What has not been found lies beyond this mode, and is unlikely to outweigh it.
            search.survey.is_complete = gap > MARGIN / 3
            break
        expanded.append(id(mode))
        search.climb(starts.across_heavy_tails(model, mode.point, mode.root))
    return search.survey


class _Search:
    """A survey in the making. The first mode is weighed only once there is a second."""

    def __init__(self, model: Model, start: Start | None = None) -> None:
        self.model, self.survey = model, Survey(model, [Mode.of(approximate(model, start))])
        self.n_starts = 1

    @functools.cached_property
    def least(self) -> Array:
        """Group sds that are too small beside the noise to matter, and which a climb nears slowly."""
        found = starts.with_sds(self.model, self.survey.found[0].point, 0.15)
        return np.where(found.t == self.survey.found[0].point.t, -np.inf, found.t)

    def is_known(self, point: Point) -> bool:
        self.survey.tried.append(point.theta)
        return any(mode.contains(point, self.least) for mode in self.survey.found)

    def climb_likelihood(self) -> None:
        """Try the starts that the family, its other formulas and the group terms call for."""
        model, spec, found = self.model, self.model.spec, self.survey.found
        if spec.family.heavy_tailed and spec.family.is_linear:
            self.climb(starts.without_outliers(model, found[0].point))
        for k, parameter in enumerate(spec.modelled, spec.n_means):
            if not parameter.is_odds:
                self.climb(starts.with_tilted_noise(model, found[0].point, k))
        if groups := starts.mean_groups(spec):
            self.climb(starts.pooled_and_unpooled(model, found[0].point, groups))
            for k in groups if len(found) > 1 and len(groups) > 1 else ():
                self.climb(starts.pooled_and_unpooled(model, found[0].point, [k]))

    def climb(self, candidates: Iterable[Start]) -> None:
        found = self.survey.found
        for start in candidates:
            self.n_starts += 1
            try:
                laplace = climb_unless(self.model, start, self.is_known)
            except np.linalg.LinAlgError:  # The start is so far out that the density overflows.
                continue
            if laplace is None or self.is_known(laplace.point):
                continue
            mode = Mode.of(laplace)
            if any(mode.contains(other.point, self.least) for other in found):
                continue  # The climb stopped short, on a gentle slope towards a known mode.
            if len(found) == 1 and found[0].laplace is not None:
                found[0].log_mass = _log_mass(self.model, found[0].laplace)
            if (log_mass := _log_mass(self.model, laplace)) > -1e300:
                found.append(replace(mode, log_mass=log_mass))
                found.sort(key=lambda mode: -mode.log_mass)


def loosened(spec: Specification, factors: dict[str, float]) -> Specification:
    """Widen priors to let the likelihood speak, but the noise's by only so much.

    Those are on a log scale, and far out the likelihood may be level, or have no bound.
    """
    names = {name for term in spec.predictors[spec.n_means :] for name in term.names}
    limited = {name: min(factors[name], _NOISE_WIDENING) for name in names & factors.keys()}
    return spec.widened(factors | limited)


def _at_likelihood(model: Model, mode: Mode) -> list[Start]:
    """At each mode that there is when the user's priors for coefficients are as good as flat."""
    spec, data = model.spec, model.data
    squares = np.concatenate([basis.cross(data.weights, basis).diagonal() for basis in data.bases])
    spread = np.abs(data.y).max() + 1.0 if spec.family.is_linear else 1.0
    loc, inverse_scale = spec.coefficient_densities[:2]
    scales = np.abs(loc) + 1e4 * spread * np.sqrt(
        data.weights.sum() / np.where(squares, squares, 1)
    )
    names, own = spec.coefficient_names, np.flatnonzero(spec.has_own_prior)
    factors = {names[j]: max(scales[j] * inverse_scale[j], 1.0) for j in own}
    try:
        search = _Search(Model(loosened(spec, factors), data), Start(mode.point))
    except np.linalg.LinAlgError:  # Without the priors the fit is perfect, and has no mode.
        return []
    search.climb_likelihood()
    return [Start(each.point) for each in search.survey.found]


def _log_mass(model: Model, laplace: Laplace) -> float:
    spec, point, quadratic = model.spec, laplace.point, laplace.quadratic
    likelihood, hyper = Likelihood(model), spec.hyper
    etas, t = likelihood.at(point.theta, point.effects), point.t[:, None]
    total = np.sum(likelihood.kernel(etas, t) + likelihood.normalizer(t))
    densities = spec.densities_given(point.t)
    total += location_log_density(point.theta, densities)[0].sum()
    total += np.log(densities[1, spec.is_learnt]).sum()
    total += hyper.log_prior(point.t) + quadratic.decrement / 2
    total += sum(np.linalg.slogdet(root)[1] for root in (quadratic.root, laplace.t_root))
    sequence = sorted(range(len(spec.groups)), key=lambda k: spec.groups[k].n_levels)
    for k, term in zip(sequence, condition_terms(point, quadratic, sequence)):
        effects, precision = point.effects[k], quadratic.precisions[k]
        total -= np.vdot(effects @ precision, effects) / 2
        total += len(effects) * np.linalg.slogdet(precision)[1] / 2
        total -= np.linalg.slogdet(term.information + precision)[1].sum() / 2
    return float(total) if np.isfinite(total) else -1e300


def _explore_marginal(model: Model, marginal: Marginal) -> Survey:
    survey, usual = Survey(model, marginal=marginal), starts.starting_point(model)
    for t, t_root, log_mass in variances.find_all(marginal):
        theta, root = marginal.coefficients(t)
        survey.found.append(Mode(replace(usual, theta=theta, t=t), root, t_root, log_mass))
    # The fit within groups alone, with sigma so small that no prior has a say in it.
    t = starts.with_sds(model, survey.found[0].point, 100.0).t
    t[0] -= 4.0
    if np.isfinite(marginal.log_likelihood(t[:, None])[0]):
        survey.tried.append(marginal.coefficients(t)[0])
    return survey
