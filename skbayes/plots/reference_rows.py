"""Choose the rows that a conditional plot predicts at: a grid of some columns, the rest typical."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes.plots.subject import Subject, is_number

_FEW_VALUES = 5


def _distinct(values: Any) -> list[Any]:
    return list(pd.factorize(values, sort=True)[1])


def columns_fed(subject: Subject, typical: dict[str, Any], name: str) -> set[str]:
    """The estimator's columns that follow one of the user's, which a pipeline may rename or move."""
    levels = _distinct(subject.table.raw(name))
    probe = {other: [value] * 2 for other, value in typical.items()} | {
        name: [levels[0], levels[-1]]
    }
    table = subject.model.table(subject.with_rows(probe, 2))
    return {column for column in table.names if column == name or _varies(table.raw(column))}


def _varies(values: Any) -> bool:
    return pd.api.types.is_hashable(values[0]) and len(_distinct(values)) > 1


def named_groups(subject: Subject, named: set[str]) -> list[str]:
    """The groupings all of whose columns the user chose values for."""
    groups = subject.posterior.design.groups
    return [g.name for g in groups if all(set(key.source.columns) <= named for key in g.keys)]


def label_columns(subject: Subject) -> set[str]:
    """The columns that the estimator reads as labels or as counts of trials."""
    design = subject.posterior.design
    factors = [f for layout in design.layouts for f in layout.factors if f.levels is not None]
    factors += [key for group in design.groups for key in group.keys]
    return {name for factor in factors for name in factor.source.columns} | {design.trials or ""}


def grid_values(
    subject: Subject, name: str, n_points: int | None, labelled: bool
) -> tuple[list[Any], bool]:
    """Return values of a column to predict at, and whether they sample a continuous range."""
    values = subject.table.raw(name)
    levels = _distinct(values)
    few = len(levels) <= (2 if n_points else _FEW_VALUES)
    if not is_number(values) or few or labelled:
        return levels, False
    numbers = pd.Series(values).dropna().to_numpy(float)
    if n_points is None:
        return np.unique(
            np.quantile(numbers, [0.1, 0.5, 0.9], method="inverted_cdf")
        ).tolist(), True
    if len(levels) <= n_points and subject.model.steps and not (numbers % 1).any():
        return levels, True  # A pipeline step may be an encoder that knows only these values.
    return np.linspace(numbers.min(), numbers.max(), n_points).tolist(), True


def typical_value(values: Any) -> Any:
    """The mean of a continuous column, the median of other numbers, or the commonest label."""
    known = pd.Series(values).dropna()
    if known.empty:
        return values[0]
    if not pd.api.types.is_hashable(known.iloc[0]):  # A nested column, which no model reads.
        return known.iloc[0]
    if not is_number(values):
        return known.value_counts().idxmax()
    numbers = known.to_numpy(float)
    if (numbers % 1).any() and known.nunique() > 2 * _FEW_VALUES:
        return numbers.mean()
    return known.iloc[np.argsort(numbers)[len(numbers) // 2]]
