"""Outcomes beside their forecasts, with each row's error, coverage and CRPS."""

import functools
from typing import Any

import numpy as np

from skbayes.design.column import check_finite
from skbayes.design.target import as_vector, check_row_order, read_numbers, read_weights
from skbayes.estimators.weights import settle_kind, weigh
from skbayes.metrics import ranked_probability
from skbayes.posterior.predictive import Predictive
from skbayes.support.types import Array

_BISECTIONS = 18


class DrawForecast:
    """Forecasts given as an array of shape (n_draws, n_rows)."""

    def __init__(self, y: Any, draws: Any) -> None:
        self.draws = np.asarray(draws, dtype=np.float64)
        if self.draws.ndim != 2 or not self.draws.size or not np.isfinite(self.draws).all():
            raise ValueError(
                "predictive must come from skbayes.predictive(model, X), or be a finite array of "
                f"shape (n_draws, n_rows); this has shape {self.draws.shape}."
            )
        self.y = read_numbers("y", as_vector("y", y, self.draws.shape[1]))
        self.given, self.discrete = y, not (self.draws % 1).any()

    def weights(self, sample_weight: Any) -> Array:
        """What each row counts for. The scores of draws are all averages, so any units will do."""
        check_row_order(None, y=self.given, sample_weight=sample_weight)
        return weigh(read_weights(sample_weight, len(self.y)), len(self.y), "frequency").total

    def require_exact(self, score: str, rows: Array) -> None:
        """Raise if a score that needs the outcomes meets censored ones. Draws know of none."""

    def centre(self, stable: bool) -> Array:
        """The mean, or the median."""
        return np.median(self.draws, axis=0) if stable else self.draws.mean(axis=0)

    def centre_and_spread(self, stable: bool) -> tuple[Array, Array]:
        """The mean and sd, or the median and the median absolute deviation."""
        centre = self.centre(stable)
        if stable:
            return centre, np.median(np.abs(self.draws - centre), axis=0)
        return centre, self.draws.std(axis=0, ddof=min(1, len(self.draws) - 1))

    def inside(self, prob: float) -> Array:
        """Whether each outcome lies in the equal-tailed interval, ends included."""
        low, high = np.quantile(self.draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
        return (low <= self.y) & (self.y <= high)

    def crps(self) -> Array:
        """The CRPS of the draws' empirical distribution."""
        n = len(self.draws)
        errors = np.sort(self.draws, axis=0) - self.y
        return np.abs(errors).mean(axis=0) - (2 * np.arange(n) + 1 - n) @ errors / n**2

    def log_score(self) -> Array:
        """Draws have no density."""
        raise TypeError(
            "elpd needs a density, which draws lack: pass skbayes.predictive(model, X)."
        )


class MixtureForecast:
    """The same methods for a `Predictive`. What several scores need is computed once."""

    def __init__(self, y: Any, predictive: Predictive) -> None:
        self.predictive, self.given, self.discrete = predictive, y, predictive.discrete
        self.y = predictive.outcomes(y, check=False)
        check_finite("y", self.y)

    def weights(self, sample_weight: Any) -> Array:
        predictive = self.predictive
        check_row_order(predictive.inputs, y=self.given, sample_weight=sample_weight)
        weights = read_weights(sample_weight, len(self.y))
        kind = settle_kind(predictive.posterior.weight_kind, weights, predictive.family, self.y)
        return weigh(weights, len(self.y), kind).total

    def require_exact(self, score: str, rows: Array) -> None:
        self.predictive.require_exact(f"The score {score!r}", rows)

    @functools.cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self.predictive.mean_and_std()

    @functools.cached_property
    def _quartiles(self) -> Array:
        return self.predictive.quantile([0.25, 0.5, 0.75])

    @functools.cached_property
    def _cdf(self) -> Array:
        """P(Y < y) and P(Y <= y), or just one column where they are equal."""
        self.predictive.require_order("interval")
        below = self.predictive.just_below(self.y)
        points = [below] if below is self.y else [below, self.y]
        return self.predictive.cdf_at(np.column_stack(points))

    def centre(self, stable: bool) -> Array:
        self.predictive.require_order("error")
        if stable:
            return self._quartiles[:, 1]
        has_moments = "_moments" in vars(self) or self.predictive.is_multiclass
        return self._moments[0] if has_moments else self.predictive.mean()

    def centre_and_spread(self, stable: bool) -> tuple[Array, Array]:
        return (self._quartiles[:, 1], self._median_deviation()) if stable else self._moments

    def inside(self, prob: float) -> Array:
        return (self._cdf[:, -1] >= (1 - prob) / 2) & (self._cdf[:, 0] < (1 + prob) / 2)

    def log_score(self) -> Array:
        return self.predictive.log_score(self.given)

    def _median_deviation(self) -> Array:
        """Solve P(|Y - median| <= d) = 1/2, which lies between the quartiles' two distances."""
        median = self._quartiles[:, 1]
        low, high = np.sort(np.abs(self._quartiles[:, ::2] - median[:, None]), axis=1).T

        def excess(d: Array) -> Array:
            found = self.predictive.cdf_at(
                np.column_stack([median - d - self.discrete, median + d])
            )
            return found[:, 1] - found[:, 0] - 0.5

        if self.discrete:
            while (low < high).any():
                middle = np.floor((low + high) / 2)
                enough = (excess(middle) >= 0) | (low >= high) | (middle + 1 == middle)
                low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
            return high
        if self.predictive.family.has_atom:  # The function jumps where the window reaches zero.
            for _ in range(_BISECTIONS):
                enough = excess(middle := (low + high) / 2) >= 0
                low, high = np.where(enough, low, middle), np.where(enough, middle, high)
            return np.where(median > 0, high, 0.0)
        at_low, at_high = excess(low), excess(high)
        for _ in range(4):  # The secant method, on a function that is nearly linear here.
            gap = at_high - at_low
            step = np.divide(
                at_high * (high - low), gap, out=np.zeros_like(gap), where=abs(gap) > 1e-9
            )
            low, at_low, high = high, at_high, high - step
            at_high = excess(high)
        return high

    def crps(self) -> Array:
        return ranked_probability.crps(self.predictive, self.y)


Forecast = DrawForecast | MixtureForecast


def read_forecast(y: Any, predictive: Any) -> Forecast:
    """Pair outcomes with either kind of forecast."""
    return (
        MixtureForecast(y, predictive)
        if isinstance(predictive, Predictive)
        else DrawForecast(y, predictive)
    )
