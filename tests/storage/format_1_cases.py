"""Models as format 1 holds them, with the answers that they gave.

`CASES` are those that a fit of today would answer differently, and `SURVEY` covers every family, term
and prior. The files were written by running this script with the last skbayes that wrote format 1 on
the path. It leaves existing files alone.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import skbayes
from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    HierarchicalRegression,
    priors,
)

FOLDER = Path(__file__).parent / "fixtures" / "format_1" / "cases"
_k = np.arange(60)
TABLE = pd.DataFrame(
    {
        "y": 3 + np.sin(_k * 1.7) + _k % 3,
        "x": np.maximum(np.cos(_k * 0.9), 0),
        "z": _k / 20,
        "pi": _k % 7,
        "a": np.resize(["p", "q", "r"], 60),
        "g": _k % 4,
        "t": pd.date_range("2024-03-29", periods=10, freq="12h", tz="Europe/Oslo")[_k % 10],
    }
)
NEW = TABLE[:8].assign(x=np.linspace(-0.2, 1.2, 8), z=np.linspace(-0.5, 3.5, 8))
_unseen = NEW.assign(a=np.resize(["new", "p", "other", "new"], 8), g=np.resize([0, 9, 1], 8))
_later = NEW.assign(t=NEW["t"] + pd.Timedelta(days=2))
_dates = 'y ~ I(t >= "2024-03-31") + I(t == "2024-03-31") + (1 | t)'
CASES = {
    "spare_level": (
        HierarchicalRegression("y ~ a * z + (a | g)", sigma_formula="a", handle_unknown="prior"),
        TABLE,
        _unseen,
    ),
    "empty_level": (
        BayesianGLM("y ~ a + z", family="gamma", handle_unknown="error"),
        TABLE.assign(a=pd.Categorical(TABLE["a"], ["new", "p", "q", "r", "other"])),
        _unseen,
    ),
    "zone_pandas": (HierarchicalRegression(_dates), TABLE, _later),
    "zone_polars": (HierarchicalRegression(_dates), pl.from_pandas(TABLE), pl.from_pandas(_later)),
    "splines": (
        BayesianLinearRegression("y ~ 0 + a + cr(z, df=4) + bs(x, df=6) + bs(z, knots=[2, 1, 9])"),
        TABLE,
        NEW,
    ),
    "logic": (
        BayesianLinearRegression(
            "y ~ I(z > 1 & x < 2) + center(z > g | x) + I((z > 1) | (pi > 3))"
        ),
        TABLE,
        NEW,
    ),
}

_wide = TABLE.drop(columns="t").assign(
    h=np.resize(["u", "v", "w", "u", "x"], 60),
    n=4 + _k % 5,
    count=(_k * 7) % 5 + 6 * (_k % 4 == 1),
    rare=1 * (_k % 8 == 0),
    hits=(_k * 3) % 5,
    flag=np.sin(_k * 2.3) + _k / 60 > 0.5,
    kind=np.array([10, 20, 35])[(_k * _k // 7) % 3],
)
_rows = _wide[:8].assign(
    x=NEW["x"], z=NEW["z"], g=[0, 1, 9, 3, 9, 8, 2, 3], h=[*"uvw", "new", "new", *"uvw"]
)
_array, _new_array = (rows[["x", "z", "pi"]].to_numpy() for rows in (_wide, _rows))
_ON_TABLE = {
    "scaling": BayesianLinearRegression(
        "y ~ center(x) + scale(z) + scale(pi, center=False) + scale(n, 2, 3) + scale(x * z, ddof=0)"
        " + scale(hits, scale=False) + poly(center(count), 3) + poly(x * x, 2, raw=True)",
        prior_intercept=priors.Flat(),
        prior_coef=priors.Normal(0.1, 2, autoscale=True),
        prior_sigma=priors.OnVariance(priors.InverseGamma(2, 3)),
    ),
    "b_splines": BayesianLinearRegression(
        "y ~ bs(z, df=5) + bs(x, df=4, degree=1) + bs(pi, df=3, degree=0, include_intercept=True)"
        " + bs(x * z, knots=[1], degree=2, lower_bound=-1, upper_bound=3)",
        prior_sigma=priors.HalfCauchy(2),
    ),
    "tied_knots": BayesianLinearRegression("y ~ bs(minimum(z, 1.5), df=7) + bs(x, df=6, degree=2)"),
    "natural_splines": BayesianGLM(
        "y ~ a:cr(z, df=3) + cr(x, knots=[0.6, 0.3], lower_bound=0.1, upper_bound=2)"
        " + cr(pi, df=2, constraints=[[1, 2, 0, 1], [0, 1, 1, 3]]) + cr(n, df=3, constraints=None)",
        family="gamma",
        prior_aux=priors.Gamma(2, 0.1),
    ),
    "student_t": BayesianLinearRegression(
        "y ~ C(a, ref='q') * x + C(n, levels=[8, 7, 6, 5, 4]) + offset(z)",
        family="student_t",
        prior_intercept=priors.StudentT(4, 3, 2),
        prior_coef={"x": priors.Laplace(0, 0.5), "n": priors.Cauchy(0, 1, autoscale=True)},
        prior_sigma=priors.HalfStudentT(3, 2),
    ),
    "sigma_formula": HierarchicalRegression(
        "y ~ x + (1 | g)", sigma_formula="a + scale(z)", prior_sigma={"a": priors.Normal(0, 0.3)}
    ),
    "known_noise": HierarchicalRegression("y ~ (1 | h)", sigma_formula="0 + offset(log(n / 4))"),
    "sigma_by_level": BayesianLinearRegression(
        "y ~ 0 + a", family="student_t", sigma_formula="0 + a", prior_aux=priors.Exponential(0.1)
    ),
    "correlated": HierarchicalRegression(
        "y ~ x + (x + z | g)",
        prior_group_sd={"x": priors.HalfNormal(0.5), "g": priors.OnVariance(priors.Gamma(2, 2))},
        prior_group_cor=priors.LKJ(3),
    ),
    "crossed": HierarchicalRegression("y ~ x + (1 | h) + (center(z) || g)", prior_scale=0.5),
    "nested": HierarchicalRegression("count ~ x + (1 | g/h) + offset(log(n))", family="poisson"),
    "rare_counts": HierarchicalRegression("rare ~ (1 | g)", family="poisson"),
    "negative_binomial": HierarchicalRegression("count ~ a + (x | g)", family="negative_binomial"),
    "binomial": HierarchicalRegression("hits ~ x * z + (1 | h)", family="binomial", trials="n"),
    "two_classes": BayesianLogisticRegression("flag ~ a + z + (1 | g)", center_predictors=False),
    "softmax": BayesianLogisticRegression("kind ~ z + (x | g) + (1 | h)"),
    "softmax_horseshoe": BayesianLogisticRegression("a ~ x + z", prior_coef=priors.Horseshoe()),
    "horseshoe": BayesianLinearRegression(
        "y ~ a + x + z",
        prior_coef={"x": priors.Horseshoe(0.2), "a": priors.Horseshoe(0.2), "z": priors.Flat()},
    ),
    "prior_only": HierarchicalRegression("y ~ a + (x | g)", prior_only=True),
}
# Each is an estimator, its X and y, and new X and y.
SURVEY = {name: (model, (_wide, None), (_rows, None)) for name, model in _ON_TABLE.items()} | {
    "group_by": (
        HierarchicalRegression(group_by=["g", "h"], varying="x"),
        *((rows[["x", "g", "h"]], rows["y"]) for rows in (_wide, _rows)),
    ),
    "array": (
        BayesianLinearRegression(fit_intercept=False),
        (_array, _wide["y"]),
        (_new_array, _rows["y"]),
    ),
    "sparse": (
        BayesianGLM(family="poisson"),
        (sparse.csr_array(_array), _wide["count"]),
        (sparse.csr_array(_new_array), _rows["count"]),
    ),
    "batches": (BayesianLinearRegression("y ~ a + poly(x, 2)"), (_wide[:40], None), (_rows, None)),
}
LATER_BATCH = _wide[40:]


def answers(model, X, y):
    """What a model says of new rows and of itself, by name."""
    found, table = skbayes.predictive(model, X), model.prior_summary()
    said = {
        "mean": found.mean(),
        "interval_of_mean": found.interval(kind="mean"),
        "log_density": found.log_density(y),
        "log_likelihood": found.log_likelihood(y),
        "sample_mean": found.sample_mean(),
        "parameters": model.summary().index.to_numpy(str),
        "summary": model.summary()[["mean", "sd"]].to_numpy(),
        "prior_text": table.reset_index().drop(columns=["loc", "scale"]).to_numpy(str),
        "prior_numbers": table[["loc", "scale"]].to_numpy(),
    }
    if not hasattr(model, "classes_"):
        said |= {"sd": found.std(), "interval": found.interval(), "cdf": found.cdf(y)}
    return said


def outputs(model, rows):
    found = skbayes.predictive(model, rows)
    parts = [*found.mean_and_std(), found.interval(), found.sample_mean(), found.log_density(None)]
    return np.concatenate([*map(np.ravel, parts), model.coef_, model.posterior_draws().mean()])


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, (model, training, rows) in (CASES | SURVEY).items():
        if (path := FOLDER / f"{name}.skbayes").exists():
            continue
        model.set_params(draws=10, chains=2, random_state=0)
        if name in CASES:
            np.save(path.with_suffix(".npy"), outputs(model.fit(training), rows))
        else:
            (model.partial_fit if name == "batches" else model.fit)(*training)
            np.savez_compressed(path.with_suffix(".npz"), **answers(model, *rows))
        skbayes.save(model, path)
