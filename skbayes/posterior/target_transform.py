"""A fitted transform of y, as a function that takes arrays of any shape and never raises."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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

    def log_jacobian(self, y: Array, spread: float) -> Array:
        """The log of the absolute slope of `forward`, by a central difference.

        The step is small beside both `spread`, the scale of y, and y's distance from zero, where
        transforms tend to be singular.
        """
        step = np.maximum(
            1e-5 * np.where(y == 0, spread, np.minimum(np.abs(y), spread)), 1e-11 * np.abs(y)
        )
        tiny = np.abs(y) < 1e-3 * spread
        if tiny.any():  # Unless zero is singular, a step this small would only add rounding error.
            regular = np.isfinite(self.forward(np.array([-1e-5 * spread, 0.0]))).all()
            step[tiny & regular] = 1e-5 * spread
        points = np.array([y - step, y, y + step])
        values = self.forward(points)
        slopes = np.diff(values, axis=0) / np.diff(points, axis=0)
        slopes = np.where(np.isfinite(slopes), slopes, slopes[::-1])
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.abs(slopes.mean(axis=0)))


def _apply(transformer: Any, method: str, values: Array) -> Array:
    results = np.full(values.shape, np.nan)
    usable = np.isfinite(values)
    if method == "transform" and getattr(transformer, "method", None) == "box-cox":
        usable &= values > 0
    if usable.any():
        column: Any = values[usable][:, None]
        if hasattr(transformer, "feature_names_in_"):
            column = pd.DataFrame(column, columns=transformer.feature_names_in_)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            results[usable] = np.ravel(getattr(transformer, method)(column))
    return results
