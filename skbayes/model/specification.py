"""The specification of a model: a family, and the terms of each of its parameters."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from skbayes import priors
from skbayes.model.densities import PositivePrior, location_constants
from skbayes.model.families import Family, Parameter, Parameters
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.model.terms import Coefficients, Constant, GroupEffects, LearntScale, Shrinkage, Term
from skbayes.support.messages import listing
from skbayes.support.slices import spans
from skbayes.support.types import Array, Numeric

Kind = TypeVar("Kind", bound=Term)
_KINDS = (Coefficients, Constant, GroupEffects, LearntScale, Shrinkage)


@dataclass
class Specification:
    """Everything about a model but its rows.

    A parameter has either one `Constant`, or a linear predictor: `Coefficients`, and any further
    terms. Under softmax, mu has a linear predictor for each class.

    Attributes
    ----------
    terms : dict
        The terms of "mu", and then of each of the family's other parameters.
    widenings : dict
        By how much each default prior was widened, where it would have overruled the data.
    arguments : dict or None
        The estimator's arguments about priors, as they were in `fit`.
    """

    family: Family
    terms: dict[str, list[Term]]
    widenings: dict[str, float] = field(default_factory=dict)
    arguments: dict[str, Any] | None = None

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        """The terms of one kind, over all the parameters."""
        return [term for own in self.terms.values() for term in own if type(term) is kind]

    @functools.cached_property
    def all_terms(self) -> list[Term]:
        """Every term, in the order in which their parameters are sampled and reported."""
        if unknown := {type(t) for own in self.terms.values() for t in own}.difference(_KINDS):
            raise NotImplementedError(f"{unknown.pop().__name__} is not a known kind of term.")
        return [term for kind in _KINDS for term in self.of_kind(kind)]

    @functools.cached_property
    def predictors(self) -> list[Coefficients]:
        """The coefficients of each linear predictor."""
        return self.of_kind(Coefficients)

    @functools.cached_property
    def constants(self) -> list[Constant]:
        """The parameters that have no formula."""
        return self.of_kind(Constant)

    @functools.cached_property
    def groups(self) -> list[GroupEffects]:
        """The group terms of all the linear predictors."""
        return self.of_kind(GroupEffects)

    @functools.cached_property
    def learnt(self) -> list[LearntScale]:
        """The ridges and smooths of all the linear predictors."""
        return self.of_kind(LearntScale)

    @functools.cached_property
    def shrinkage(self) -> Shrinkage | None:
        """The horseshoe, if there is one."""
        return next(iter(self.of_kind(Shrinkage)), None)

    @functools.cached_property
    def modelled(self) -> list[Parameter]:
        """The parameters beside mu that have a formula. Their linear predictors come last."""
        return [p for p in self.family.others if not isinstance(self.terms[p.name][0], Constant)]

    @property
    def noise_is_modelled(self) -> bool:
        """Whether a parameter of the noise has a formula, so that the normalizer differs by row."""
        return not all(parameter.is_odds for parameter in self.modelled)

    @property
    def n_means(self) -> int:
        """The number of linear predictors of mu."""
        return len(self.predictors) - len(self.modelled)

    @property
    def roles(self) -> list[str]:
        """Which of the design's formulas each linear predictor has."""
        return ["mean"] * self.n_means + [parameter.role for parameter in self.modelled]

    def parameters(
        self, etas: list[Array], constants: Mapping[str, Numeric], trials: Numeric
    ) -> Parameters:
        """The arguments of the family's methods, from the linear predictors and the constants."""
        n = self.n_means
        others = {p.name: p.link.inverse(eta) for p, eta in zip(self.modelled, etas[n:])}
        return Parameters(np.array(etas[:n]) if n > 1 else etas[0], trials, **constants, **others)

    @functools.cached_property
    def positives(self) -> dict[str, PositivePrior]:
        """The prior of each constant, group sd, learnt scale and scale of the horseshoe."""
        pairs = [pair for term in self.all_terms for pair in term.positives().items()]
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(f"Two group terms have {listing(repeated)}: leave one of them out.")
        return dict(pairs)

    @functools.cached_property
    def hyper(self) -> Hyperparameters:
        """Those parameters and the correlations, as the samplers move them."""
        return Hyperparameters(
            self.positives, self.constants, self.groups, len(self.learnt), self.family.others
        )

    @property
    def noise_anchor(self) -> tuple[int, float] | None:
        """If the horseshoe follows sigma: where log sigma stands, and the log of its unit.

        The position is among the hyperparameters and then the coefficients.
        """
        if self.shrinkage is None or self.shrinkage.noise_unit is None:
            return None
        hyper, log_unit = self.hyper, math.log(self.shrinkage.noise_unit)
        if hyper.scale is not None:
            return hyper.scale, log_unit
        k = self.n_means + [parameter.is_scale for parameter in self.modelled].index(True)
        return hyper.size + self.spans[k].start, log_unit

    @functools.cached_property
    def spans(self) -> list[slice]:
        """Where each linear predictor's coefficients stand among all of them."""
        return spans(map(len, self.predictors))

    @property
    def coefficient_names(self) -> list[str]:
        """The names of all coefficients."""
        return [name for own in self.predictors for name in own.names]

    @property
    def coefficient_priors(self) -> list[Any]:
        """The scaled priors of all basis coefficients."""
        return [prior for own in self.predictors for prior in own.scaled]

    @functools.cached_property
    def coefficient_densities(self) -> Array:
        """Those priors as an array of shape (6, n_coefficients) for `location_log_density`."""
        rows = [location_constants(prior) for prior in self.coefficient_priors]
        return np.array(rows).reshape(-1, 6).T

    def densities_given(self, t: Array) -> Array:
        """The same, with the normal priors that the learnt scales among `t` amount to."""
        densities = self.coefficient_densities.copy()
        for term, log_scale in zip(self.learnt, t[self.hyper.learnt]):
            densities[1, term.positions] = np.exp(-log_scale) / term.units
            densities[2, term.positions] = 0.5
        return densities

    @functools.cached_property
    def is_learnt(self) -> Array:
        """Which coefficients have a learnt scale."""
        found = np.zeros(sum(map(len, self.predictors)), bool)
        for term in self.learnt:
            found[term.positions] = True
        return found

    @functools.cached_property
    def pools(self) -> Array:
        """`Coefficients.pools` for all coefficients. The classes share theirs."""
        parts = [np.zeros(0, int)]
        for k, (term, span) in enumerate(zip(self.predictors, self.spans)):
            own = np.full(len(term), -1) if term.pools is None else term.pools
            parts.append(np.where(own < 0, -1, own + (k >= self.n_means) * span.start))
        return np.concatenate(parts)

    @property
    def is_intercept(self) -> Array:
        """Which coefficients are intercepts."""
        return np.concatenate([np.arange(len(own)) < own.intercept for own in self.predictors])

    @property
    def has_own_prior(self) -> Array:
        """Which coefficients have a proper prior of their own, from the user."""
        return (self.pools < 0) & (self.coefficient_densities[1] > 0)

    @property
    def is_conjugate(self) -> bool:
        """Whether the coefficients and effects are jointly normal given the hyperparameters."""
        normal = all(isinstance(p, priors.NORMAL_PRIORS) for p in self.coefficient_priors)
        return self.family.is_normal and not self.modelled and normal

    @property
    def needs_pymc(self) -> bool:
        """Whether any prior is a PyMC distribution."""
        every = [*self.coefficient_priors, *(p.prior for p in self.positives.values())]
        return any(map(priors.is_pymc_prior, every))

    def with_terms(self, change: Callable[[Term], Term | None]) -> "Specification":
        """Change each term, or drop it where that gives None."""
        terms = {
            name: [term for term in map(change, own) if term is not None]
            for name, own in self.terms.items()
        }
        return replace(self, terms=terms)

    def widened(self, factors: Mapping[str, float]) -> "Specification":
        """Multiply the scales of the priors of some coefficients and group sds, given by name."""
        totals = {name: self.widenings.get(name, 1.0) * float(f) for name, f in factors.items()}
        wider = self.with_terms(lambda term: term.widened(factors))
        return replace(wider, widenings=self.widenings | totals)

    def to_user(self, theta: Array) -> list[Array]:
        """Map all basis coefficients to each predictor's, which sum to zero over any classes."""
        parts = [own.to_user(theta[span]) for own, span in zip(self.predictors, self.spans)]
        return list(np.subtract(parts, np.mean(parts, axis=0))) if self.n_means > 1 else parts
