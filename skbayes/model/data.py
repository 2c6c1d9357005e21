"""The rows of a model, as its terms see them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skbayes.model.specification import Specification
from skbayes.support.types import Array, Index


@dataclass
class Columns:
    """What the terms multiply on some rows.

    Attributes
    ----------
    bases, offsets : lists
        For each linear predictor, its columns, which have `Basis.times_points`, and its offset.
    codes, group_columns : lists
        For each group term, each row's level, and the (n_rows, n_effects) columns that multiply the
        level's effects.
    """

    bases: list[Any]
    offsets: list[Array]
    codes: list[Array]
    group_columns: list[Array]

    @functools.cached_property
    def _with_offsets(self) -> list[int]:
        return [k for k, offset in enumerate(self.offsets) if offset.any()]

    def linear_predictors(
        self,
        spec: Specification,
        coefficients: Sequence[Array],
        effects: Sequence[Array],
        rows: Index,
    ) -> list[Array]:
        """Add up the terms, as (n_rows, n_points), from values whose last axis is the points."""
        etas = [basis.times_points(own, rows) for basis, own in zip(self.bases, coefficients)]
        for k in self._with_offsets:
            etas[k] += self.offsets[k][rows, None]
        for group, own, codes, columns in zip(spec.groups, effects, self.codes, self.group_columns):
            for j, column in enumerate(columns[rows].T):
                part = own[:, j][codes[rows]]
                part *= column[:, None]
                etas[group.predictor] += part
        return etas


@dataclass
class Data(Columns):
    """The training rows, with the columns centred and mixed as the priors have them."""

    y: Array
    trials: Array
    weights: Array
    censored: Array | None = None


@dataclass
class Model:
    """A specification and its rows: what a sampler takes."""

    spec: Specification
    data: Data
