"""What ``s(...)`` stands for in a formula."""

import ast
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skbayes.design.expression import Expression, callee
from skbayes.design.formula import Formula, Term
from skbayes.design.functions import CATEGORICAL, SMOOTH
from skbayes.design.smooth_basis import LEAST_VALUES
from skbayes.design.table import Table
from skbayes.design.text_checks import quoted
from skbayes.support.limits import MAX_BASIS_COLUMNS

ENOUGH_VALUES = 10  # The distinct values that a column needs to be smoothed by ``s(.)``.


class SmoothCall(NamedTuple):
    """The arguments of ``s(...)``."""

    variables: list[Expression]
    by: Expression | None
    k: int | None
    period: float | None


def read_smooth(expression: Expression) -> SmoothCall | None:
    """Check and return the arguments, if this is a smooth."""
    tree = None if expression.is_column else expression.tree
    if not isinstance(tree, ast.Call) or callee(tree) != SMOOTH:
        return None

    def fail(problem: str) -> ValueError:
        return ValueError(f"Cannot use {expression.text}: {problem}.")

    options = {str(keyword.arg): keyword.value for keyword in tree.keywords}
    variables = list(map(Expression.of, tree.args))
    is_known = set(options) <= {"by", "k", "period"} and all(v.columns for v in variables)
    if len(set(variables)) != len(variables) or len(variables) > 2 or not is_known:
        raise fail("s() takes one or two columns, and then k=, by= or period=, as in s(x, k=30)")
    k, period = (getattr(options.get(name), "value", None) for name in ("k", "period"))
    if "k" in options and not (type(k) is int and LEAST_VALUES <= k <= MAX_BASIS_COLUMNS):
        raise fail(f"its k must be a whole number from {LEAST_VALUES} to {MAX_BASIS_COLUMNS}")
    if "period" in options and not (isinstance(period, int | float) and 0 < period < math.inf):
        raise fail("its period must be a positive number, written out")
    if "period" in options and len(variables) > 1:
        raise fail("only a smooth of one column can be cyclic")
    by = Expression.of(options["by"]) if "by" in options else None
    if by is not None and not by.columns:
        raise fail("its by takes a column, without quotes")
    return SmoothCall(variables, by, k, period)


def with_smooth_terms(formula: Formula, table: Table) -> Formula:
    """Write out ``s(.)``, and make each ``by`` a product that has its main effect beside it."""
    calls = {f: call for term in formula.terms for f in term if (call := read_smooth(f))}
    terms = list(formula.terms)
    if formula.smooth_all is not None:
        covered = {(x,) for call in calls.values() for x in call.variables}
        terms = [
            _smoothed(term, formula.smooth_all, table) for term in terms if term not in covered
        ]
    for term in (term for term in formula.terms if not calls.keys().isdisjoint(term)):
        if len(term) > 1:
            raise ValueError(
                f"A smooth cannot be crossed, as in {':'.join(f.text for f in term)}. Write "
                "s(x, by=g) for a curve in each level, or s(x, z) for a surface."
            )
        if (by := calls[term[0]].by) is None:
            continue
        mains = [t[0] for t in terms if len(t) == 1 and _source(t[0]) == _source(by)]
        if mains:
            by = mains[0] if _source(by) == by else by
        elif any(
            group.by == (_source(by),) and group.effects.intercept for group in formula.groups
        ):
            by = Expression.parse(f"C({quoted(by.text)})") if by.is_column else by
        else:
            terms.insert(terms.index(term), (by,))
        terms[terms.index(term)] = (term[0], by)
    return replace(formula, terms=tuple(sorted(terms, key=len)))


def _source(factor: Expression) -> Expression:
    return (factor.unwrap(*CATEGORICAL) or [factor])[0]


def _smoothed(term: Term, options: str, table: Table) -> Term:
    if len(term) > 1 or not term[0].is_column:
        return term
    column = table.column(term[0].text)
    if column.kind != "numbers" or column.declared or len(np.unique(column.values)) < ENOUGH_VALUES:
        return term
    return (Expression.parse(f"{SMOOTH}({quoted(column.name)}{options})"),)
