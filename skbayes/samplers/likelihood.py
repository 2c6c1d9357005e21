"""A model's log likelihood and its derivatives in the linear predictors, in NumPy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbayes.model.description import Model
from skbayes.model.family import Parameters
from skbayes.support.parallel import map_threads
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index

_BLOCK_BYTES = 2**20
_THREADED_BYTES = 10**7


@dataclass
class Derivatives:
    """Weighted derivatives for each row: `gradient` by output, `information` by pair of outputs."""

    gradient: list[Array]
    information: dict[tuple[int, int], Array]


class Likelihood:
    """The methods take `etas`, a list with an array of shape (n_points, n_rows) for each output,
    and `noise`, a dict with sigma and aux as arrays of shape (n_points,)."""

    def __init__(self, model: Model) -> None:
        self.prior, self.data, self.family = model.prior, model.data, model.prior.family
        self._with_offsets = [k for k, offset in enumerate(self.data.offsets) if offset.any()]

    @functools.cached_property
    def tally(self) -> tuple[Array, Array]:
        """The values of y on which the family's `normalizer` differs, and their total weights."""
        if self.prior.aux is None or not self.family.discrete:
            return self.data.y[:1], self.data.weights.sum(keepdims=True)
        values, codes = np.unique(self.data.y, return_inverse=True)
        return values, np.bincount(codes, self.data.weights)

    def linear_predictors(
        self, theta: Array, effects: list[Array], rows: Index = slice(None)
    ) -> list[Array]:
        """Take theta as (n_coefficients, n_points) and effects as (n_levels, n_effects, n_points)."""
        data = self.data
        etas = [
            b.times_by_point(theta[span], rows) for b, span in zip(data.bases, self.prior.spans)
        ]
        for k in self._with_offsets:
            etas[k] += data.offsets[k][rows]
        for group, values, codes, slopes in zip(
            self.prior.groups, effects, data.codes, data.slopes
        ):
            etas[group.output] += np.einsum("nk,nks->sn", slopes[rows], values[codes[rows]])
        return etas

    def parameters(self, etas: list[Array], noise: dict[str, Any], rows: Index) -> Parameters:
        """Arrange the arguments of the family's methods."""
        found = {name: values[:, None] for name, values in noise.items()}
        if self.prior.models_sigma:
            found["sigma"] = np.exp(etas[-1])
        eta = np.array(etas) if self.prior.n_means > 1 else etas[0]
        return Parameters(eta, trials=self.data.trials[rows], **found)

    def kernel(self, etas: list[Array], noise: dict[str, Any], rows: Index = slice(None)) -> Array:
        """The sum over `rows` of the terms that depend on the linear predictors."""
        terms = self.family.log_kernel(self.data.y[rows], self.parameters(etas, noise, rows))
        return terms @ self.data.weights[rows]

    def normalizer(self, noise: dict[str, Any]) -> Any:
        """The sum over all rows of the terms that depend only on aux."""
        if "aux" not in noise:
            return 0.0
        (values, weights), aux = self.tally, noise["aux"][:, None]
        parts = blocks(len(aux), _BLOCK_BYTES / 16 / values.nbytes)
        return np.concatenate(
            [self.family.normalizer(values, aux[part]) @ weights for part in parts]
        )

    def kernel_of_many(
        self, theta: Array, noise: dict[str, Any], n_jobs: int | None, rows: Array | None = None
    ) -> Array:
        """`kernel` at many points of a model with no groups, in cache-sized blocks."""
        n_rows = len(self.data.y if rows is None else rows)
        row_blocks = [part if rows is None else rows[part] for part in blocks(n_rows, 1024)]

        def total(points: slice) -> Array:
            own = {name: values[points] for name, values in noise.items()}
            value = np.zeros(points.stop - points.start)
            for part in row_blocks:
                value += self.kernel(self.linear_predictors(theta[:, points], [], part), own, part)
            return value

        parts = blocks(theta.shape[1], _BLOCK_BYTES / theta.itemsize / min(max(n_rows, 1), 1024))
        threads = n_jobs if n_rows * theta.shape[1] * theta.itemsize > _THREADED_BYTES else 1
        return np.concatenate(map_threads(total, parts, threads))

    def derivatives(self, etas: list[Array], noise: dict[str, Any]) -> Derivatives:
        """The derivatives, averaged over the points."""
        family, y = self.family, self.data.y
        p = self.parameters(etas, noise, slice(None))
        if self.prior.n_means > 1:
            shares = list(enumerate(family.mean(p)))
            gradient = [(y == k) - share for k, share in shares]
            information = {(j, k): a * ((j == k) - b) for j, a in shares for k, b in shares}
        else:
            slope, bend = family.derivatives(y, p)
            gradient, information = [slope], {(0, 0): bend}
            if self.prior.models_sigma:
                gradient.append(slope * (y - p.eta) - 1)
                information[1, 1] = 2 * bend * p.sigma**2

        def average(values: Array) -> Array:
            return values.sum(axis=0) * self.data.weights / len(values)

        return Derivatives(
            list(map(average, gradient)), {key: average(v) for key, v in information.items()}
        )
