"""Widen the default priors wherever they would overrule the data.

A default is scaled by the spread of its column, and that can be far too narrow: under a long tail,
between nearly collinear columns, or for a very large effect. So the fit is compared with one under
priors that are as good as flat. While the defaults move anything that the data determine, those
that do the moving are doubled. What the data do not determine, as under separation, moves nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import linalg, sparse

from skbayes.model.description import Model, ModelPrior
from skbayes.model.group_scaling import DEFAULT_SD
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.modes import can_do_without_shrinkage, explore
from skbayes.samplers.pilot import run_pilot
from skbayes.samplers.starts import Start
from skbayes.samplers.survey import Mode, Survey
from skbayes.support.types import Array

FLAT = 1e5  # A default prior that is this many times wider is as good as flat.
MAX_SHIFT = 0.2  # In standard errors.
_DETERMINED = 3.0  # An estimate counts as determined from this many standard errors.
_MAX_LOSS = 4.0  # The log evidence that widening may give up; more would be fitting noise.
_MAX_DOUBLINGS = 200


def survey_with_weak_defaults(model: Model, n_jobs: int | None) -> Survey:
    """Explore the model, and again whenever that shows a default prior to be too narrow."""
    if model.prior.shrinkage is not None:
        if can_do_without_shrinkage(model):  # Its coefficients then have flat priors.
            plain = Model(replace(model.prior, shrinkage=None), model.data)
            wider = _wider_coefficients(explore(plain)) or plain.prior
            model = Model(model.prior.widened(wider.widenings), model.data)
        return explore(model, n_jobs)
    survey = explore(model, n_jobs)
    for step in (_wider_sds, _wider_coefficients, _wider_sds, _wider_sds, _wider_sds):
        if (prior := step(survey)) is not None:
            survey = explore(Model(prior, model.data), n_jobs)
    return survey


def as_good_as_flat(prior: ModelPrior) -> ModelPrior:
    """The same model, with its default priors for coefficients made vast."""
    return prior.widened(dict.fromkeys(compress(prior.coefficient_names, prior.pools >= 0), FLAT))


def widen(prior: ModelPrior, theta: Array, factor: Array) -> ModelPrior | None:
    """Return wider priors if they are needed, given the mean and a covariance root under flat ones."""
    is_default = prior.pools >= 0
    pools = np.unique(prior.pools[is_default], return_inverse=True)[1]
    loc, inverse_scale = prior.coefficient_constants[:2, is_default]
    # The user's prior_scale applies on top of what is found here.
    multipliers = np.concatenate([np.full(len(o), o.multiplier) for o in prior.outputs])
    inverse_scale = inverse_scale * np.where(prior.is_intercept, 1.0, multipliers)[is_default]
    estimate = (theta[is_default] - loc) * inverse_scale
    root = factor[is_default] * inverse_scale[:, None]
    # What may be determined: each coefficient as it is reported, and each principal direction.
    left, sizes, right = np.linalg.svd(root, full_matrices=False)
    reported = prior.to_user(factor)
    errors = np.sqrt((reported**2).sum(axis=1))
    by_name = np.abs(prior.to_user(theta[:, None])[:, 0]) > _DETERMINED * errors
    by_direction = np.abs(estimate @ left) > _DETERMINED * sizes
    determined = np.vstack([reported[by_name] / errors[by_name, None], right[by_direction]])
    exposure, covariance = determined @ root.T, root @ root.T
    factors = accepted = np.ones(pools.max() + 1)
    best, members = -np.inf, sparse.eye_array(len(factors), format="csr")[pools]
    for _ in range(_MAX_DOUBLINGS if len(determined) else 0):
        variances = factors[pools] ** 2 + 1e-14 * len(pools) * covariance.diagonal()
        lower = np.linalg.cholesky(covariance + np.diag(variances))
        force = linalg.cho_solve((lower, True), estimate)
        evidence = -np.log(lower.diagonal()).sum() - estimate @ force / 2
        if evidence > best - _MAX_LOSS:
            accepted, best = factors, max(best, evidence)
        shifts = exposure @ force
        if (worst := np.abs(shifts).max()) <= MAX_SHIFT or evidence < best - 20 * _MAX_LOSS:
            break
        moved = np.abs(shifts) > max(MAX_SHIFT, 0.6 * worst)
        blame = exposure[moved] * force / shifts[moved, None] @ members
        is_blamed = (blame > 0.6 * blame.max(axis=1, keepdims=True)).any(axis=0)
        factors = factors * np.where(is_blamed, 2.0, 1.0)
    pairs = zip(compress(prior.coefficient_names, is_default), accepted[pools])
    found = {name: factor for name, factor in pairs if factor > 1}
    # A slope that needed a wider prior may vary between groups by more, too.
    slopes = found.keys() - set(compress(prior.coefficient_names, prior.is_intercept))
    found |= {name: found[effect] for _, name, effect in _default_sds(prior) if effect in slopes}
    return prior.widened(found) if found else None


def _wider_coefficients(survey: Survey) -> ModelPrior | None:
    model, prior = survey.model, survey.model.prior
    width, is_default = len(prior.pools), prior.pools >= 0
    n_spare = model.data.weights @ model.data.trials - width / prior.n_means
    if not is_default.any() or n_spare < (1 if prior.family.discrete else 3):
        return None
    loc, inverse_scale = prior.coefficient_constants[:2]
    inverse_scale = inverse_scale * is_default

    def feels_prior(mode: Mode) -> bool:
        shift = mode.factor.T @ ((mode.point.theta - loc) * inverse_scale**2)
        share = (mode.sds[:width] * inverse_scale) ** 2
        return bool(shift @ shift > (MAX_SHIFT / 2) ** 2 or share.max() > 0.02)

    hides_a_start = any(np.abs((theta - loc) * inverse_scale).max() > 1 for theta in survey.tried)
    if not (hides_a_start or any(map(feels_prior, survey.found))):
        return None
    flat, mode = prior, survey.found[0]
    for _ in range(2):
        flat = as_good_as_flat(flat)
        if hides_a_start or len(survey.found) > 1 or survey.marginal is not None:
            # A slope within groups may leave them far apart.
            sds = {name: 100.0 for _, name, _ in _default_sds(prior) if prior.family.has_sigma}
            mode = explore(Model(flat.widened(sds), model.data)).found[0]
        else:
            mode = Mode.of(run_pilot(Model(flat, model.data), Start(mode.point), tolerance=0.01))
        if not np.abs((mode.point.theta - loc) * inverse_scale).max() > FLAT / 100:
            break  # Otherwise even that prior was not as good as flat.
    if not (np.isfinite(mode.point.theta).all() and np.isfinite(mode.factor).all()):
        return None
    return widen(prior, mode.point.theta, mode.factor)


def _wider_sds(survey: Survey) -> ModelPrior | None:
    """Move the mean of a group sd's default prior up to its estimate, if it holds that down by an sd."""
    prior = survey.model.prior
    found: dict[str, float] = {}
    for position, name, _ in _default_sds(prior):
        for mode in survey.found:
            ratio = np.exp(mode.point.t[position] - prior.positives[position][1].typical_log())
            is_held = ratio > 2 and ratio * mode.sds[len(mode.point.theta) + position] > 1
            if is_held and mode.log_mass + 1.5 * ratio > survey.found[0].log_mass - _MAX_LOSS:
                found[name] = max(found.get(name, 1.0), 2 ** np.round(np.log2(ratio)))
    return prior.widened(found) if found else None


def _default_sds(prior: ModelPrior) -> Iterator[tuple[int, str, str]]:
    """Yield each such group sd's position among the hyperparameters, its name and its effect."""
    for group, span in zip(prior.groups, Hyperparameters(prior).sds if prior.groups else ()):
        for k, given in enumerate(group.sd_given):
            if given is DEFAULT_SD:
                yield span.start + k, group.sd_names[k], group.effects[k]
