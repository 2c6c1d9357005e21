"""A fitted transform of y, as a function that takes arrays of any shape."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skbayes.support.messages import listing
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.types import Array


@dataclass
class TargetTransform:
    """Fitted one-column transformers that take y to the model's scale, the outermost first."""

    transformers: list[Any]

    def forward(self, y: Array) -> Array:
        """From y to the model's scale; NaN outside the transform's domain."""
        for transformer in self.transformers:
            y = _apply(transformer, "transform", y)
        return y

    def inverse(self, z: Array) -> Array:
        """From the model's scale to y; NaN outside the transform's range."""
        for transformer in reversed(self.transformers):
            z = _apply(transformer, "inverse_transform", z)
        return z

    def step(self, y: Array, spread: float) -> Array:
        """A change in y that is small beside `spread`, the scale of y.

        It is also small beside y's distance from zero, where transforms tend to be singular.
        """
        step = np.maximum(
            1e-5 * np.where(y == 0, spread, np.minimum(np.abs(y), spread)), 1e-11 * np.abs(y)
        )
        tiny = np.abs(y) < 1e-3 * spread
        if tiny.any():  # Unless zero is singular, a step this small would only add rounding error.
            below, closer, at = self.forward(spread * np.array([-1e-5, -1e-8, 0.0]))
            regular = np.isclose((closer - at) * 1000, below - at, rtol=0.5, atol=0)
            step[tiny & regular] = 1e-5 * spread
        return step

    def from_above(self, y: Array, spread: float) -> Array:
        """The limit of `forward` from above, which differs at a jump. NaN where it clips."""
        step = self.step(y, spread) / 10
        with np.errstate(invalid="ignore"):  # y may be infinite.
            at, near, far = self.forward(np.array([y, y + step, y + 2 * step]))
            # A pole, such as that of the log at 0, is no jump.
            jumps = np.isfinite(at) & (np.abs(near - at) > 20 * np.abs(far - near))
        return np.where(at == far, np.nan, np.where(jumps, near, at))

    def log_jacobian(self, y: Array, spread: float) -> Array:
        """The log of the absolute slope of `forward`, by a central difference.

        Raises where y has a probability of its own and no density: where `forward` jumps, is
        infinitely steep or starts to clip.
        """
        step = self.step(y, spread)
        slopes, closer = self._slopes(y, step), self._slopes(y, step / 1000)
        has_mass = (np.abs(closer) > 20 * np.abs(slopes)).any(axis=0)
        if (has_mass := has_mass | ((slopes == 0).sum(axis=0) == 1)).any():
            raise ValueError(
                f"{np.count_nonzero(has_mass):,} of the values of y, such as "
                f"{listing(np.unique(y[has_mass])[:3].tolist())}, have no density: the target "
                "transform jumps or ends there, as QuantileTransformer does at ties and extremes, "
                "and a square root at 0. Use 'neg_crps', or a smooth transform such as log1p."
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.abs(slopes.mean(axis=0)))

    def _slopes(self, y: Array, step: Array) -> Array:
        """The slopes below and above y. One outside the domain is replaced by the other."""
        points = np.array([y - step, y, y + step])
        slopes = np.diff(self.forward(points), axis=0) / np.diff(points, axis=0)
        return np.where(np.isfinite(slopes), slopes, slopes[::-1])


def _apply(transformer: Any, method: str, values: Array) -> Array:
    results = np.full(values.shape, np.nan)
    usable = np.isfinite(values)
    if method == "transform" and getattr(transformer, "method", None) == "box-cox":
        usable &= values > 0
    if usable.any():
        column: Any = values[usable][:, None]
        if hasattr(transformer, "feature_names_in_"):
            column = pd.DataFrame(column, columns=transformer.feature_names_in_)
        with np.errstate(all="ignore"), kept_warning_filters():
            # PowerTransformer remarks on each NaN outside its range, which our callers expect.
            warnings.filterwarnings("ignore", "Some values in column 0 of the inverse", UserWarning)
            results[usable] = np.ravel(getattr(transformer, method)(column))
    return results
