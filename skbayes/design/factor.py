"""One variable of a formula, with what `fit` learnt about it."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skbayes.design.column import Column, check_finite
from skbayes.design.damaged_labels import check_not_damaged, check_not_rounded
from skbayes.design.expression import Expression
from skbayes.design.functions import CATEGORICAL, CONSTANTS
from skbayes.design.interpreter import evaluate
from skbayes.design.table import Table
from skbayes.design.text_checks import check_predictor_text, warn_of_near_duplicates
from skbayes.support.messages import listing, suggestion
from skbayes.support.types import Array

UNKNOWN = "<unknown>"
"""The name of a layout's spare level, which tables leave out."""


@dataclass
class Factor:
    """A numeric variable of one or more columns, or a categorical one.

    Attributes
    ----------
    name : str
        As the formula has it, such as ``C(dose)``.
    source : Expression
        What is computed, such as ``dose``.
    kind : {"numbers", "text", "dates"}
    levels : list or None
        The levels of a categorical factor, reference first.
    width : int or None
        The number of columns of a basis such as ``poly``; None for a single column.
    state : dict
        What its transforms learnt.
    constants : list of str
        The names in `source`, such as ``pi``, that are numbers because X had no such column.
    """

    name: str
    source: Expression
    kind: str = "numbers"
    levels: list[Any] | None = None
    width: int | None = None
    state: dict[str, Any] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, source: Expression, table: Table) -> "Factor":
        """Start a factor that has yet to learn from the rows of `table`."""
        return cls(name, source, constants=constants_in(source, table))

    @functools.cached_property
    def positions(self) -> dict[Any, int]:
        """Where each level stands."""
        return {level: position for position, level in enumerate(self.levels or ())}

    def read(self, table: Table, has_intercept: bool = True, is_batch: bool = False) -> Column:
        """Compute the factor's values for the rows of `table`."""
        if self.source.is_column:
            return table.column(self.source.text)
        values = evaluate(
            self.source, table.column, self.state, has_intercept, self.constants, is_batch
        )
        if np.ndim(values) == 0:
            values = np.full(table.n_rows, values)
        check_finite(f"{self.name}, computed from {listing(self.source.columns)},", values)
        return Column(self.name, "numbers", values)

    def read_as_learnt(self, table: Table) -> Column:
        """Like `read`, for a column that must still be of the kind that it was in `fit`."""
        column = self.read(table)
        became_dates = self.kind == "text" and column.times is not None
        if became_dates or (column.kind == "numbers") != (self.kind == "numbers"):
            raise ValueError(
                f"Column {column.name!r} held {self.kind} in fit, but now holds {column.kind}, "
                f"such as {listing(column.coded()[1], 3)}. Give it the same type in both."
            )
        return column

    def encode(self, table: Table) -> tuple[Array, list[Any]]:
        """Return the values, or the level of each row, and the labels not seen in `fit`.

        The k-th unseen label has the code ``len(levels) + k``.
        """
        column = self.read_as_learnt(table)
        if self.levels is None:
            return column.numbers(), []
        codes, labels = labels_beside(column, self.positions)
        return recode(codes, labels, self.positions)

    def refuse_unknown(self, labels: list[Any]) -> ValueError:
        """The error for levels that come too late to get a column."""
        hint = (
            suggestion(str(labels[0]), map(str, self.levels or ())) if self.kind == "text" else ""
        )
        return ValueError(
            f"{self.name!r} has levels that were not in the first batch: {listing(labels)}; it knows "
            f"{listing(self.levels or ())}.{hint} Declare every level from the start, with a "
            "categorical dtype or C(..., levels=[...])."
        )


def constants_in(expression: Expression, table: Table) -> list[str]:
    """The names in an expression that stand for numbers, since no column takes them."""
    names = () if expression.is_column else dict.fromkeys(expression.columns)
    return [name for name in names if name in CONSTANTS and name not in table.names]


def labels_beside(column: Column, known: Collection[Any]) -> tuple[Array, list[Any]]:
    """Read a column as levels, to be matched with those `known` from `fit`."""
    codes, labels = column.coded()
    used = np.flatnonzero(np.bincount(codes)) if column.declared else None
    check_not_damaged(column, labels if used is None else [labels[k] for k in used], known)
    return codes, labels


def recode(codes: Array, labels: list[Any], positions: dict[Any, int]) -> tuple[Array, list[Any]]:
    """Point `codes` at `positions`, numbering on from there for labels that it lacks."""
    mapping = np.array([positions.get(label, -1) for label in labels], dtype=np.intp)
    unseen = np.flatnonzero(mapping < 0)
    if unseen.size:
        unseen = unseen[np.bincount(codes, minlength=len(labels))[unseen] > 0]
        mapping[unseen] = len(positions) + np.arange(len(unseen))
    return mapping[codes], [labels[position] for position in unseen]


def learn_factor(
    expression: Expression, table: Table, weights: Array | None, has_intercept: bool
) -> Factor:
    """Learn a predictor: its kind, its levels and the state of its transforms."""
    source, options = expression.unwrap(*CATEGORICAL) or (expression, None)
    factor = Factor.of(expression.text, source, table)
    column = factor.read(table, has_intercept)
    factor.kind = column.kind
    if options is None and not column.declared:
        if column.kind == "numbers":
            factor.width = column.values.shape[1] if column.values.ndim == 2 else None
            return factor
        check_predictor_text(column, weights)
    labels = list(dict.fromkeys(read_labels(column)[1]))
    factor.levels = _ordered(factor, labels if column.declared else sorted(labels), options or {})
    return factor


def read_labels(column: Column) -> tuple[Array, list[Any]]:
    """Read a training column as levels."""
    if column.values.ndim != 1:
        raise ValueError(f"{column.name} makes several columns, so it cannot be a set of levels.")
    codes, labels = column.coded()
    check_not_rounded(column, labels)
    if column.kind == "text":
        warn_of_near_duplicates(column.name, list(dict.fromkeys(labels)))
    return codes, labels


def _ordered(factor: Factor, found: list[Any], options: dict[str, Any]) -> list[Any]:
    """Apply the `levels` and `ref` options of ``C()``."""
    levels = options.get("levels", found)
    plain = isinstance(levels, list | tuple) and all(
        isinstance(level, str | int | float) for level in levels
    )
    if not plain or len(set(levels)) < len(levels) or not set(found) <= set(levels):
        raise ValueError(f"The levels in {factor.name} must list each of {listing(found)} once.")
    reference = options.get("ref", levels[0])
    if reference not in levels:
        raise ValueError(f"The ref in {factor.name} must be one of {listing(levels)}.")
    return sorted(levels, key=lambda level: level != reference)
