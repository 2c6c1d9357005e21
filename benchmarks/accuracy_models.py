"""The contenders of `benchmarks.accuracy`. Each fits the folds of a table and forecasts the rest."""

import io
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import BayesianRidge, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbayes
from benchmarks.accuracy_tables import Data

Split = tuple[np.ndarray, np.ndarray]
Forecast = tuple[np.ndarray, np.ndarray | None]  # Means, and the outcomes' log densities.
MIN_DISTINCT = 10  # The fewest values of a column that `s(.)` smooths.


@dataclass
class Fold:
    """One fit, and its forecast of the held-out rows."""

    mean: np.ndarray
    log_density: np.ndarray | None
    seconds: float
    warned: bool = False
    divergences: int = 0


@dataclass(frozen=True)
class Estimator:
    """A contender with scikit-learn's `fit`. Only that call is timed."""

    make: Callable[[], Any]
    forecast: Callable[[Any, Any, np.ndarray], Forecast]
    takes_frame: bool = False
    takes_sparse: bool = True

    def __call__(self, data: Data, splits: list[Split]) -> list[Fold]:
        """Fit each split, or none if the table is not for this contender."""
        if sparse.issparse(data.matrix) and not self.takes_sparse:
            return []
        rows = data.frame.iloc if self.takes_frame else data.matrix
        return [self._fold(rows[a], data.y[a], rows[b], data.y[b]) for a, b in splits]

    def _fold(self, X: Any, y: np.ndarray, X_test: Any, y_test: np.ndarray) -> Fold:
        model = self.make()
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            redirect_stdout(io.StringIO()),  # NGBoost announces its validation split.
        ):
            start = time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - start
            mean, log_density = self.forecast(model, X_test, y_test)
        warned = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
        divergences = getattr(model, "diagnostics_", {}).get("n_divergences", 0)
        return Fold(mean, log_density, seconds, warned, divergences)


def _posterior(model: Any, X: Any, y: np.ndarray) -> Forecast:
    # Not `log_score`, which gives whole numbers the probability of y ± ½, as no peer does.
    distribution = skbayes.predictive(model, X)
    return distribution.mean(), distribution.log_density(y)


def _normal(model: Any, X: Any, y: np.ndarray) -> Forecast:
    mean, sd = model.predict(X, return_std=True)
    return mean, stats.norm.logpdf(y, mean, sd)


def _point(model: Any, X: Any, y: np.ndarray) -> Forecast:
    return model.predict(X), None


def _classes(model: Any, X: Any, y: np.ndarray) -> Forecast:
    probabilities = model.predict_proba(X)
    observed = probabilities[np.arange(len(y)), y]
    return probabilities[:, 1], np.log(np.maximum(observed, np.finfo(float).eps))  # As `log_loss`.


def _boosted(model: Any, X: Any, y: np.ndarray) -> Forecast:
    best = model.best_val_loss_itr  # Unless told, NGBoost also uses the trees after its best one.
    distribution = model.pred_dist(X, max_iter=None if best is None else best + 1)
    return distribution.mean(), distribution.logpdf(y)


def _skbayes(formula: str | None = None, takes_frame: bool = False, **options: Any) -> Estimator:
    def make() -> Any:
        return skbayes.BayesianLinearRegression(formula, random_state=0, **options)

    return Estimator(make, _posterior, takes_frame)


def _ngboost(**options: Any) -> Estimator:
    def make() -> Any:
        from ngboost import NGBRegressor

        return NGBRegressor(verbose=False, random_state=0, **options)

    return Estimator(make, _boosted)


def _logistic_cv(data: Data, splits: list[Split]) -> list[Fold]:
    """Standardise the columns, unless they are TF-IDF."""

    def make() -> Any:
        model = LogisticRegressionCV(
            scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False
        )
        return model if data.text else make_pipeline(StandardScaler(), model)

    return Estimator(make, _classes)(data, splits)


def _mgcv(data: Data, splits: list[Split]) -> list[Fold]:
    """Fit all the splits in one R process, which times `gam` alone."""
    from benchmarks import peers  # It turns logging off, which the tests must not inherit.

    fold = np.full(len(data.y), -1)
    code = ["d <- type.convert(d, as.is = FALSE)", "result <- c()"]
    for k, (train, test) in enumerate(splits):
        fold[test] = k
        distinct = data.frame.iloc[train].select_dtypes("number").nunique()
        terms = [f"s({x})" if distinct.get(x, 0) >= MIN_DISTINCT else x for x in data.frame]
        code.append(f"""
            train <- d[d$.fold != {k}, ]
            time <- system.time(fit <- gam(.y ~ {" + ".join(terms)}, data = train, method = "REML"))
            p <- predict(fit, d[d$.fold == {k}, ], se.fit = TRUE)
            result <- unname(c(result, time[["elapsed"]], p$fit, sqrt(p$se.fit^2 + fit$sig2)))
        """)
    setup = """
        library(mgcv)
        invisible(gam(mpg ~ s(wt), data = mtcars, method = "REML"))
    """
    table = pd.concat([data.frame, pd.DataFrame({".y": data.y, ".fold": fold})], axis=1)
    found = peers.run_r(table, "\n".join(code), setup).to_numpy()
    parts = np.split(found, np.cumsum([1 + 2 * len(test) for _, test in splits])[:-1])
    folds = []
    for part, (_, test) in zip(parts, splits):
        mean, sd = part[1:].reshape(2, -1)
        folds.append(Fold(mean, stats.norm.logpdf(data.y[test], mean, sd), part[0]))
    return folds


_BOOSTING = Estimator(lambda: HistGradientBoostingRegressor(random_state=0), _point)

# The goals are for the first contender of each suite.
MODELS: dict[str, dict[str, Callable[[Data, list[Split]], list[Fold]]]] = {
    "linear": {
        "skbayes": _skbayes(),
        "skbayes-weak": _skbayes("."),
        "BayesianRidge": Estimator(
            lambda: make_pipeline(StandardScaler(), BayesianRidge()), _normal
        ),
        "boosting": _BOOSTING,
    },
    "classification": {
        "skbayes": Estimator(lambda: skbayes.BayesianLogisticRegression(random_state=0), _classes),
        "LogisticRegressionCV": _logistic_cv,
        "boosting": Estimator(
            lambda: HistGradientBoostingClassifier(random_state=0), _classes, takes_sparse=False
        ),
        "base-rate": Estimator(DummyClassifier, _classes),
    },
    "nonlinear": {
        "skbayes-smooth-sigma": _skbayes("s(.)", takes_frame=True, sigma_formula="s(.)"),
        "skbayes-smooth": _skbayes("s(.)", takes_frame=True),
        "skbayes": _skbayes(takes_frame=True),
        "NGBoost": _ngboost(),
        "NGBoost-stopped": _ngboost(
            n_estimators=2000, early_stopping_rounds=50, validation_fraction=0.2
        ),
        "boosting": _BOOSTING,
        "mgcv": _mgcv,
    },
}
