"""The table of priors, as given and as scaled."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes import priors
from skbayes.design.factor import UNKNOWN
from skbayes.model.densities import PositivePrior, describe
from skbayes.model.description import Shrinkage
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
