"""Population-level coefficients.

Priors are independent on *basis coefficients*: those of the centred columns, with lower-order
terms taken out of products and powers, and with orthonormal contrasts for factors. `Coefficients`
maps between these and the user's units.
"""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skbayes.design.factor import UNKNOWN
from skbayes.model.basis import Basis
from skbayes.model.moments import Moments, shifted
from skbayes.model.terms.term import PriorEntry, Term
from skbayes.support.types import Array, Matrix


@dataclass
class Coefficients(Term):
    """The coefficients of one linear predictor, the intercept first if there is one.

    Attributes
    ----------
    key : str
        The name of the linear predictor, and of its coefficients among the draws.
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
    hidden : list of int
        The coefficients of smooths, which tables leave out.
    """

    key: str
    names: list[str]
    given: list[Any]
    scaled: list[Any]
    intercept: bool
    centre: Array
    mix: Matrix | None
    named: list[int] = field(default_factory=list)
    pools: Array | None = None
    multiplier: float = 1.0
    hidden: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.names)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {self.key: (len(self),)}

    def prior_entries(self) -> Iterator[PriorEntry]:
        first, subjects = int(self.intercept), ["the parameter"] * len(self)
        if first and self.centre.any():
            subjects[0] = "the intercept at the predictors' means"
        if self.mix is not None:
            pools = np.arange(len(self)) if self.pools is None else self.pools
            rows, columns = first + np.array(self.mix.nonzero())
            for j in np.unique(rows[rows != columns]):
                subjects[j] = "the parameter, with all levels alike"
            for j in np.unique(rows[pools[rows] != pools[columns]]):
                subjects[j] = "its average over the higher-order terms"
        return map(PriorEntry, self.names, self.given, self.scaled, subjects)

    def report(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        values = draws[self.key]
        return {self.names[j]: values[j] for j in self.shown}

    @functools.cached_property
    def shown(self) -> list[int]:
        """The coefficients that users see."""
        hidden = set(self.hidden)
        return [j for j, name in enumerate(self.names) if j not in hidden and UNKNOWN not in name]

    def widened(self, factors: Mapping[str, float]) -> Self:
        pairs = zip(self.names, self.scaled)
        return replace(
            self, scaled=[p.rescaled(factors[n]) if n in factors else p for n, p in pairs]
        )

    @property
    def is_named(self) -> Array:
        """For each column but the intercept's, whether its coefficient is `named`."""
        return np.isin(np.arange(int(self.intercept), len(self)), self.named)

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

    def basis(self, X: Matrix, background: Array | None = None) -> Basis:
        """The basis columns, the intercept's included, on rows that are mostly any `background`."""
        first, centre = int(self.intercept), self.centre
        if background is not None and first:
            X, centre = shifted(X, background), centre - background
        if not sparse.issparse(X):
            columns = np.ones((X.shape[0], len(self)), order="F")
            columns[:, first:] = self.mixed(X - centre)
            return Basis(columns, None)
        ones = sparse.csr_array(np.ones((X.shape[0], first)))
        mix = sparse.eye_array(X.shape[1]) if self.mix is None else self.mix
        if self.intercept:
            shift = sparse.csr_array(-centre[None]) @ mix
            mix = sparse.block_array([[sparse.eye_array(1), shift], [None, mix]])
        return Basis(sparse.csr_array(sparse.hstack([ones, X])), sparse.csr_array(mix))

    def basis_root(self, moments: Moments) -> Array:
        """A root of the cross-products of the basis columns, with y as a last column."""
        first = int(self.intercept)
        root = np.zeros((len(moments.dense_root) + 1, len(self) + 1))
        root[0, :first] = 1.0
        root[0, first:-1] = self.mixed(moments.mean[None, :-1] - self.centre)
        root[0, -1] = moments.mean[-1]
        root[0] *= np.sqrt(moments.total)
        root[1:, first:-1] = self.mixed(moments.dense_root[:, :-1])
        root[1:, -1] = moments.dense_root[:, -1]
        return root
