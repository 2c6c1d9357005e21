"""How the time of a fit with no formula goes with its rows, columns and levels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import BayesianRidge

from benchmarks.common import publish, seconds, simulate
from skbayes import BayesianLinearRegression, BayesianLogisticRegression

Row = dict[str, Any]


def _time(model: Any, table: pd.DataFrame, as_array: bool = True) -> float:
    X, y = table.drop(columns="y"), table["y"].to_numpy()
    X = np.ascontiguousarray(X) if as_array else X
    return seconds(lambda: model.fit(X, y))


def _row(task: str, ours: float, against: str, theirs: float) -> Row:
    return {"Fit": task, "Seconds": ours, "Against": against, "Times its time": ours / theirs}


def _with_factor(n_levels: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table, codes = simulate(30_000, 2), rng.integers(n_levels, size=30_000)
    return table.assign(g=[f"g{k}" for k in codes], y=table["y"] + rng.normal(size=n_levels)[codes])


def rows() -> Iterator[Row]:
    """Time each fit, and then what it is set against."""
    shapes = (200, 5), (200, 20), (1000, 100), (5000, 20), (100_000, 50), (1_000_000, 20)
    for n_rows, n_columns in shapes:
        table = simulate(n_rows, n_columns)
        ours, theirs = (
            _time(model, table) for model in (BayesianLinearRegression(), BayesianRidge())
        )
        yield _row(f"Linear, {n_rows:,} by {n_columns}", ours, "`BayesianRidge`", theirs)
    for formula, prior in ((None, "ridge"), (".", "weak priors")):
        model = BayesianLogisticRegression(formula, random_state=0)
        fewer, more = (_time(model, simulate(10_000, n, logistic=True)) for n in (145, 155))
        yield _row(f"Logistic, 10,000 by 155, {prior}", more, "145 columns", fewer)
        linear = BayesianLinearRegression(formula)
        fewer, more = (_time(linear, _with_factor(n), as_array=False) for n in (1000, 3000))
        yield _row(f"Linear, 30,000 rows, 3,000 levels, {prior}", more, "1,000 levels", fewer)


if __name__ == "__main__":
    publish("fit_sizes", list(rows()), "The tables are simulated.", write=True)
