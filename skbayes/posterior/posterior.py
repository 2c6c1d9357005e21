"""A fitted model: all that predictions need, and no training rows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.design.design import Design
from skbayes.model.description import ModelPrior
from skbayes.model.draws import Draws
from skbayes.model.moments import Moments
from skbayes.support.messages import listing, suggestion
from skbayes.support.types import Array


@dataclass
class Posterior:
    """The design, the priors and the draws.

    Attributes
    ----------
    classes : ndarray or None
        A classifier's labels; the outcome is coded by position in them.
    seed : int
        Seeds the effects of new groups, so that they are the same in every call.
    fingerprint : ndarray
        Sums over the training rows, by which LOO recognises them.
    moments : Moments or None
        Kept where `partial_fit` could go on from them, under the weights as they were given.
    y_mean, y_sd : float
        Roughly where the training outcomes lay.
    weight_kind : {"frequency", "relative", "auto"}
        What the sample weights were taken for; "auto" if there were none, or only whole ones.
    class_weights : ndarray of shape (n_classes,), or None
    whole_outcomes : bool
        Whether every training outcome was a whole number.
    design_arguments : dict or None
        The estimator's arguments that shaped the design.
    steady_rare_means : bool
        Whether a new group's mean of a rare event takes the median variance. Not in format 1.
    """

    design: Design
    prior: ModelPrior
    draws: Draws
    classes: Array | None
    seed: int
    prior_only: bool
    fingerprint: Array
    moments: Moments | None
    y_mean: float
    y_sd: float
    weight_kind: str = "frequency"
    class_weights: Array | None = None
    whole_outcomes: bool = False
    design_arguments: dict[str, Any] | None = None
    steady_rare_means: bool = False

    def __post_init__(self) -> None:
        # A few training outcomes, which show under a target transform whether y was whole. Model
        # files hold neither wrappers nor rows, so this is no field.
        self.outcome_examples: Array = np.zeros(0)

    def keep_examples(self, y: Array) -> None:
        """Keep at most 64 of the distinct values in `y`, spread evenly among them."""
        distinct = np.unique(y[:: len(y) // 4096 + 1])
        self.outcome_examples = distinct[:: (len(distinct) - 1) // 64 + 1].copy()

    @functools.cached_property
    def mean_coefficients(self) -> Array:
        """The posterior mean of every coefficient."""
        return self.draws.coefficients.mean(axis=1)

    @functools.cached_property
    def mean_effects(self) -> list[Array]:
        """The posterior mean of every group effect."""
        return [effects.mean(axis=2) for effects in self.draws.effects]

    def groups_named(self, name: object) -> list[int]:
        """The positions in `prior.groups` of one grouping: several under softmax, else one."""
        names = [group.name for group in self.prior.groups]
        if isinstance(name, int | np.integer) and str(name) not in names:
            name = self.design.names[name] if 0 <= name < len(self.design.names) else name
        wanted = str(name)
        found = [
            k for k, own in enumerate(names) if sorted(own.split(":")) == sorted(wanted.split(":"))
        ]
        if not found:
            known = f"its groups are {listing(dict.fromkeys(names))}"
            known = known if names else "it has no group terms"
            raise ValueError(
                f"The model has no group {wanted!r}: {known}.{suggestion(wanted, names)}"
            )
        return found

    def grouping_name(self, name: object) -> str:
        """The model's own spelling of a grouping that the user has named or numbered."""
        return self.prior.groups[self.groups_named(name)[0]].name
