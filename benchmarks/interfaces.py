"""The speed of everything but a single fit, each as a ratio to another library in the same run."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks import peers
from benchmarks.common import DATA, publish, read, seconds, simulate
from benchmarks.jobs import JOBS, Job
from skbayes import BayesianLinearRegression, metrics
from skbayes.metrics import bayes_scorer
from skbayes.support.slices import blocks

Row = dict[str, Any]
_BAMBI_ROWS = 1000


def _row(what: str, ours: float, peer: str, theirs: float, goal: float) -> Row:
    row = {
        "Task": what,
        "Seconds": ours,
        "Against": peer,
        "Its seconds": theirs,
        "Times faster": theirs / ours,
    }
    row |= {"Goal": goal, "Met": "yes" if theirs / ours >= goal else "no"}
    print(row, flush=True)
    return row


def _once(function: Callable[[], Any]) -> float:
    return seconds(function, budget=0, least=1)


def _bambi_draws(model: Any, trace: Any, data: Any, kind: str) -> Any:
    """Bambi's outcomes or expected values for new rows, of shape (n_draws, n_rows)."""
    found = model.predict(trace, kind=kind, data=data, inplace=False)
    group = (
        found["predictions"]
        if "predictions" in found
        else found["posterior_predictive" if kind == "response" else "posterior"]
    )
    name = model.response_term.name if kind == "response" else "p"
    return group[name].values.reshape(4000, -1)


def _bambi_scores(
    model: Any, trace: Any, data: Any, response: str, draws: Any
) -> tuple[float, ...]:
    y = data[response].to_numpy()
    errors = np.abs(y - draws.mean(axis=0))
    (a, b, c, d) = np.quantile(1.0 * draws, [0.025, 0.25, 0.75, 0.975], axis=0)
    elpd = 0.0
    for rows in blocks(len(data), _BAMBI_ROWS):  # All rows at once can exhaust the memory.
        densities = model.compute_log_likelihood(
            trace, data=data[rows], inplace=False
        ).log_likelihood[response]
        elpd += special.logsumexp(densities.values.reshape(4000, -1), axis=0, b=1 / 4000).sum()
    return (
        np.median(errors),
        np.median(errors / draws.std(axis=0)),
        np.mean((b <= y) & (y <= c)),
        np.mean((a <= y) & (y <= d)),
        elpd,
    )


def grid_search() -> Iterator[Row]:
    """Four formulas by ten folds with five scores, on the weather data."""
    columns = ["location", "windspeed9am", "humidity9am", "pressure9am", "temp9am"]
    table, folds = read("weather_WU")[[*columns, "temp3pm"]], np.arange(200) % 10
    formulas = ["temp9am", "location", "temp9am + location", "."]
    options = {
        "scoring": bayes_scorer,
        "refit": "elpd",
        "error_score": "raise",
        "cv": PredefinedSplit(folds),
    }
    search = GridSearchCV(
        BayesianLinearRegression(random_state=0), {"formula": formulas}, **options
    )
    ours = seconds(lambda: search.fit(table[columns], table["temp3pm"]), 3)
    what = "Weather grid search"

    def bambi_loop() -> None:
        for formula in formulas:
            for fold in range(10):
                model = peers.bambi_model(
                    Job("", lambda: table, f"temp3pm ~ {formula}"), table[folds != fold]
                )
                trace, test = peers.sample_bambi(model, fold), table[folds == fold]
                draws = _bambi_draws(model, trace, test, "response")
                _bambi_scores(model, trace, test, "temp3pm", draws)

    yield _row(what, ours, "Bambi", _once(bambi_loop), 100)
    if peers.has_rstanarm():
        loop = """
        fold <- (seq_len(nrow(d)) - 1) %% 10
        time <- system.time(for (f in c("temp9am", "location", "temp9am + location", ".")) for (k in 0:9) {
            fit <- stan_glm(as.formula(paste("temp3pm ~", f)), data = d[fold != k, ],
                refresh = 0, mean_PPD = FALSE)
            test <- d[fold == k, ]; y <- test$temp3pm; draws <- posterior_predict(fit, newdata = test)
            error <- abs(y - colMeans(draws)); q <- apply(draws, 2, quantile, c(.025, .25, .75, .975))
            c(median(error), median(error / apply(draws, 2, sd)), mean(q[2, ] <= y & y <= q[3, ]),
              mean(q[1, ] <= y & y <= q[4, ]), sum(log(colMeans(exp(log_lik(fit, newdata = test))))))
        })
        result <- c(seconds = time[["elapsed"]])
        """
        yield _row(what, ours, "rstanarm", peers.run_r(table, loop)["seconds"], 25)


def linear() -> Iterator[Row]:
    """`predict` beside BayesianRidge."""
    table = simulate(1_000_000, 20)
    y, X = table.pop("y").to_numpy(), np.ascontiguousarray(table)
    models = BayesianLinearRegression().fit(X, y), BayesianRidge().fit(X, y)
    table["city"] = np.resize(list("abcde"), len(table))
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["city"]), remainder="passthrough"
    )
    on_frames = (
        BayesianLinearRegression().fit(table[:5000], y[:5000]),
        make_pipeline(encoder, BayesianRidge()).fit(table[:5000], y[:5000]),
    )
    for kind, pair, data in (("array", models, X), ("frame with text", on_frames, table)):
        for rows in (data[:1], data):
            ours, theirs = (
                seconds(lambda model=model, rows=rows: model.predict(rows)) for model in pair
            )
            yield _row(
                f"`predict`, {kind}, {len(rows):,} by {rows.shape[1]}",
                ours,
                "BayesianRidge",
                theirs,
                0.333,
            )


def after_fit() -> Iterator[Row]:
    """Predictions on 20,000 rows, and LOO and the summary on the training rows."""
    for name in ("bikes", "wells", "roaches", "radon_mn", "earnings, Student-t"):
        yield from _after_fit(next(job for job in JOBS if job.name == name))


def _after_fit(job: Job) -> Iterator[Row]:
    import arviz as az

    data, response = job.data(), job.formula.split(" ~ ")[0]
    new = data.sample(20_000, replace=True, random_state=0).reset_index(drop=True)
    ours, theirs = job.estimator().fit(data), peers.bambi_model(job, data)
    trace, goal = peers.sample_bambi(theirs, 0), 10 if job.name == "bikes" else 3

    def draws(kind: str = "response") -> Any:
        # With groups, Bambi would need more than 24 GB for all the rows at once.
        size = _BAMBI_ROWS if "|" in job.formula else len(new)
        parts = [_bambi_draws(theirs, trace, new[s], kind) for s in blocks(len(new), size)]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    tasks = {
        "predict_interval": (
            lambda: ours.predict_interval(new),
            lambda: np.quantile(draws(), [0.025, 0.975], axis=0),
            goal,
        ),
        "predict_proba": (
            lambda: ours.predict_proba(new),
            lambda: draws("response_params").mean(axis=0),
            goal,
        ),
        "bayes_scorer": (
            lambda: bayes_scorer(ours, new),
            lambda: _bambi_scores(theirs, trace, new, response, draws()),
            goal,
        ),
        "sample_posterior_predictive": (lambda: ours.sample_posterior_predictive(new), draws, 2),
        "loo": (
            lambda: metrics.loo(ours, data),
            lambda: az.loo(theirs.compute_log_likelihood(trace, inplace=False)),
            2,
        ),
        "summary": (
            ours.summary,
            lambda: az.summary(
                trace, var_names=[v for v, a in trace.posterior.items() if a.ndim == 2]
            ),
            2,
        ),
    }
    del tasks["predict_interval" if job.family == "bernoulli" else "predict_proba"]
    for task, (mine, bambi, wanted) in tasks.items():
        first = _once(bambi)
        best = min(first, _once(bambi)) if first < 8 else first
        yield _row(f"`{task}`, {job.name}", seconds(mine, 1, 2), "Bambi", best, wanted)


def new_process() -> Iterator[Row]:
    """From the start of Python to the end of a first fit."""

    def run(table: str, code: str, **environment: str) -> float:
        script = f"import pandas as pd; d = pd.read_csv({str(DATA / table)!r} + '.csv'); {code}"
        variables = {
            k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"
        } | environment
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", script], env=variables, check=True, capture_output=True
        )
        return time.perf_counter() - start

    for table, response, ours, theirs in (
        ("sblrc", "y", "BayesianLinearRegression", "BayesianRidge"),
        ("wells", "switched", "BayesianLogisticRegression", "LogisticRegression"),
    ):
        scripts = [
            f"from {module} import {name} as M; y = d.pop({response!r}); M().fit(d, y)"
            for module, name in (("skbayes", ours), ("sklearn.linear_model", theirs))
        ]
        mine, other = np.median([[run(table, code) for code in scripts] for _ in range(5)], axis=0)
        yield _row(f"New process, `{ours}`", mine, theirs, other, 0.77)
    for job in (job for job in JOBS if job.name in ("radon_mn", "climbers_sub")):
        front, formula = type(job.estimator()).__name__, job.formula
        mine = f"import skbayes; skbayes.{front}({formula!r}).fit(d)"
        other = f"import bambi; m = bambi.Model({formula!r}, d, family={job.family!r}); "
        other += "m.fit(chains=4, inference_method='nutpie')"
        with tempfile.TemporaryDirectory() as folder:
            caches = {
                "NUMBA_CACHE_DIR": f"{folder}/numba",
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
            }
            for state, goal in (("empty", 1), ("warm", 2)):
                times = [run(job.name, code, **caches) for code in (mine, other)]
                yield _row(
                    f"New process, {job.name}, {state} caches", times[0], "Bambi", times[1], goal
                )


def main() -> None:
    """Run the parts."""
    parts = {part.__name__: part for part in (linear, grid_search, after_fit, new_process)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"run only some of {', '.join(parts)}")
    names = parser.parse_args().names
    with warnings.catch_warnings(action="ignore"):
        rows = [row for name in names or parts for row in parts[name]()]
    publish(
        "interfaces", rows, "A goal below 1 allows skbayes to be that much slower.", write=not names
    )


if __name__ == "__main__":
    main()
