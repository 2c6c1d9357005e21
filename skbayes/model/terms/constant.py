"""A positive parameter that is the same in every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skbayes.model.densities import PositivePrior
from skbayes.model.terms.term import PriorEntry, Term


@dataclass
class Constant(Term):
    """The only term of a parameter with no formula, with its prior as given and as scaled."""

    name: str
    given: Any
    prior: PositivePrior

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {self.name: ()}

    def prior_entries(self) -> Iterator[PriorEntry]:
        yield PriorEntry(self.name, self.given, self.prior)

    def positives(self) -> dict[str, PositivePrior]:
        return {self.name: self.prior}
