"""Derive the sampler's coordinates from a Gaussian approximation of the posterior.

The coefficients are whitened by their marginal covariance. Each grouping is then conditioned on
them and on the groupings before it, with those after it integrated out. A poor approximation
costs speed, never correctness.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skbayes.model.data import Model
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.laplace.blocks import Blocks
from skbayes.samplers.laplace.likelihood import Likelihood
from skbayes.samplers.laplace.quadratic import Point, Quadratic, effect_columns
from skbayes.support.slices import spans
from skbayes.support.types import Array, Matrix

_STRETCH = 0.01


@dataclass
class ConditionedTerm:
    """Pseudo-data for one grouping's effects.

    Attributes
    ----------
    information : ndarray of shape (n_levels, n_effects, n_effects)
    scores : ndarray of shape (n_levels, n_effects, 1 + n_coefficients)
        Information times pseudo-observation at the centre, then its derivative in each coefficient.
    couplings : dict of CSR array
        Minus the derivative of the score in the effects of each earlier grouping.
    """

    information: Array
    scores: Array
    couplings: dict[int, Matrix]


def condition_terms(
    point: Point, quadratic: Quadratic, sequence: list[int]
) -> list[ConditionedTerm]:
    """Eliminate the groupings from last to first, dropping the fill-in between a grouping's levels."""
    information, between = [h.copy() for h in quadratic.within], dict(quadratic.between)
    means = [
        np.concatenate([(effects + step)[..., None], regression], axis=2)
        for effects, step, regression in zip(
            point.effects, quadratic.effect_steps, quadratic.regression
        )
    ]
    terms = []
    for place, k in reversed(list(enumerate(sequence))):
        couplings = {j: between[k, j] for j in sequence[:place] if (k, j) in between}
        if place < len(sequence) - 1:
            sizes, directions = np.linalg.eigh(information[k])
            information[k] = directions * np.maximum(sizes, 0.0)[:, None, :] @ directions.mT
        precision = information[k] + quadratic.precisions[k]
        scores = precision @ means[k]
        if couplings:
            starts = np.arange(len(precision) + 1)
            covariance = sparse.bsr_array((np.linalg.inv(precision), starts[:-1], starts)).tocsr()
            solved = {j: covariance @ matrix for j, matrix in couplings.items()}
            for j, matrix in couplings.items():
                scores += (matrix @ means[j].reshape(matrix.shape[1], -1)).reshape(scores.shape)
                size = information[j].shape[1]
                for a, b in itertools.product(range(size), repeat=2):
                    explained = matrix[:, a::size] * solved[j][:, b::size]
                    information[j][:, a, b] -= explained.sum(axis=0)
            for i, j in itertools.combinations(couplings, 2):
                if (j, i) in between:
                    between[j, i] = between[j, i] - couplings[j].T @ solved[i]
        terms.append(ConditionedTerm(information[k], scores, couplings))
    return terms[::-1]


def noise_response(model: Model, k: int) -> Matrix | None:
    """How the log information of each level of the mean's group term `k` follows a modelled scale.

    The columns are the coefficients, and then every term's effects level by level.
    """
    spec, data = model.spec, model.data
    rates = [0.0] * spec.n_means + [p.information_power * p.is_scale for p in spec.modelled]
    if spec.groups[k].predictor or not any(rates):
        return None
    codes, n_levels = data.codes[k], spec.groups[k].n_levels
    shares = np.outer(rates, data.weights / np.bincount(codes, data.weights)[codes])
    parts = [basis.sums_by_level(own, codes, n_levels) for basis, own in zip(data.bases, shares)]
    for group, own, columns in zip(spec.groups, data.codes, data.group_columns):
        levels = effect_columns(shares[group.predictor, :, None], codes, n_levels)
        parts.append(levels.T @ effect_columns(columns, own, group.n_levels))
    matrix = sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
    matrix.eliminate_zeros()
    return matrix


def whiten_coefficients(
    point: Point, quadratic: Quadratic, hyper: Hyperparameters, free: Array, shrunk: Array
) -> tuple[Array, Array, Array, Array]:
    """Return `whitening` and `shares`, and the information and score of the shrunk coefficients.

    The free coefficients are whitened given the shrunk and the learnt ones, in directions chosen
    to separate the variances of the groups.
    """
    n_positive, blocks = len(hyper.densities), Blocks(point, quadratic)
    root, regression = blocks.free(free, shrunk)
    own, following = blocks.places(shrunk), regression.T
    shared = quadratic.curvature[np.ix_(own, blocks.places(free))] @ root
    curvature = quadratic.curvature.diagonal()[own] - (shared**2).sum(axis=1)
    information = np.maximum(curvature - quadratic.prior_precision[shrunk], 0.0)
    mean = point.theta + quadratic.theta_step
    scores = (information + quadratic.prior_precision[shrunk]) * mean[shrunk]
    # The covariance's derivative in the log variance of each effect is loading.T @ loading.
    loadings: dict[int, Array] = {}
    for sds, regression, precision in zip(hyper.sds, quadratic.regression, quadratic.precisions):
        scaled = np.exp(point.t[sds, None]) * (precision @ regression[..., free] @ root)
        loadings.update(zip(range(sds.start, sds.stop), scaled.transpose(1, 0, 2)))
    rotation = np.eye(len(root))
    if loadings:
        # Unequal weights keep the directions of different effects from sharing an eigenvalue.
        total = sum(x.T @ x / (1 + 0.3 * k) for k, x in enumerate(loadings.values()))
        rotation = np.linalg.eigh(total)[1]
        root = root @ rotation
    shares = np.zeros((len(root), n_positive + 2))
    shares[:, -1] = np.clip(quadratic.prior_precision[free] @ root**2, 0.0, 1 - 1e-9)
    for k, loading in loadings.items():
        shares[:, k] = ((loading @ rotation) ** 2).sum(axis=0) / (1 - shares[:, -1])
    explained = shares[:, :-1].sum(axis=1, keepdims=True)
    shares[:, :-1] /= np.maximum(explained, 1.0)
    shares[:, -2 if hyper.noise is None else hyper.noise] = np.maximum(1 - explained[:, 0], 0.0)
    return np.ascontiguousarray(np.vstack([root.T, following])), shares, information, scores


def stretching_curvatures(
    point: Point,
    quadratic: Quadratic,
    likelihood: Likelihood,
    theta: Array,
    etas: list[Array],
    t: Array,
) -> Array:
    """How sharply the log likelihood falls, on average over draws, as each block is stretched."""
    spec, none, found = likelihood.spec, np.zeros(0, int), []
    free, bases = np.flatnonzero(~spec.is_learnt), likelihood.data.bases
    regression = Blocks(point, quadratic).free(free, none)[1]
    for term, span in zip(spec.learnt, spans(len(term.units) for term in spec.learnt)):
        step = np.zeros(theta.shape)
        step[term.positions] = _STRETCH * theta[term.positions]
        step[free] = regression[:, span] @ step[term.positions]
        moves = [basis.times(step[own]).T for basis, own in zip(bases, spec.spans)]
        below, at, above = (
            likelihood.kernel([eta + sign * move for eta, move in zip(etas, moves)], t).mean()
            for sign in (-1, 0, 1)
        )
        found.append(abs(2 * at - below - above) / _STRETCH**2)
    return np.array(found)
