"""The parameters of the outcome's distribution on some rows, draw by draw."""

import numpy as np

from skbayes.design.design import Rows
from skbayes.design.stand_ins import StandIns, label_generator
from skbayes.model.description import Coefficients
from skbayes.model.family import Parameters
from skbayes.posterior.new_groups import spread_over_nodes
from skbayes.posterior.posterior import Posterior
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index, Matrix

BLOCK_CELLS = 2**17


def check_levels(posterior: Posterior, rows: Rows) -> None:
    """Warn of, or refuse, the levels and cells among `rows` that had no training rows."""
    outputs = posterior.prior.outputs
    named = map(_named, [outputs[0], *outputs[posterior.prior.n_means :]])
    posterior.design.check_levels(rows, named)


def _named(output: Coefficients) -> Array:
    """Whether the user gave each column's coefficient a prior by name."""
    flags = np.zeros(len(output), dtype=bool)
    flags[output.named] = True
    return flags[int(output.intercept) :]


class Chunk:
    """A few thousand rows with their matrices built.

    The methods take the positions of a cache-sized block of these rows, and return arrays of shape
    (n_rows, n_draws), with a leading axis of classes under softmax. In each draw, a level that had
    no training rows takes the coefficients of one that had.
    """

    def __init__(self, posterior: Posterior, rows: Rows) -> None:
        self.posterior, self.rows = posterior, rows
        self.prior = posterior.prior
        self.draws = posterior.draws
        self.family = posterior.prior.family
        self.X = rows.mean.matrix()
        self.sigma_X = None if rows.sigma is None else rows.sigma.matrix()
        self.unseen_cells = rows.mean.unseen_cells()
        self.groups = [
            (k, g) for k, g in enumerate(self.prior.groups) if rows.groups[g.grouping].slopes
        ]
        self.slopes = [values.matrix() for values in rows.groups]
        self.is_new = np.zeros(len(rows), dtype=bool)
        for _, group in self.groups:
            self.is_new |= rows.groups[group.grouping].codes >= group.n_levels
        self.is_absent = np.zeros(len(rows), dtype=bool)
        for absent in rows.absent.values():
            self.is_absent |= absent.codes >= 0

    def blocks(self, rows: Array | None = None, cells_per_row: int | None = None) -> list[Array]:
        """Cut `rows` (all by default) into blocks."""
        rows = np.arange(len(self.rows)) if rows is None else rows
        cells = (cells_per_row or len(self.draws)) * self.prior.n_means
        return [rows[part] for part in blocks(len(rows), BLOCK_CELLS / cells)]

    def _linear(self, output: int, X: Matrix, offset: Array | None, coefficients: Array) -> Array:
        own = coefficients[self.prior.spans[output]]
        first = int(self.prior.outputs[output].intercept)
        # A product with one column misses BLAS's fast path.
        eta = X * own[first] if X.shape[1] == 1 and isinstance(X, np.ndarray) else X @ own[first:]
        if first:
            eta += own[0]
        if offset is not None:
            eta += offset[:, None]
        return eta

    def _etas(self, rows: Index, coefficients: Array, effects: list[Array]) -> list[Array]:
        """The linear predictors, with the effects of new groups left at zero."""
        X, offset = self.X[rows], self.rows.mean.offset
        offset = None if offset is None else offset[rows]
        etas = [self._linear(k, X, offset, coefficients) for k in range(self.prior.n_means)]
        for k, group in self.groups:
            codes = self.rows.groups[group.grouping].codes[rows]
            slopes = self.slopes[group.grouping][rows] * (codes < group.n_levels)[:, None]
            for j, column in enumerate(slopes.T):
                part = effects[k][np.minimum(codes, group.n_levels - 1), j]
                part *= column[:, None]
                etas[group.output] += part
        return etas

    def mean_eta(self) -> Array:
        """The posterior mean of the first linear predictor on all rows, sparing the draws if it can."""
        effects = [values[..., None] for values in self.posterior.mean_effects]
        eta = self._etas(slice(None), self.posterior.mean_coefficients[:, None], effects)[0][:, 0]
        for rows in self.blocks(np.flatnonzero(self.is_absent)) if self.rows.absent else ():
            eta[rows] = self.parameters(rows).eta.mean(axis=1)
        return eta

    def parameters(self, rows: Array, draw_new: bool = False) -> Parameters:
        """The parameters given each draw. New groups get a drawn effect, or else none."""
        draws = self.draws
        etas = self._etas(rows, draws.coefficients, draws.effects)
        if self.rows.sigma is not None and self.sigma_X is not None:
            offset = None if self.rows.sigma.offset is None else self.rows.sigma.offset[rows]
            etas.append(self._linear(-1, self.sigma_X[rows], offset, draws.coefficients))
        if self.is_absent[rows].any():
            self._swap_absent_levels(etas, rows)
        found = {"sigma": draws.sigma if self.sigma_X is None else np.exp(etas.pop())}
        found["aux"] = draws.aux
        if draw_new:
            self._add_new_effects(etas, rows)
            self._separate_unseen_levels(etas, rows)
        if self.rows.trials is not None:
            found["trials"] = self.rows.trials[rows, None]
        eta = np.array(etas) if len(etas) > 1 else etas[0]
        return Parameters(eta, **{name: v for name, v in found.items() if v is not None})

    def _stand_ins(self, rows: Array) -> tuple[Array, StandIns]:
        """Where among `rows` a level had no training rows, and the levels that stand in there."""
        some = np.flatnonzero(self.is_absent[rows])
        return some, StandIns.draw(
            self.rows.absent, rows[some], self.posterior.seed, len(self.draws)
        )

    def _swap_absent_levels(self, etas: list[Array], rows: Array) -> None:
        """Give those rows their stand-ins' coefficients and effects, in every linear predictor."""
        (some, stand_ins), each = self._stand_ins(rows), np.arange(len(self.draws))
        parts = [self.rows.mean] * self.prior.n_means + self.rows.parts[1:]
        for eta, values, output, span in zip(etas, parts, self.prior.outputs, self.prior.spans):
            slopes = self.draws.coefficients[span][int(output.intercept) :]
            for columns, amounts in stand_ins.changes(values, _named(output)):
                eta[some] += amounts * slopes[columns, each]
        for k, group in self.groups:
            codes = self.rows.groups[group.grouping].codes[rows[some], None]
            is_known, codes = codes < group.n_levels, np.minimum(codes, group.n_levels - 1)
            for columns, amounts in self._slope_changes(group.grouping, stand_ins):
                effects = self.draws.effects[k][codes, columns, each]
                etas[group.output][some] += amounts * is_known * effects

    def _slope_changes(self, grouping: int, stand_ins: StandIns) -> list[tuple[Array, Array]]:
        """`StandIns.changes` for the columns that multiply a grouping's effects."""
        changes, start = [], 0
        for values in self.rows.groups[grouping].slopes:
            start += values.layout.intercept
            changes += [
                (start + columns, amounts) for columns, amounts in stand_ins.changes(values)
            ]
            start += values.layout.starts[-1]
        return changes

    def _new_loadings(self, rows: Array) -> list[tuple[int, Array, Array]]:
        """For each group prior: its position, the rows with a new level, and their loadings."""
        found = []
        for k, group in self.groups:
            new = np.flatnonzero(self.rows.groups[group.grouping].codes[rows] >= group.n_levels)
            if new.size:
                factor = self.draws.factors[k]
                loadings = np.tensordot(self.slopes[group.grouping][rows[new]], factor, 1)
                if self.is_absent[rows[new]].any():
                    some, stand_ins = self._stand_ins(rows[new])
                    for columns, amounts in self._slope_changes(group.grouping, stand_ins):
                        own = factor[columns, :, np.arange(len(self.draws))]
                        loadings[some] += (amounts[..., None] * own).mT
                found.append((k, new, loadings))
        return found

    def new_variance(self, rows: Array) -> Array:
        """The variance that the unknown effects of new groups add to the linear predictor."""
        variance = np.zeros((self.prior.n_means, len(rows), len(self.draws)))
        for k, new, loadings in self._new_loadings(rows):
            output = self.prior.groups[k].output
            variance[output, new] += np.einsum("njs,njs->ns", loadings, loadings)
        return variance if len(variance) > 1 else variance[0]

    def _add_new_effects(self, etas: list[Array], rows: Array) -> None:
        for k, new, loadings in self._new_loadings(rows):
            group = self.prior.groups[k]
            values = self.rows.groups[group.grouping]
            codes = values.codes[rows[new]]
            for code in np.unique(codes):
                rng = label_generator(self.posterior.seed, k, values.unseen[code - group.n_levels])
                noise, own = rng.standard_normal(loadings.shape[1:]), codes == code
                etas[group.output][new[own]] += (loadings[own] * noise).sum(axis=1)

    def _separate_unseen_levels(self, etas: list[Array], rows: Array) -> None:
        """Where unseen labels share a spare level, give each its own shuffle of that level's draws."""
        for columns, members, labels in self.unseen_cells:
            if (own := np.flatnonzero(np.isin(rows, members))).size:
                rng = label_generator(self.posterior.seed, -columns.start - 1, labels)
                order = rng.permutation(len(self.draws))
                for eta, span, output in zip(etas, self.prior.spans, self.prior.outputs):
                    spare = self.draws.coefficients[span][int(output.intercept) :][columns]
                    eta[own] += self.X[rows[own]][:, columns] @ (spare[:, order] - spare)

    def integrated(self, rows: Array) -> tuple[Parameters, Array | None]:
        """The components of the mixture with new groups integrated over, and unequal weights."""
        p = self.parameters(rows)
        if not self.is_new[rows].any():
            return p, None
        variance = self.new_variance(rows)
        if self.family.name == "gaussian":
            return p._replace(sigma=np.sqrt(p.sigma**2 + variance)), None
        return spread_over_nodes(p, variance)
