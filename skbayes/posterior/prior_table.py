"""The table of priors, as given and as scaled."""

import numpy as np
import pandas as pd

from skbayes import priors
from skbayes.design.factor import UNKNOWN
from skbayes.model.densities import PositivePrior, describe
from skbayes.model.scaling.learnt import WIGGLE
from skbayes.model.specification import Specification


def prior_table(spec: Specification) -> pd.DataFrame:
    """Each parameter's prior as given and as scaled."""
    rows = {}
    wiggles = {
        own.names[j] for own in spec.predictors for j in own.hidden if own.given[j] == WIGGLE
    }
    for name, given, scaled, subject in (
        e for term in spec.all_terms for e in term.prior_entries()
    ):
        widening = spec.widenings.get(name)
        name, subject = spec.family.shown_as.get(name, (name, subject))
        if isinstance(scaled, PositivePrior):
            text = scaled.describe(name)
            given, scaled = text if given is None else describe(given), scaled.prior
        else:
            text, given = describe(scaled), describe(given)
        if widening:
            given += f", widened {widening:g} times"
        numbers = vars(scaled) if isinstance(scaled, priors.Prior) else {}
        scale = numbers.get("scale") or 1 / numbers.get("rate", np.nan)
        if UNKNOWN not in name and name not in wiggles:
            rows[name] = (given, text, numbers.get("loc", np.nan), scale, subject)
    columns = ["given", "scaled", "loc", "scale", "applies_to"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="parameter"), columns)
