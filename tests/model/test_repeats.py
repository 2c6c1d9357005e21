"""Merged rows against the rows as they came."""

import numpy as np
import pytest

from skbayes.model.repeats import merge_repeats
from skbayes.samplers.laplace.likelihood import Likelihood
from tests.helpers import estimator, model_of, simulate


@pytest.mark.parametrize("kind", ["poisson", "binomial", "multiclass"])
def test_merged_rows_have_the_same_likelihood(kind):
    X, y = simulate(kind, n=3000, n_groups=3)
    X = X.assign(x=np.sign(X["x"]), z=X["z"].round())
    formula = "a + (x | g)" + " + offset(z)" * (kind != "multiclass")
    spec, training = model_of(estimator(kind, formula), X, y, X["exposure"])
    model, rng = training.model(spec), np.random.default_rng(0)
    merged = merge_repeats(model)
    used = X[["a", "x", "g", *["z"] * (kind != "multiclass"), *["n"] * (kind == "binomial")]]
    n_distinct = len(used.assign(y=y).drop_duplicates())
    assert len(merged.data.y) == (n_distinct if n_distinct <= 0.6 * len(y) else len(y))
    theta, effects = (
        rng.normal(size=len(spec.pools)),
        [rng.normal(size=(3, 2)) for _ in spec.groups],
    )
    values = [
        own.kernel(own.at(theta, effects), np.zeros((0, 1)))
        for own in map(Likelihood, (model, merged))
    ]
    np.testing.assert_allclose(*values, rtol=1e-12)
