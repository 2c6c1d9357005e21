"""Collapsed Gibbs sampling for Gaussian models with large crossed groupings.

Each step takes one large grouping and, given the other large ones, draws its sd, its effects, the
coefficients and all small groupings together. That keeps the chain from crawling along the
intercept (Papaspiliopoulos, Roberts and Zanella 2020). It reads only cross-tabulated sums, runs all
chains as the columns of one array, and compiles nothing.
"""

import itertools
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skbayes.model.data import Model
from skbayes.model.densities import positive_log_density
from skbayes.model.draws import Draws
from skbayes.model.terms import Coefficients, Constant, GroupEffects
from skbayes.samplers.driver import Sampler
from skbayes.samplers.gaussian.level_statistics import DenseBlock
from skbayes.samplers.laplace.quadratic import effect_columns
from skbayes.samplers.modes.survey import Survey
from skbayes.samplers.request import Part, Request
from skbayes.support.progress import progress
from skbayes.support.types import Array

_MAX_SMALL_LEVELS, _MAX_WIDTH = 30, 80
_N_CANDIDATES, _TUNE, _DF = 6, 120, 4.0


class _Grouping:
    """One large grouping's sums, with its levels gathered by their information."""

    def __init__(self, model: Model, block: DenseBlock, k: int) -> None:
        data, n_levels = model.data, model.spec.groups[k].n_levels
        self.columns = effect_columns(data.group_columns[k], data.codes[k], n_levels)
        self.information = np.bincount(
            data.codes[k], data.weights * data.group_columns[k][:, 0] ** 2, n_levels
        )
        shared = block.shared_with(k)[:, 0]
        self.shared, self.score = np.ascontiguousarray(shared[:, :-1]), shared[:, -1:]
        self.patterns, self.pattern_of, self.counts = np.unique(self.information, False, True, True)
        self.members = effect_columns(
            np.ones((n_levels, 1)), self.pattern_of, len(self.counts)
        ).T.tocsr()
        # Row (pattern, column) of this sums a column of `shared` times a vector over a pattern's levels.
        self.weighted_sums = effect_columns(
            self.shared, self.pattern_of, len(self.counts)
        ).T.tocsr()
        self.weighted_sums.eliminate_zeros()
        self.products = (self.weighted_sums @ self.shared).reshape(len(self.counts), -1)


def _large(model: Model) -> list[int]:
    return [k for k, group in enumerate(model.spec.groups) if group.n_levels > _MAX_SMALL_LEVELS]


def _is_nested(model: Model, j: int, k: int) -> bool:
    """Whether one grouping (almost) nests in the other, so that they would mix slowly."""
    codes, sizes = model.data.codes, [group.n_levels for group in model.spec.groups]
    return len(pd.unique(codes[j] * sizes[k] + codes[k])) < 1.5 * max(sizes[j], sizes[k])


class Crossed(Sampler):
    """Arrays have the chains on their last axis."""

    name, terms, max_thin = "crossed", (Coefficients, Constant, GroupEffects), 4

    @staticmethod
    def accepts(survey: Survey) -> bool:
        model, spec, large = survey.model, survey.model.spec, _large(survey.model)
        return (
            spec.is_conjugate
            and len(large) > 1
            and all(len(group.sd) == 1 for group in spec.groups)
            and DenseBlock(model, large).width <= _MAX_WIDTH
            and len(survey.modes) == 1
            and not any(_is_nested(model, *pair) for pair in itertools.combinations(large, 2))
        )

    def __init__(self, survey: Survey, request: Request, stack: ExitStack) -> None:
        model, start = survey.model, survey.laplace(survey.modes[0]).point
        block = DenseBlock(model, large := _large(model))
        self.spec, self.block, self.request = model.spec, block, request
        self.hyper, self.rng = model.spec.hyper, request.rng(Part.CROSSED)
        self.total = model.data.weights.sum()
        self.large = {k: _Grouping(model, block, k) for k in large}
        weights = sparse.diags_array(model.data.weights)
        self.between = {
            (j, k): sparse.csr_array(self.large[j].columns.T @ weights @ self.large[k].columns)
            for j, k in itertools.permutations(large, 2)
        }
        self.gram: Any = sum(
            (part.T * model.data.weights[rows]) @ part for rows, part in block.rows()
        )
        self.prior_products = block.prior_products()
        self.t = np.repeat(start.t[:, None], request.chains, axis=1)
        self.step = np.array([0.0, *(3 / np.sqrt(g.n_levels + 9) for g in model.spec.groups)])
        self.centre: Array | None = None
        self.dense = np.zeros((block.width, request.chains))
        self.effects = {k: np.repeat(start.effects[k], request.chains, axis=1) for k in large}
        self._warm_up(_TUNE if request.tune is None else request.tune)

    def _warm_up(self, n_sweeps: int) -> None:
        """Find the sds by a random walk, and then fit a proposal to them."""
        self.run(1, max(1, n_sweeps // 2))
        draws = self.run(max(10, n_sweeps // 2), 1)
        logs = np.log([draws[group.root_key][0, 0] for group in self.spec.groups])
        self.centre = np.concatenate([[0.0], logs.mean(axis=1)])
        self.step[1:] = 1.1 * logs.std(axis=1)

    def _candidates(self, moving: list[int]) -> tuple[Array, Array]:
        """Log sds to choose among, the current ones first, and their log proposal densities."""
        step, current = self.step[moving, None, None], self.t[moving, :, None]
        noise = self.rng.standard_t(_DF, (len(moving), current.shape[1], _N_CANDIDATES))
        if self.centre is None:
            # A cloud that is as likely from each of its points (Tjelmeland 2004).
            return current + step * (noise - noise[..., :1]) / 2, np.zeros(noise.shape[1:])
        centre = self.centre[moving, None, None]
        noise[..., :1] = (current - centre) / step
        return centre + step * noise, -(_DF + 1) / 2 * np.log1p(noise**2 / _DF).sum(axis=0)

    def run(self, n_draws: int, thin: int) -> Draws:
        current = [self.t, self.dense, *self.effects.values()]
        kept = [np.empty((n_draws, *values.shape)) for values in current]
        with progress("Sampling", n_draws * thin, self.request.verbose) as bar:
            for sweep in range(n_draws * thin):
                self._sweep()
                bar.update()
                for store, values in zip(kept, current):
                    store[sweep // thin] = values
        t, dense, *large = (np.moveaxis(kept.pop(0), 0, -1).reshape(len(v), -1) for v in current)
        found = dict(zip(self.large, large)) | {
            k: dense[span] for k, span in self.block.others.items()
        }
        effects = [found[k][:, None] for k in range(len(found))]
        theta = self.block.origin[:, None] + dense[: len(self.block.origin)]
        return Draws.from_basis(self.spec, self.request.chains, theta, t, effects)

    def _sweep(self) -> None:
        squares = self.gram[-1, -1]
        for k, own in self.large.items():
            others = {j: self.between[k, j] @ self.effects[j] for j in self.large if j != k}
            dense_score = self.gram[:-1, -1:] - sum(
                self.large[j].shared.T @ self.effects[j] for j in others
            )
            self._update(k, own.score - sum(others.values()), dense_score)
            earlier = sum(values for j, values in others.items() if j < k)
            effects = self.effects[k]
            squares += np.einsum(
                "gc,gc->c", effects, own.information[:, None] * effects + 2 * (earlier - own.score)
            )
        dense_score -= own.shared.T @ effects
        squares += np.einsum(
            "jc,jc->c", self.dense, self.gram[:-1, :-1] @ self.dense - 2 * dense_score
        )
        # Propose sigma from the likelihood alone, so that the prior decides.
        proposed = 0.5 * np.log(squares / self.rng.chisquare(self.total, len(squares)))
        old, new = positive_log_density(np.array([self.t[0], proposed]), self.hyper.densities[0])[0]
        self.t[0] = np.where(
            (self.centre is None) | (new - old > -self.rng.standard_exponential(len(old))),
            proposed,
            self.t[0],
        )

    def _update(self, k: int, score: Array, dense_score: Array) -> None:
        """Choose the sds among candidates, then draw the rest given them."""
        own, rng, width, n_chains = self.large[k], self.rng, self.block.width, self.t.shape[1]
        moving = [1 + j for j in (k, *self.block.others)]
        cloud, log_proposal = self._candidates(moving)
        variance = np.exp(2 * self.t[0])[:, None]
        ridges = variance * np.exp(-2 * cloud)
        weights = 1 / (own.patterns + ridges[0][..., None])
        matrix = np.empty((n_chains, _N_CANDIDATES, width + 1, width + 1))
        matrix[:] = (self.gram + variance[..., None] * self.prior_products)[:, None]
        explained = weights.reshape(-1, len(own.counts)) @ own.products
        matrix[..., :-1, :-1] -= explained.reshape(*cloud.shape[1:], width, width)
        sums = (own.weighted_sums @ score).reshape(-1, width, n_chains).transpose(2, 0, 1)
        matrix[..., -1, :-1] += (dense_score - self.gram[:-1, -1:]).T[:, None] - weights @ sums
        matrix[..., -1, -1] = 1e100  # Only the rest of the factor's last row is read.
        diagonal = np.einsum("...ii->...i", matrix)
        log_density = positive_log_density(
            np.moveaxis(cloud, 0, -1), self.hyper.densities[moving].T
        )[0].sum(axis=-1)
        for ridge, log_sd, span in zip(ridges[1:], cloud[1:], self.block.others.values()):
            diagonal[..., span] += ridge[..., None]
            log_density -= (span.stop - span.start) * log_sd
        diagonal *= 1 + 1e-13 * width
        lower: Any = np.linalg.cholesky(matrix)
        fit = (lower[..., -1, :-1] ** 2).sum(axis=-1) + np.einsum(
            "cku,uc->ck", weights, own.members @ score**2
        )
        log_density += 0.5 * (fit / variance + np.log(weights) @ own.counts) - len(score) * cloud[0]
        log_density -= np.log(np.einsum("...ii->...i", lower)[..., :-1]).sum(axis=-1)

        scores = log_density - log_proposal + rng.gumbel(size=log_density.shape)
        chosen = np.arange(n_chains), scores.argmax(axis=1)
        self.t[moving], lower, sigma = cloud[:, *chosen], lower[chosen], np.sqrt(variance)
        target = lower[:, -1, :-1] + sigma * rng.standard_normal((n_chains, width))
        self.dense[:] = np.linalg.solve(lower[:, :-1, :-1].mT, target[..., None])[..., 0].T
        effects, weights = self.effects[k], weights[chosen].T
        rng.standard_normal(out=effects)
        effects *= (np.sqrt(weights) * sigma.T).take(own.pattern_of, axis=0)
        effects += weights.take(own.pattern_of, axis=0) * (score - own.shared @ self.dense)
