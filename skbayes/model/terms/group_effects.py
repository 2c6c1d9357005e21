"""Effects that vary by the levels of a grouping."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.terms.term import PriorEntry, Term
from skbayes.support.types import Array


@dataclass
class GroupEffects(Term):
    """The population that one grouping's effects come from, for one linear predictor.

    Attributes
    ----------
    key : str
        The name of the effects among the draws.
    name : str
        The grouping's name.
    grouping, predictor : int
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

    key: str
    name: str
    grouping: int
    predictor: int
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

    @property
    def root_key(self) -> str:
        """The name among the draws of a matrix R such that ``R @ R.T`` is the effects' covariance."""
        return f"root({self.key})"

    @property
    def has_centred_slopes(self) -> bool:
        """Whether `to_user` is other than the identity."""
        return bool(np.triu(self.to_user, 1).any())

    def shapes(self) -> dict[str, tuple[int, ...]]:
        size = len(self.effects)
        return {self.key: (self.n_levels, size), self.root_key: (size, size)}

    def prior_entries(self) -> Iterator[PriorEntry]:
        subject = "the term with its slopes centred" if self.has_centred_slopes else "the parameter"
        for entry in zip(self.sd_names, self.sd_given, self.sd):
            yield PriorEntry(*entry, subject)
        for name in self.cor_names:
            yield PriorEntry(name, self.cor, self.cor, subject)

    def positives(self) -> dict[str, PositivePrior]:
        return dict(zip(self.sd_names, self.sd))

    def report(self, draws: Mapping[str, Any]) -> dict[str, Any]:
        root = draws[self.root_key]
        sd = [(root[i] ** 2).sum(axis=0) ** 0.5 for i in range(len(self.effects))]
        cor = [(root[i] * root[j]).sum(axis=0) / (sd[i] * sd[j]) for i, j, _ in self.pairs]
        return dict(zip([*self.sd_names, *self.cor_names], [*sd, *cor]))

    def widened(self, factors: Mapping[str, float]) -> Self:
        sd = [
            replace(own, prior=own.prior.rescaled(factors[name])) if name in factors else own
            for name, own in self.positives().items()
        ]
        return replace(self, sd=sd)
