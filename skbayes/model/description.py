"""The description of one model, which every sampler takes.

Priors are independent on *basis coefficients*: those of the centred columns, with lower-order
terms taken out of products and powers, and with orthonormal contrasts for factors. `Coefficients`
maps between these and the user's units.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from skbayes import priors
from skbayes.model.basis import Basis
from skbayes.model.densities import PositivePrior, location_constants
from skbayes.model.families import get_family
from skbayes.model.family import Family
from skbayes.model.moments import Moments
from skbayes.support.slices import spans
from skbayes.support.types import Array, Matrix


@dataclass
class Coefficients:
    """The coefficients of one linear predictor, the intercept first if there is one.

    Attributes
    ----------
    names : list of str
    given, scaled : list of priors
        Each coefficient's prior as the user or the defaults gave it, and as scaled.
    intercept : bool
    centre : ndarray of shape (n_columns,)
        What is subtracted from the columns.
    mix : CSR array of shape (n_columns, n_columns), or None for the identity
        The basis columns are ``(X - centre) @ mix``.
    named : list of int
        The coefficients whose prior the user gave in a dict, by their name or their term's.
    pools : ndarray of shape (n_coefficients,), or None if there is no default prior
        For a default prior, the first of the coefficients that share its scale; else -1.
    multiplier : float
        The `prior_scale` in the scales of the slopes.
    """

    names: list[str]
    given: list[Any]
    scaled: list[Any]
    intercept: bool
    centre: Array
    mix: Matrix | None
    named: list[int] = field(default_factory=list)
    pools: Array | None = None
    multiplier: float = 1.0

    def __len__(self) -> int:
        return len(self.names)

    @functools.cached_property
    def _mixer(self) -> Matrix:
        """`mix`, in the form that multiplies dense arrays the quicker."""
        assert self.mix is not None
        return self.mix.toarray() if self.mix.nnz > len(self) ** 2 / 20 else self.mix

    def mixed(self, columns: Array) -> Array:
        """Take the lower-order terms out of centred columns."""
        return columns if self.mix is None else columns @ self._mixer

    def to_user(self, theta: Array) -> Array:
        """Map basis coefficients, of shape (n_coefficients, n_draws), to the user's units."""
        slopes = theta[int(self.intercept) :]
        slopes = slopes if self.mix is None else self._mixer @ slopes
        return np.vstack([theta[:1] - self.centre @ slopes, slopes]) if self.intercept else slopes

    def basis(self, X: Matrix) -> Basis:
        """The basis columns on the rows of `X`, the intercept's included."""
        first = int(self.intercept)
        if not sparse.issparse(X):
            columns = np.ones((X.shape[0], len(self)), order="F")
            columns[:, first:] = self.mixed(X - self.centre)
            return Basis(columns, None)
        ones = sparse.csr_array(np.ones((X.shape[0], first)))
        mix = sparse.eye_array(X.shape[1]) if self.mix is None else self.mix
        if self.intercept:
            shift = sparse.csr_array(-self.centre[None]) @ mix
            mix = sparse.block_array([[sparse.eye_array(1), shift], [None, mix]])
        return Basis(sparse.csr_array(sparse.hstack([ones, X])), sparse.csr_array(mix))

    def basis_root(self, moments: Moments) -> Array:
        """A root of the cross-products of the basis columns, with y as a last column."""
        first = int(self.intercept)
        root = np.zeros((len(moments.root) + 1, len(self) + 1))
        root[0, :first] = 1.0
        root[0, first:-1] = self.mixed(moments.mean[None, :-1] - self.centre)
        root[0, -1] = moments.mean[-1]
        root[0] *= np.sqrt(moments.total)
        root[1:, first:-1] = self.mixed(moments.root[:, :-1])
        root[1:, -1] = moments.root[:, -1]
        return root


@dataclass
class GroupPrior:
    """The population that one grouping's effects come from, for one linear predictor.

    Attributes
    ----------
    name : str
        The grouping's name.
    grouping, output : int
        Which of the design's groupings this is, and which linear predictor it adds to.
    effects : list of str
        The effects of each level.
    sd_given, sd : lists of priors
        The prior of each effect's sd, as given and as scaled.
    blocks : list of list of int
        The sets of effects that are correlated, each with the prior `cor`.
    to_user : ndarray of shape (n_effects, n_effects)
        Maps effects with centred slopes, on which the priors are, to the user's units.
    second_moments : ndarray of shape (n_effects, n_effects)
        The mean products, over the training rows, of the columns that the effects multiply.
    """

    name: str
    grouping: int
    output: int
    n_levels: int
    effects: list[str]
    sd_given: list[Any]
    sd: list[PositivePrior]
    blocks: list[list[int]]
    cor: priors.LKJ
    to_user: Array
    second_moments: Array

    @functools.cached_property
    def pairs(self) -> list[tuple[int, int, float]]:
        """Each free partial correlation, as (row, column, shape of its beta prior)."""
        return [
            (row, column, self.cor.eta + (len(block) - 2 - j) / 2)
            for block in self.blocks
            for i, row in enumerate(block)
            for j, column in enumerate(block[:i])
        ]

    @property
    def sd_names(self) -> list[str]:
        """The names of the sds."""
        return [f"sd({effect}|{self.name})" for effect in self.effects]

    @property
    def cor_names(self) -> list[str]:
        """The names of the correlations, in the order of `pairs`."""
        return [f"cor({self.effects[j]},{self.effects[i]}|{self.name})" for i, j, _ in self.pairs]


@dataclass
class Shrinkage:
    """The regularised horseshoe on the basis coefficients at `positions`.

    Coefficient k is normal with sd ``units[k] * (1 / (tau * local[k])**2 + 1 / slab**2)**-0.5``.
    """

    NAMES: ClassVar = ("global_shrinkage", "slab_scale")

    positions: Array
    units: Array
    tau: PositivePrior
    local: PositivePrior
    slab: PositivePrior


@dataclass
class ModelPrior:
    """Everything about a model but its rows.

    Attributes
    ----------
    outputs : list of Coefficients
        One for each linear predictor: the mean's, and then log sigma's if it has a formula; under
        softmax, one for each class.
    sigma, aux : PositivePrior or None
        The prior of a constant sigma, and of the family's own parameter.
    widenings : dict
        By how much each parameter's default prior was widened, where it would have overruled the data.
    arguments : dict or None
        The estimator's arguments about priors, as they were in `fit`.
    """

    family_name: str
    outputs: list[Coefficients]
    groups: list[GroupPrior]
    sigma: PositivePrior | None
    sigma_given: Any
    aux: PositivePrior | None
    shrinkage: Shrinkage | None
    widenings: dict[str, float] = field(default_factory=dict)
    arguments: dict[str, Any] | None = None

    @property
    def family(self) -> Family:
        """The family of the outcome."""
        return get_family(self.family_name)

    @property
    def models_sigma(self) -> bool:
        """Whether the last output is log sigma."""
        return self.family.has_sigma and self.sigma is None

    @property
    def n_means(self) -> int:
        """The number of linear predictors of the mean."""
        return len(self.outputs) - self.models_sigma

    @functools.cached_property
    def spans(self) -> list[slice]:
        """Where each output's coefficients stand among all of them."""
        return spans(map(len, self.outputs))

    @property
    def coefficient_names(self) -> list[str]:
        """The names of all coefficients."""
        return [name for output in self.outputs for name in output.names]

    @property
    def coefficient_priors(self) -> list[Any]:
        """The scaled priors of all basis coefficients."""
        return [prior for output in self.outputs for prior in output.scaled]

    @functools.cached_property
    def coefficient_constants(self) -> Array:
        """Those priors as an array of shape (6, n_coefficients) for `location_log_density`."""
        rows = [location_constants(prior) for prior in self.coefficient_priors]
        return np.array(rows).reshape(-1, 6).T

    @functools.cached_property
    def pools(self) -> Array:
        """`Coefficients.pools` for all coefficients. The classes share theirs."""
        parts = [np.zeros(0, int)]
        for k, (output, span) in enumerate(zip(self.outputs, self.spans)):
            own = np.full(len(output), -1) if output.pools is None else output.pools
            parts.append(np.where(own < 0, -1, own + (k >= self.n_means) * span.start))
        return np.concatenate(parts)

    @property
    def is_intercept(self) -> Array:
        """Which coefficients are intercepts."""
        return np.concatenate(
            [np.arange(len(output)) < output.intercept for output in self.outputs]
        )

    @property
    def has_own_prior(self) -> Array:
        """Which coefficients have a proper prior of their own, from the user."""
        return (self.pools < 0) & (self.coefficient_constants[1] > 0)

    def widened(self, factors: Mapping[str, float]) -> "ModelPrior":
        """Multiply the scales of the priors of some coefficients and group sds, given by name."""

        def wider(name: str, prior: Any) -> Any:
            return prior.rescaled(factors[name]) if name in factors else prior

        outputs = [replace(o, scaled=list(map(wider, o.names, o.scaled))) for o in self.outputs]
        groups = [
            replace(g, sd=[replace(s, prior=wider(n, s.prior)) for n, s in zip(g.sd_names, g.sd)])
            for g in self.groups
        ]
        totals = {name: self.widenings.get(name, 1.0) * float(f) for name, f in factors.items()}
        return replace(self, outputs=outputs, groups=groups, widenings=self.widenings | totals)

    def to_user(self, theta: Array) -> Array:
        """Map all basis coefficients to those reported, which sum to zero over any classes."""
        parts = [output.to_user(theta[span]) for output, span in zip(self.outputs, self.spans)]
        if self.n_means > 1:
            return np.concatenate(np.subtract(parts, np.mean(parts, axis=0)))
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    @property
    def is_conjugate(self) -> bool:
        """Whether the coefficients and effects are jointly normal given sigma and the group sds."""
        normal = all(isinstance(p, priors.Normal | priors.Flat) for p in self.coefficient_priors)
        return self.family_name == "gaussian" and self.sigma is not None and normal

    @property
    def positives(self) -> list[tuple[str, PositivePrior]]:
        """The name and prior of sigma, aux, the group sds and the horseshoe's scales, if any."""
        own = [("sigma", self.sigma), (self.family.aux_name or "", self.aux)]
        sds = [pair for group in self.groups for pair in zip(group.sd_names, group.sd)]
        joint = (
            zip(Shrinkage.NAMES, (self.shrinkage.tau, self.shrinkage.slab))
            if self.shrinkage
            else ()
        )
        return [(name, prior) for name, prior in (*own, *sds, *joint) if prior is not None]

    @property
    def needs_pymc(self) -> bool:
        """Whether any prior is a PyMC distribution."""
        every = [*self.coefficient_priors, *(positive.prior for _, positive in self.positives)]
        return any(map(priors.is_pymc_prior, every))


@dataclass
class Data:
    """The training rows, as the samplers see them.

    Attributes
    ----------
    y, trials, weights : ndarray of shape (n_rows,)
    bases, offsets : lists
        The basis columns and the offset of each linear predictor.
    codes, slopes : lists
        For each `GroupPrior`, each row's level, and the (n_rows, n_effects) columns, centred as
        the priors have them, that multiply the level's effects.
    """

    y: Array
    trials: Array
    weights: Array
    bases: list[Basis]
    offsets: list[Array]
    codes: list[Array]
    slopes: list[Array]


@dataclass
class Model:
    """Priors and rows together."""

    prior: ModelPrior
    data: Data
