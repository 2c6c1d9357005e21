"""Lay a model and its Laplace approximation out as the arrays of `program`."""

from typing import Any

import numpy as np
from scipy import sparse

from skbayes.model.data import Model
from skbayes.model.families.family import MAX_OTHERS
from skbayes.samplers.hamiltonian import program
from skbayes.samplers.hamiltonian.conditioning import (
    condition_terms,
    noise_response,
    whiten_coefficients,
)
from skbayes.samplers.hamiltonian.program import (
    Coordinates,
    Observed,
    Pool,
    Priors,
    Scratch,
    Shrunk,
)
from skbayes.samplers.laplace.blocks import Blocks
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.laplace.quadratic import Point, Quadratic
from skbayes.support.slices import spans
from skbayes.support.types import Array


class Assembly:
    """The parts of a program that do not depend on the approximation, and where everything stands.

    Attributes
    ----------
    size : int
        The length of a position.
    order : ndarray
        The values to record: hyperparameters, coefficients, then effects level by level.
    """

    def __init__(self, model: Model) -> None:
        self.model, spec, data = model, model.spec, model.data
        self.hyper = hyper = spec.hyper
        self.width = len(spec.coefficient_names)
        self.n_head = hyper.size + self.width
        self.spans = spans((g.n_levels * len(g.sd) for g in spec.groups), self.n_head)
        self.shrunk = np.zeros(0, int) if spec.shrinkage is None else spec.shrinkage.positions
        self.size = max([self.n_head, *(span.stop for span in self.spans)]) + len(self.shrunk)
        self.places = [
            np.arange(span.start, span.stop).reshape(-1, group.n_levels).T
            for span, group in zip(self.spans, spec.groups)
        ]
        self.order = np.concatenate([np.arange(self.n_head), *(p.ravel() for p in self.places)])
        # Fewer levels come first, so that an enclosing factor precedes those nested in it.
        # The noise's terms precede them all, because the mean's coordinates follow the noise.
        ranks = [(group.predictor < spec.n_means, group.n_levels) for group in spec.groups]
        self.sequence = sorted(range(len(ranks)), key=ranks.__getitem__)

        # Rows of one level add to the same sum. Interleaved with others, their additions overlap.
        n_rows = len(data.y)
        self.row_order = np.argsort(np.arange(n_rows) % max(1, n_rows // 8), kind="stable")
        self.columns: list[Array] = []
        self.sparse_rows = [self._transform_rows()]
        predictors = self._predictors()
        self.terms = self._terms()
        known = data.trials if data.censored is None else data.censored
        by_row = [data.y, known, data.weights, *data.offsets]
        codes = [data.codes[k][self.row_order] for k in self.sequence]
        self.observed = Observed(
            by_row=np.array(by_row, float).take(self.row_order, axis=1),
            columns=np.vstack([np.zeros((0, n_rows)), *self.columns]).take(self.row_order, axis=1),
            codes=np.array(codes, np.uint32).reshape(-1, n_rows),
            tally=np.column_stack(Likelihood(model).tally).astype(float).ravel(),
            predictors=predictors,
        )
        pairs = [pair for group in spec.groups for pair in group.pairs]
        self.priors = Priors(
            hyper.densities,
            np.ascontiguousarray(spec.coefficient_densities.T),
            np.array(pairs, float).reshape(-1, 3),
            np.array([constant.prior.shift for constant in spec.constants], float),
            -1 if hyper.noise is None else hyper.noise,
            hyper.noise_power,
            hyper.shrinkage.start if spec.noise_anchor else -1,
            *(spec.noise_anchor or (0, 0.0)),
        )

    def _transform_rows(self) -> Pool:
        parts = []
        for basis, span in zip(self.model.data.bases, self.model.spec.spans):
            places = self.hyper.size + np.arange(span.start, span.stop)
            identity = Pool(np.arange(basis.width + 1), places, np.ones(basis.width))
            parts.append(identity if basis.transform is None else _pool(basis.transform, places))
        return _stack(parts)

    def _predictors(self) -> Array:
        bases, records = self.model.data.bases, []
        for k, (basis, span) in enumerate(zip(bases, self.model.spec.spans)):
            start = self.size + span.start
            if basis.transform is not None:
                records.append((start, 0, 0, _count_rows(self.sparse_rows), basis.width))
                matrix = basis.columns[self.row_order]
                self.sparse_rows.append(_pool(matrix, start + np.arange(basis.width)))
                self.sparse_rows.append(_pool(matrix.T.tocsr(), np.arange(matrix.shape[0])))
            elif k and basis is bases[0]:
                records.append((start, *records[0][1:]))
            else:
                records.append((start, basis.width, sum(map(len, self.columns)), -1, 0))
                self.columns.append(basis.columns.T)
        return np.array(records, program.PREDICTOR)

    def _terms(self) -> Array:
        terms = np.zeros(len(self.sequence), program.TERM)
        self.n_planes = pseudo_data = 0
        for place, k in enumerate(self.sequence):
            group, angles = self.model.spec.groups[k], self.hyper.angles[k]
            size, area = len(group.sd), group.n_levels * len(group.sd)
            terms[place] = (
                *(self.spans[k].start, group.n_levels, size, group.predictor),
                *(sum(map(len, self.columns)), self.hyper.sds[k].start),
                *(angles.start, angles.stop - angles.start, -1, -1, pseudo_data, self.n_planes),
            )
            self.columns.append(self.model.data.group_columns[k].T)
            pseudo_data += area * (size + 1 + self.width) + group.n_levels
            self.n_planes += area * size * program.N_PLANES
        return terms

    def program(self, point: Point, quadratic: Quadratic) -> tuple[Any, ...]:
        """Complete the program with the coordinates that the approximation at `point` gives."""
        terms, sparse_rows, pseudo_data = self.terms.copy(), list(self.sparse_rows), [np.zeros(0)]
        for place, term in enumerate(condition_terms(point, quadratic, self.sequence)):
            pseudo_data += [term.information.T.ravel(), term.scores.T.ravel()]
            pseudo_data.append(np.zeros(len(term.scores)))
            # The earlier terms' information has the later ones' effects in it, beside the noise.
            is_last = place == len(terms) - 1
            if is_last and (matrix := noise_response(self.model, self.sequence[-1])) is not None:
                terms[place]["noise_row"] = _count_rows(sparse_rows)
                sparse_rows.append(_pool(matrix, self.order[self.hyper.size :]))
                pseudo_data[-1] -= matrix @ np.concatenate(
                    [point.theta, *map(np.ravel, point.effects)]
                )
            if term.couplings:
                terms[place]["coupling_row"] = _count_rows(sparse_rows)
                by_effect = (
                    np.arange(term.scores[..., 0].size).reshape(len(term.scores), -1).T.ravel()
                )
                matrix = sparse.csr_array(-sparse.hstack(list(term.couplings.values())))[by_effect]
                places = np.concatenate([self.places[k].ravel() for k in term.couplings])
                sparse_rows.append(_pool(matrix, places))
        given = np.concatenate([self.shrunk, *(own.positions for own in self.model.spec.learnt)])
        free = np.setdiff1d(np.arange(self.width), given)
        found = whiten_coefficients(point, quadratic, self.hyper, free, self.shrunk)
        order, blocks = np.append(free, given), self._blocks(point, quadratic, pseudo_data)
        centre = np.concatenate([point.t, point.theta + quadratic.theta_step])
        coordinates = Coordinates(
            centre, order, *found[:2], terms, np.concatenate(pseudo_data), blocks
        )
        scales = self.model.spec.shrinkage
        own = (
            (np.zeros(0),) * 2
            if scales is None
            else (np.array(scales.local.constants()), scales.units)
        )
        shrunk = Shrunk(
            len(self.hyper.densities) - 2,
            self.hyper.size + len(free),
            own[0],
            own[1],
            *found[2:],
        )
        return self.observed, self.priors, coordinates, shrunk, _stack(sparse_rows)

    def _blocks(self, point: Point, quadratic: Quadratic, pseudo_data: list[Array]) -> Array:
        """Describe each learnt scale's coefficients, and add to the `pseudo_data`."""
        terms, records, n_earlier = self.model.spec.learnt, [], len(self.shrunk)
        start = self.width - sum(len(term.units) for term in terms)
        found = Blocks(point, quadratic).in_sequence(self.shrunk) if terms else []
        for scale, (term, own) in enumerate(zip(terms, found), self.hyper.learnt.start):
            rank, width = own.directions.shape
            records.append(
                (
                    start,
                    width,
                    rank,
                    n_earlier,
                    scale,
                    sum(map(len, pseudo_data)),
                    point.t[scale],
                    0.0,
                )
            )
            pseudo_data += [term.units, own.diagonal, own.information, own.scores]
            pseudo_data += [own.directions**2 @ own.diagonal, own.directions.ravel()]
            pseudo_data.append(own.coupling.T.ravel())
            start, n_earlier = start + width, n_earlier + width
        return np.array(records, program.BLOCK)

    def scratch(self) -> Scratch:
        """Allocate one chain's working memory."""
        constants = np.zeros((4, self.hyper.n_constants + MAX_OTHERS))
        if (anchor := self.model.spec.family.anchor) is not None:
            constants[3, : len(anchor)] = anchor
        predictors = self.observed.predictors
        most = int(self.terms["n_effects"].max(initial=0))
        return Scratch(
            np.zeros(self.size + self.width),
            np.zeros((len(predictors) + 2, program.BLOCK_ROWS)),
            constants,
            np.zeros(self.n_planes),
            np.zeros((3, most, most)),
            np.zeros((program.N_VECTORS, self.n_head)),
            np.zeros((len(predictors), len(self.row_order) * predictors["n_sparse"].any())),
        )

    def split(self, recorded: Array) -> tuple[Array, list[Array], Array]:
        """Cut recorded values into theta, the effects and the hyperparameters, without copying."""
        effects = [recorded[s].reshape(*p.shape, -1) for s, p in zip(self.spans, self.places)]
        return recorded[self.hyper.size : self.n_head], effects, recorded[: self.hyper.size]


def _pool(matrix: Any, places: Array) -> Pool:
    return Pool(matrix.indptr, places[matrix.indices], matrix.data)


def _count_rows(parts: list[Pool]) -> int:
    return sum(len(part.starts) - 1 for part in parts)


def _stack(parts: list[Pool]) -> Pool:
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return Pool(
        np.cumsum(lengths).astype(np.uint64),
        np.concatenate([part.columns for part in parts]).astype(np.uint32),
        np.concatenate([part.entries for part in parts]).astype(float),
    )
