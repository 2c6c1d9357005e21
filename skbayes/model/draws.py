"""Draws of every parameter, by name and in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from skbayes.design.factor import UNKNOWN
from skbayes.model.specification import Specification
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
    arrays : dict of ndarray
        What `Term.shapes` lists, for every term.
    stats : dict of ndarray of shape (n_draws,)
        The sampler's statistics, under ArviZ's names.
    """

    n_chains: int
    arrays: dict[str, Array]
    stats: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(next(iter(self.arrays.values())).shape[-1])

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    @classmethod
    def from_basis(
        cls,
        spec: Specification,
        n_chains: int,
        theta: Array,
        t: Array,
        effects: Sequence[Array] = (),
        stats: dict[str, Array] | None = None,
    ) -> "Draws":
        """Name a sampler's basis coefficients, hyperparameters and effects, which it gives up."""
        arrays = {own.key: values for own, values in zip(spec.predictors, spec.to_user(theta))}
        arrays |= spec.hyper.constants(t)
        for group, root in zip(spec.groups, spec.hyper.roots(t)):
            arrays[group.root_key] = np.tensordot(group.to_user, root, 1)
        for group, values in zip(spec.groups, effects):
            for levels in blocks(len(values), 64) if group.has_centred_slopes else ():
                values[levels] = group.to_user @ values[levels]
            arrays[group.key] = values
        arrays.update(zip((term.name for term in spec.learnt), np.exp(t[spec.hyper.learnt])))
        if spec.shrinkage is not None:
            arrays.update(zip(spec.shrinkage.positives(), np.exp(t[spec.hyper.shrinkage])))
        return cls(n_chains, arrays, stats or {})

    def take(self, index: Index) -> "Draws":
        """Select draws by position."""
        arrays, stats = (
            {name: np.ascontiguousarray(values[..., index]) for name, values in part.items()}
            for part in (self.arrays, self.stats)
        )
        return Draws(self.n_chains, arrays, stats)

    def thinned(self, per_chain: int) -> "Draws":
        """Keep `per_chain` evenly spaced draws of each chain."""
        have = len(self) // self.n_chains
        if have == per_chain:
            return self
        return self.take(thinning_index(self.n_chains, have, per_chain))

    def table(self, spec: Specification) -> tuple[list[str], Array]:
        """The names of the population-level parameters, and their (n_names, n_draws) values."""
        named = {
            name: values
            for term in spec.all_terms
            for name, values in term.report(self.arrays).items()
            if UNKNOWN not in name
        }
        named = spec.family.report(named)
        return list(named), np.array(list(named.values())).reshape(len(named), len(self))
