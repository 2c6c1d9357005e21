"""The training rows, before any prior has shaped their columns."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from skbayes.design.design import Rows
from skbayes.model.data import Data, Model
from skbayes.model.families import Family
from skbayes.model.families.zeros import Hurdle
from skbayes.model.moments import Moments, compute_moments
from skbayes.model.sparse_moments import level_moments, sparse_moments
from skbayes.model.specification import Specification
from skbayes.model.ties import count_ties
from skbayes.support.types import Array, Matrix

_WIDE = 300  # With fewer columns, all their cross-products cost little.
_SPARSE_SHARE, _SPARSE_WIDTH = 0.2, 64  # Where sparse products beat dense ones.


@dataclass
class Training:
    """The encoded rows, with the mean's population-level matrix `X` and its `moments`.

    The last column of the moments is y, less the offset under the identity link. Without
    `y_is_known`, y only holds the place of an outcome, for a model that is to show its prior.
    `censored` holds each row's side, if any row is censored.
    """

    rows: Rows
    X: Matrix
    y: Array
    weights: Array | None
    moments: Moments
    y_is_known: bool = True
    censored: Array | None = None

    @classmethod
    def of(
        cls,
        rows: Rows,
        y: Array,
        weights: Array | None,
        family: Family,
        n_jobs: int | None,
        with_ties: bool,
    ) -> "Training":
        """Build the matrix and reduce it."""
        X, offset = rows.mean.matrix(), rows.mean.offset
        target = y - offset if family.is_linear and offset is not None else y
        moments, is_wide = None, X.shape[1] > _WIDE
        if is_wide and not sparse.issparse(X) and np.count_nonzero(X) < _SPARSE_SHARE * X.size:
            X = sparse.csr_array(X)
        if is_wide and sparse.issparse(X):  # A Gaussian model keeps its moments, but never rows.
            moments = (level_moments if family.is_normal else sparse_moments)(X, target, weights)
        moments = moments or compute_moments(X, target, weights, n_jobs)
        moments.ties = count_ties(X, weights) if with_ties else None
        return cls(rows, X, y, weights, moments)

    def with_rows(self, rows: Rows, y: Array, weights: Array | None, family: Family) -> "Training":
        """The same for one part of a model."""
        part = self.of(rows, y, weights, family, 1, self.moments.ties is not None)
        return replace(part, y_is_known=self.y_is_known)

    def above_zero(self, hurdle: Hurdle) -> tuple[Family, "Training"]:
        """The rows above zero, with the family that they are fitted by."""
        kept = np.flatnonzero(self.y)
        family, y = hurdle.plain.stand_in(self.y[kept])
        weights = None if self.weights is None else self.weights[kept]
        return family, self.with_rows(self.rows.take(kept), y, weights, family)

    def _background(self) -> Array | None:
        """What to take from each column to leave X sparse, if that can be done."""
        if self.moments.ties is None or self.X.shape[1] < _SPARSE_WIDTH:
            return None
        values, shares = self.moments.ties.majority()
        return values if shares.mean() > 1 - _SPARSE_SHARE else None

    def outcome_summary(self) -> tuple[float, float]:
        """The mean and sd of y."""
        if self.rows.mean.offset is None:
            return self.moments.outcome_summary()
        return summarise_outcome(self.y, self.weights)

    def model(self, spec: Specification) -> Model:
        """Put the rows in the coordinates of the priors."""
        rows, n = self.rows, spec.n_means
        zeros, ones = np.zeros(len(rows)), np.ones(len(rows))
        values = [rows.predictors[role] for role in spec.roles]
        bases = [spec.predictors[0].basis(self.X, self._background())] * n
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
            self.censored,
        )
        return Model(spec, data)


def summarise_outcome(y: Array, weights: Array | None) -> tuple[float, float]:
    """The mean and sd of y."""
    return compute_moments(np.zeros((len(y), 0)), y, weights).outcome_summary()


def pooled_level(
    family: Family, y: Array, trials: Array | None, weights: Array | None, offset: Array | None
) -> float:
    """The intercept that fits the mean of y."""
    ones = np.ones(len(y))
    with np.errstate(all="ignore"):
        level = family.pooled_eta(y, *(ones if v is None else v for v in (weights, trials)))
    if not np.isfinite(level):
        raise ValueError(
            f"The {family.link.name} link needs the mean of y to be {family.link.domain}, but it "
            f"is {np.average(y, weights=weights):g}. Use another link."
        )
    return level - (0.0 if offset is None else family.link.typical_offset(offset, weights))
