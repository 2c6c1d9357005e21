"""The table of priors, as given and as scaled."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes import priors
from skbayes.design.factor import UNKNOWN
from skbayes.model.densities import PositivePrior, describe
from skbayes.model.description import Coefficients, Shrinkage
from skbayes.posterior.posterior import Posterior


def prior_table(posterior: Posterior) -> pd.DataFrame:
    """Each parameter's prior as given and as scaled."""
    prior, rows = posterior.prior, {}

    def add(name: str, given: Any, scaled: Any, applies_to: str = "the parameter") -> None:
        if isinstance(scaled, PositivePrior):
            text = scaled.describe(name)
            given, scaled = text if given is None else describe(given), scaled.prior
        else:
            text, given = describe(scaled), describe(given)
        if name in prior.widenings:
            given += f", widened {prior.widenings[name]:g} times"
        numbers = vars(scaled) if isinstance(scaled, priors.Prior) else {}
        scale = numbers.get("scale", 1 / numbers.get("rate", np.nan))
        if UNKNOWN not in name:
            rows[name] = (given, text, numbers.get("loc", np.nan), scale, applies_to)

    for output in prior.outputs:
        for arguments in zip(output.names, output.given, output.scaled, _subjects(output)):
            add(*arguments)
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


def _subjects(output: Coefficients) -> list[str]:
    """What each coefficient's prior applies to."""
    first, subjects = int(output.intercept), ["the parameter"] * len(output)
    if first and output.centre.any():
        subjects[0] = "the intercept at the predictors' means"
    if output.mix is not None:
        pools = np.arange(len(output)) if output.pools is None else output.pools
        rows, columns = first + np.array(output.mix.nonzero())
        for j in np.unique(rows[rows != columns]):
            subjects[j] = "the parameter, with all levels alike"
        for j in np.unique(rows[pools[rows] != pools[columns]]):
            subjects[j] = "its average over the higher-order terms"
    return subjects
