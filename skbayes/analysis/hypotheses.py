"""Weigh statements about parameters."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.column import Column
from skbayes.design.expression import Expression, is_logical
from skbayes.design.functions import CONSTANTS
from skbayes.design.interpreter import evaluate
from skbayes.support.messages import check_between, listing, suggestion
from skbayes.wrappers import unwrap

_MAX_CHARACTERS = 10_000


def hypothesis(model: Any, statement: str, prob: float = 0.95) -> pd.Series:
    """Weigh a statement about parameters, such as ``"x1 > 2 * x2"`` or ``"abs(x1) < 0.1"``.

    Parameters
    ----------
    model : fitted estimator
        Anything that `skbayes.predictive` takes.
    statement : str
        Arithmetic, elementwise functions and inequalities over the names in `summary`, joined by
        ``&`` and ``|``, which bind loosest. A name may be put in backticks. It is interpreted, never run.
    prob : float, default=0.95
        The probability between `lower` and `upper`, with equal tails.

    Returns
    -------
    Series
        The `estimate` (mean), `sd`, `lower` and `upper` of the left side minus the right; the
        `probability` that the statement holds; and the odds on it, `evidence_ratio`. For
        ``a < x < b`` the estimate is of x. With no inequality, the last two are NaN.
    """
    check_between("prob", prob, 0, 1)
    if not isinstance(statement, str) or len(statement) > _MAX_CHARACTERS:
        raise TypeError(
            f"The statement must be text such as 'x > 0', of at most {_MAX_CHARACTERS:,} characters."
        )
    posterior = unwrap(model).estimator._posterior
    draws = dict(zip(*posterior.draws.table(posterior.spec)))
    text = _backtick_names(statement, list(draws))
    if re.search(r"(?<![<>])=", re.sub(r"`[^`]*`", "", text)):
        raise ValueError(
            f"In {statement!r}, exact equality has probability 0. Ask about a range of values that "
            "are as good as equal, as in 'abs(a - b) < 0.1'."
        )

    def lookup(name: str) -> Column:
        key = next((key for key in (f"`{name}`", name) if key in draws), None)
        if name in draws and f"`{name}`" not in statement:
            key = name
        if key is None:
            raise ValueError(
                f"The model has no parameter {name!r}.{suggestion(name, draws)} It has {listing(draws, 30)}."
            )
        return Column(name, "numbers", draws[key])

    def draws_of(expression: Expression) -> Any:
        values = evaluate(expression, lookup, {}, constants=CONSTANTS.keys() - draws.keys())
        if np.ndim(values) > 1 or not np.isfinite(values).all():
            raise ValueError(f"{expression.text} is not one finite number in every draw.")
        return values + np.zeros(len(posterior.draws))

    whole = Expression.parse(text)
    tree, values, probability = whole.tree, draws_of(whole), np.nan
    if is_logical(tree) or isinstance(tree, ast.Compare):
        probability = values.mean()
    if isinstance(tree, ast.Compare):
        sides = [draws_of(Expression.of(side)) for side in (tree.left, *tree.comparators)]
        values = sides[0] - sides[1] if len(sides) == 2 else sides[1]
    lower, upper = np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2])
    odds = np.inf if probability == 1 else probability / (1 - probability)
    found = [values.mean(), values.std(ddof=1), lower, upper, probability, odds]
    return pd.Series(
        found, ["estimate", "sd", "lower", "upper", "probability", "evidence_ratio"], name=statement
    )


def _backtick_names(statement: str, names: list[str]) -> str:
    """Mark the parameters whose names are not plain words, however they are spaced."""

    def squeezed(text: str) -> str:
        return re.sub(r"[\s`]", "", text).replace("**", "^")

    whole = squeezed(statement)
    present = [
        n
        for n in names
        if not n.isidentifier() and "`" not in n and squeezed(n) and squeezed(n) in whole
    ]
    # A name such as "2" or "a-b" could as well be arithmetic, so it needs the user's own backticks.
    present.sort(key=len, reverse=True)
    patterns = [
        r"\s*".join(map(re.escape, squeezed(n))).replace(r"\^", r"(?:\^|\*\*)") for n in present
    ]

    def mark(match: re.Match[str]) -> str:
        ticked = match[0].startswith("`")
        if ticked and match[0][1:-1] in names:
            return match[0]
        found = [name for name in present if squeezed(name) == squeezed(match[0])]
        found = [match[0]] if match[0] in found else found
        if not found or not (ticked or re.search(r"[\[(:]", found[0])):
            return match[0]
        if len(found) > 1:
            raise ValueError(f"{match[0]!r} could mean any of {listing(found)}: spell it as one.")
        return f"`{found[0]}`"

    return re.sub(
        "|".join(["`[^`]*`", *(rf"(?<![\w.:]){p}(?![\w.:\[])" for p in patterns)]), mark, statement
    )
