"""Models that a fit of today would answer differently, as format 1 holds them.

The files were written by running this script with the last skbayes that wrote format 1 on the path.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import skbayes
from skbayes import BayesianGLM, BayesianLinearRegression, HierarchicalRegression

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


def outputs(model, rows):
    found = skbayes.predictive(model, rows)
    parts = [*found.mean_and_std(), found.interval(), found.sample_mean(), found.log_density(None)]
    return np.concatenate([*map(np.ravel, parts), model.coef_, model.posterior_draws().mean()])


if __name__ == "__main__":
    FOLDER.mkdir()
    for name, (model, training, rows) in CASES.items():
        model.set_params(draws=10, chains=2, random_state=0).fit(training)
        skbayes.save(model, FOLDER / f"{name}.skbayes")
        np.save(FOLDER / f"{name}.npy", outputs(model, rows))
