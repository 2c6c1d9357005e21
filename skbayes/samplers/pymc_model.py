"""The description of a model as a `pymc.Model`, written with PyMC's own distributions."""

from collections import defaultdict
from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from scipy import sparse

from skbayes import priors
from skbayes.model.basis import Basis
from skbayes.model.densities import PositivePrior, describe
from skbayes.model.description import GroupPrior, Model, Shrinkage
from skbayes.model.family import Parameters
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.model.names import storable_name
from skbayes.samplers.quadratic import Point
from skbayes.samplers.starts import starting_point


def build_pymc_model(model: Model, named: bool, centred: dict[int, float] | None = None) -> Any:
    """Build the model, with each free variable standardised by its prior's scale.

    The variables whose names end in two underscores are the sampler's: ``theta__`` holds the basis
    coefficients. With `named`, each parameter also appears in the user's units under its own name.
    Effects are non-centred, apart from the groupings in `centred`, which gives their rough sds.
    """
    prior, data = model.prior, model.data
    with pm.Model() as built:
        theta = pm.Deterministic("theta__", _coefficients(model))
        etas = [
            _times(basis, theta[span]) + offset
            for basis, span, offset in zip(data.bases, prior.spans, data.offsets)
        ]
        found = {}
        if prior.sigma is not None:
            found["sigma"] = _positive("sigma", prior.sigma)
        if prior.aux is not None:
            found["aux"] = _positive(str(prior.family.aux_name), prior.aux)
        if prior.models_sigma:
            found["sigma"] = pt.exp(etas[-1])
        for k, group in enumerate(prior.groups):
            effects = _group_effects(k, group, named, (centred or {}).get(k))
            etas[group.output] += (data.slopes[k] * effects[data.codes[k]]).sum(axis=1)
        eta = pt.stack(etas) if prior.n_means > 1 else etas[0]
        _observe(model, Parameters(eta, trials=data.trials, **found))
        if named:
            values = pt.dot(prior.to_user(np.eye(len(prior.coefficient_names))), theta)
            for j, name in enumerate(prior.coefficient_names):
                pm.Deterministic(storable_name(name, built.named_vars), values[j])
    return built


def initial_values(model: Model, point: Point, centred: dict[int, float]) -> dict[str, Any]:
    """The free variables of `build_pymc_model` at `point`, but for any outside their support."""
    prior, hyper, found = model.prior, Hyperparameters(model.prior), {}
    loc, inverse_scale = prior.coefficient_constants[:2]
    for name, members in _by_kind(prior.coefficient_priors).items():
        own, theta = prior.coefficient_priors[members[0]], point.theta[members]
        if isinstance(own, priors.Horseshoe):
            found["shrunk_coefficients__"] = theta / point.shrunk_sds
        elif isinstance(own, priors.Flat):
            start, unit = _flat_frame(model)
            found[name] = (theta - start[members]) / unit[members]
        elif not priors.is_pymc_prior(own):
            found[name] = (theta - loc[members]) * inverse_scale[members]
        elif np.isfinite(pm.logp(own, theta).eval()).all():
            found[name] = theta
    names = [name for name, _ in prior.positives]
    for k, (span, factor) in enumerate(zip(hyper.sds, hyper.factors(point.t))):
        names[span] = [f"sd_{k}_{i}__" for i in range(len(factor))]
        root = np.array([[centred[k]]]) if k in centred else factor
        found[f"effects_{k}_standard__"] = np.linalg.solve(root, point.effects[k].T).T
        for (i, j, _), angle in zip(prior.groups[k].pairs, point.t[hyper.angles[k]]):
            found[f"partial_correlation_{k}_{i}_{j}__"] = (1 + np.tanh(angle)) / 2
    for name, (_, positive), t in zip(names, prior.positives, point.t):
        if not priors.is_pymc_prior(positive.prior):
            found[f"{name}_standard__"] = np.exp(positive.power * t - positive.constants()[1])
    return found


def _times(basis: Basis, theta: Any) -> Any:
    if basis.transform is None:
        return pt.dot(basis.columns, theta) if basis.width else pt.zeros(len(basis.columns))
    product = theta[:, None]
    for matrix in (basis.transform, basis.columns):
        product = pytensor.sparse.structured_dot(
            pytensor.sparse.as_sparse(sparse.csr_matrix(matrix)), product
        )
    return product[:, 0]


def _observe(model: Model, p: Parameters) -> None:
    data, family = model.data, model.prior.family
    if family.discrete and (data.y % 1).any():  # Rates, which PyMC would round to counts.
        terms = family.kernel(data.y, p.trials, p.eta, p.aux) + family.constant(data.y, p.trials)
        pm.Potential("y__", (data.weights * terms).sum())
        return
    distribution, arguments = family.pymc(pm, p)
    y = data.y.astype(np.int64) if family.discrete else data.y
    if (data.weights == 1).all():
        distribution("y", **arguments, observed=y)
    else:
        pm.Potential("y__", (data.weights * pm.logp(distribution.dist(**arguments), y)).sum())


def _custom(name: str, prior: Any, size: int | None) -> Any:
    """Register a fresh copy of the user's own distribution."""
    copy = change_dist_size(prior, () if size is None else (size,))
    return pm.modelcontext(None).register_rv(copy, name)


def _by_kind(scaled: list[Any]) -> dict[str, list[int]]:
    """The name of the variable for each kind of prior, and its coefficients."""
    kinds = defaultdict(list)
    for j, prior in enumerate(scaled):
        kinds[id(prior) if priors.is_pymc_prior(prior) else type(prior)].append(j)
    return {f"coefficients_{k}__": members for k, members in enumerate(kinds.values())}


def _coefficients(model: Model) -> Any:
    """Draw the coefficients as one vector for each kind of prior."""
    scaled = model.prior.coefficient_priors
    loc, inverse_scale = model.prior.coefficient_constants[:2]
    theta = pt.zeros(len(scaled))
    for name, members in _by_kind(scaled).items():
        prior, size = scaled[members[0]], len(members)
        if priors.is_pymc_prior(prior):
            values = _custom(name, prior, size)
        elif isinstance(prior, priors.Horseshoe):
            assert model.prior.shrinkage is not None
            values = _horseshoe(model.prior.shrinkage)
        elif isinstance(prior, priors.Flat):
            start, unit = _flat_frame(model)
            values = start[members] + unit[members] * pm.Flat(name, size=size)
        else:
            df = [getattr(scaled[j], "df", 1.0) for j in members]
            if isinstance(prior, priors.StudentT | priors.Cauchy):
                standard = pm.StudentT(name, nu=df, mu=0, sigma=1, size=size)
            else:
                standard = getattr(pm, type(prior).__name__)(name, 0, 1, size=size)
            values = loc[members] + standard / inverse_scale[members]
        theta = pt.set_subtensor(theta[members], values)
    return theta


def _flat_frame(model: Model) -> tuple[Any, Any]:
    """An origin and a unit for coefficients whose prior gives neither."""
    data = model.data
    spread = data.y.std() or 1.0 if model.prior.family.has_sigma else 1.0
    squares = [basis.cross(data.weights, basis).diagonal() for basis in data.bases]
    unit = np.sqrt(data.weights.sum() / np.maximum(np.concatenate(squares), 1e-300))
    unit[model.prior.spans[0]] *= spread
    return starting_point(model).theta, unit


def _horseshoe(shrinkage: Shrinkage) -> Any:
    size = len(shrinkage.positions)
    tau, slab = (_positive(*pair) for pair in zip(Shrinkage.NAMES, (shrinkage.tau, shrinkage.slab)))
    spread = tau * _positive("local_shrinkage__", shrinkage.local, size)
    scale = shrinkage.units * spread * slab / pt.sqrt(spread**2 + slab**2)
    return scale * pm.Normal("shrunk_coefficients__", size=size)


def _positive(name: str, positive: PositivePrior, size: int | None = None) -> Any:
    raw, scale = f"{name}_standard__", np.exp(positive.constants()[1])
    match positive.prior:
        case priors.Exponential():
            standard = pm.Exponential(raw, 1, size=size)
        case priors.Gamma(shape):
            standard = pm.Gamma(raw, alpha=shape, beta=1, size=size)
        case priors.InverseGamma(shape):
            standard = pm.InverseGamma(raw, alpha=shape, beta=1, size=size)
        case priors.HalfNormal():
            standard = pm.HalfNormal(raw, 1, size=size)
        case priors.HalfStudentT(df):
            standard = pm.HalfStudentT(raw, nu=df, sigma=1, size=size)
        case priors.HalfCauchy():
            standard = pm.HalfCauchy(raw, 1, size=size)
        case priors.Flat():
            standard = pm.HalfFlat(raw, size=size)
        case custom:
            if np.isfinite(pm.logp(custom, -1e-9).eval()):
                raise ValueError(
                    f"{name} is positive, but its prior {describe(custom)} allows negative values. "
                    "Use a distribution on the positive numbers, such as pm.LogNormal.dist(...)."
                )
            standard = _custom(raw, custom, size)
    return pm.Deterministic(name, positive.shift + (scale * standard) ** (1 / positive.power))


def _group_effects(k: int, group: GroupPrior, named: bool, unit: float | None) -> Any:
    """The effects, with the LKJ prior built from its independent partial correlations."""
    size = len(group.sd)
    sds = [_positive(f"sd_{k}_{i}__", sd) for i, sd in enumerate(group.sd)]
    partial = {
        (i, j): 2 * pm.Beta(f"partial_correlation_{k}_{i}_{j}__", shape, shape) - 1
        for i, j, shape in group.pairs
    }
    factor = pt.zeros((size, size))
    for i, remaining in enumerate(sds):
        for j in (j for j in range(i) if (i, j) in partial):
            factor = pt.set_subtensor(factor[i, j], remaining * partial[i, j])
            remaining = remaining * pt.sqrt(1 - partial[i, j] ** 2)
        factor = pt.set_subtensor(factor[i, i], remaining)
    factor = pm.Deterministic(f"factor_{k}__", factor)
    spread = 1.0 if unit is None else sds[0] / unit
    standard = pm.Normal(f"effects_{k}_standard__", 0, spread, size=(group.n_levels, size))
    effects = (standard[:, None, :] * factor).sum(axis=2) if unit is None else unit * standard
    effects = pm.Deterministic(f"effects_{k}__", effects)
    if named:
        root = pt.dot(group.to_user, factor)
        covariance, in_units = pt.dot(root, root.T), pt.dot(effects, group.to_user.T)
        sd = pt.sqrt(pt.diag(covariance))
        cor = [covariance[i, j] / (sd[i] * sd[j]) for i, j, _ in group.pairs]
        names = [*group.sd_names, *group.cor_names, *(f"{e}|{group.name}" for e in group.effects)]
        values = [*(sd[i] for i in range(size)), *cor, *(in_units[:, i] for i in range(size))]
        for name, value in zip(names, values):
            pm.Deterministic(storable_name(name, pm.modelcontext(None).named_vars), value)
    return effects
