"""Formulas give formulaic's matrices, and are data, never code."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skbayes
from skbayes import BayesianLinearRegression, HierarchicalRegression
from skbayes.design.design import learn_design, resolve_formulas
from skbayes.design.table import read_table
from tests.helpers import estimator, simulate

X, y = simulate(n=60)


def matrix(formula, training=X, new=X):
    table = read_table(training)
    design = learn_design(resolve_formulas(table, formula), table, None, "warn")
    values = design.encode(read_table(new)).mean.matrix(dense=True)
    return pd.DataFrame(values, columns=[column.name for column in design.mean.columns])


@pytest.mark.parametrize(
    "formula",
    [
        "x + a",
        "0 + a + g",
        "a * g",
        "0 + a:g",
        "a / x",
        "a:x",
        "x * z * a - x:z",
        "(x + z + a)^2",
        "a + a:g",
        "x - 1",
        "C(n) + log(z)",
        "I(x**2) + I(z > 2)",
        "poly(x, 3) * a",
        "scale(x) + center(z)",
    ],
)
def test_columns_and_names_match_formulaic(formula):
    theirs = formulaic.model_matrix(formula, X).drop(columns="Intercept", errors="ignore")
    pd.testing.assert_frame_equal(matrix(formula), pd.DataFrame(theirs).astype(float))


@pytest.mark.parametrize("formula", ["a:g", "a:g:x + x"])
def test_interactions_without_their_margins_span_what_formulaic_spans(formula):
    table = simulate(n=500)[0]
    ours, theirs = (
        matrix(formula, table, table).assign(one=1),
        formulaic.model_matrix(formula, table),
    )
    assert (
        ours.shape[1]
        == np.linalg.matrix_rank(ours)
        == np.linalg.matrix_rank(np.hstack([ours, theirs]))
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("bs(x, df=5)", "bs(x, df=5, extrapolation='extend')"),
        ("cr(x, df=4)", "cr(x, df=4, constraints='center')"),
        ("poly(x, 2) + scale(z)", "poly(x, 2) + scale(z)"),
        ("I(2 * x^2 + 1) + factor(n)", "I(2 * x**2 + 1) + C(n)"),
        ("C(a, ref='top')", "C(a, levels=['top', 'low', 'mid'])"),
    ],
)
def test_new_rows_use_the_training_state_and_splines_extend(ours, theirs):
    new = X[:5].assign(x=[-9, -1, 0, 1, 9])
    expected = formulaic.model_matrix(theirs, X).model_spec.get_model_matrix(new)
    np.testing.assert_allclose(matrix(ours, new=new), expected.iloc[:, 1:], atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("(x | g)", ["sd(Intercept|g)", "sd(x|g)", "cor(Intercept,x|g)"]),
        ("(x || g)", ["sd(Intercept|g)", "sd(x|g)"]),
        ("(1 | g) + (0 + x | g)", ["sd(Intercept|g)", "sd(x|g)"]),
        ("(0 + x | g)", ["sd(x|g)"]),
        ("(1 | g/a)", ["sd(Intercept|g)", "sd(Intercept|g:a)"]),
    ],
)
def test_group_terms(formula, names):
    model = HierarchicalRegression(formula, prior_only=True).fit(X, y)
    assert list(model.posterior_draws()) == ["Intercept", "sigma", *names]


def test_dot_leaves_out_columns_with_other_roles():
    model = HierarchicalRegression(
        "y ~ . + offset(exposure) + (1 | g)", sigma_formula="offset(log(z))", prior_only=True
    )
    assert list(model.fit(X.assign(y=y)).coef_names_) == ["x", "a[T.mid]", "a[T.top]", "n"]


def test_group_by_is_the_same_as_the_formula():
    by_argument = HierarchicalRegression(group_by=1, varying="x", random_state=0).fit(
        X[["x", "g"]], y
    )
    pd.testing.assert_frame_equal(
        by_argument.posterior_draws(),
        estimator("gaussian", "x + (x | g)", prior_coef=skbayes.priors.Ridge())
        .fit(X, y)
        .posterior_draws(),
    )
    assert list(by_argument.coef_names_) == ["x", "g"]
    assert by_argument.coef_[1] == 0


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + 1 | g", r"own brackets, as in x \+ \(1 \| g\)"),
        ("x^2", r"I\(x\*\*2\)"),
        ("z + x**2", r"I\(x\*\*2\)"),
        ("exposur", "Did you mean 'exposure'"),
        (". - exposur", "Did you mean 'exposure'"),
        ("I(x - x.mean())", r"x.mean\(\) is not one of.*center"),
        ("I(__import__('os').getpid())", "is not one of"),
        ("I([k for k in x])", "not well formed"),
        ("I(x[0])", "not allowed"),
        ("log(y) ~ x", "TransformedTargetRegressor"),
        ("x ~ x", "is the response"),
        ("x * (1 | g)", "can only be added"),
        ("(1 | g) + (x | g)", "two group terms"),
        ("log(a)", "'a' must hold numbers"),
        ("poly(x, 10**9)", "literal values"),
        ("poly(x, 999999)", "0 to 200"),
        ("x +", "ends too soon"),
        ("(" * 500 + "x" + ")" * 500, "nests more than"),
    ],
)
def test_mistakes_name_the_fix(formula, message):
    with pytest.raises(ValueError, match=message):
        HierarchicalRegression(formula).fit(X, y)


@pytest.mark.parametrize("formula", ["(.)^2", "(.)^9", "C(x0):C(x1):C(x2):C(x3)"])
def test_a_formula_of_a_million_columns_is_refused(formula):
    with pytest.raises(ValueError, match=r"[\d,]+ columns, and the limit is 10,000"):
        BayesianLinearRegression(formula).fit(np.random.default_rng(0).normal(size=(60, 1500)), y)


@pytest.mark.parametrize(
    "name",
    [
        "body mass",
        "größe",
        "a+b",
        "sigma",
        "Intercept",
        "class",
        "__import__('os').abort()",
        "$x$",
        7,
        "x|g",
        "True",
    ],
)
def test_any_column_name_works(name):
    table = pd.DataFrame({name: X["x"], "z": X["z"]})
    expected = estimator("gaussian", "x + z").fit(X, y).predict(X)
    for formula in (".", f"`{name}` + z", f"I(`{name}` * 1) + z"):
        model = BayesianLinearRegression(formula, random_state=0).fit(table, y)
        np.testing.assert_allclose(model.predict(table), expected)
        assert model.summary().index.nunique() == 4


PIECES = [
    *"+-*/:^|~().,`'\"[]{}=<>&%\\ 012",
    "||",
    "**",
    "x",
    "z",
    "a",
    "g",
    "y",
    "I(",
    "C(",
    "log(",
    "poly(",
    "bs(",
    "cr(",
    "scale(",
    "offset(",
    "(1|g)",
    "df=",
    "1e999",
    "None",
    "lambda",
    "__class__",
    "exit(",
    "é",
    "\n",
    "\0",
    "sigma",
    " + x",
    ")",
]
ATOMS = st.sampled_from(
    ["x", "z", "a", "g", "0", "1", "2", "3.5", ".", "'top'", "None", "[1, 2]", "sigma"]
)
WELL_FORMED = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([*"+-*/:^|<>,", "==", "||"]), inner)
        | st.builds(
            "{}({})".format,
            st.sampled_from(
                ["", "I", "C", "log", "poly", "bs", "cr", "scale", "offset", "maximum"]
            ),
            inner,
        )
    ),
    max_leaves=6,
)
TEXT = (
    st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | WELL_FORMED | st.text(max_size=20)
)
FITTED = estimator("gaussian", "x + z + a").fit(X, y)


@settings(max_examples=2500)
@given(TEXT)
def test_any_formula_gives_finite_predictions_or_a_value_error(text):
    try:
        model = HierarchicalRegression(text, prior_only=True, draws=2).fit(X, y)
    except ValueError as error:
        assert len(str(error)) > 30
    else:
        assert np.isfinite(model.predict(X[:3])).all()


@settings(max_examples=1500)
@given(TEXT)
def test_any_hypothesis_gives_an_estimate_or_a_value_error(text):
    try:
        assert np.isfinite(skbayes.hypothesis(FITTED, text)["estimate"])
    except ValueError as error:
        assert len(str(error)) > 30


def test_order_comparisons_never_put_categories_or_dates_in_alphabetical_order():
    days = pd.date_range("2020-01-01", periods=30, tz="Europe/Oslo")
    size = pd.Categorical(["low", "mid", "high"] * 10, ["low", "mid", "high"], ordered=True)
    table = pd.DataFrame({"day": days, "wait": days - days[0], "size": size})
    y = (days.day > 9) + 1e-3 * np.sin(np.arange(30))
    model = BayesianLinearRegression('I(day > "2020-1-9")', random_state=0).fit(table, y)
    np.testing.assert_array_equal(model.predict(table).round(), days.day > 9)
    for term, cause in [
        ('size > "low"', "alphabetically"),
        ('day > "09/01/2020"', "2020-01-31"),
        ('wait > "9 days"', "durations"),
    ]:
        with pytest.raises(ValueError, match=cause):
            BayesianLinearRegression(f"I({term})").fit(table, y)
