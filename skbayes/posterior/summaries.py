"""Tables of the draws of parameters and group effects."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.factor import UNKNOWN
from skbayes.posterior.posterior import Posterior
from skbayes.samplers.diagnostics import chain_statistics, ess_of_mean
from skbayes.support.messages import check_between
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_COLUMNS = ["mean", "sd", "median", "lower", "upper", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]


def summarise(values: Array, n_chains: int, prob: float, index: Any) -> pd.DataFrame:
    """Summarise each row of `values`, which has shape (n_parameters, n_draws)."""
    check_between("prob", prob, 0, 1)
    parts = []
    for rows in blocks(len(values), 2**18 / values.shape[1]):
        part = values[rows]
        chains = part.reshape(len(part), n_chains, -1)
        sd = part.std(axis=1, ddof=min(1, part.shape[1] - 1))
        quantiles = np.quantile(np.sort(part), [0.5, (1 - prob) / 2, (1 + prob) / 2], axis=1)
        mcse = sd / np.sqrt(ess_of_mean(chains))
        parts.append(
            np.column_stack(
                [part.mean(axis=1), sd, *quantiles, mcse, *chain_statistics(chains).values()]
            )
        )
    return pd.DataFrame(np.vstack([np.zeros((0, len(_COLUMNS))), *parts]), index, _COLUMNS)


def draw_index(posterior: Posterior) -> pd.MultiIndex:
    """The (chain, draw) of each draw."""
    n_chains = posterior.draws.n_chains
    levels = [range(n_chains), range(len(posterior.draws) // n_chains)]
    return pd.MultiIndex.from_product(levels, names=["chain", "draw"])


def effects_by_term(posterior: Posterior, group: Any) -> tuple[list[Any], dict[str, Array]]:
    """A grouping's level labels, and each term's effects, of shape (n_levels, n_draws)."""
    positions, found = posterior.groups_named(group), {}
    for k in positions:
        for j, term in enumerate(posterior.spec.groups[k].effects):
            if UNKNOWN not in term:
                found[term] = posterior.draws[posterior.spec.groups[k].key][:, j]
    return posterior.design.groups[posterior.spec.groups[positions[0]].grouping].labels, found
