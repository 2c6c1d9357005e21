"""A fitted model: all that predictions need, and no training rows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.design.design import Design, Rows
from skbayes.model.draws import Draws
from skbayes.model.families import Parameters
from skbayes.model.moments import Moments
from skbayes.model.specification import Specification
from skbayes.support.messages import listing, suggestion
from skbayes.support.types import Array


@dataclass
class Posterior:
    """The design, the model and the draws.

    Attributes
    ----------
    classes : ndarray or None
        A classifier's labels, sorted or else by rank; the outcome is coded by position in them.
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
    spec: Specification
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
    def means(self) -> dict[str, Array]:
        """The posterior means, as if they were the only draw."""
        return {name: v.mean(axis=-1, keepdims=True) for name, v in self.draws.arrays.items()}

    @property
    def constants(self) -> dict[str, Array]:
        """The draws of the family's parameters that have no formula."""
        return {term.name: self.draws[term.name] for term in self.spec.constants}

    def at_mean_outcome(self) -> Parameters:
        """The constants, with mu at the mean of the training outcomes."""
        return Parameters(self.spec.family.link.forward(self.y_mean), **self.constants)

    def check_levels(self, rows: Rows) -> None:
        """Warn of, or refuse, the levels and cells among `rows` that had no training rows."""
        by_role = dict(zip(self.spec.roles, self.spec.predictors))
        self.design.check_levels(rows, (by_role[role].is_named for role in rows.predictors))

    def groups_named(self, name: object) -> list[int]:
        """The positions in `spec.groups` of one grouping's terms, in all the linear predictors."""
        names = [group.name for group in self.spec.groups]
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
        return self.spec.groups[self.groups_named(name)[0]].name
