"""Write files of the current format for every estimator: ``python -m tests.storage.make_fixtures``.

Run it once for each new format version. Files of released versions are never rewritten.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import skbayes
from skbayes.datasets import load_penguins
from skbayes.priors import Beta, Horseshoe, InverseGamma, Normal, OnVariance, Ridge
from skbayes.storage.schema import VERSION

FIXTURES = Path(__file__).parent / "fixtures"
OPTIONS = {"draws": 10, "chains": 2, "random_state": 0, "handle_unknown": "error"}
MODELS = {
    "linear": skbayes.BayesianLinearRegression(
        "body_mass_g ~ sex * poly(bill_depth_mm, 2) + bs(flipper_length_mm, df=4) + cr(bill_length_mm, df=3)",
        prior_sigma=OnVariance(InverseGamma(2, 1e5)),
        **OPTIONS | {"handle_unknown": "prior"},
    ),
    "glm": skbayes.BayesianGLM(
        "body_mass_g ~ C(year) + offset(log(flipper_length_mm))",
        family="gamma",
        prior_coef={"C(year)": Normal(0, 1)},
        **OPTIONS,
    ),
    "hierarchical": skbayes.HierarchicalRegression(
        "body_mass_g ~ sex + (scale(bill_depth_mm) | species) + (1 | island:year)",
        family="student_t",
        sigma_formula="sex",
        **OPTIONS,
    ),
    "noise": skbayes.HierarchicalRegression(
        "body_mass_g ~ sex + (1 | island)", family="gamma", aux_formula="(sex | island)", **OPTIONS
    ),
    "link": skbayes.BayesianLogisticRegression(
        "sex ~ body_mass_g + (1 | island)", link="cloglog", **OPTIONS
    ),
    "logistic": skbayes.BayesianLogisticRegression(
        "sex ~ body_mass_g + species", prior_coef=Horseshoe(), **OPTIONS
    ),
    "hurdle": skbayes.HierarchicalRegression(
        "extra_mass ~ sex", family="hurdle_lognormal", zero_formula="(1 | island)", **OPTIONS
    ),
    "inflated": skbayes.BayesianGLM(
        "extra_mass ~ sex",
        family="zero_inflated_negative_binomial",
        prior_zero=Beta(2, 2),
        **OPTIONS,
    ),
    "censored": skbayes.BayesianGLM(
        "body_mass_g ~ sex", family="weibull", censored="is_late", **OPTIONS
    ),
    "ordinal": skbayes.BayesianOrdinalRegression(
        "species ~ bill_depth_mm", order=["Gentoo", "Adelie", "Chinstrap"], **OPTIONS
    ),
    "ridge": skbayes.BayesianLinearRegression(
        "body_mass_g ~ species + bill_depth_mm", prior_coef=Ridge(), **OPTIONS
    ),
    "smooths": skbayes.BayesianLinearRegression(
        "body_mass_g ~ s(bill_depth_mm, by=sex, k=4) + s(year, period=3)"
        " + s(bill_length_mm, flipper_length_mm, k=9)",
        sigma_formula="s(bill_depth_mm, k=4)",
        prior_coef=Horseshoe(df=4),
        **OPTIONS,
    ),
}


def penguins():
    table = load_penguins(dropna=True)
    return table.assign(
        extra_mass=(table["body_mass_g"] - 3700).clip(0), is_late=table["year"] > 2008
    )


def outputs(model):
    """Predictions, one of them for a new group, and the means of all parameters."""
    rows = penguins()[::100].assign(island=["Torgersen", "Dream", "new", "Biscoe"])
    found = skbayes.predictive(model, rows)
    return np.concatenate(
        [
            found.mean().ravel(),
            found.interval().ravel(),
            found.log_density(None),
            model.posterior_draws().mean(),
        ]
    )


if __name__ == "__main__":
    folder = FIXTURES / f"format_{VERSION}"
    folder.mkdir(parents=True)
    for name, model in MODELS.items():
        skbayes.save(model.fit(penguins()), folder / f"{name}.skbayes")
        pd.Series(outputs(model), name="value").to_csv(folder / f"{name}.csv", index=False)
