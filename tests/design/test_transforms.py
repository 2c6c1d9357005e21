"""Scaling, polynomials and splines against formulaic's, on training rows and far beyond them."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest

from skbayes.design.expression import Expression
from skbayes.design.interpreter import evaluate
from skbayes.design.table import read_table

TRAINING = pd.DataFrame({"x": np.random.default_rng(0).gamma(3, size=80)})
NEW = pd.DataFrame({"x": np.r_[TRAINING["x"], np.linspace(-6, 20, 27)]})


def columns(call, table, state, has_intercept=False):
    found = evaluate(Expression.parse(call), read_table(table).column, state, has_intercept)
    return found.reshape(len(table), -1)


@pytest.mark.parametrize(
    "call",
    [
        "center(x)",
        "scale(x)",
        "scale(x, center=False)",
        "scale(x, scale=False)",
        "scale(x, 1, ddof=0)",
        "scale(x, 2.5, 4)",
        "poly(x)",
        "poly(x, 6)",
        "poly(x, 3, raw=True)",
        "bs(x)",
        "bs(x, df=7)",
        "bs(x, df=4, degree=0)",
        "bs(x, df=5, degree=1, include_intercept=True)",
        "bs(x, knots=[2, 2, 4], degree=2)",
        "bs(x, df=6, lower_bound=-1, upper_bound=30)",
        "bs(x, knots=[3], lower_bound=2, upper_bound=4)",
        "cr(x, df=3)",
        "cr(x, df=9, constraints='center')",
        "cr(x, df=4, lower_bound=1, upper_bound=5, constraints='center')",
        "cr(x, knots=[4, 2, 2])",
        "cr(x, df=3, constraints=[1, 0, 2, 1])",
        "cr(x, df=2, constraints=[[1, 0, 2, 1], [0, 1, 1, 1]])",
    ],
)
def test_columns_match_formulaic_from_a_state_of_plain_numbers(call):
    theirs = call[:-1] + ", extrapolation='extend')" if call.startswith("bs") else call
    spec = formulaic.model_matrix(f"0 + {theirs}", TRAINING, ensure_full_rank=False).model_spec
    expected, state = spec.get_model_matrix(NEW).to_numpy(), {}
    np.testing.assert_allclose(columns(call, TRAINING, state), expected[:80], 1e-11, 1e-13)
    stored = json.loads(json.dumps(state))
    np.testing.assert_allclose(columns(call, NEW, stored), expected, 1e-11, 1e-13)
    assert stored == state


def test_a_natural_spline_with_no_inner_knot_is_a_line():
    x, found = NEW["x"].to_numpy(), columns("cr(x, df=1)", NEW, {}, has_intercept=True)[:, 0]
    np.testing.assert_allclose(np.abs(found / found.std()), np.abs(x - x.mean()) / x.std())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("scale(x, center='yes')", "True, False or a number"),
        ("poly(x, 0)", "at least 1"),
        ("poly(x, 2.5)", "must number 0 to 200"),
        ("poly(sign(x - 3), 2)", "below the number of distinct values"),
        ("bs(x, df=201)", "must number 0 to 200"),
        ("bs(x, df=3, include_intercept=True)", "df must be at least 4"),
        ("bs(x, degree=0)", "no columns"),
        ("bs(x, df=5, knots=[2])", "not both"),
        ("bs(x, knots=3)", "has no len"),
        ("bs(x, lower_bound=3, upper_bound=2)", "lower_bound, 3, is above"),
        ("cr(x)", "either df or knots"),
        ("cr(x, df=1)", "df must be at least 2"),
        ("cr(x, knots=[2, 99])", "knots 99 lie outside"),
        ("cr(x, knots=[1], lower_bound=1)", "needs 3 distinct knots"),
        ("cr(x, df=4, lower_bound=50, upper_bound=60)", "needs 4 distinct knots"),
        ("cr(0 * x, df=3)", "needs 3 distinct knots"),
        ("cr(x, df=3, constraints='centre')", "must be 'center'"),
        ("cr(x, df=3, constraints=[1, 2])", "of 4 numbers each"),
    ],
)
def test_unsuitable_options_are_explained_and_nothing_is_learnt(call, message):
    state = {}
    with pytest.raises(ValueError, match=f"Cannot compute .*{message}"):
        columns(call, TRAINING, state)
    assert not state
