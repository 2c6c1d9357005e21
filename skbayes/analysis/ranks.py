"""Rank the levels of a grouping."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes.posterior.summaries import effects_by_term
from skbayes.support.messages import check_between, check_choice
from skbayes.wrappers import unwrap


def rank_groups(
    model: Any, group: Any, term: str | None = None, prob: float = 0.95
) -> pd.DataFrame:
    """Rank a grouping's levels within each draw. Rank 1 is the lowest effect.

    Parameters
    ----------
    model : fitted estimator
        Anything that `skbayes.predictive` takes.
    group : str or int
        As for `group_effects`.
    term : str, optional
        The effect to rank by; by default the first, usually the intercept.
    prob : float, default=0.95
        The probability between `lower` and `upper`, with equal tails.

    Returns
    -------
    DataFrame of shape (n_levels, 3)
        Each level's `median` rank, `lower` and `upper`, in order of rank.
    """
    check_between("prob", prob, 0, 1)
    labels, terms = effects_by_term(unwrap(model).estimator._posterior, group)
    check_choice("term", term := next(iter(terms)) if term is None else term, list(terms))
    ranks = np.empty(terms[term].shape, np.int32)
    for draw, effects in enumerate(terms[term].T):
        ranks[np.argsort(effects), draw] = np.arange(1, len(labels) + 1)
    found = np.quantile(ranks, [0.5, (1 - prob) / 2, (1 + prob) / 2], axis=1, method="inverted_cdf")
    table = pd.DataFrame(found.T, pd.Index(labels, name="level"), ["median", "lower", "upper"])
    return table.iloc[np.lexsort([ranks.mean(axis=1), found[0]])]
