"""Everything that `fit` learns about X, and the encoding of new rows with it."""

import functools
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from skbayes.design import coverage
from skbayes.design.censoring import read_sides
from skbayes.design.coding import learn_layout
from skbayes.design.expression import Expression
from skbayes.design.formula import Formula, GroupTerm, parse_formula
from skbayes.design.grouping import Grouping, GroupValues, learn_groupings
from skbayes.design.layout import Layout
from skbayes.design.table import Table, read_table
from skbayes.design.values import Values, read_values
from skbayes.support.messages import listing
from skbayes.support.types import Array, Index

OTHER_ROLES = ("zero", "sigma", "aux")


@dataclass(frozen=True)
class Formulas:
    """An estimator's formulas, with ``.``, `group_by`, `trials` and `censored` resolved against a table.

    A formula's *role* says which parameter it is for: "mean", which comes first, or one of
    `OTHER_ROLES`.
    """

    by_role: dict[str, Formula]
    trials: str | None
    censored: str | None = None

    @property
    def mean(self) -> Formula:
        """The main formula."""
        return self.by_role["mean"]

    @property
    def predictors(self) -> list[str]:
        """The columns used as predictors anywhere."""
        return list(dict.fromkeys(n for own in self.by_role.values() for n in own.predictors))


@dataclass
class Rows:
    """Checked rows of X, ready to be turned into matrices.

    `absent` holds, by variable, the levels among them that had no training rows.
    """

    predictors: dict[str, Values]
    groups: list[GroupValues]
    trials: Array | None
    absent: dict[str, coverage.Absent] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.mean.n_rows

    @property
    def mean(self) -> Values:
        """The values of the main formula."""
        return self.predictors["mean"]

    @property
    def parts(self) -> list[Values]:
        """The values of each formula, and then of each group term."""
        return [*self.predictors.values(), *(v for group in self.groups for v in group.slopes)]

    def take(self, rows: Index) -> "Rows":
        """Select rows by position."""
        return Rows(
            {role: values.take(rows) for role, values in self.predictors.items()},
            [group.take(rows) for group in self.groups],
            None if self.trials is None else self.trials[rows],
            {name: absent.take(rows) for name, absent in self.absent.items()},
        )


@dataclass
class Design:
    """How to turn a table into the model's arrays. It holds no rows.

    Attributes
    ----------
    names : tuple of str
        The columns of X in `fit`.
    named : bool
        Whether those were the user's own names.
    response : str or None
        The left side of the formula.
    predictors : dict
        The population-level columns of each formula, by its role.
    groups : list of Grouping
        The group terms of all the formulas.
    handle_unknown : {"warn", "prior", "error"}
        What to say when a level with no training rows is predicted.
    cells : dict
        The levels, and the cells of interactions, that had rows. Without an entry, all count.
    zones : dict or None
        The time zone of each date column in `fit`, empty if it had none. A model from a file of
        format 1 has None: it knows dates as they were written, and in UTC if not from pandas.
    censored : str or None
        The column that marks censored outcomes. Only fits and scores read it.
    """

    names: tuple[str, ...]
    named: bool
    response: str | None
    predictors: dict[str, Layout]
    groups: list[Grouping]
    trials: str | None
    handle_unknown: str = "error"
    cells: coverage.Cells = field(default_factory=dict)
    zones: dict[str, str] | None = None
    censored: str | None = None

    @property
    def mean(self) -> Layout:
        """The layout of the main formula."""
        return self.predictors["mean"]

    @property
    def layouts(self) -> list[Layout]:
        """The layouts of each formula, and then of each group term."""
        return [*self.predictors.values(), *(own for g in self.groups for own in g.layouts)]

    @functools.cached_property
    def _gaps(self) -> set[coverage.Names]:
        return coverage.incomplete(self.cells, self.layouts)

    def fitted_to(self, table: Table) -> "Design":
        """The same columns, for a fit in which just the rows of `table` count."""
        coded, table = {}, table.in_zones(self.zones)
        for factor in (factor for layout in self.layouts for factor in layout.factors):
            if factor.levels is not None:
                coded[factor.source.text] = factor.read(table).coded()
        return replace(self, cells=coverage.find_cells(self.layouts, coded))

    def table(self, X: Any, owner: str = "the model") -> Table:
        """Read X with its columns named as in `fit`."""
        return read_table(X).aligned(self.names, self.named, owner)

    def encode(self, table: Table, groups: Container[str] | None = None) -> Rows:
        """Check and encode the rows of `table`. Groupings not among `groups` get no columns."""
        table = table.in_zones(self.zones)
        rows = Rows(
            {role: read_values(layout, table) for role, layout in self.predictors.items()},
            [
                grouping.encode(table)
                if groups is None or grouping.name in groups
                else GroupValues(np.zeros(table.n_rows, np.intp), [], [])
                for grouping in self.groups
            ],
            None if self.trials is None else _read_trials(table, self.trials),
        )
        if not self.mean.spare_level:
            rows.absent = coverage.find_absent(self.cells, self._gaps, rows.parts)
        return rows

    def sides(self, table: Table) -> Array | None:
        """The side on which each row is censored, as `read_sides` has it, or None if none is."""
        sides = None if self.censored is None else read_sides(table, self.censored)
        return sides if sides is not None and sides.any() else None

    def check_batch(self, table: Table) -> None:
        """Raise if further training rows lie far beyond the knots that earlier ones placed."""
        for factor in self.mean.factors:
            if factor.state:
                factor.read(table.in_zones(self.zones), is_batch=True)

    def check_levels(self, rows: Rows, named: Iterable[Array]) -> None:
        """Before a prediction, warn of or refuse the levels and cells that had no training rows.

        `named` says, for each formula, whether the user gave each column a prior.
        """
        if rows.absent or self._gaps:
            parts, flags = rows.parts, list(named)
            flags += [np.zeros(values.layout.starts[-1], bool) for values in parts[len(flags) :]]
            pairs = list(zip(parts, flags))
            coverage.check_absent(rows.absent, pairs, self.handle_unknown)
            coverage.warn_of_empty_cells(self.cells, self._gaps, pairs)


def resolve_formulas(
    table: Table,
    formula: Any,
    others: Mapping[str, Any] = MappingProxyType({}),
    group_by: Any = None,
    varying: Any = None,
    trials: Any = None,
    censored: Any = None,
    fit_intercept: bool = True,
) -> Formulas:
    """Parse the main formula and the `others`, by role. ``.`` is every column with no other use."""
    for name, value in {
        "formula": formula,
        **{f"{k}_formula": v for k, v in others.items()},
    }.items():
        if value is not None and not isinstance(value, str):
            raise TypeError(f"{name} must be text such as 'x1 + x2', or None, not {value!r}.")
    formula, is_default = "." if formula is None else formula, formula is None
    by, slopes = _columns(table, group_by, "group_by"), _columns(table, varying, "varying")
    if slopes and not by:
        raise ValueError("varying needs group_by: the column(s) across whose levels slopes vary.")
    trials = None if trials is None else table.name_of(trials, "trials")
    censored = None if censored is None else table.name_of(censored, "censored")
    taken = {trials, censored, *(factor.text for factor in by)}
    taken.update(name for text in (formula, *others.values()) for name in parse_formula(text).roles)
    dot = tuple(name for name in table.names if name not in taken)

    mean = parse_formula(formula, dot)
    effects = Formula(tuple((slope,) for slope in slopes))
    mean = replace(
        mean,
        intercept=mean.intercept and fit_intercept,
        shrunk=mean.shrunk or is_default,
        groups=(*mean.groups, *(GroupTerm(effects, (factor,), True) for factor in by)),
    )
    parsed = {role: parse_formula(text, dot) for role, text in others.items()}
    formulas = Formulas({"mean": mean, **parsed}, trials, censored)
    if mean.response is not None and mean.response in formulas.predictors:
        raise ValueError(f"{mean.response!r} is the response, so it cannot be a predictor too.")
    if censored in formulas.predictors:
        raise ValueError(f"{censored!r} marks censored outcomes, so it cannot be a predictor too.")
    return formulas


def learn_design(
    formulas: Formulas,
    table: Table,
    weights: Array | None,
    handle_unknown: str,
    of_probability: bool = False,
) -> Design:
    """Learn levels and transforms from the training rows, none of which has a weight of zero.

    How smooths go on beyond those rows depends on the formula, and on whether it is `of_probability`.
    """
    by_role = formulas.by_role
    axes = {"mean": "held" if of_probability else "linear", "zero": "held"}
    design = Design(
        table.names,
        table.named,
        formulas.mean.response,
        {
            role: learn_layout(f, table, weights, axes.get(role, "ranks"))
            for role, f in by_role.items()
        },
        learn_groupings({role: own.groups for role, own in by_role.items()}, table, weights),
        formulas.trials,
        handle_unknown,
        zones=table.zones_read(),
        censored=formulas.censored,
    )
    return design.fitted_to(table)


def _columns(table: Table, keys: Any, argument: str) -> list[Expression]:
    if keys is None:
        return []
    several = isinstance(keys, list | tuple) or (np.ndim(keys) == 1 and len(keys) < table.n_rows)
    names = [table.name_of(key, argument) for key in (keys if several else [keys])]
    return [Expression(name, is_column=True) for name in dict.fromkeys(names)]


def _read_trials(table: Table, name: str) -> Array:
    trials = table.column(name).numbers()
    if (bad := (trials < 0) | (trials % 1 != 0)).any():
        raise ValueError(
            f"The trials column {name!r} must hold whole numbers of at least 0, but has "
            f"{listing(trials[bad].tolist(), 3)}. If a scaler comes first, pass the column through."
        )
    return trials
