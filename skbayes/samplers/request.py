"""What every sampler is asked for, and what it returns."""

from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral
from typing import Any

import numpy as np

from skbayes.model.draws import Draws
from skbayes.model.specification import Specification
from skbayes.support.messages import check_between, check_choice, check_count
from skbayes.support.seeds import Stream, generator

# R-hat and the effective sample size are too noisy to diagnose a run shorter than this.
_DIAGNOSED_DRAWS = 4000

NUTS_STATISTICS = (
    "lp",
    "acceptance_rate",
    "step_size",
    "n_steps",
    "tree_depth",
    "energy",
    "diverging",
)
"""What the No-U-Turn samplers record of each draw, under ArviZ's names."""


class Part(IntEnum):
    """The independent parts of a fit's stream of random numbers."""

    METROPOLIS, COEFFICIENTS, EFFECTS, HAMILTONIAN, PYMC, HORSESHOE, CROSSED, SURROGATE = range(8)
    ZEROS = 8


@dataclass(frozen=True)
class Request:
    """The sampling arguments of an estimator, with the seed drawn."""

    draws: int = 1000
    chains: int = 4
    tune: int | None = None
    target_accept: float | None = None
    engine: str = "auto"
    prior_only: bool = False
    n_jobs: int | None = None
    verbose: Any = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("draws", self.draws)
        check_count("chains", self.chains)
        if self.tune is not None:
            check_count("tune", self.tune, least=0)
        if self.target_accept is not None:
            check_between("target_accept", self.target_accept, 0, 1)
        check_choice("engine", self.engine, ("auto", "pymc"))
        check_choice("prior_only", self.prior_only, (False, True))
        if not isinstance(self.verbose, Integral):
            check_choice("verbose", self.verbose, ("auto", False, True))
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise ValueError(f"n_jobs must be None or a non-zero integer, not {self.n_jobs!r}.")

    @property
    def total(self) -> int:
        """The number of draws over all chains."""
        return self.draws * self.chains

    @property
    def draws_to_diagnose(self) -> int:
        """The draws of each chain, or more if those are too few to show convergence."""
        return max(self.draws, 100, -(-_DIAGNOSED_DRAWS // self.chains))

    def rng(self, *parts: int) -> np.random.Generator:
        """The generator of this fit, or of one `Part` of it."""
        return generator(self.seed, Stream.FIT, *map(int, parts))


@dataclass
class Result:
    """The model as it was sampled, the draws, the name of the sampler, and its `diagnostics_`."""

    spec: Specification
    draws: Draws
    sampler: str
    diagnostics: dict[str, Any]
