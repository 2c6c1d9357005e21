"""Labels are matched by value, and one that was damaged on the way is never taken for another."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import skbayes
from skbayes.plots import plot_conditional_effects
from tests.helpers import estimator

pytestmark = pytest.mark.filterwarnings("error::UserWarning:skbayes")
CODES = np.arange(48) % 8
y = 3.0 * CODES + np.random.default_rng(0).normal(0, 0.1, 48)
FORMULAS = ["C(k)", "(1 | k)"]
# The clocks go forward on the fourth day.
DAYS = pd.Series(pd.date_range("2023-03-09", periods=8, tz="America/Chicago")[CODES])


def frame(values):
    return values if hasattr(values, "columns") else pd.DataFrame({"k": values})


def fitted(formula, values, **options):
    return estimator("gaussian", formula, **options).fit(frame(values), y)


SAME_INSTANTS = {
    "pandas": DAYS,
    "another zone": DAYS.dt.tz_convert("Asia/Kolkata"),
    "an offset": DAYS.dt.tz_convert(datetime.timezone(-datetime.timedelta(hours=3.5))),
    "dateutil": DAYS.dt.tz_convert("dateutil/America/Chicago"),
    "seconds": DAYS.dt.as_unit("s"),
    "categories": DAYS.dt.tz_convert("UTC").astype("category"),
    "objects": pd.Series([datetime.datetime.fromisoformat(str(t)) for t in DAYS], dtype=object),
    "arrow-backed": DAYS.astype(pd.ArrowDtype(pa.timestamp("us", "America/Chicago"))),
    "polars": pl.from_pandas(frame(DAYS)),
    "pyarrow": pa.Table.from_pandas(frame(DAYS)),
}


@pytest.mark.parametrize("formula", [*FORMULAS, 'I(k >= "2023-03-13") + I(k == "2023-03-10")'])
@pytest.mark.parametrize("form", SAME_INSTANTS)
def test_the_same_instants_in_any_zone_or_container(formula, form, tmp_path):
    other, model = frame(SAME_INSTANTS[form]), fitted(formula, DAYS)
    np.testing.assert_array_equal(model.predict(other), model.predict(frame(DAYS)))
    skbayes.save(fitted(formula, other), tmp_path / "model")
    model = skbayes.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(other), model.predict(frame(DAYS)))


@pytest.mark.parametrize("form", ["pandas", "dateutil", "arrow-backed", "polars", "pyarrow"])
@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ('k <= "2023-03-13"', CODES <= 4),
        ('"2023-3-11" == k', CODES == 2),
        ('k >= "2023-03-11T06:00Z"', CODES >= 2),
        ('k > "2023-03-11 07:00+01:00"', CODES > 2),
    ],
)
def test_a_date_in_a_formula_is_in_the_columns_zone_unless_it_has_its_own(form, test, expected):
    table = frame(SAME_INSTANTS[form])
    design = fitted(f"I({test})", table, prior_only=True).posterior_.design
    np.testing.assert_array_equal(design.encode(design.table(table)).mean.matrix()[:, 0], expected)


def test_two_date_columns_compare_as_instants():
    table = frame(DAYS).assign(end=DAYS[3].tz_convert("Asia/Tokyo"))
    model = estimator("gaussian", "I(k < end)").fit(table, (CODES < 3) + y / 1e4)
    np.testing.assert_array_equal(model.predict(table).round(), CODES < 3)
    with pytest.raises(ValueError, match="'end' has no time zone"):
        model.fit(table.assign(end=table["end"].dt.tz_localize(None)), y)


@pytest.mark.parametrize("formula", FORMULAS)
def test_dates_with_no_zone(formula):
    days = DAYS.dt.tz_localize(None)
    model = fitted(formula, days)
    for same in (
        days.dt.date,
        days.dt.strftime("%Y-%m-%dT%H:%M"),
        pl.DataFrame({"k": days.dt.date}),
    ):
        np.testing.assert_array_equal(model.predict(frame(same)), model.predict(frame(days)))
    for before, after, message in [
        (days, DAYS, "'k' had no time zone in fit, but now has America/Chicago"),
        (DAYS, days, "'k' had the time zone America/Chicago in fit, but now has none"),
        (days, days.dt.strftime("%d/%m/%Y"), "'k' held dates in fit.*to_datetime"),
        (days.dt.strftime("%d/%m/%Y"), days, "'k' held text in fit, but now holds dates"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted(formula, before).predict(frame(after))


IDS, PADDED = 900_000_001 + 1000 * CODES, np.array([f"{501 + k:05}" for k in CODES])
DAMAGED = {
    "single": (IDS, IDS.astype(np.float32)),
    "nullable single": (IDS, pd.array(IDS, "Float32")),
    "polars single": (IDS, pl.DataFrame({"k": IDS}).cast(pl.Float32)),
    "single and back": (IDS, IDS.astype(np.float32).astype(np.int64)),
    "into a known id": (2**55 + CODES, np.full(48, 2.0**55)),
    "double objects": (10**17 + 33 * CODES, (10.0**17 + 33 * CODES).astype(object)),
    "fractions": (pd.Categorical(0.1 + CODES), (0.1 + CODES).astype(np.float32)),
    "zeros lost": (PADDED, np.char.lstrip(PADDED, "0")),
    "zeros found": (np.char.lstrip(PADDED, "0"), PADDED),
    "through floats": (IDS.astype(str), IDS.astype(float).astype(str)),
    "spreadsheet": ((1000 * IDS).astype(str), [f"{1000 * k:.5E}" for k in IDS]),
}


@pytest.mark.parametrize("formula", [*FORMULAS, "(1 | k:C(I(1)))"])
@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_id_is_an_error(formula, damage):
    before, after = DAMAGED[damage]
    with pytest.raises(ValueError, match=r"'k' has .* where fit had .*lost.*Keep ids"):
        fitted(formula, before, prior_only=True).predict(frame(after))


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("ids", [IDS.astype(np.float32), 2.0**58 + 64 * CODES])
def test_ids_that_were_rounded_before_fit_are_an_error(formula, ids):
    with pytest.raises(ValueError, match=r"'k' holds labels as float\d\d, which has too few"):
        fitted(formula, ids)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (IDS, 900_000_000 + np.arange(2, 200)),
        (IDS, [900_000_000]),
        (IDS, [900_000_000.0, 900_000_002.0]),
        (CODES, np.float32([8, 3e9])),
        (2**60 + CODES, 2**60 + 8 + CODES),
        (np.float32(1e9 * CODES), np.float32([9e9])),
        (PADDED, ["00600", "600", "5010", "0"]),
        (np.array(["1", "01", "2", "02", "3", "4", "5", "6"])[CODES], ["03"]),
        ([f"1.{k}" for k in CODES], ["1.10"]),
    ],
)
def test_a_really_new_label_raises_no_alarm(formula, before, after):
    model = fitted(formula, before, handle_unknown="prior")
    assert (np.abs(model.predict(frame(after)) - y.mean()) < 2).all()


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3", "4", "5", "6", "7+"],
        ["<1", "1", "2", "3", "4", "5-9", "10 or more", "unknown"],
        ["15", "16", "17", "18\u201324"],
        ["0.5", "1.0", "1.5", ">= 2"],
    ],
)
def test_a_few_numbers_with_bounds_or_ranges_are_categories(labels):
    assert len(fitted("k", np.resize(labels, 48)).coef_) == len(labels) - 1


def test_measurements_with_a_detection_limit_are_not():
    for n_rows in (12, 48):
        table = frame(["<0.5", *(f"{value:.2f}" for value in y[1:n_rows])])
        with pytest.raises(ValueError, match=r"not plain numbers: '<0\.5'"):
            estimator("gaussian", "k").fit(table, y[:n_rows])


def test_a_table_with_one_row_for_each_level():
    table = pd.DataFrame({"k": [f"ward {k}" for k in "abcdefghijkl"], "days": 100})
    model = estimator("poisson", "k + offset(log(days))").fit(table, 400 + 50 * np.arange(12))
    np.testing.assert_allclose(model.predict(table), 400 + 50 * np.arange(12), rtol=0.02)


@pytest.mark.parametrize("backend", ["polars", "pyarrow", "pandas"])
def test_nested_columns_matter_only_if_they_are_used(backend):
    nested = {"s": [{"a": [1], "b": {"c": "d"}}] * 48, "l": [[1, 2]] * 48, "v": np.ones((48, 3))}
    table = pl.DataFrame({"k": CODES * 1.5, **nested})
    table = {"polars": table, "pyarrow": table.to_arrow(), "pandas": table.to_pandas()}[backend]
    model = fitted("k", table)
    np.testing.assert_array_equal(model.predict(table), fitted("k", CODES * 1.5).predict(table))
    assert plot_conditional_effects(model, table, "k").lines
    for name in nested:
        with pytest.raises(TypeError, match=f"'{name}' cannot be read"):
            fitted(name, table)


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("in_pandas", [True, False])
def test_an_ordered_arrow_dictionary_keeps_its_order(ordered, in_pandas):
    values = pa.DictionaryArray.from_arrays(
        CODES % 3, ["small", "medium", "large"], ordered=ordered
    )
    table = pa.table({"k": pa.chunked_array([values[:20], values[20:]])})
    model = fitted("k", table.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else table)
    assert list(model.coef_names_) == ["k[T.medium]", "k[T.large]" if ordered else "k[T.small]"]
