"""Coefficients whose common scale is a parameter: a ridge, or the wiggles of a smooth."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skbayes.model.densities import PositivePrior
from skbayes.model.terms.term import PriorEntry, Term
from skbayes.support.types import Array


@dataclass
class LearntScale(Term):
    """The joint prior of the basis coefficients at `positions` among all of the model's.

    They are normal about zero, with the sds `units` times the parameter `name`.
    """

    name: str
    positions: Array
    units: Array
    given: Any
    prior: PositivePrior

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {self.name: ()}

    def prior_entries(self) -> Iterator[PriorEntry]:
        yield PriorEntry(self.name, self.given, self.prior)

    def positives(self) -> dict[str, PositivePrior]:
        return {self.name: self.prior}
