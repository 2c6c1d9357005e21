"""Tables as people really bring them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayes import BayesianLinearRegression, HierarchicalRegression
from tests.helpers import estimator, simulate

X, y = simulate(n=60)
MODEL = estimator("gaussian", "x + a + (1 | g)").fit(X, y)


def with_cell(name, value, dtype=object, table=X):
    column = table[name].astype(dtype).copy()
    column.iloc[[3, 4]] = value
    return table.assign(**{name: column})


@pytest.mark.parametrize(
    "table",
    [
        with_cell("x", np.nan, float),
        with_cell("x", np.inf, float),
        with_cell("x", None),
        with_cell("x", pd.NA, "Float64"),
        with_cell("a", None),
        with_cell("a", " "),
        with_cell("a", np.nan, "category"),
        with_cell("g", None, "string"),
        pl.from_pandas(with_cell("x", None, "Float64")),
    ],
)
def test_missing_values_are_counted_never_dropped(table):
    for call in (lambda: clone(MODEL).fit(table, y), lambda: MODEL.predict(table)):
        with pytest.raises(ValueError, match=r"Column '[xag]' has a missing .* in 2 of 60 rows"):
            call()


def test_a_missing_value_made_by_the_formula_or_in_y():
    with pytest.raises(ValueError, match=r"log\(z\), computed from 'z', has .* in 2 of 60"):
        BayesianLinearRegression("log(z)").fit(with_cell("z", 0, float), y)
    with pytest.raises(ValueError, match=r"'y' has a missing .* 1 of 60"):
        clone(MODEL).fit(X, [None, *y[1:]])


def test_unused_columns_may_be_broken_or_absent():
    model = clone(MODEL).fit(with_cell("z", np.nan).assign(junk=[{}] * 60), y)
    np.testing.assert_array_equal(model.predict(X[["g", "a", "x"]]), MODEL.predict(X))


def test_a_constant_column_keeps_a_finite_prior_and_changes_nothing():
    model = estimator("gaussian", "x + z").fit(X.assign(z=0.1), y)
    assert 0 < model.summary().loc["z", "sd"] < np.inf
    assert abs(model.coef_[0] - np.polyfit(X["x"], y, 1)[0]) < 0.1 * model.summary().loc["x", "sd"]


def test_categories_are_matched_by_label():
    rows = X[X["a"] != "mid"]
    np.testing.assert_array_equal(
        MODEL.predict(rows.assign(a=pd.Categorical(rows["a"], ["top", "unused", "low"]))),
        MODEL.predict(rows),
    )


@pytest.mark.parametrize("changed", [{"a": 1}, {"g": 1}, {"x": "1.5"}])
def test_a_column_cannot_change_between_text_and_numbers(changed):
    with pytest.raises(ValueError, match=r"held (text|numbers) in fit, but now holds"):
        MODEL.predict(X.assign(**changed))


def test_numeric_labels_match_across_types_without_losing_digits():
    table = X.assign(g=2**60 + np.arange(60) % 5, n=X["n"] % 3 * 30)
    model = estimator("gaussian", "C(n) + (1 | g)").fit(table, y)
    assert len(model.group_effects("g")) == 5
    np.testing.assert_array_equal(model.predict(table.astype({"n": float})), model.predict(table))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"{v:.1f}".replace(".", ",") for v in X["z"]], r"mostly numbers.*'\d,\d'"),
        ([f"{v} kg" for v in X["n"]], r"mostly numbers.*\d kg"),
        (["n/a", *map(str, X["n"][1:])], "not plain numbers: 'n/a'"),
        (["n/a", *X["z"][1:]], "not plain numbers: 'n/a'"),
        ([f"${v},000" for v in X["n"]], "mostly numbers"),
        (pd.date_range("2020-01-01", periods=60), "holds dates.*Encode them"),
        (np.resize(["2020-01-05", "2020-02-05"], 60), "holds dates"),
        ([f"id-{k}" for k in range(60)], "different value in every row.*Drop it"),
    ],
)
def test_text_that_is_not_a_category_is_refused_outside_c_and_groups(values, message):
    table = X.assign(v=values)
    with pytest.raises(ValueError, match=message):
        BayesianLinearRegression("v").fit(table, y)
    model = HierarchicalRegression("C(v) + (1 | v)", prior_only=True, draws=5).fit(table, y)
    assert len(model.coef_) == table["v"].nunique() - 1


def test_ordinals_and_bands_are_categories():
    table = pd.DataFrame(
        {"class": np.resize(["1st", "2nd", "3rd"], 60), "age": np.resize(["18-25", "26-40"], 60)}
    )
    assert len(BayesianLinearRegression().fit(table, y).coef_) == 3


@pytest.mark.parametrize("name", ["a", "g"])
def test_levels_that_differ_by_case_or_spaces_are_named(name):
    label = X[name][0]
    with pytest.warns(UserWarning, match=f"differ only by case.*'{label.upper()} '"):
        clone(MODEL).fit(with_cell(name, f"{label.upper()} "), y)


def test_levels_that_differ_by_unicode_form_are_named():
    with pytest.warns(UserWarning, match="Unicode form"):
        clone(MODEL).fit(X.assign(a=np.resize(["caf\u00e9", "cafe\u0301"], 60)), y)


def test_a_new_group_that_is_probably_an_old_one_is_not_passed_in_silence():
    with pytest.warns(UserWarning, match=r"differ only by case.*'G1 ', 'g1'"):
        MODEL.predict(X.assign(g="G1 "))
    with pytest.raises(ValueError, match="holds fractions"):
        estimator("gaussian", "(1 | n)").fit(X, y).predict(X.assign(n=X["n"] / 7))


def test_column_transformer_output():
    table = X[["x", "a", "g"]]
    scale = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    by_position = make_pipeline(scale, HierarchicalRegression(".", group_by=2, random_state=0)).fit(
        table, y
    )
    np.testing.assert_allclose(by_position.predict(table), MODEL.predict(table), atol=1e-6)
    for steps in (scale, clone(scale).set_output(transform="pandas")):
        with pytest.raises(ValueError, match="verbose_feature_names_out=False"):
            make_pipeline(steps, clone(MODEL)).fit(table, y)
    with pytest.raises(ValueError, match=r'holds fractions.*remainder="passthrough"'):
        make_pipeline(StandardScaler(), HierarchicalRegression(group_by=1)).fit(X[["x", "n"]], y)


def test_duplicate_names_and_leaks_are_refused():
    with pytest.raises(ValueError, match="duplicate column names: 'x'"):
        BayesianLinearRegression().fit(X[["x", "x"]], y)
    with pytest.raises(ValueError, match="'copy' is identical to y"):
        BayesianLinearRegression(".").fit(X[["x"]].assign(copy=y), y)


@pytest.mark.parametrize("wrapper", ["scale X", "scale y", "log y"])
def test_a_leak_is_refused_through_a_scaler_or_a_target_transform(wrapper):
    model, table = BayesianLinearRegression(), X[["x"]].assign(copy=np.exp(y))
    wrapped = {
        "scale X": make_pipeline(StandardScaler().set_output(transform="pandas"), model),
        "scale y": TransformedTargetRegressor(model, transformer=StandardScaler()),
        "log y": TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp),
    }[wrapper]
    with pytest.raises(ValueError, match="'copy' is identical to y but for"):
        wrapped.fit(table, table["copy"])
    assert model.fit(table, 2 * table["copy"] + 1).sigma_ < 1e-6


def test_x_and_y_are_matched_by_position():
    model = clone(MODEL).fit(X, pd.Series(y, index=np.arange(160, 100, -1)))
    np.testing.assert_array_equal(model.coef_, MODEL.coef_)


def test_hierarchical_regression_never_guesses_groups():
    with pytest.raises(ValueError, match=r"does not guess.*group_by='a'"):
        HierarchicalRegression().fit(X, y)
    with pytest.warns(UserWarning, match="pooled"):
        HierarchicalRegression().fit(X[["x", "n"]], y)
    with pytest.raises(ValueError, match="Use HierarchicalRegression"):
        BayesianLinearRegression("(1 | g)").fit(X, y)


def test_a_failed_fit_changes_nothing():
    fresh, fitted = clone(MODEL), clone(MODEL).fit(X, y)
    for model in (fresh, fitted):
        with pytest.raises(ValueError, match="missing"):
            model.fit(with_cell("g", None), -y)
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    np.testing.assert_array_equal(fitted.predict(X), MODEL.predict(X))


SAVED = X[["x", "a"]].assign(y=y).round(3)
CSV = SAVED.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CSV.replace("\n", "\r\n\r\n"), {}, None),
        ("\ufeff" + CSV, {}, None),
        (SAVED.to_csv(), {}, None),
        (SAVED.to_csv(index=False, sep=";", decimal=","), {"sep": ";", "decimal": ","}, None),
        (SAVED.to_csv(index=False, sep=";", decimal=","), {"sep": ";"}, "decimal"),
        (SAVED.to_csv(index=False, sep="\t"), {}, "wrong separator"),
        (CSV.replace(",", ", "), {}, "Did you mean ' [ay]'"),
        (CSV.replace("x,a,y", "X,A,Y"), {}, "Did you mean '[XAY]'"),
        (CSV + ",,\n", {}, "missing .* 1 of 61 rows"),
        (CSV + "?,low,1\n", {}, r"not plain numbers: '\?'"),
        (CSV + "1,low,unknown\n", {}, "'unknown'.*na_values"),
        ("Survey,,\n" + CSV, {}, "skiprows"),
    ],
)
def test_saved_files_give_the_clean_result_or_name_the_cause(text, options, message):
    model, table = estimator("gaussian", "y ~ x + a"), pd.read_csv(io.StringIO(text), **options)
    if message is None:
        np.testing.assert_array_equal(
            model.fit(table).posterior_draws(), clone(model).fit(SAVED).posterior_draws()
        )
    else:
        with pytest.raises(ValueError, match=message):
            model.fit(table)


def test_a_dict_of_columns_points_to_a_data_frame():
    with pytest.raises(TypeError, match=r"pandas\.DataFrame\(X\)"):
        BayesianLinearRegression("x").fit({"x": [1, 2, 3]}, [2, 1, 4])
