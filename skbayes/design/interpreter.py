"""Compute a checked expression on columns, by walking its tree."""

import ast
import functools
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.column import Column
from skbayes.design.dates import clock_times, parse_times
from skbayes.design.expression import OPERATORS, Expression, call_options, callee
from skbayes.design.functions import CONSTANTS, ELEMENTWISE, LEARNT, SMOOTH
from skbayes.design.smooth_basis import apply_smooth
from skbayes.design.transforms import apply_transform, check_within_knots, learn_transform
from skbayes.support.messages import listing

Lookup = Callable[[str], Column]


@dataclass
class _Interpreter:
    lookup: Lookup
    state: dict[str, Any]
    has_intercept: bool
    constants: Collection[str]
    is_batch: bool

    def column(self, node: ast.expr) -> Column | None:
        if isinstance(node, ast.Name) and node.id not in self.constants:
            return self.lookup(node.id)
        return None

    def numbers(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            column = self.column(node)
            return np.float64(CONSTANTS[node.id]) if column is None else column.numbers()
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return np.float64(str(node.value + 0))
        if isinstance(node, ast.UnaryOp):
            return 1.0 * OPERATORS[type(node.op)](self.numbers(node.operand))
        if isinstance(node, ast.BinOp):
            return 1.0 * OPERATORS[type(node.op)](self.flat(node.left), self.flat(node.right))
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            tests = map(self.compare, sides, node.ops, sides[1:])
            return 1.0 * functools.reduce(np.logical_and, tests)
        if isinstance(node, ast.Call):
            return self.call(node)
        raise ValueError(f"{Expression.of(node).text} stands where a number is needed.")

    def flat(self, node: ast.expr) -> Any:
        values = self.numbers(node)
        if np.ndim(values) > 1:
            raise ValueError(
                f"{Expression.of(node).text} makes several columns: use it on its own."
            )
        return values

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        sides = [self.comparable(left), self.comparable(right)]
        if len({np.asarray(side).dtype.kind == "U" for side in sides}) > 1:
            raise ValueError(
                f"Cannot compare {Expression.of(left).text} with {Expression.of(right).text}: one is "
                "text and the other is numbers."
            )
        columns = [self.column(left), self.column(right)]
        if dated := [column for column in columns if column and column.times is not None]:
            sides = _as_dates(sides, columns, dated[0].name)
        elif not isinstance(op, ast.Eq | ast.NotEq):
            sides = _in_order(sides, [column for column in columns if column])
        return OPERATORS[type(op)](*sides)

    def comparable(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        if (column := self.column(node)) and column.kind != "numbers":
            return np.array(column.labels)[column.values]
        return self.flat(node)

    def call(self, node: ast.Call) -> Any:
        name, text = callee(node), Expression.of(node).text
        if name in ELEMENTWISE:
            n_arguments = getattr(ELEMENTWISE[name], "nin", 1)
            if node.keywords or len(node.args) != n_arguments:
                raise ValueError(f"In {text}, {name}() takes {n_arguments} unnamed argument(s).")
            return ELEMENTWISE[name](*map(self.flat, node.args))
        if name == SMOOTH and text in self.state:
            variables, state = list(map(self.flat, node.args)), self.state[text]
            for x, margin in zip(variables, state.get("margins", ())) if self.is_batch else ():
                with naming(text):
                    check_within_knots(x, {"range": margin["knots"][:: len(margin["knots"]) - 1]})
            return apply_smooth(variables, state)
        if name not in LEARNT:
            raise ValueError(f"{text} must be a term of its own, not part of an expression.")
        x, options = self.flat(node.args[0]), call_options(node)
        if np.ndim(x) == 0 or not np.isfinite(x).all():
            return np.where(np.isfinite(x), x, np.nan)  # The caller reports the rows at fault.
        with naming(text):
            if text not in self.state:
                self.state[text] = learn_transform(name, x, options, self.has_intercept)
            if self.is_batch:
                check_within_knots(x, self.state[text])
            return apply_transform(x, self.state[text])


@contextmanager
def naming(text: str) -> Iterator[None]:
    """Say in any error which call it came from. Options are any literals, so many are possible."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"Cannot compute {text}: {error}") from error


def _as_dates(sides: list[Any], columns: list[Column | None], name: str) -> list[Any]:
    """Prepare two sides for comparison, one of them the date column `name`.

    Text with no zone is read on that column's clock, and times that both have one as instants.
    """
    found = []
    for side, column in zip(sides, columns):
        times = None if column is None else column.times
        if times is None:
            times = parse_times([side] if column is None else column.labels or [])
        if times is None:
            raise ValueError(
                f'Column {name!r} can be compared only with a date, written like "2020-01-31", '
                f"not with {listing(np.ravel(side)[:1].tolist())}."
            )
        found.append(times)
    zoned = [times.tz is not None for times in found]
    for column, has_zone in zip(columns, zoned):
        if any(zoned) and not has_zone and column and column.times is not None:
            raise ValueError(
                f"Column {column.name!r} has no time zone, but is compared with a time that has "
                "one. Give it its zone with .dt.tz_localize, or take the zone off the other."
            )
    return [
        clock_times(times, in_utc=all(zoned))[0 if column is None else column.values]
        for times, column in zip(found, columns)
    ]


def _in_order(sides: list[Any], columns: list[Column]) -> list[Any]:
    """Prepare labels for ``<`` and ``>``, which would otherwise put them in alphabetical order."""
    for column in columns:
        labels = column.labels or []
        if column.kind == "text" and column.declared and labels != sorted(labels):
            raise ValueError(
                f"Column {column.name!r} has the categories {listing(labels)}, but < and > compare "
                "text alphabetically. Use == with |, or a column of their codes (.cat.codes)."
            )
        if column.kind == "dates":
            try:
                return [_as_times(side) for side in sides]
            except ValueError as error:
                raise ValueError(
                    f"Column {column.name!r} can be compared with < and > only as a date, written "
                    'like "2020-01-31". Convert other times and durations to numbers.'
                ) from error
    return sides


def _as_times(labels: Any) -> Any:
    codes, distinct = pd.factorize(np.atleast_1d(labels))
    local = pd.Index(distinct).str.replace(r"(?<=:\d\d)[+-]\d\d:\d\d$", "", regex=True)
    return pd.to_datetime(local, format="ISO8601").tz_localize(None).to_numpy()[codes]


def evaluate(
    expression: Expression,
    lookup: Lookup,
    state: dict[str, Any],
    has_intercept: bool = True,
    constants: Collection[str] = (),
    is_batch: bool = False,
) -> Any:
    """Compute the values. Learnt transforms keep what they learn in `state`.

    The names in `constants` are numbers, not columns. `is_batch` marks further training rows.
    """
    with np.errstate(all="ignore"):
        interpreter = _Interpreter(lookup, state, has_intercept, constants, is_batch)
        return interpreter.numbers(expression.tree)
