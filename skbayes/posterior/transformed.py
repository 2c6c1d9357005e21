"""The predictive distribution on y's own scale, for a model of a transformed y."""

from typing import Any

import numpy as np
from numpy.polynomial import hermite_e

from skbayes.model.families import Parameters
from skbayes.model.links import IDENTITY
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.compression import solve
from skbayes.posterior.evaluation import PerDraw
from skbayes.posterior.mixture import TOLERANCE, Mixture
from skbayes.posterior.moments import no_such_moment
from skbayes.posterior.posterior import Posterior
from skbayes.posterior.predictive import Predictive
from skbayes.posterior.rounding import Intervals
from skbayes.posterior.target_transform import TargetTransform
from skbayes.support.messages import listing
from skbayes.support.types import Array

_NODES, _WEIGHTS = hermite_e.hermegauss(15)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


class TransformedPredictive(Predictive):
    """A `Predictive` whose results all pass through a monotone `TargetTransform`."""

    def __init__(
        self, posterior: Posterior, table: Any, transform: TargetTransform, **options: Any
    ) -> None:
        super().__init__(posterior, table, **options)
        if self.discrete or self.family.has_atom:
            kind = "counts" if self.discrete else "exact zeros"
            raise ValueError(
                f"The {self.family.name} family models {kind}, which cannot be transformed. Use it "
                "without TransformedTargetRegressor: its link function does that work."
            )
        self.n_jobs = 1  # The user's transformer need not be safe on threads.
        self.transform = transform
        mean, sd = posterior.y_mean, posterior.y_sd or 1.0
        scale = sd if self.family.support is IDENTITY else min(sd, mean)
        offsets = scale * np.array([0.25, -0.25, 1, -1, 4, -4])
        self.centre = transform.inverse(np.array([mean]))[0]
        slopes = (transform.inverse(mean + offsets) - self.centre) / offsets
        nearest = slopes[np.argmax(np.abs(slopes) > 0)]  # Tied values make the inverse flat.
        self.increasing, self.spread = nearest > 0, abs(nearest) * scale
        self.slope = slopes.mean() if np.allclose(slopes, nearest, rtol=1e-9, atol=0) else None
        if not self.increasing and posterior.design.censored is not None:
            raise ValueError(
                "The target transform is decreasing, so the fit took each censored row for one on "
                "the other side. Use an increasing transform, such as -1 / y for 1 / y."
            )

    def on_model_scale(self, y: Array) -> Array:
        z = self.transform.forward(y)
        if (bad := ~np.isfinite(z)).any():
            raise ValueError(
                f"The target transform cannot take {np.count_nonzero(bad)} of the values of y, such "
                f"as {listing(y[bad][:3].tolist())}. Remove those rows, or choose another transform."
            )
        return z

    def density_terms(self, y: Any) -> tuple[Array, Any]:
        y = self.outcomes(y)
        log_jacobian, sides = self.transform.log_jacobian(y, self.spread), self.sides(needed=False)
        log_jacobian = log_jacobian if sides is None else np.where(sides == 0, log_jacobian, 0.0)
        return self.on_model_scale(y), log_jacobian

    def just_below(self, y: Array) -> Array:
        return (
            y if self.slope else y - self.transform.step(y, self.spread).clip(0, self.spread / 1e4)
        )

    def cdf_at(self, points: Array) -> Array:
        z = self._extended(points)
        outside = np.isinf(z)
        found = np.where(outside, z > 0, super().cdf_at(np.where(outside, 0.0, z)))
        return found if self.increasing else 1 - found

    def _extended(self, y: Array) -> Array:
        """The transform, continued by an infinity on either side of its domain."""
        z = self.transform.from_above(y, self.spread)
        beyond = np.where((y > self.centre) == self.increasing, np.inf, -np.inf)
        return np.where(self._in_order(y, z), z, beyond)

    def _fitted_to_whole(self) -> bool:
        y = self.transform.inverse(self.posterior.outcome_examples)
        return np.allclose(y, np.rint(y), rtol=1e-6, atol=1e-5)

    def _around(self, y: Array) -> Intervals:
        if self.slope is not None:
            z, half = self.on_model_scale(y), 0.5 / abs(self.slope)
            return Intervals(z - half, z + half, half)
        # Beside a huge y, a step of one half would be lost in rounding, so a longer one is shrunk.
        reach = np.maximum(1e-9 * np.abs(y), 0.5)
        low, high = np.sort(self._extended(np.array([y - reach, y + reach])), axis=0)
        with np.errstate(invalid="ignore"):
            half = np.where(low < high, (high - low) / reach / 4, 0.0)
            inset = np.where(np.isfinite(half), half * (2 * reach - 1), 0.0)
        return Intervals(low + inset, high - inset, half)

    def _quantiles(self, levels: list[float]) -> Array:
        return self._back(
            super()._quantiles(levels if self.increasing else [1 - q for q in levels])
        )

    def _sampler(self, random_state: Any) -> PerDraw:
        draw = super()._sampler(random_state)
        return lambda p, rows: self._back(draw(p, rows))

    def _in_order(self, y: Array, z: Array) -> Array:
        """Whether y and z lie on matching sides of the centre, unlike beyond the pole of 1 / y."""
        rise = (z - self.posterior.y_mean) * (1 if self.increasing else -1)
        return (rise * np.sign(y - self.centre) >= 0) | (np.abs(y - self.centre) < self.spread / 8)

    def _undone(self, z: Array, tolerance: float) -> tuple[Array, Array]:
        """The inverse transform, and where it is sound."""
        y = self.transform.inverse(z)
        size = np.abs(z) + np.abs(z - self.posterior.y_mean)
        sound = np.abs(self.transform.forward(y) - z) <= tolerance * size
        # Where `forward` jumps, the whole jump comes from one y.
        if (left := ~sound & np.isfinite(y)).any():
            sides = y[left] + np.outer([-1, 1], self.transform.step(y[left], self.spread))
            sound[left] = (self.transform.forward(sides) - z[left]).prod(axis=0) < 0
        return y, sound & self._in_order(y, z)

    def _back(self, z: Array) -> Array:
        """Invert the transform. Values beyond its range go to y's limit, which may be infinite."""
        y, sound = self._undone(z, 1e-6)
        if sound.all():
            return y
        mean = self.posterior.y_mean
        inner, outer = np.full(np.count_nonzero(~sound), mean), z[~sound]
        for _ in range(50):
            middle = (inner + outer) / 2
            inside = self._undone(middle, 1e-9)[1]
            inner, outer = np.where(inside, middle, inner), np.where(inside, outer, middle)
        # On the way to a finite limit, the steps of y shrink with those of z.
        way = self.transform.inverse(inner + np.outer([1e-3, 1e-5, 1e-7, 0], mean - inner))
        earlier, later, _ = np.diff(way, axis=0)
        limit = np.where(abs(way[-1]) < abs(way[0]) / 1e4, 0.0, way[-1])
        limit = np.where(abs(later) > 0.9 * abs(earlier), np.copysign(np.inf, later), limit)
        is_clipped = np.isclose(y[~sound], limit, rtol=0, atol=self.spread / 1e4) & (limit != 0)
        y[~sound] = np.where(is_clipped, y[~sound], limit)
        return y

    def _at_nodes(self, p: Parameters) -> Array:
        """y at each Gauss-Hermite node of the noise, along a new last axis."""
        if not self.family.is_normal:
            reason = f"{self.family.name} errors pass through a nonlinear transform of y"
            raise no_such_moment("mean", reason)
        y = self.transform.inverse(p.eta[..., None] + np.asarray(p.sigma)[..., None] * _NODES)
        lost = ~np.isfinite(y)
        if (lost @ _WEIGHTS).max() > 1e-4:
            raise no_such_moment(
                "mean", "the model gives weight to values that the transform cannot undo"
            )
        return np.where(lost, y[..., len(_NODES) // 2, None], y)

    def expected(self, p: Parameters) -> Array:
        if self.slope is not None:
            return self.transform.inverse(super().expected(p))
        return self._at_nodes(p) @ _WEIGHTS

    def mean(self) -> Array:
        if self.slope is None:
            return self.mean_and_std()[0]
        return self.transform.inverse(super().mean())

    def mean_and_std(self) -> tuple[Array, Array]:
        if self.slope is not None:
            mean, sd = super().mean_and_std()
            return self.transform.inverse(mean), abs(self.slope) * sd

        def on_chunk(chunk: Chunk, span: slice) -> Array:
            def task(mixture: Mixture, rows: Array) -> Array:
                p = mixture.parameters
                if chunk.is_new[rows].any() and self.family.is_normal:
                    # Their means take the median variance, over all draws.
                    p, variance = chunk.parameters(rows), chunk.new_variances(rows)["eta"]
                    variance = np.median(variance, axis=1, keepdims=True)
                    p = p.replace(sigma=np.sqrt(p.sigma**2 + variance))
                    mixture = Mixture(self.family, p)
                y = self._at_nodes(p)
                mean = mixture.average(y @ _WEIGHTS)
                squares = (y - mean[:, None, None]) ** 2 @ _WEIGHTS
                variance, error = mixture.average_with_error(squares)
                return np.column_stack(
                    [mean, np.sqrt(np.where(error <= 10 * TOLERANCE * variance, variance, np.nan))]
                )

            if self.family.is_normal and chunk.needs_nodes.any():
                reason = (
                    "a new group's sigma is lognormal, and passes through a nonlinear transform"
                )
                raise no_such_moment("mean", reason)
            return solve(chunk, task, 2)

        mean, sd = self.evaluator.map_chunks(on_chunk).T
        return mean, sd
