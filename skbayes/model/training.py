"""The training rows, before any prior has shaped their columns."""

from dataclasses import dataclass

import numpy as np

from skbayes.design.design import Rows
from skbayes.model.data import Data, Model
from skbayes.model.families import Family
from skbayes.model.moments import Moments, compute_moments
from skbayes.model.specification import Specification
from skbayes.support.types import Array, Matrix


@dataclass
class Training:
    """The encoded rows, with the mean's population-level matrix `X` and its `moments`.

    The last column of the moments is y, less the offset under the identity link. Without
    `y_is_known`, y only holds the place of an outcome, for a model that is to show its prior.
    """

    rows: Rows
    X: Matrix
    y: Array
    weights: Array | None
    moments: Moments
    y_is_known: bool = True

    @classmethod
    def of(
        cls, rows: Rows, y: Array, weights: Array | None, family: Family, n_jobs: int | None
    ) -> "Training":
        """Build the matrix and reduce it."""
        X, offset = rows.mean.matrix(), rows.mean.offset
        target = y - offset if family.is_linear and offset is not None else y
        return cls(rows, X, y, weights, compute_moments(X, target, weights, n_jobs))

    def outcome_summary(self) -> tuple[float, float]:
        """The mean and sd of y."""
        if self.rows.mean.offset is None:
            return self.moments.outcome_summary()
        return compute_moments(np.zeros((len(self.y), 0)), self.y, self.weights).outcome_summary()

    def model(self, spec: Specification) -> Model:
        """Put the rows in the coordinates of the priors."""
        rows, n = self.rows, spec.n_means
        zeros, ones = np.zeros(len(rows)), np.ones(len(rows))
        values = [rows.predictors[role] for role in spec.roles]
        bases = [spec.predictors[0].basis(self.X)] * n
        bases += [term.basis(own.matrix()) for term, own in zip(spec.predictors[n:], values[n:])]
        groups = [(rows.groups[group.grouping], group.to_user) for group in spec.groups]
        data = Data(
            bases,
            [zeros if own.offset is None else own.offset for own in values],
            [own.codes for own, _ in groups],
            [np.asfortranarray(own.matrix() @ to_user) for own, to_user in groups],
            self.y,
            ones if rows.trials is None else rows.trials,
            ones if self.weights is None else self.weights,
        )
        return Model(spec, data)


def pooled_level(
    family: Family, y: Array, trials: Array | None, weights: Array | None, offset: Array | None
) -> float:
    """The intercept that fits the mean of y."""
    total = float(len(y) if weights is None else weights.sum())
    n_trials = total * (1.0 if trials is None else np.average(trials, weights=weights))
    mean = np.average(y, weights=weights)
    with np.errstate(all="ignore"):
        level = family.pooled_eta(mean * total, n_trials)
    if not np.isfinite(level):
        raise ValueError(
            f"The {family.link.name} link needs the mean of y to be {family.link.domain}, but it "
            f"is {mean:g}. Use another link."
        )
    return level - (0.0 if offset is None else family.link.typical_offset(offset, weights))
