"""Compute a checked expression on columns, by walking its tree."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.column import Column
from skbayes.design.expression import OPERATORS, Expression, call_options, callee
from skbayes.design.functions import ELEMENTWISE, LEARNT, apply_learnt
from skbayes.support.messages import listing

Lookup = Callable[[str], Column]


@dataclass
class _Interpreter:
    lookup: Lookup
    state: dict[str, Any]
    has_intercept: bool

    def numbers(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return self.lookup(node.id).numbers()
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
        if not isinstance(op, ast.Eq | ast.NotEq):
            columns = [self.lookup(node.id) for node in (left, right) if isinstance(node, ast.Name)]
            sides = _in_order(sides, columns)
        return OPERATORS[type(op)](*sides)

    def comparable(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        if isinstance(node, ast.Name) and (column := self.lookup(node.id)).kind != "numbers":
            return np.array(column.labels)[column.values]
        return self.flat(node)

    def call(self, node: ast.Call) -> Any:
        name, text = callee(node), Expression.of(node).text
        if name in ELEMENTWISE:
            n_arguments = getattr(ELEMENTWISE[name], "nin", 1)
            if node.keywords or len(node.args) != n_arguments:
                raise ValueError(f"In {text}, {name}() takes {n_arguments} unnamed argument(s).")
            return ELEMENTWISE[name](*map(self.flat, node.args))
        if name not in LEARNT:
            raise ValueError(f"{text} must be a term of its own, not part of an expression.")
        x, options = self.flat(node.args[0]), call_options(node)
        if np.ndim(x) == 0 or not np.isfinite(x).all():
            return np.where(np.isfinite(x), x, np.nan)  # The caller reports the rows at fault.
        try:
            return apply_learnt(
                name, x, options, self.state.setdefault(text, {}), self.has_intercept
            )
        except Exception as error:  # formulaic raises many kinds for unsuitable options.
            raise ValueError(f"Cannot compute {text}: {error}") from error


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
    expression: Expression, lookup: Lookup, state: dict[str, Any], has_intercept: bool = True
) -> Any:
    """Compute the values. Learnt transforms keep what they learn in `state`."""
    with np.errstate(all="ignore"):
        return _Interpreter(lookup, state, has_intercept).numbers(expression.tree)
