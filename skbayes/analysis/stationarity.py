"""Check that the chains do not drift."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes.samplers.diagnostics import ess_of_mean
from skbayes.support.messages import check_between
from skbayes.wrappers import unwrap


def geweke(model: Any, first: float = 0.1, last: float = 0.5) -> pd.DataFrame:
    """Compare the mean at the start of each chain with that at its end (Geweke 1992).

    Parameters
    ----------
    model : fitted estimator
        Anything that `skbayes.predictive` takes.
    first, last : float, default=0.1 and 0.5
        The shares of each chain to compare.

    Returns
    -------
    DataFrame of shape (n_parameters, n_chains)
        z-scores, about standard normal once the chains have converged.
    """
    check_between("first", first, 0, 1)
    check_between("last", last, 0, 1 - first + 1e-9)
    posterior = unwrap(model).estimator._posterior
    names, values = posterior.draws.table(posterior.spec)
    chains = values.reshape(len(names) * posterior.draws.n_chains, 1, -1)
    n_first, n_last = (int(share * chains.shape[2]) for share in (first, last))
    if min(n_first, n_last) < 8:
        raise ValueError(
            "geweke needs at least 8 draws in each part of a chain: ask for more draws."
        )
    start, end = chains[..., :n_first], chains[..., -n_last:]
    variance = sum(part.var(axis=(1, 2), ddof=1) / ess_of_mean(part) for part in (start, end))
    scores = (start.mean(axis=(1, 2)) - end.mean(axis=(1, 2))) / np.sqrt(variance)
    return pd.DataFrame(
        scores.reshape(len(names), -1), pd.Index(names, name="parameter")
    ).rename_axis(columns="chain")
