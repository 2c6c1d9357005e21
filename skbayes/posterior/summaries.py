"""Tables of parameters, group effects and priors."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes import priors
from skbayes.design.factor import UNKNOWN
from skbayes.model.densities import PositivePrior, describe
from skbayes.model.description import Shrinkage
from skbayes.posterior.posterior import Posterior
from skbayes.samplers.diagnostics import chain_statistics, ess_of_mean
from skbayes.support.messages import check_between
from skbayes.support.slices import blocks
from skbayes.support.types import Array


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
    columns = [
        "mean",
        "sd",
        "median",
        "lower",
        "upper",
        "mcse_mean",
        "ess_bulk",
        "ess_tail",
        "r_hat",
    ]
    return pd.DataFrame(np.vstack([np.zeros((0, len(columns))), *parts]), index, columns)


def draw_index(posterior: Posterior) -> pd.MultiIndex:
    """The (chain, draw) of each draw."""
    n_chains = posterior.draws.n_chains
    levels = [range(n_chains), range(len(posterior.draws) // n_chains)]
    return pd.MultiIndex.from_product(levels, names=["chain", "draw"])


def effects_by_term(posterior: Posterior, group: Any) -> tuple[list[Any], dict[str, Array]]:
    """A grouping's level labels, and each term's effects, of shape (n_levels, n_draws)."""
    positions, found = posterior.groups_named(group), {}
    for k in positions:
        for j, term in enumerate(posterior.prior.groups[k].effects):
            if UNKNOWN not in term:
                found[term] = posterior.draws.effects[k][:, j]
    return posterior.design.groups[posterior.prior.groups[positions[0]].grouping].labels, found


def prior_table(posterior: Posterior) -> pd.DataFrame:
    """Each parameter's prior as given and as scaled."""
    prior, rows = posterior.prior, {}

    def add(name: str, given: Any, scaled: Any, applies_to: str = "the parameter") -> None:
        if isinstance(scaled, PositivePrior):
            text = scaled.describe(name)
            given, scaled = text if given is None else describe(given), scaled.prior
        else:
            text, given = describe(scaled), describe(given)
        numbers = vars(scaled) if isinstance(scaled, priors.Prior) else {}
        scale = numbers.get("scale", 1 / numbers.get("rate", np.nan))
        if UNKNOWN not in name:
            rows[name] = (given, text, numbers.get("loc", np.nan), scale, applies_to)

    for output in prior.outputs:
        first = int(output.intercept)
        mixed = (
            np.diff(output.mix.indptr) > 1
            if output.mix is not None
            else np.zeros(len(output), bool)
        )
        for j, (name, given, scaled) in enumerate(zip(output.names, output.given, output.scaled)):
            if j < first and output.centre.any():
                add(name, given, scaled, "the intercept at the predictors' means")
            elif j >= first and mixed[j - first]:
                add(name, given, scaled, "its average over the higher-order terms")
            else:
                add(name, given, scaled)
    if prior.sigma is not None:
        add("sigma", prior.sigma_given, prior.sigma)
    if prior.aux is not None:
        add(str(prior.family.aux_name), None, prior.aux)
    for group in prior.groups:
        where = (
            "the term with its slopes centred"
            if np.triu(group.to_user, 1).any()
            else "the parameter"
        )
        for name, given, scaled in zip(group.sd_names, group.sd_given, group.sd):
            add(name, given, scaled, where)
        for name in group.cor_names:
            add(name, group.cor, group.cor, where)
    if prior.shrinkage is not None:
        for name, scaled in zip(Shrinkage.NAMES, (prior.shrinkage.tau, prior.shrinkage.slab)):
            add(name, None, scaled)
    columns = ["given", "scaled", "loc", "scale", "applies_to"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="parameter"), columns)
