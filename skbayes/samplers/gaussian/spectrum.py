"""The Gaussian linear model with its coefficients integrated out, or drawn given its scales.

Most coefficients are rotated so that each direction of the data informs just one. The few that
cannot be, because a learnt scale and a fixed one share no such rotation, form a dense block.
All are in units of their priors' sds, from their priors' means.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from skbayes.model.moments import EPS, Moments, SparseRoot
from skbayes.model.specification import Specification
from skbayes.model.terms import Coefficients
from skbayes.samplers.gaussian.directions import Directions, draw_given_factor
from skbayes.samplers.laplace.propriety import check_flat_columns
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_NOISE = 1e-13  # The relative accuracy of the moments.
_BLOCK_VALUES = 2**18


class Spectrum:
    """The decomposition of one model.

    Attributes
    ----------
    term : Coefficients
        Maps what `draw` returns to the user's units.
    directions : list of Directions
    dense : ndarray
        The positions of the dense block's coefficients. -1 is a stand-in for the intercept.
    outside : ndarray of shape (n_rows, n_dense + 1)
        A root of the cross-products that the directions leave.
    total : float
        The weight of the rows that bear on sigma.
    """

    def __init__(self, spec: Specification, moments: Moments) -> None:
        self.spec, self.term, self.total = spec, spec.predictors[0], moments.total
        self.loc, inverse_scale = spec.densities_given(np.zeros(spec.hyper.size))[:2]
        self.flat = inverse_scale == 0
        self.scale = 1 / np.where(self.flat, 1.0, inverse_scale)
        self.directions: list[Directions] = []
        self.dense: Array
        self.root = None if self._split_levels(moments) else self._split_columns(moments)
        self.origin = self._move_origin() if len(self.dense) else np.zeros(0)
        # Below the rounding error of y, a perfect fit cannot be told from an almost perfect one.
        mean, sd = moments.outcome_summary()
        self.n_spare = self.total - sum(len(own.sizes) for own in self.directions)
        floor = max(self.n_spare, 1.0) * (EPS * abs(mean) + _NOISE * sd or EPS) ** 2
        self.products = self.outside.T @ self.outside
        self.products[-1, -1] = self.residual = max(self.products[-1, -1], floor)

    def _move_origin(self) -> Array:
        """Measure y from a fit of the dense block, so that its column does not cancel against it.

        The priors hold back any column that the directions all but explain.
        """
        columns, y = self.outside[:, :-1], self.outside[:, -1]
        noise = np.linalg.norm(y - columns @ np.linalg.lstsq(columns, y)[0]) / math.sqrt(self.total)
        held = np.vstack([columns, noise * np.eye(len(self.dense))])
        origin = np.linalg.lstsq(held, np.pad(y, (0, len(self.dense))), 1e-10)[0]
        for rows in (self.outside, *(own.rows for own in self.directions)):
            rows[:, -1] -= rows[:, :-1] @ origin
        return origin

    def _add_intercept(self, mean: float, total: float) -> None:
        """The intercept of centred columns is a direction of its own."""
        rows, size = np.zeros((1, len(self.dense) + 1)), math.sqrt(total)
        rows[0, -1] = size * (mean - self.loc[0])
        self.directions.append(Directions(np.zeros(1, int), size * self.scale[:1], rows, False))

    def _is_centred(self, moments: Moments) -> bool:
        is_normal = self.term.intercept and not self.flat[0]
        return is_normal and np.array_equal(self.term.centre, moments.mean[:-1])

    def _split_columns(self, moments: Moments) -> Array:
        """Take the SVD of the learnt or of the fixed columns, whichever are more."""
        root, flat, first = self.term.basis_root(moments), self.flat, int(self._is_centred(moments))
        rest = np.column_stack([root[:, :-1] * self.scale, root[:, -1] - root[:, :-1] @ self.loc])
        rest = rest[first:]
        if n_flat := int(flat.sum()):  # Those are projected out first.
            check_flat_columns(self.term, root)
            basis, triangle = np.linalg.qr(rest[:, :-1][:, flat], mode="complete")
            signs = np.sign(triangle.diagonal())[:, None]
            self.triangle, rest = signs * triangle[:n_flat], basis.T @ rest
            self.explained, rest = signs * rest[:n_flat], rest[n_flat:]
            self.total -= n_flat
        learnt = np.flatnonzero(self.spec.is_learnt)
        fixed = np.flatnonzero(~flat & ~self.spec.is_learnt)[first:]
        main, self.dense = (learnt, fixed) if len(learnt) >= len(fixed) else (fixed, learnt)
        left, sizes, right = np.linalg.svd(rest[:, main], full_matrices=False)
        real = sizes > _NOISE * sizes.max(initial=0.0)
        left, others = left[:, real], rest[:, [*self.dense, -1]]
        rows = left.T @ others
        self.outside = others - left @ rows
        self.directions.append(Directions(main, sizes[real], rows, main is learnt, right[real]))
        if first:
            self._add_intercept(moments.mean[-1], moments.total)
        return root

    def _split_levels(self, moments: Moments) -> bool:
        """Take the levels of a large factor as the directions, if the priors allow."""
        root, term = moments.root, self.term
        if not isinstance(root, SparseRoot) or not self._is_centred(moments) or self.flat.any():
            return False
        assert root.levels is not None
        levels, others = np.r_[root.levels], np.delete(np.arange(len(term) - 1), root.levels)
        is_learnt, scale = self.spec.is_learnt[1 + levels], self.scale[1 + levels]
        mix = sparse.eye_array(len(term) - 1, format="csr") if term.mix is None else term.mix
        own, probe = mix[levels][:, levels], np.cos(levels)
        covariance = own @ (scale**2 * (probe @ own)) / scale**2
        is_alike = np.allclose(covariance, (probe + probe.sum()) / 2, 0, 1e-9)
        if (
            not (is_alike or np.allclose(covariance, probe, 0, 1e-9))
            or not own.nnz == mix[levels].nnz == mix[:, levels].nnz
            or self.loc[1 + levels].any()
            or is_learnt.any() != is_learnt.all()
        ):
            return False
        is_level = sparse.diags_array(np.bincount(levels, minlength=len(term) - 1), dtype=float)
        self.term = replace(term, mix=sparse.csr_array(mix - is_level @ mix + is_level))
        # The columns are not centred here, so the dense block has a flat intercept of its own.
        columns = root.rows[:, others].toarray() @ mix[others][:, others]
        y = root.rows[:, [-1]].toarray()[:, 0] - columns @ self.loc[1 + others]
        rows = np.column_stack([root.ones, columns * self.scale[1 + others], y])
        self.dense, self.total = np.append(-1, 1 + others), self.total + 1
        # Where all levels have the same prior, the reference level has an effect too.
        span = slice(1 - is_alike, len(levels) + 1)
        if is_alike:
            self.scale[1 + levels] = scale = scale[:1] / math.sqrt(2)
        self.directions.append(
            Directions(1 + levels, root.ones[span] * scale, rows[span], is_learnt[0])
        )
        self.outside = np.delete(rows, span, axis=0)
        self._add_intercept(moments.mean[-1], moments.total)
        return True

    def within_levels(self, moments: Moments) -> tuple[Specification, Moments]:
        """The model of the dense block's fixed coefficients, with a large factor fitted freely."""
        term, kept, root = self.term, self.dense[1:], moments.root
        assert isinstance(root, SparseRoot) and term.pools is not None and term.mix is not None
        lists = [[own[j] for j in kept] for own in (term.names, term.given, term.scaled)]
        mix = term.mix[kept - 1][:, kept - 1]
        own = Coefficients(term.key, lists[0], lists[1], lists[2], False, np.zeros(len(kept)), mix)
        own.pools, own.multiplier = term.pools[kept], term.multiplier
        within = root.rows[root.ones == 0][:, [*(kept - 1), -1]].toarray()
        total = moments.total - np.count_nonzero(root.ones)
        spec = self.spec.with_terms(lambda each: own if isinstance(each, Coefficients) else each)
        return spec, Moments(total, np.zeros(len(kept) + 1), within)

    def _integrate(self, log_sigma: Array, log_ratio: Array) -> tuple[Array, Array, Array]:
        """`Directions.integrate` for all, with the cross-products in units of sigma."""
        log_determinant, used, products = np.zeros(()), np.zeros(()), self.products.ravel()
        for own in self.directions:
            found = own.integrate(log_ratio if own.is_learnt else -log_sigma)
            log_determinant, products = log_determinant + found[0], products + found[2]
            used = used + found[1] * own.is_learnt
        return log_determinant, used, products * np.exp(-2 * log_sigma)[..., None]

    def _factor(self, log_sigma: Array, log_ratio: Array) -> tuple[Array, Array, Array]:
        """Like `_integrate`, with the Cholesky factors of the dense block and y, for a list of points."""
        log_determinant, used, products = self._integrate(log_sigma, log_ratio)
        width, is_learnt = len(self.dense), self.spec.is_learnt[self.dense] & (self.dense >= 0)
        products, log_scale = products.reshape(-1, width + 1, width + 1), log_sigma + log_ratio
        precision = np.exp(-2 * np.outer(log_scale, is_learnt)) * (self.dense >= 0)
        diagonal = np.einsum("sii->si", products)
        diagonal[:, :-1] += precision
        diagonal[:, -1] += precision @ self.origin**2
        diagonal *= 1 + 1e-14 * width  # Rounding must not make a far-out point indefinite.
        products[:, -1, :-1] -= precision * self.origin
        log_determinant = log_determinant + 2 * is_learnt.sum() * log_scale
        return log_determinant, used + is_learnt.sum(), np.linalg.cholesky(products)

    def _point_blocks(self, n_points: int) -> list[slice]:
        return blocks(n_points, 16 + _BLOCK_VALUES / (len(self.dense) + 1) ** 2)

    def log_likelihood(self, log_sigma: Array, log_ratio: Array) -> tuple[Array, Array, Array]:
        """The log marginal likelihood, the misfit in it, and the learnt degrees of freedom used.

        `log_ratio` is that of the learnt scale to sigma. The two broadcast.
        """
        if not len(self.dense):
            log_determinant, used, products = self._integrate(log_sigma, log_ratio)
            misfit = products[..., 0]
        else:
            points = np.array(np.broadcast_arrays(log_sigma, log_ratio))
            found, listed = np.empty((3, points[0].size)), points.reshape(2, -1)
            for part in self._point_blocks(found.shape[1]):
                found[0, part], found[1, part], lower = self._factor(*listed[:, part])
                pivots = np.einsum("sii->si", lower)
                found[0, part] += 2 * np.log(pivots[:, :-1]).sum(axis=1)
                found[2, part] = pivots[:, -1] ** 2
            log_determinant, used, misfit = found.reshape(3, *points.shape[1:])
        return -self.total * log_sigma - 0.5 * (log_determinant + misfit), misfit, used

    def draw(self, rng: np.random.Generator, log_sigma: Array, log_ratio: Array) -> Array:
        """Draw the coefficients of `term`, given each pair of scales."""
        sigma, scale = np.exp(log_sigma), np.exp(log_sigma + log_ratio)
        theta = np.empty((len(self.flat), len(sigma)))
        dense = rng.standard_normal((len(self.dense), len(sigma)))
        for part in self._point_blocks(len(sigma)) if len(dense) else ():
            lower = self._factor(log_sigma[part], log_ratio[part])[2]
            draw_given_factor(lower, dense[:, part])
        theta[self.dense[self.dense >= 0]] = (dense + self.origin[:, None])[self.dense >= 0]
        for own in self.directions:
            for part in blocks(len(sigma), max(2**14 / (len(own.positions) + 1), 500)):
                own_scale = scale[part] if own.is_learnt else np.ones(1)
                theta[own.positions, part] = own.draw(rng, sigma[part], own_scale, dense[:, part])
        if (flat := self.flat).any():
            target = self.explained[:, -1:] - self.explained[:, :-1][:, ~flat] @ theta[~flat]
            target += sigma * rng.standard_normal(target.shape)
            theta[flat] = np.linalg.solve(self.triangle, target)
        theta *= self.scale[:, None]
        theta += self.loc[:, None]
        return theta
