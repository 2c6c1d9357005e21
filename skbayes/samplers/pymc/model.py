"""A model as a `pymc.Model`, written with PyMC's own distributions.

Each free variable is standardised by its prior's scale, and is named ``raw_`` and what it becomes.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from scipy import sparse, special

from skbayes import priors
from skbayes.model.basis import Basis
from skbayes.model.data import Model
from skbayes.model.densities import PositivePrior, describe
from skbayes.model.families import Parameters
from skbayes.model.names import storable_name
from skbayes.model.terms import GroupEffects, Shrinkage
from skbayes.samplers.laplace.quadratic import Point
from skbayes.samplers.modes.starts import starting_point

_ROWS, _CLASSES = "observation", "outcome_class"
_RESERVED = (_ROWS, _CLASSES, "y", "weighted_likelihood")


class Twin:
    """Builds the PyMC `model`. Effects are non-centred, but where `centred` gives their rough sd.

    Coefficients with a learnt scale are centred in their `data_shares` of their precision.

    Attributes
    ----------
    theta, t, effects : tensors
        The basis coefficients, hyperparameters and effects, as the other samplers have them.
    """

    def __init__(
        self,
        source: Model,
        centred: dict[int, float],
        labels: list[Any] | None,
        data_shares: Any = 0.0,
    ) -> None:
        """Given the `labels` of each grouping and then of the rows, name what a user may build on."""
        self.source, self.centred, self.is_named = source, centred, labels is not None
        spec, data = source.spec, source.data
        self.data_shares = np.broadcast_to(data_shares, len(spec.pools))
        self._free: dict[Any, Any] = {}  # By a coefficient's position, or by what `_variable` got.
        self._logs: dict[str, Any] = {}
        self._angles: list[Any] = []
        rows = labels[-1] if labels else np.arange(len(data.y))
        with pm.Model(coords={_ROWS: rows}) as self.model:
            constants = {
                c.name: self._positive(c.name, c.prior, shown=False) for c in spec.constants
            }
            if spec.family.takes_ranks:  # At the gaps' prior means, the likelihood can underflow.
                for name, log_gap in spec.family.pooled_others(data.y, data.weights).items():
                    log_unit = spec.positives[name].constants()[1]
                    self.model.set_initval(self._free[name], np.exp(log_gap - log_unit))
            self.theta = self._coefficients()
            if self.is_named:
                values = pt.dot(np.vstack(spec.to_user(np.eye(len(spec.pools)))), self.theta)
                named = {
                    term.names[j]: values[span.start + j]
                    for term, span in zip(spec.predictors, spec.spans)
                    for j in term.shown
                }
                for name, value in spec.family.report(constants | named).items():
                    self._name(name, value)
            etas = [
                _times(basis, self.theta[span]) + offset
                for basis, span, offset in zip(data.bases, spec.spans, data.offsets)
            ]
            self.effects = []
            for k, group in enumerate(spec.groups):
                effects = self._effects(k, group, labels and labels[group.grouping])
                by_row = data.group_columns[k] * effects[data.codes[k]]
                etas[group.predictor] += by_row.sum(axis=1)
                self.effects.append(effects)
            n, others = spec.n_means, {}
            for parameter, eta in zip(spec.modelled, etas[n:]):
                eta = self._name(parameter.label, eta, _ROWS)
                others[parameter.name] = parameter.link.pymc(pt, eta)
            if n > 1:
                self.model.add_coord(_CLASSES, np.arange(n))
                eta = self._name("linear_predictor", pt.stack(etas, axis=1), (_ROWS, _CLASSES)).T
            else:
                # Users see an ordinal model's intercept only as a part of its thresholds.
                level = named["Intercept"] if self.is_named and spec.family.takes_ranks else 0.0
                eta = self._name("linear_predictor", etas[0] - level, _ROWS) + level
            self._observe(Parameters(eta, data.trials, **constants, **others))
        self.t = [*(self._logs[name] for name in spec.positives), *self._angles]

    def initial_values(self, point: Point) -> dict[Any, Any]:
        """The free variables at `point`, but for any outside their support."""
        spec, hyper = self.source.spec, self.source.spec.hyper
        found: dict[Any, Any] = {}
        loc, inverse_scale = spec.coefficient_densities[:2]
        for members in _by_kind(spec.coefficient_priors):
            own, theta = spec.coefficient_priors[members[0]], point.theta[members]
            if isinstance(own, priors.Horseshoe):
                found[members[0]] = theta / point.shrunk_sds
            elif isinstance(own, priors.Flat):
                start, unit = _flat_frame(self.source)
                found[members[0]] = (theta - start[members]) / unit[members]
            elif not priors.is_pymc_prior(own):
                found[members[0]] = (theta - loc[members]) * inverse_scale[members]
            elif np.isfinite(pm.logp(own, theta).eval()).all():
                found[members[0]] = theta
        for term, t in zip(spec.learnt, point.t[hyper.learnt]):
            shift = (t - term.prior.typical_log()) * self.data_shares[term.positions] - t
            found[term.name, "coefficients"] = (
                point.theta[term.positions] / term.units * np.exp(shift)
            )
        for k, (group, root) in enumerate(zip(spec.groups, hyper.roots(point.t))):
            root = np.array([[self.centred[k]]]) if k in self.centred else root
            found[group.key] = np.linalg.solve(root, point.effects[k].T).T
            found.update(zip(group.cor_names, (1 + np.tanh(point.t[hyper.angles[k]])) / 2))
        for (name, positive), t in zip(spec.positives.items(), point.t):
            if isinstance(positive.prior, priors.Beta):
                found[name] = special.expit(t)
            elif not priors.is_pymc_prior(positive.prior):
                found[name] = np.exp(positive.power * t - positive.constants()[1])
        return {self._free[key]: value for key, value in found.items()}

    def _unused(self, name: str) -> str:
        return storable_name(name, {*self.model.named_vars, *self.model.coords, *_RESERVED})

    def _name(self, name: str, value: Any, dims: Any = None) -> Any:
        return pm.Deterministic(self._unused(name), value, dims=dims) if self.is_named else value

    def _variable(self, key: Any, name: str, distribution: Any, size: Any = ()) -> Any:
        """Register a fresh copy of an unnamed distribution."""
        copy = change_dist_size(distribution, size)
        self._free[key] = self.model.register_rv(copy, self._unused(f"raw_{name}"))
        return self._free[key]

    def _observe(self, p: Parameters) -> None:
        data, family = self.source.data, self.source.spec.family
        if family.discrete and (data.y % 1).any():  # Rates, which PyMC would round to counts.
            terms = family.log_kernel(data.y, p) + family.constant(data.y, p.trials)
            pm.Potential("weighted_likelihood", (data.weights * terms).sum())
            return
        distribution, arguments = family.pymc(pm, family.link.pymc(pt, p.eta), p)
        y = data.y.astype(np.int64) if family.discrete else data.y
        if data.censored is not None:
            # A censored y is at its bound. The other bounds lie just beyond it, and stay finite.
            scale, ends = family.support, {}
            for name, side in (("lower", -1), ("upper", 1)):
                near = scale.inverse(
                    scale.forward(y) + side * 1e-3 * np.ptp(scale.forward(y)) + side * 1e-9
                )
                ends[name] = np.where(data.censored == side, y, near)
            distribution, arguments = pm.Censored, {"dist": distribution.dist(**arguments), **ends}
        if (data.weights == 1).all():
            distribution("y", **arguments, observed=y, dims=_ROWS)
        else:
            terms = pm.logp(distribution.dist(**arguments), y)
            pm.Potential("weighted_likelihood", (data.weights * terms).sum())

    def _coefficients(self) -> Any:
        """Draw the coefficients as one vector for each kind of prior."""
        spec = self.source.spec
        scaled, (loc, inverse_scale) = spec.coefficient_priors, spec.coefficient_densities[:2]
        theta = pt.zeros(len(scaled))
        for members in _by_kind(scaled):
            prior, origin, unit = scaled[members[0]], 0.0, 1.0
            name = f"{describe(prior).split('(')[0].removeprefix('pymc.').lower()}_coefficients"
            if priors.is_pymc_prior(prior):
                standard = prior
            elif isinstance(prior, priors.Horseshoe) and spec.shrinkage is not None:
                standard, unit = pm.Normal.dist(), self._horseshoe(spec.shrinkage, theta)
            elif isinstance(prior, priors.Flat):
                standard = pm.Flat.dist()
                origin, unit = (values[members] for values in _flat_frame(self.source))
            else:
                origin, unit = loc[members], 1 / inverse_scale[members]
                if isinstance(prior, priors.StudentT | priors.Cauchy):
                    standard = pm.StudentT.dist([getattr(scaled[j], "df", 1.0) for j in members])
                else:
                    standard = getattr(pm, type(prior).__name__).dist(0, 1)
            values = self._variable(members[0], name, standard, (len(members),))
            theta = pt.set_subtensor(theta[members], origin + unit * values)
        for term in spec.learnt:
            scale = self._positive(term.name, term.prior)
            sd = (scale / np.exp(term.prior.typical_log())) ** self.data_shares[term.positions]
            key, name = (term.name, "coefficients"), f"{term.name}_coefficients"
            values = self._variable(key, name, pm.Normal.dist(0, sd), term.units.shape)
            theta = pt.set_subtensor(theta[term.positions], term.units * values * scale / sd)
        return theta

    def _horseshoe(self, shrinkage: Shrinkage, theta: Any) -> Any:
        spec, (tau_prior, slab_prior), noise = self.source.spec, shrinkage.positives().items(), 1.0
        if anchor := spec.noise_anchor:
            logs = [self._logs[own.name] for own in spec.constants]
            position = anchor[0] - spec.hyper.size
            noise = pt.exp((logs[anchor[0]] if position < 0 else theta[position]) - anchor[1])
        tau, slab = self._positive(*tau_prior, factor=noise), self._positive(*slab_prior)
        spike = tau * self._positive("local_shrinkage", shrinkage.local, shrinkage.units.shape)
        return shrinkage.units * spike * slab / pt.sqrt(spike**2 + slab**2)

    def _positive(
        self,
        name: str,
        positive: PositivePrior,
        size: Any = (),
        shown: bool = True,
        factor: Any = 1.0,
    ) -> Any:
        match positive.prior:
            case priors.Exponential():
                standard = pm.Exponential.dist(1)
            case priors.Gamma(shape):
                standard = pm.Gamma.dist(alpha=shape, beta=1)
            case priors.InverseGamma(shape):
                standard = pm.InverseGamma.dist(alpha=shape, beta=1)
            case priors.HalfNormal():
                standard = pm.HalfNormal.dist(1)
            case priors.HalfStudentT(df):
                standard = pm.HalfStudentT.dist(nu=df, sigma=1)
            case priors.HalfCauchy():
                standard = pm.HalfCauchy.dist(1)
            case priors.Beta(a, b):
                chance = self._variable(name, name, pm.Beta.dist(a, b))
                self._logs[name] = pt.log(odds := chance / (1 - chance))
                return odds
            case priors.Flat():
                standard = pm.HalfFlat.dist()
            case standard:
                if np.isfinite(pm.logp(standard, -1e-9).eval()):
                    raise ValueError(
                        f"{name} is positive, but its prior {describe(standard)} allows negative "
                        "values. Use a distribution on the positive numbers, such as "
                        "pm.LogNormal.dist(...)."
                    )
        scaled = (
            factor * np.exp(positive.constants()[1]) * self._variable(name, name, standard, size)
        )
        self._logs[name] = pt.log(scaled) / positive.power
        value = positive.shift + scaled ** (1 / positive.power)
        return self._name(name, value) if shown else value

    def _effects(self, k: int, group: GroupEffects, levels: Any) -> Any:
        """The effects, with the LKJ prior built from its independent partial correlations."""
        size, unit = len(group.sd), self.centred.get(k)
        sds = [self._positive(*pair, shown=False) for pair in group.positives().items()]
        partial = {
            (i, j): 2 * self._variable(name, name, pm.Beta.dist(shape, shape)) - 1
            for name, (i, j, shape) in zip(group.cor_names, group.pairs)
        }
        self._angles += map(pt.arctanh, partial.values())
        root = pt.zeros((size, size))
        for i, remaining in enumerate(sds):
            for j in (j for j in range(i) if (i, j) in partial):
                root = pt.set_subtensor(root[i, j], remaining * partial[i, j])
                remaining = remaining * pt.sqrt(1 - partial[i, j] ** 2)
            root = pt.set_subtensor(root[i, i], remaining)
        standard = self._variable(
            group.key,
            f"{'+'.join(group.effects)}|{group.name}",
            pm.Normal.dist(0, 1.0 if unit is None else sds[0] / unit),
            (group.n_levels, size),
        )
        effects = (standard[:, None, :] * root).sum(axis=2) if unit is None else unit * standard
        if self.is_named:
            dim = storable_name(group.name, {*self.model.named_vars, *_RESERVED})
            self.model.add_coord(dim, levels)
            for name, value in group.report({group.root_key: pt.dot(group.to_user, root)}).items():
                self._name(name, value)
            for effect, row in zip(group.effects, group.to_user):
                self._name(f"{effect}|{group.name}", pt.dot(effects, row), dim)
        return effects


def _times(basis: Basis, theta: Any) -> Any:
    if basis.transform is None:
        return pt.dot(basis.columns, theta) if basis.width else pt.zeros(len(basis.columns))
    product = theta[:, None]
    for matrix in (basis.transform, basis.columns):
        product = pytensor.sparse.structured_dot(
            pytensor.sparse.as_sparse(sparse.csr_matrix(matrix)), product
        )
    return product[:, 0]


def _by_kind(scaled: list[Any]) -> list[list[int]]:
    """The coefficients that have each kind of prior but a ridge, with the horseshoe's last."""
    kinds = defaultdict(list)
    for j, prior in enumerate(scaled):
        kinds[id(prior) if priors.is_pymc_prior(prior) else type(prior)].append(j)
    return [
        kinds[k]
        for k in sorted(kinds, key=lambda k: k is priors.Horseshoe)
        if k is not priors.Ridge
    ]


def _flat_frame(model: Model) -> tuple[Any, Any]:
    """An origin and a unit for coefficients whose prior gives neither."""
    data = model.data
    squares = [basis.cross(data.weights, basis).diagonal() for basis in data.bases]
    unit = np.sqrt(data.weights.sum() / np.maximum(np.concatenate(squares), 1e-300))
    unit[model.spec.spans[0]] *= data.y.std() or 1.0 if model.spec.family.is_linear else 1.0
    return starting_point(model).theta, unit
