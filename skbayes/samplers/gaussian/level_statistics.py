"""Reduce the rows of a Gaussian model with groups to cross-products."""

import functools
from collections.abc import Iterator

import numpy as np

from skbayes.model.data import Model
from skbayes.samplers.laplace.quadratic import effect_columns, inverse_root, products_by_level
from skbayes.samplers.modes.starts import starting_point
from skbayes.support.slices import blocks, spans
from skbayes.support.types import Array


class DenseBlock:
    """The columns of the coefficients, measured from `origin`, and of the effects of the `others`
    groupings, which are those not `left_out`: `width` columns in all, with y as one more."""

    def __init__(self, model: Model, left_out: list[int]) -> None:
        self.model, width = model, model.data.bases[0].width
        sizes = {
            k: g.n_levels * len(g.sd) for k, g in enumerate(model.spec.groups) if k not in left_out
        }
        self.others = dict(zip(sizes, spans(sizes.values(), width)))
        self.width = width + sum(sizes.values())

    @functools.cached_property
    def origin(self) -> Array:
        """The least-squares coefficients, which keep y's column from cancelling against the rest."""
        data, basis = self.model.data, self.model.data.bases[0]
        loc, inverse_scale = self.model.spec.densities_given(starting_point(self.model).t)[:2]
        residual = data.y - data.offsets[0] - basis.times(loc)
        # The priors, at a weight too small to matter elsewhere, settle collinear columns.
        ridge = np.diag(inverse_scale**2 * 1e-6 * (residual.var() or 1.0))
        root = inverse_root(basis.cross(data.weights, basis) + ridge)
        return np.asarray(loc + root @ (root.T @ basis.transposed_times(data.weights * residual)))

    def rows(self) -> Iterator[tuple[slice, Array]]:
        """Yield the matrix in blocks of rows."""
        data, basis = self.model.data, self.model.data.bases[0]
        for rows in blocks(len(data.y), 2**21 / (self.width + 1)):
            block = np.zeros((rows.stop - rows.start, self.width + 1))
            block[:, : basis.width] = basis.dense(rows)
            for k, span in self.others.items():
                size = data.group_columns[k].shape[1]
                places = span.start + size * data.codes[k][rows, None] + np.arange(size)
                np.put_along_axis(block, places, data.group_columns[k][rows], axis=1)
            block[:, -1] = data.y[rows] - data.offsets[0][rows] - basis.times(self.origin, rows)
            yield rows, block

    def shared_with(self, k: int) -> Array:
        """The cross-products with a grouping's columns, of shape (n_levels, n_effects, width + 1)."""
        data, n_levels = self.model.data, self.model.spec.groups[k].n_levels
        columns, codes = data.group_columns[k] * data.weights[:, None], data.codes[k]
        shared = sum(
            effect_columns(columns[rows], codes[rows], n_levels).T @ part
            for rows, part in self.rows()
        )
        return np.reshape(shared, (n_levels, columns.shape[1], -1))

    def prior_products(self) -> Array:
        """The cross-products of the pseudo-rows that the coefficients' priors amount to."""
        loc, inverse_scale = self.model.spec.coefficient_densities[:2]
        rows = np.zeros((len(loc), self.width + 1))
        rows[:, : len(loc)] = np.diag(inverse_scale)
        rows[:, -1] = (loc - self.origin) * inverse_scale
        return rows.T @ rows


class LevelStatistics(DenseBlock):
    """Cross-products within and between the levels of the largest grouping.

    Attributes
    ----------
    main : int
        Which grouping is the largest.
    roots : ndarray of shape (n_patterns, rank, n_effects)
        A *pattern* is ``root.T @ root``, the cross-products of a level's own columns. Balanced data
        has few patterns, and columns that are constant within levels lower their rank.
    pattern_of, counts : ndarray
        Each level's pattern, and each pattern's number of levels.
    shared : ndarray of shape (n_levels, n_effects, width + 1)
        The cross-products of each level's columns with the dense block.
    products : ndarray of shape (rank**2 * n_patterns + 2, (width + 1)**2)
        The dense block's cross-products: the part that each pattern's levels could explain, the
        part within levels, and the priors. Kept apart, they add up with no cancellation.
    """

    def __init__(self, model: Model) -> None:
        groups, data = model.spec.groups, model.data
        self.main = main = int(np.argmax([group.n_levels * len(group.sd) for group in groups]))
        super().__init__(model, [main])
        own = products_by_level(
            data.group_columns[main], data.weights, data.codes[main], groups[main].n_levels
        )
        keys = own.reshape(len(own), -1).view(f"V{own[0].nbytes}")[:, 0]
        _, first, self.pattern_of, self.counts = np.unique(keys, True, True, True)
        scale = np.sqrt(np.einsum("uii->ui", own[first]))[:, None, :]
        scale[scale == 0] = 1.0
        values, vectors = np.linalg.eigh(own[first] / scale / scale.mT)
        rank = max(1, int((values > 1e-12).sum(axis=1).max()))
        lengths = np.sqrt(np.where(values > 1e-12, values, 0.0))[:, -rank:, None]
        self.roots = lengths * vectors.mT[:, -rank:] * scale
        self._inverses = vectors.mT[:, -rank:] / np.where(lengths > 0, lengths, np.inf) / scale

    def reduce(self) -> None:
        """Make the passes over the rows."""
        data, self.shared = self.model.data, self.shared_with(self.main)
        columns, codes = data.group_columns[self.main], data.codes[self.main]
        inverses = self._inverses[self.pattern_of]
        n_levels, rank, size = inverses.shape
        explained = inverses @ self.shared
        fitted = inverses.mT @ explained
        within = np.zeros((self.width + 1, self.width + 1))
        for rows, block in self.rows():
            for effect in range(size):
                block -= columns[rows, effect, None] * fitted[codes[rows], effect]
            within += (block.T * data.weights[rows]) @ block

        ordered = explained[np.argsort(self.pattern_of, kind="stable")].reshape(n_levels, -1)
        between = np.array(
            [ordered[part].T @ ordered[part] for part in spans(self.counts.tolist())]
        )
        between = between.reshape(-1, *(rank, self.width + 1) * 2).transpose(1, 3, 0, 2, 4)
        self.products = np.vstack(
            [between.reshape(-1, within.size), within.ravel(), self.prior_products().ravel()]
        )
