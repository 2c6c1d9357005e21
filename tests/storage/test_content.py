"""The content of a model: plain, as documented, and strict about what it does not know."""

import copy
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skbayes
from skbayes import priors
from skbayes.storage import archive, from_content, schema, to_content
from skbayes.storage.migration import from_format_1
from tests.helpers import estimator, simulate
from tests.storage import format_1_cases
from tests.storage.make_fixtures import FIXTURES

FILES = sorted(FIXTURES.rglob("*.skbayes"))
ROOT = Path(__file__).parents[2]
BY_NAME = ("arguments", "diagnostics", "statistics", "design_arguments", "prior_arguments")
X, y = simulate()


def stored(name):
    return to_content(skbayes.load(format_1_cases.FOLDER / f"{name}.skbayes"))


def terms(content, parameter=0):
    return content["model"]["parameters"][parameter]["terms"]


def records(value, key=None):
    """Yield the kind and keys of each record, and check that everything else is plain."""
    if type(value) is dict:
        if key not in BY_NAME:
            yield value.get("kind"), frozenset(value)
        for name, part in value.items():
            yield from records(part, name)
    elif type(value) is list:
        for item in value:
            yield from records(item)
    elif type(value) is np.ndarray:
        assert value.dtype != object
    else:
        assert type(value) in (type(None), bool, int, float, str)


def documented_records():
    """A table headed Key is one record, and one with a column of Keys has a record a row."""
    for table in re.findall(r"(?m)(?:^\|.*\n)+", (ROOT / "docs" / "file-format.md").read_text()):
        header, _, *rows = (line.split("|")[1:] for line in table.splitlines())
        words = [[re.findall(r'`"?(\w+)"?`', cell) for cell in row] for row in rows]
        if header[0] == " Key ":
            kind = words[0][1][0] if words[0][0] == ["kind"] else None
            yield kind, frozenset(key for row in words for key in row[0])
        elif header[1] == " Keys ":
            for kinds, keys, *_ in words:
                yield from ((kind, frozenset(["kind", *keys])) for kind in kinds)
                yield from [] if kinds else [(None, frozenset(keys))]


def test_the_keys_written_are_those_documented():
    table = format_1_cases.TABLE
    model = skbayes.HierarchicalRegression("y ~ a + C(t)", group_by=("g",), draws=10).fit(table)
    model.set_params(prior_coef=np.array([1, "a"], dtype=object))
    contents = [to_content(model), *(to_content(skbayes.load(path)) for path in FILES)]
    assert {record for each in contents for record in records(each)} == set(documented_records())


def test_every_prior_is_written_whole():
    expected = {
        name.lower(): {field.name for field in fields(getattr(priors, name))}
        for name in priors.__all__
    }
    assert {kind.replace("_", ""): set(keys) for kind, keys in schema.PRIOR.items()} == expected


def test_one_module_knows_the_classes_of_the_model():
    sources = {path.name: path.read_text() for path in (ROOT / "skbayes" / "storage").glob("*.py")}
    pattern = r"(from|import) skbayes\.(model|posterior)"
    assert [name for name, text in sources.items() if re.search(pattern, text)] == ["posterior.py"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_nothing_is_lost_between_content_and_estimator(path):
    content = archive.read_archive(path.read_bytes())
    before = copy.deepcopy(content)
    again = to_content(from_content(content))
    np.testing.assert_equal(content, before)
    content = from_format_1(content) if content["version"] == 1 else content
    for part in ("model", "sampling"):
        np.testing.assert_equal(again[part], content[part])
    assert again["design"]["formulas"] == content["design"]["formulas"]
    np.testing.assert_equal(to_content(from_content(again)), again)


def test_widened_priors_are_kept():
    table = X.assign(z=X["x"] + y / 1000)  # So y needs two huge coefficients.
    model = estimator("gaussian", "x + z", draws=20).fit(table, y + X["exposure"] / 10)
    assert model.prior_summary()["given"].str.contains("widened").any()
    loaded = from_content(to_content(model))
    pd.testing.assert_frame_equal(loaded.prior_summary(), model.prior_summary())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([2**62 + 1, 2**62 + 2]),
        np.array([1, 2], np.uint8),
        np.array([1.0, 2.0]),
        np.array(["array", "float"]),
        np.array(["1", "ü"], object),
        np.array(["2024-01-01", "2024-01-02"], "datetime64[s]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_exactly(labels, tmp_path):
    table = pd.DataFrame({"array": np.resize(labels, 120), "float": np.repeat(labels, 60)})
    model = estimator("binary", "C(array) + (1 | float)", prior_only=True, draws=10)
    skbayes.save(model.fit(table, labels[1 * (y > 0)]), tmp_path / "model")
    loaded = skbayes.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.classes_, model.classes_, strict=True)
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    pd.testing.assert_frame_equal(loaded.group_draws("float"), model.group_draws("float"))


def test_flags_given_as_numbers_can_be_read_back():
    prior = priors.Normal(0, 1, autoscale=1)
    model = estimator("gaussian", "bs(x, degree=True)", prior_coef=prior, fit_intercept=1).fit(X, y)
    np.testing.assert_array_equal(from_content(to_content(model)).predict(X), model.predict(X))


LATER = {
    "family": lambda c: c["model"].update(family="later"),
    "link": lambda c: c["model"].update(link="later"),
    "term": lambda c: terms(c).append({"kind": "later"}),
    "given": lambda c: terms(c)[0]["given"][0].update(kind="later"),
    "transform": lambda c: variable(c)["transforms"][0].update(kind="later"),
    "key": lambda c: variable(c).update(later=None),
    "role": lambda c: c["design"]["roles"].append({"role": "later", "column": "x"}),
    "estimator": lambda c: c["estimator"].update(name="later"),
    "argument": lambda c: c["estimator"]["arguments"].update(later=1),
    "value": lambda c: c["estimator"]["arguments"].update(prior_coef={"kind": "later"}),
    "version": lambda c: c.update(version="later"),
}
INCONSISTENT = {
    "the chains": lambda c: c["sampling"].update(n_chains=3),
    "the family": lambda c: c["model"]["parameters"].pop(),
    "the classes": lambda c: c["model"].update(classes=["a", "b", "c"]),
    "the terms": lambda c: terms(c).pop(0),
    "the priors": lambda c: terms(c)[0]["scaled"].pop(),
    "the draws": lambda c: terms(c, 1)[0].update(draws=np.zeros((2, 20))),
    "the effects": lambda c: c["design"]["groupings"][0]["levels"].pop(),
    "the transforms": lambda c: variable(c).update(width=2),
}


def variable(content):
    return content["design"]["formulas"][1]["layout"]["variables"][1]


@pytest.mark.parametrize("what", LATER)
def test_what_a_later_version_may_add_asks_for_an_upgrade(what):
    content = stored("sigma_formula")
    LATER[what](content)
    with pytest.raises(ValueError, match=rf"{what}.* 'later'.*upgrade skbayes"):
        from_content(content)


@pytest.mark.parametrize("part", INCONSISTENT)
def test_parts_that_disagree_are_refused(part):
    content = stored("sigma_formula")
    INCONSISTENT[part](content)
    with pytest.raises(ValueError, match=f"disagree about {part}"):
        from_content(content)


def test_a_missing_key_is_damage_but_a_missing_argument_is_not():
    content = stored("array")
    del content["estimator"]["arguments"]["verbose"]
    assert from_content(content).verbose == "auto"
    del content["model"]["rare_means"]
    with pytest.raises(ValueError, match=r"damaged.*rare_means"):
        from_content(content)


def test_effects_may_be_in_single_precision():
    content, (rows, _) = stored("correlated"), format_1_cases.SURVEY["correlated"][2]
    expected = from_content(content).predict(rows)
    terms(content)[1]["effects"] = terms(content)[1]["effects"].astype(np.float32)
    np.testing.assert_allclose(from_content(content).predict(rows), expected, rtol=1e-6)
