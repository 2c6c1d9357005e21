"""The posterior of sigma and of any learnt scale, on a grid that is refined wherever it has mass."""

import math

import numpy as np

from skbayes.model.densities import PositivePrior, positive_log_density
from skbayes.samplers.gaussian.spectrum import Spectrum
from skbayes.samplers.laplace.propriety import improper
from skbayes.support.types import Array

_FIRST_SPACING, _MAX_PARTS = 0.8, 48
_NEGLIGIBLE, _BULK = 20.0, 7.0  # Drops in log density: beyond the grid, and beyond the fine grid.
_SPACINGS = 0.03, 0.25  # The widest cell, in posterior sds, in one dimension and in two.


class Grid:
    """Cells of one size over log sigma and the log of the learnt scale's ratio to it.

    A bound on the curvature says how far the density can rise inside a cell, and every cell that
    could hold mass is divided, so no mode is missed.
    """

    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum, spec = spectrum, spectrum.spec
        self.priors = list(spec.positives.values())
        low, high = self._bounds()
        centres, self.widths = (low + high)[:, None] / 2, high - low
        parts = np.ceil(self.widths / _FIRST_SPACING).clip(1, 4 * _MAX_PARTS).astype(int)
        for _ in range(30):
            self.widths = self.widths / parts
            steps = [width * (np.arange(n) - (n - 1) / 2) for width, n in zip(self.widths, parts)]
            axes = (
                centres[0, :, None, None] + steps[0],
                centres[1, :, None, None] + steps[1][:, None],
            )
            values, curvatures = self._evaluate(*axes)
            drops = values.max() - values
            rises = [width**2 * curvature for width, curvature in zip(self.widths, curvatures)]
            rise = (rises[0] + rises[1]) / 4
            cell, row, column = np.nonzero(inside := drops - rise < _NEGLIGIBLE)
            centres = np.array([axes[0][cell, 0, column], axes[1][cell, row, 0]])
            is_bulk = drops - rise < _BULK
            spacings = np.sqrt([max((own * is_bulk).max(), 1e-9) for own in rises])
            excess = spacings / _SPACINGS[len(spec.learnt)]
            if excess.max() <= 1:
                break
            # The margin spares one more round, as finer cells find a little more curvature.
            parts = np.ceil(1.2 * excess).clip(1, 8 if spec.learnt else _MAX_PARTS).astype(int)
        self.centres, drops = centres, drops[inside]
        if (drops[centres[0] > high[0] - self.widths[0]] < _NEGLIGIBLE).any():
            raise improper("there are too few rows to bound sigma")
        self.cdf = np.append(0.0, np.cumsum(np.exp(-drops)))

    def _bounds(self) -> tuple[Array, Array]:
        """Beyond these, the likelihood and the priors all fall."""
        spectrum, typical = self.spectrum, [prior.typical_log() for prior in self.priors]
        total, rows = max(spectrum.total, 1e-3), [own.rows for own in spectrum.directions]
        squares = spectrum.residual + sum(own[:, -1] @ own[:, -1] for own in rows)
        squares += np.sum((spectrum.outside[:, :-1] @ spectrum.origin) ** 2)
        squares += sum(np.sum((own[:, :-1] @ spectrum.origin) ** 2) for own in rows)
        size = math.log(squares / total) / 2
        low = min(math.log(spectrum.residual / total) / 2, typical[0]) - 3
        high = max(size, typical[0]) + 3 + 45 / max(total - 1 - len(spectrum.dense), 1)
        if len(typical) == 1:
            return np.array([low, 0.0]), np.array([high, 0.0])
        sizes = np.concatenate(
            [[1.0], *(own.sizes for own in spectrum.directions if own.is_learnt)]
        )
        if (is_learnt := spectrum.spec.is_learnt[spectrum.dense]).any():
            columns = np.vstack([spectrum.outside, *rows])[:, :-1][:, is_learnt]
            sizes = np.append(sizes, np.linalg.svd(columns, compute_uv=False))
        logs = np.log(sizes[sizes > 1e-13 * sizes.max()])
        least = min(typical[1] - high, -logs.max()) - _NEGLIGIBLE
        most = max(typical[1], math.log(squares) / 2 - logs.min()) + 1 + _NEGLIGIBLE / len(logs)
        return np.array([low, least]), np.array([high, most - low])

    def _evaluate(self, log_sigma: Array, log_ratio: Array) -> tuple[Array, list[Array]]:
        """The log density, and bounds on its curvature along each axis near any peak."""
        values, misfit, used = self.spectrum.log_likelihood(log_sigma, log_ratio)
        curvatures = [misfit + self.spectrum.total, np.zeros(values.shape)]
        for k, prior in enumerate(self.priors):
            value, curvature = _log_prior(log_sigma + log_ratio if k else log_sigma, prior)
            values, curvatures[0] = values + value, curvatures[0] + curvature
            if k:
                curvatures[1] = curvature + 2 * used
        return np.where(values < np.inf, values, -np.inf), curvatures

    def quantiles(self, uniforms: Array, offsets: Array) -> Array:
        """Invert the CDF over the cells. `offsets`, from 0 to 1, place the ratio within its cell."""
        places = np.interp(uniforms * self.cdf[-1], self.cdf, np.arange(len(self.cdf)))
        cells = np.minimum(places.astype(np.intp), len(self.cdf) - 2)
        within = np.array([places - cells, offsets]) - 0.5
        return np.asarray(self.centres[:, cells] + self.widths[:, None] * within)

    def peak(self) -> Array:
        """The centre of the heaviest cell."""
        return self.centres[:, np.diff(self.cdf).argmax()]


def _log_prior(t: Array, prior: PositivePrior) -> tuple[Array, Array]:
    """The log density, and a bound on its curvature."""
    constants = prior.constants()
    power, shape, tail = constants[0], constants[2], constants[6]
    value, derivative = positive_log_density(t, constants)
    if tail:
        return value, np.array(tail * power**2)
    return value, 2 * np.abs(power * (derivative - power * shape))
