"""Saved models: whole, lasting, and inert."""

import io
import json
import os
import pickle
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skbayes
from skbayes.priors import Flat
from skbayes.storage import archive, schema
from tests.helpers import KINDS, estimator, simulate
from tests.storage import format_1_cases
from tests.storage.make_fixtures import FIXTURES, MODELS, outputs

FILES = sorted(FIXTURES.glob("format_*/*.skbayes"))
X, y = simulate()


def test_every_format_has_a_fixture_of_each_estimator():
    found = {(path.parent.name, path.stem) for path in FILES}
    for version in range(1, schema.VERSION + 1):
        names = (
            MODELS if version == schema.VERSION else ("linear", "glm", "hierarchical", "logistic")
        )
        assert {(f"format_{version}", name) for name in names} <= found


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_written_by_another_process_and_stack_predict_the_same(path):
    model = skbayes.load(path)
    np.testing.assert_allclose(
        outputs(model), pd.read_csv(path.with_suffix(".csv"))["value"], rtol=1e-8
    )
    older = {"weight_kind": "frequency"} if path.parent.name == "format_1" else {}
    assert model.get_params() == MODELS[path.stem].get_params() | older


@pytest.mark.filterwarnings("error::UserWarning:skbayes")
@pytest.mark.parametrize("name", format_1_cases.CASES)
def test_format_1_keeps_its_answers_even_when_saved_again(name, tmp_path):
    path, rows = format_1_cases.FOLDER / f"{name}.skbayes", format_1_cases.CASES[name][2]
    skbayes.save(skbayes.load(path), tmp_path / "model")
    for model in map(skbayes.load, (path, tmp_path / "model")):
        found = format_1_cases.outputs(model, rows)
        np.testing.assert_allclose(found, np.load(path.with_suffix(".npy")), rtol=1e-8)


@pytest.mark.parametrize("name", format_1_cases.SURVEY)
def test_every_family_term_and_prior_of_format_1_keeps_its_answers(name, tmp_path):
    path, (unfitted, _, rows) = (
        format_1_cases.FOLDER / f"{name}.skbayes",
        format_1_cases.SURVEY[name],
    )
    skbayes.save(skbayes.load(path), tmp_path / "model")
    expected = dict(np.load(path.with_suffix(".npz")))
    for model in map(skbayes.load, (path, tmp_path / "model")):
        found = format_1_cases.answers(model, *rows)
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            if values.dtype.kind == "U":
                assert found[key].tolist() == values.tolist()
            else:
                rtol = 1e-6 if key in ("interval", "interval_of_mean", "cdf") else 1e-9
                np.testing.assert_allclose(found[key], values, rtol, err_msg=key)
        given = {k: v for k, v in unfitted.get_params().items() if k.startswith("prior")}
        assert model.get_params().items() >= given.items()


def test_format_1_goes_on_with_partial_fit():
    model = skbayes.load(format_1_cases.FOLDER / "batches.skbayes")
    _, first, (rows, _) = format_1_cases.SURVEY["batches"]
    flat = {"prior_intercept": Flat(), "prior_coef": Flat()}  # The default priors have changed.
    today = clone(model).set_params(**flat).partial_fit(*first)
    found = [
        m.set_params(**flat).partial_fit(format_1_cases.LATER_BATCH).predict(rows)
        for m in (model, today)
    ]
    np.testing.assert_allclose(*found, rtol=1e-9)


def test_format_1_still_refuses_an_unseen_level():
    model = skbayes.load(format_1_cases.FOLDER / "empty_level.skbayes")
    with pytest.raises(ValueError, match="'a' has levels with no rows in fit: 'odd'"):
        model.predict(format_1_cases.NEW.assign(a="odd"))


def test_a_file_knows_which_levels_had_rows(tmp_path):
    table = X.assign(a=pd.Categorical(X["a"], ["odd", "low", "mid", "top"]))
    model, new = estimator("gaussian", "a * x").fit(table, y), X[:2].assign(a=["odd", "new"])
    skbayes.save(model, tmp_path / "model")
    with pytest.warns(UserWarning, match="'odd', 'new'"):
        found = [m.sample_posterior_mean(new) for m in (model, skbayes.load(tmp_path / "model"))]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("kind", KINDS)
def test_round_trips(kind, tmp_path):
    X, y = simulate(kind)
    model = estimator(kind, "a * center(x) + (1 | g)", random_state=np.random.RandomState(0)).fit(
        X, y
    )
    skbayes.save(model, tmp_path / "model")
    joblib.dump(model, tmp_path / "dump")
    new = X.assign(g=np.resize(["g1", "new"], 120))[:6]
    for copy in (
        skbayes.load(tmp_path / "model"),
        joblib.load(tmp_path / "dump"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert set(vars(copy)) == set(vars(model))
        np.testing.assert_array_equal(copy.predict(new), model.predict(new))
        np.testing.assert_array_equal(
            *(m.sample_posterior_predictive(new, 9, 0) for m in (copy, model))
        )
        pd.testing.assert_frame_equal(copy.prior_summary(), model.prior_summary())


def test_a_loaded_model_goes_on_with_partial_fit_and_holds_no_rows(tmp_path):
    rng, sizes = np.random.default_rng(0), []
    for n in (200, 20_000):
        columns, outcome = rng.normal(size=(n, 50)), rng.normal(size=n)
        model = estimator("gaussian", ".").fit(columns[:-9], outcome[:-9])
        skbayes.save(model, tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert max(sizes) < min(3e6, 1.001 * min(sizes))
    resumed = skbayes.load(tmp_path / "model").partial_fit(columns[-9:], outcome[-9:])
    np.testing.assert_allclose(resumed.coef_, clone(model).fit(columns, outcome).coef_, atol=1e-10)


def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(tmp_path, monkeypatch):
    import pymc as pm

    path, model = tmp_path / "model", estimator("gaussian", "x").fit(X, y)
    skbayes.save(model, path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match="not a Pipeline"):
        skbayes.save(make_pipeline(model), path)
    with pytest.raises(TypeError, match="PyMC prior"):
        skbayes.save(clone(model).fit(X, y).set_params(prior_coef=pm.Normal.dist()), path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        skbayes.save(clone(model).fit(X, -y), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_file_asks_for_an_upgrade(tmp_path, monkeypatch):
    model = skbayes.load(FILES[0])
    with monkeypatch.context() as patch:
        patch.setattr(schema, "VERSION", 99)
        skbayes.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"version 99.*upgrade skbayes"):
        skbayes.load(tmp_path / "model")


@settings(max_examples=300)
@given(st.sampled_from(FILES), st.floats(0, 0.9999), st.integers(0, 255))
def test_any_truncation_or_changed_byte_is_a_clear_error(tmp_path, path, share, flip):
    data = bytearray(path.read_bytes())
    place = int(share * len(data))
    data[place] ^= flip
    (tmp_path / "model").write_bytes(data if flip else data[:place])
    with pytest.raises(ValueError, match="Cannot load"):
        skbayes.load(tmp_path / "model")


def places(node):
    for key, child in (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    ):
        yield node, key
        yield from places(child)


@settings(max_examples=500)
@given(
    st.sampled_from(FILES),
    st.integers(0, 10**6),
    st.sampled_from(
        [
            None,
            True,
            -1,
            0,
            2,
            10**12,
            0.5,
            "",
            "exit(3)",
            "__import__('os')._exit(3)",
            [],
            [[]],
            {},
            {"array": 0},
            {"os.system": "exit"},
            {"tuple": []},
            {"kind": "flat"},
            np.zeros(3),
        ]
    ),
)
def test_any_resealed_edit_loads_whole_or_is_a_clear_error(tmp_path, path, place, value):
    content = archive.read_archive(path.read_bytes())
    spots = list(places(content))
    node, key = spots[place % len(spots)]
    node[key] = value
    archive.write_archive(tmp_path / "model", content)
    try:
        model = skbayes.load(tmp_path / "model")
    except ValueError as error:
        assert "Cannot load" in str(error)
    else:
        assert len(model.posterior_draws()) == 20


def test_a_pickled_array_is_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    buffer, payload = io.BytesIO(), io.BytesIO()
    np.save(payload, np.array([Trap()]))
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr(
            "model.json", json.dumps({"format": archive.FORMAT, "version": 1, "content": {}})
        )
        file.writestr("0.npy", payload.getvalue())
        file.comment = b"0" * 64
    body = buffer.getvalue()[:-64]
    (tmp_path / "model").write_bytes(body + archive._digest(body))
    with pytest.raises(ValueError, match="allow_pickle"):
        skbayes.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()
