"""Formulas and hypotheses mean what they say."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

import skbayes
from skbayes.design.design import learn_design, resolve_formulas
from skbayes.design.expression import Expression
from skbayes.design.table import read_table
from tests.helpers import estimator, simulate

X, y = simulate(n=200)
x, z, n = (X[name].to_numpy() for name in "xzn")


def matrix(formula, training=X, new=None):
    table = read_table(training)
    design = learn_design(resolve_formulas(table, formula), table, None, "warn")
    return design.encode(table if new is None else read_table(new)).mean.matrix(dense=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 0 | z < 2", (x > 0) | (z < 2)),
        ("x > 1 | z < 2 & n >= 7", (x > 1) | ((z < 2) & (n >= 7))),
        ("(x > 1 | z < 2) & n >= 7", ((x > 1) | (z < 2)) & (n >= 7)),
        ("a == 'top' & 0 < x + 1 < 2", (X["a"] == "top") & (abs(x) < 1)),
        ("~(x > 0 & z > 2) & n != 3", ~((x > 0) & (z > 2)) & (n != 3)),
        ("(x > 0 & z > 2) == (n > 7 | x > 1)", ((x > 0) & (z > 2)) == ((n > 7) | (x > 1))),
        ("~x > 0 & ~~z > 2", (x <= 0) & (z > 2)),
        ("(~(n - 1)) < x", x > (n == 1)),
        ("(n - 1 & z) < x", x > (n != 1)),
        ("z * (x>0&n>2)", z * ((x > 0) & (n > 2))),
    ],
)
def test_and_and_or_bind_looser_than_comparisons(text, expected):
    np.testing.assert_array_equal(matrix(f"I({text})")[:, 0], expected)
    assert Expression.parse(Expression.parse(text).text) == Expression.parse(text)


def test_hypotheses_with_logic_and_pi():
    model = estimator("gaussian", "x + z").fit(X, y)
    draws = model.posterior_draws()
    holds = (draws["x"] > 0.6) & (draws["z"] < 0) | (draws["sigma"] > np.pi / 2.7)
    found = skbayes.hypothesis(model, "x > 0.6 & z < 0 | sigma > pi / 2.7")
    assert 0 < found["probability"] == holds.mean() < 1


def test_an_exact_name_wins_and_a_loose_one_must_be_unique():
    labels = ["base", "x y", "xy", "x  y", "2^2", "2**2"]
    model = estimator("gaussian", "a").fit(
        X.assign(a=np.resize(labels, 200)).astype({"a": object}), y
    )
    for name, values in model.posterior_draws().items():
        assert skbayes.hypothesis(model, f"{name} > 0")["estimate"] == pytest.approx(values.mean())
    with pytest.raises(ValueError, match="could mean any of"):
        skbayes.hypothesis(model, "a[ T.xy ] > 0")


def test_pi_is_the_number_unless_fit_had_such_a_column():
    formula, with_column = "cos(pi * x) + I(z < pi - 1) + C(n > pi)", X.assign(pi=2.5)
    for training, pi in ((X, np.pi), (with_column, 2.5)):
        expected = np.c_[np.cos(pi * x), z < pi - 1, n > pi]
        np.testing.assert_allclose(matrix(formula, training, with_column), expected)
    with pytest.raises(ValueError, match="no column 'pi'"):
        matrix(formula, with_column, X)


@pytest.mark.parametrize(
    ("formula", "spans"),
    [
        ("0 + cr(x, df=4)", "C(I(1))"),
        ("0 + cr(x, df=4) + a", "a"),
        ("0 + C(n > 7):a + cr(x, df=4)", "a"),
        ("0 + a * cr(x, df=4)", "a + a:x"),
        ("0 + a:cr(x, df=4)", "a + a:x"),
        ("0 + cr(x, df=4) + cr(z, df=3)", "C(I(1)) + x + z"),
        ("0 + z + z:cr(x, df=4)", "z + z:x"),
        ("0 + a + z:cr(x, df=4)", "a + z + z:x"),
    ],
)
def test_a_natural_spline_has_a_constant_only_where_nothing_else_does(formula, spans):
    columns = matrix(formula)
    both = np.c_[columns, matrix(f"0 + {spans}")]
    assert np.linalg.matrix_rank(columns) == columns.shape[1] == np.linalg.matrix_rank(both)


def test_knots_in_any_order_and_on_the_boundary():
    knots = [1, 1, 1, 1, 4, 6, 11, 14, 14, 14, 14]
    expected = BSpline.design_matrix(n, knots, 3).toarray()[:, 1:]
    np.testing.assert_allclose(matrix("bs(n, knots=[11, 14, 4, 1, 6])"), expected, atol=1e-12)
    with pytest.raises(ValueError, match="knots 40 lie outside its range, 1 to 14"):
        matrix("bs(n, knots=[4, 40])")


@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("tied", [np.minimum(x, -0.5), np.maximum(x, 0.5), x * (abs(x) > 1.2)])
def test_a_spline_is_continuous_and_identified_where_many_rows_share_a_value(tied, degree):
    formula, table = f"bs(x, df=8, degree={degree})", X.assign(x=tied)
    assert np.linalg.matrix_rank(np.c_[matrix(formula, table), np.ones(200)]) == 9
    around = pd.DataFrame({"x": table["x"].mode()[0] + np.array([-1e-9, 0, 1e-9])})
    assert np.ptp(matrix(formula, table, around), axis=0).max() < 1e-6


@pytest.mark.parametrize(
    "term", ["cr(z, df=4)", "a:bs(log(z), df=5)", "bs(z, df=6, lower_bound=1, upper_bound=3)"]
)
def test_a_batch_far_beyond_the_knots_is_refused(term):
    high = z > 2.4
    model = estimator("gaussian", term).partial_fit(X[high], y[high])
    with pytest.raises(ValueError, match=r"z.*far beyond.*lower_bound and upper_bound"):
        model.partial_fit(X[~high], y[~high])
    model.partial_fit(X, y, sample_weight=z > 2.3).predict(X)


def test_a_spline_with_its_knots_and_bounds_given_streams_exactly():
    formula, high = "bs(z, knots=[1.5, 2.5], lower_bound=1, upper_bound=3)", z > 2.6
    model = estimator("gaussian", formula).partial_fit(X[high], y[high])
    whole = estimator("gaussian", formula).fit(X, y)
    np.testing.assert_allclose(model.partial_fit(X[~high], y[~high]).coef_, whole.coef_, atol=1e-8)


def test_reading_a_formula_neither_warns_nor_touches_the_warning_filters(monkeypatch):
    formula = "bs(x, df={0}) + cr(z, df={0}) + poly(n, {0}) + scale(x + {0}) + center(z + {0})"
    matrix(formula.format(4))  # Imports may change the filters.
    columns = X[["x", "z", "n"]].to_numpy()
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        monkeypatch.context() as m,
    ):
        m.setattr(warnings, "catch_warnings", None)
        matrix(
            formula.format(5).replace("(x", "(x0").replace("(z", "(x1").replace("(n", "(x2"),
            columns,
        )
        for text in ("log(1if=2)", "log(x, 1or=2)", "1(2)", "'a'(1)", "[1][1, 2]"):
            with pytest.raises(ValueError, match="Cannot use"):
                Expression.parse(text)
    assert not caught
