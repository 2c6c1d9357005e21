"""What every kind of term provides."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from skbayes.model.densities import PositivePrior
from skbayes.support.types import Array


class PriorEntry(NamedTuple):
    """A parameter's prior as it was given, or None if that says no more, and as it was scaled."""

    name: str
    given: Any
    scaled: Any
    applies_to: str = "the parameter"


class Term:
    """A part of the model of one parameter."""

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name of each array that the term has among the draws, and its shape in one draw."""
        raise NotImplementedError

    def prior_entries(self) -> Iterator[PriorEntry]:
        """The prior of each parameter that the term reports."""
        raise NotImplementedError

    def positives(self) -> dict[str, PositivePrior]:
        """The priors of its positive parameters, which the samplers move by their logs."""
        return {}

    def report(self, draws: Mapping[str, Array]) -> dict[str, Array]:
        """The draws of its population-level parameters, by the names that users see."""
        return {name: draws[name] for name in self.positives()}

    def widened(self, factors: Mapping[str, float]) -> Self:
        """Multiply the scales of the priors that `factors` names."""
        return self
