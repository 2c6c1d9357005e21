"""The parameters of the outcome's distribution on some rows, draw by draw."""

from typing import NamedTuple

import numpy as np

from skbayes.design.design import Rows
from skbayes.design.stand_ins import StandIns, label_generator
from skbayes.model.data import Columns
from skbayes.model.families import Parameters
from skbayes.posterior.new_groups import Variances, spread_over_nodes, steadied
from skbayes.posterior.posterior import Posterior
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index, Matrix

BLOCK_CELLS = 2**17


class _Plain(NamedTuple):
    """A formula's own columns, which stand where a sampler has a `Basis`."""

    X: Matrix
    intercept: bool

    def times_points(self, coefficients: Array, rows: Index) -> Array:
        X, slopes = self.X[rows], coefficients[int(self.intercept) :]
        # A product with one column misses BLAS's fast path.
        eta = X * slopes[0] if X.shape[1] == 1 and isinstance(X, np.ndarray) else X @ slopes
        if self.intercept:
            eta += coefficients[0]
        return eta


class Chunk:
    """A few thousand rows with their matrices built.

    The methods take the positions of a cache-sized block of these rows, and return arrays of shape
    (n_rows, n_draws), with a leading axis of classes under softmax. In each draw, a level that had
    no training rows takes the coefficients of one that had.

    Attributes
    ----------
    is_new, needs_nodes : ndarray of shape (n_rows,)
        Which rows have a new group, and which have one that only quadrature can integrate over.
    """

    def __init__(self, posterior: Posterior, rows: Rows) -> None:
        self.posterior, self.rows, spec = posterior, rows, posterior.spec
        self.spec, self.draws, self.family = spec, posterior.draws, spec.family
        self.values = [rows.predictors[role] for role in spec.roles]
        plain = {k: _Plain(v.matrix(), v.layout.intercept) for k, v in rows.predictors.items()}
        levels = [rows.groups[group.grouping] for group in spec.groups]
        self.groups = [(k, group) for k, group in enumerate(spec.groups) if levels[k].slopes]
        self.codes, self.slopes = [own.codes for own in levels], [own.matrix() for own in levels]
        is_known = [codes < group.n_levels for codes, group in zip(self.codes, spec.groups)]
        self.columns = Columns(
            [plain[role] for role in spec.roles],
            [np.zeros(0) if own.offset is None else own.offset for own in self.values],
            [codes * known for codes, known in zip(self.codes, is_known)],
            [slopes * known[:, None] for slopes, known in zip(self.slopes, is_known)],
        )
        self.is_new, self.needs_nodes, self.is_absent = np.zeros((3, len(rows)), dtype=bool)
        for k, group in self.groups:
            self.is_new |= ~is_known[k]
            if group.predictor or not self.family.has_normal_noise:
                self.needs_nodes |= ~is_known[k]
        for absent in rows.absent.values():
            self.is_absent |= absent.codes >= 0
        self.unseen_cells = rows.mean.unseen_cells()

    def blocks(self, rows: Array | None = None, cells_per_row: int | None = None) -> list[Array]:
        """Cut `rows` (all by default) into blocks."""
        rows = np.arange(len(self.rows)) if rows is None else rows
        cells = (cells_per_row or len(self.draws)) * self.spec.n_means
        return [rows[part] for part in blocks(len(rows), BLOCK_CELLS / cells)]

    def _etas(self, rows: Index, draws: dict[str, Array]) -> list[Array]:
        """The linear predictors, with the effects of new groups left at zero."""
        coefficients = [draws[term.key] for term in self.spec.predictors]
        effects = [draws[group.key] for group in self.spec.groups]
        return self.columns.linear_predictors(self.spec, coefficients, effects, rows)

    def mean_eta(self) -> Array:
        """The posterior mean of the first linear predictor on all rows, sparing the draws if it can."""
        eta = self._etas(slice(None), self.posterior.means)[0][:, 0]
        for rows in self.blocks(np.flatnonzero(self.is_absent)) if self.rows.absent else ():
            eta[rows] = self.parameters(rows).eta.mean(axis=1)
        return eta

    def parameters(self, rows: Array, draw_new: bool = False) -> Parameters:
        """The parameters given each draw. New groups get a drawn effect, or else none."""
        etas = self._etas(rows, self.draws.arrays)
        if self.is_absent[rows].any():
            self._swap_absent_levels(etas, rows)
        if draw_new:
            self._add_new_effects(etas, rows)
            self._separate_unseen_levels(etas[: self.spec.n_means], rows)
        trials = 1.0 if self.rows.trials is None else self.rows.trials[rows, None]
        return self.spec.parameters(etas, self.posterior.constants, trials)

    def _stand_ins(self, rows: Array) -> tuple[Array, StandIns]:
        """Where among `rows` a level had no training rows, and the levels that stand in there."""
        some = np.flatnonzero(self.is_absent[rows])
        return some, StandIns.draw(
            self.rows.absent, rows[some], self.posterior.seed, len(self.draws)
        )

    def _swap_absent_levels(self, etas: list[Array], rows: Array) -> None:
        """Give those rows their stand-ins' coefficients and effects, in every linear predictor."""
        (some, stand_ins), each = self._stand_ins(rows), np.arange(len(self.draws))
        for eta, values, term in zip(etas, self.values, self.spec.predictors):
            slopes = self.draws[term.key][int(term.intercept) :]
            for columns, amounts in stand_ins.changes(values, term.is_named):
                eta[some] += amounts * slopes[columns, each]
        for k, group in self.groups:
            codes = self.codes[k][rows[some], None]
            is_known = codes < group.n_levels
            for columns, amounts in self._slope_changes(group.grouping, stand_ins):
                effects = self.draws[group.key][codes * is_known, columns, each]
                etas[group.predictor][some] += amounts * is_known * effects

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
        """For each group term: its position, the rows with a new level, and their loadings."""
        found = []
        for k, group in self.groups:
            if (new := np.flatnonzero(self.codes[k][rows] >= group.n_levels)).size:
                root = self.draws[group.root_key]
                loadings = np.tensordot(self.slopes[k][rows[new]], root, 1)
                if self.is_absent[rows[new]].any():
                    some, stand_ins = self._stand_ins(rows[new])
                    for columns, amounts in self._slope_changes(group.grouping, stand_ins):
                        own = root[columns, :, np.arange(len(self.draws))]
                        loadings[some] += (amounts[..., None] * own).mT
                found.append((k, new, loadings))
        return found

    def new_variances(self, rows: Array) -> Variances:
        """What the unknown effects of new groups add to each linear predictor that has groups."""
        spec, n = self.spec, self.spec.n_means
        variances = np.zeros((len(spec.predictors), len(rows), len(self.draws)))
        for k, new, loadings in self._new_loadings(rows):
            variances[spec.groups[k].predictor, new] += np.einsum("njs,njs->ns", loadings, loadings)
        found = [("eta", variances[:n] if n > 1 else variances[0])]
        found += zip((parameter.name for parameter in spec.modelled), variances[n:])
        return dict(found[k] for k in sorted({max(g.predictor - n + 1, 0) for _, g in self.groups}))

    def _add_new_effects(self, etas: list[Array], rows: Array) -> None:
        for k, new, loadings in self._new_loadings(rows):
            group, codes = self.spec.groups[k], self.codes[k][rows[new]]
            labels = self.rows.groups[group.grouping].unseen
            for code in np.unique(codes):
                rng = label_generator(self.posterior.seed, k, labels[code - group.n_levels])
                noise, own = rng.standard_normal(loadings.shape[1:]), codes == code
                etas[group.predictor][new[own]] += (loadings[own] * noise).sum(axis=1)

    def _separate_unseen_levels(self, etas: list[Array], rows: Array) -> None:
        """Where unseen labels share a spare level, give each its own shuffle of that level's draws."""
        for columns, members, labels in self.unseen_cells:
            if (own := np.flatnonzero(np.isin(rows, members))).size:
                rng = label_generator(self.posterior.seed, -columns.start - 1, labels)
                order, X = rng.permutation(len(self.draws)), self.columns.bases[0].X
                for eta, term in zip(etas, self.spec.predictors):
                    spare = self.draws[term.key][int(term.intercept) :][columns]
                    eta[own] += X[rows[own]][:, columns] @ (spare[:, order] - spare)

    def integrated(self, rows: Array, steady: bool = False) -> tuple[Parameters, Array | None]:
        """The components of the mixture with new groups integrated over, and unequal weights.

        The rows must agree in `needs_nodes`. For moments, the variances can be `steady`.
        """
        p, weights = self.parameters(rows), None
        if not self.is_new[rows].any():
            return p, weights
        variances = self.new_variances(rows)
        variances = steadied(self.family, p, variances) if steady else variances
        absorbed = variances.pop("eta", None) if self.family.has_normal_noise else None
        if self.needs_nodes[rows].any():
            p, weights = spread_over_nodes(self.family, p, variances)
        if absorbed is not None:
            absorbed = np.tile(absorbed, p.eta.shape[1] // absorbed.shape[1])
            p = p.replace(sigma=np.sqrt(p.sigma**2 + absorbed))
        return p, weights
