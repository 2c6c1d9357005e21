"""Widen the default priors wherever they would overrule the data.

A default is scaled by the spread of its column, and that can be far too narrow: under a long tail,
between nearly collinear columns, or for a very large effect. So the fit is compared with one under
priors that are as good as flat. While the defaults move anything that the data determine, those
that do the moving are doubled. What the data do not determine, as under separation, moves nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import compress

import numpy as np
from scipy import linalg, sparse

from skbayes.model.data import Model
from skbayes.model.scaling.groups import DEFAULT_SD
from skbayes.model.specification import Specification
from skbayes.samplers.laplace.approximation import approximate
from skbayes.samplers.modes.search import explore, loosened
from skbayes.samplers.modes.starts import Start
from skbayes.samplers.modes.survey import MARGIN, Mode, Survey
from skbayes.support.types import Array

FLAT = 1e5  # A default prior that is this many times wider is as good as flat.
MAX_SHIFT = 0.2  # In standard errors.
MAX_DISTANCE = 2.0  # In prior sds. Further out, a larger sigma could take the estimate's place.
_DETERMINED = 3.3  # An estimate counts as determined from this many standard errors.
_MAX_LOSS = 3.0  # The log evidence that widening may give up; more would be fitting noise.
_MAX_DOUBLINGS, _AMPLE_ROWS = 200, 30


def survey_with_weak_defaults(model: Model, n_jobs: int | None) -> Survey:
    """Explore the model, and again whenever that shows a default prior to be too narrow."""
    survey = explore(model, n_jobs)
    for step in (_wider_sds, _wider_coefficients, _wider_sds, _wider_sds, _wider_sds):
        # Under wider priors the fit may be perfect, and then has no mode.
        with suppress(np.linalg.LinAlgError):
            if (spec := step(survey)) is not None:
                survey = explore(Model(spec, model.data), n_jobs, survey)
    return survey


def as_good_as_flat(spec: Specification) -> Specification:
    """The same model, with its default priors for coefficients made vast."""
    return loosened(spec, dict.fromkeys(compress(spec.coefficient_names, spec.pools >= 0), FLAT))


def has_rows_to_spare(n_rows: float, width: float) -> bool:
    """Whether a fit with flat priors is worth comparing with. With fewer rows it would be noise."""
    return n_rows - width >= max(min(width, _AMPLE_ROWS), width / 2, 1)


def widen(
    spec: Specification, fits: list[tuple[Array, Array]], has_rivals: bool = False
) -> Specification | None:
    """Return wider priors if they are needed, given means and covariance roots under flat ones.

    If a mode `has_rivals`, the priors must not choose between them either.
    """
    factors = np.max([_factors(spec, *fit, has_rivals) for fit in fits], axis=0)
    pairs = zip(compress(spec.coefficient_names, spec.pools >= 0), factors)
    found = {name: factor for name, factor in pairs if factor > 1}
    # A slope that needed a wider prior may vary between groups by more, too.
    slopes = found.keys() - set(compress(spec.coefficient_names, spec.is_intercept))
    found |= {name: found[effect] for _, name, effect, _ in _default_sds(spec) if effect in slopes}
    return spec.widened(found) if found else None


def _factors(spec: Specification, theta: Array, full_root: Array, has_rivals: bool) -> Array:
    """By how much to widen each default prior of a coefficient."""
    is_default = spec.pools >= 0
    pools = np.unique(spec.pools[is_default], return_inverse=True)[1]
    loc, inverse_scale = spec.coefficient_densities[:2, is_default]
    # The user's prior_scale applies on top of what is found here.
    multipliers = np.concatenate([np.full(len(o), o.multiplier) for o in spec.predictors])
    inverse_scale = inverse_scale * np.where(spec.is_intercept, 1.0, multipliers)[is_default]
    estimate = (theta[is_default] - loc) * inverse_scale
    root = full_root[is_default] * inverse_scale[:, None]
    # What may be determined: each coefficient as it is reported, and each principal direction.
    left, sizes, right = np.linalg.svd(root, full_matrices=False)
    reported = np.vstack(spec.to_user(full_root))
    errors = np.sqrt((reported**2).sum(axis=1))
    by_name = np.abs(np.vstack(spec.to_user(theta[:, None]))[:, 0]) > _DETERMINED * errors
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
        is_far = np.abs(force) * factors[pools] > MAX_DISTANCE
        moved = np.abs(shifts) > max(MAX_SHIFT, 0.6 * np.abs(shifts).max())
        blame = exposure[moved] * force / shifts[moved, None] @ members
        is_blamed = (blame > 0.6 * blame.max(axis=1, keepdims=True)).any(axis=0) | (
            is_far @ members > 0
        )
        if not is_blamed.any() or evidence < best - 20 * _MAX_LOSS:
            break
        factors = factors * np.where(is_blamed, 2.0, 1.0)
    if has_rivals:
        is_clear = estimate**2 > _DETERMINED**2 * covariance.diagonal()
        np.maximum.at(
            accepted, pools[is_clear], 2 ** np.ceil(np.log2(2 * np.abs(estimate[is_clear])))
        )
    return accepted[pools]


def _wider_coefficients(survey: Survey) -> Specification | None:
    model, spec = survey.model, survey.model.spec
    width, is_default = len(spec.pools), spec.pools >= 0
    # Where the family fixes the variance, each trial or event counts as a row.
    counts = np.maximum(model.data.trials, model.data.y * spec.family.takes_rates)
    if not is_default.any() or not has_rows_to_spare(
        model.data.weights @ counts, (width - spec.is_learnt.sum()) / spec.n_means
    ):
        return None
    loc, inverse_scale = spec.coefficient_densities[:2]
    inverse_scale = inverse_scale * is_default

    def feels_prior(mode: Mode) -> bool:
        shift = mode.root.T @ ((mode.point.theta - loc) * inverse_scale**2)
        share = (mode.sds[:width] * inverse_scale) ** 2
        return bool(shift @ shift > (MAX_SHIFT / 2) ** 2 or share.max() > 0.02)

    def reach(theta: Array) -> float:
        return float(np.abs((theta - loc) * inverse_scale).max())

    may_hide_a_mode = any(reach(theta) > 1 for theta in survey.tried)
    is_felt = any(
        feels_prior(mode) or reach(mode.point.theta) > MAX_DISTANCE for mode in survey.found
    )
    if not (may_hide_a_mode or is_felt):
        return None
    flat, found = spec, survey.found
    for _ in range(2):
        flat = as_good_as_flat(flat)
        if may_hide_a_mode or len(survey.found) > 1 or survey.marginal is not None:
            # A slope within groups may leave them far apart.
            free = [name for _, name, _, k in _default_sds(spec) if spec.family.is_linear and not k]
            sds = dict.fromkeys(free, 100.0)
            found = explore(Model(flat.widened(sds), model.data), earlier=survey).found
        else:
            found = [Mode.of(approximate(Model(flat, model.data), Start(found[0].point), 0.01))]
        modes = [
            mode
            for mode in found
            if mode.log_mass > found[0].log_mass - MARGIN / 2 or mode is found[0]
        ]
        if not max(reach(mode.point.theta) for mode in modes) > FLAT / 100:
            break  # Otherwise even that prior was not as good as flat.
    fits = [(mode.point.theta, mode.root) for mode in modes]
    if not all(np.isfinite(values).all() for fit in fits for values in fit):
        return None
    return widen(spec, fits, has_rivals=len(found) > 1)


def _wider_sds(survey: Survey) -> Specification | None:
    """Move the mean of a group sd's default prior up to its estimate, where it holds that down."""
    spec = survey.model.spec
    found: dict[str, float] = {}
    for position, name, effect, k in _default_sds(spec):
        for mode in survey.found:
            ratio = np.exp(mode.point.t[position] - spec.positives[name].typical_log())
            is_held = ratio > 2 and ratio * mode.sds[len(mode.point.theta) + position] > 0.5
            if is_held and mode.log_mass + 1.5 * ratio > survey.found[0].log_mass - _MAX_LOSS:
                found[name] = max(found.get(name, 1.0), 2 ** np.round(np.log2(ratio)))
        # The mean of effects that vary so much is no better known, and nor is the intercept.
        own = [pool for each, pool in zip(spec.coefficient_names, spec.pools) if each == effect]
        own += spec.pools[spec.spans[k]][: int(spec.predictors[k].intercept)].tolist()
        follows = np.isin(spec.pools, own) & (spec.pools >= 0)
        for each in compress(spec.coefficient_names, follows) if name in found else ():
            factor = found[name] * spec.widenings.get(name, 1.0) / spec.widenings.get(each, 1.0)
            if factor > found.get(each, 1.0):
                found[each] = factor
    return spec.widened(found) if found else None


def _default_sds(spec: Specification) -> Iterator[tuple[int, str, str, int]]:
    """Yield each such group sd's position in `t`, its name, its effect and its linear predictor."""
    for group, span in zip(spec.groups, spec.hyper.sds):
        for k, given in enumerate(group.sd_given):
            if given is DEFAULT_SD:
                yield span.start + k, group.sd_names[k], group.effects[k], group.predictor
