"""The regularised horseshoe (Piironen and Vehtari 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass

from skbayes.model.densities import PositivePrior
from skbayes.model.special import exp, portable
from skbayes.model.terms.term import PriorEntry, Term
from skbayes.support.types import Array, Numeric


@dataclass
class Shrinkage(Term):
    """The joint prior of the basis coefficients at `positions` among those of the mean.

    Coefficient k is normal with the sd ``units[k] * sqrt(shrunk_variance(...))``. With a
    `noise_unit`, the prior `tau` is that of tau times this unit over sigma. Where sigma has a
    formula, it is taken at that formula's centred intercept.
    """

    positions: Array
    units: Array
    tau: PositivePrior
    local: PositivePrior
    slab: PositivePrior
    noise_unit: float | None = None

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(self.positives(), ())

    def prior_entries(self) -> Iterator[PriorEntry]:
        unit, (tau, slab) = self.noise_unit, self.positives().items()
        subject = "the parameter" + (f" times {unit:.4g} / sigma" if unit else "")
        yield PriorEntry(tau[0], None, tau[1], subject)
        yield PriorEntry(slab[0], None, slab[1])

    def positives(self) -> dict[str, PositivePrior]:
        return {"global_shrinkage": self.tau, "slab_scale": self.slab}


@portable
def shrunk_variance(log_spike: Numeric, slab_precision: Numeric) -> Numeric:
    """A coefficient's prior variance, from the log of tau times its local scale."""
    return 1.0 / (exp(-2.0 * log_spike) + slab_precision)
