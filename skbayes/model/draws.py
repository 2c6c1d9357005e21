"""Draws of every parameter, in the user's units."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skbayes.design.factor import UNKNOWN
from skbayes.model.description import ModelPrior, Shrinkage
from skbayes.support.slices import blocks
from skbayes.support.types import Array, Index


def thinning_index(n_chains: int, have: int, want: int) -> Array:
    """The positions of `want` evenly spaced draws out of the `have` in each chain."""
    return (have * np.arange(n_chains)[:, None] + np.arange(want) * have // want).ravel()


@dataclass
class Draws:
    """Posterior or prior draws. The last axis of each array is the draws, chain after chain.

    Attributes
    ----------
    n_chains : int
    coefficients : ndarray of shape (n_coefficients, n_draws)
    sigma, aux : ndarray of shape (n_draws,), or None
    factors : list of ndarray of shape (n_effects, n_effects, n_draws)
        For each `GroupPrior`, a matrix F such that ``F @ F.T`` is the covariance of the effects.
    effects : list of ndarray of shape (n_levels, n_effects, n_draws)
    shrinkage : ndarray of shape (2, n_draws), or None
        The horseshoe's global and slab scales.
    stats : dict of ndarray of shape (n_draws,)
        The sampler's statistics, under ArviZ's names.
    """

    n_chains: int
    coefficients: Array
    sigma: Array | None = None
    aux: Array | None = None
    factors: list[Array] = field(default_factory=list)
    effects: list[Array] = field(default_factory=list)
    shrinkage: Array | None = None
    stats: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.coefficients.shape[1])

    @classmethod
    def from_basis(cls, prior: ModelPrior, n_chains: int, theta: Array, **rest: Any) -> "Draws":
        """Map a sampler's results from the priors' coordinates. `effects` is changed in place."""
        draws = cls(n_chains, prior.to_user(theta), **rest)
        draws.factors = [np.tensordot(g.to_user, f, 1) for g, f in zip(prior.groups, draws.factors)]
        for group, effects in zip(prior.groups, draws.effects):
            if np.triu(group.to_user, 1).any():
                for levels in blocks(len(effects), 64):
                    effects[levels] = group.to_user @ effects[levels]
        return draws

    def take(self, index: Index) -> "Draws":
        """Select draws by position."""

        def pick(values: Any) -> Any:
            return None if values is None else np.ascontiguousarray(values[..., index])

        return replace(
            self,
            coefficients=pick(self.coefficients),
            sigma=pick(self.sigma),
            aux=pick(self.aux),
            factors=list(map(pick, self.factors)),
            effects=list(map(pick, self.effects)),
            shrinkage=pick(self.shrinkage),
            stats={name: pick(values) for name, values in self.stats.items()},
        )

    def thinned(self, per_chain: int) -> "Draws":
        """Keep `per_chain` evenly spaced draws of each chain."""
        have = len(self) // self.n_chains
        if have == per_chain:
            return self
        return self.take(thinning_index(self.n_chains, have, per_chain))

    def table(self, prior: ModelPrior) -> tuple[list[str], Array]:
        """The names of the population-level parameters, and their (n_names, n_draws) values."""
        named: dict[str, Array | None] = {}
        for output, span in zip(prior.outputs, prior.spans):
            named.update(zip(output.names, self.coefficients[span]))
        for name, values in (("sigma", self.sigma), (prior.family.aux_name, self.aux)):
            if name and values is not None:
                named[name] = values
        for group, factor in zip(prior.groups, self.factors):
            sd = np.sqrt((factor**2).sum(axis=1))
            cor = [(factor[i] * factor[j]).sum(0) / (sd[i] * sd[j]) for i, j, _ in group.pairs]
            named.update(zip([*group.sd_names, *group.cor_names], [*sd, *cor]))
        if self.shrinkage is not None:
            named.update(zip(Shrinkage.NAMES, self.shrinkage))
        named = {name: values for name, values in named.items() if UNKNOWN not in name}
        return list(named), np.array(list(named.values())).reshape(len(named), len(self))
