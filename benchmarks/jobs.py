"""The models that are timed against other libraries."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import read, simulate
from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianOrdinalRegression,
    HierarchicalRegression,
    priors,
)


@dataclass
class Job:
    """A model in lme4 notation. Its goal is a multiple of the faster of Bambi and rstanarm."""

    name: str
    load: Callable[[], pd.DataFrame]
    formula: str
    family: str = "gaussian"
    goal: float = 20
    peers: tuple[str, ...] = ("Bambi", "rstanarm")
    options: dict[str, Any] = field(default_factory=dict)
    centred: bool = False  # Whether the peers do better with centred group effects.

    def data(self) -> pd.DataFrame:
        """The table, with only the columns in use and booleans as numbers."""
        table = self.load()
        used = f"{self.formula} {self.options}"
        table = table[[name for name in table if name in used or "." in self.formula]]
        return table.astype(dict.fromkeys(table.select_dtypes(bool), int))

    def estimator(self) -> Any:
        """The skbayes model, at default settings."""
        if self.family in ("bernoulli", "categorical"):
            return BayesianLogisticRegression(self.formula, **self.options)
        if self.family == "ordinal":
            return BayesianOrdinalRegression(self.formula, **self.options)
        front = (
            BayesianLinearRegression if self.family in ("gaussian", "student_t") else BayesianGLM
        )
        front = HierarchicalRegression if "|" in f"{self.formula} {self.options}" else front
        return front(self.formula, family=self.family, **self.options)


def table(name: str, **columns: Any) -> Callable[[], pd.DataFrame]:
    """A loader of a public table, with these columns added."""
    return lambda: read(name).assign(**columns)


def _rare_events() -> pd.DataFrame:
    table = simulate(50_000, 2)
    propensity = table["x0"] + np.random.default_rng(1).logistic(size=len(table))
    return table.assign(y=propensity.rank(ascending=False) <= 30)


_ALL = ("Bambi", "rstanarm", "PyMC by hand")
_BAMBI = ("Bambi",)
_HEAD = "Anger + Gender + btype + situ"

JOBS = [
    Job("bikes", table("bikes"), "rides ~ temp_feel", goal=100, peers=_ALL),
    Job("diamonds", table("diamonds"), "Y ~ .", goal=500, peers=("rstanarm",)),
    Job(
        "linear 100,000 x 50", lambda: simulate(100_000, 50), "y ~ .", goal=400, peers=("rstanarm",)
    ),
    Job("wells", table("wells"), "switched ~ .", "bernoulli", 25, _ALL),
    Job(
        "logistic 20,000 x 20", lambda: simulate(20_000, 20, True), "y ~ .", "bernoulli", 25, _BAMBI
    ),
    Job(
        "roaches",
        table("roaches", log_exposure=lambda t: np.log(t["exposure2"])),
        "y ~ roach1 + treatment + senior + offset(log_exposure)",
        "negative_binomial",
    ),
    Job("ntp", table("ntp"), "Weight ~ C(Dose) + (1|Litter)", goal=200, peers=_ALL, centred=True),
    Job(
        "radon_mn",
        table("radon_mn"),
        "log_radon ~ floor + log_uranium + (1|county)",
        goal=150,
        peers=_ALL,
    ),
    Job("sleepstudy", table("sleepstudy"), "Reaction ~ Days + (Days|Subject)", goal=50),
    Job(
        "hospital_mortality",
        table("hospital_mortality"),
        "Deaths ~ 1 + (1|Hospital)",
        "binomial",
        200,
        _ALL,
        {"trials": "N"},
        centred=True,
    ),
    Job(
        "climbers_sub",
        table("climbers_sub"),
        "success ~ age + oxygen_used + (1|expedition_id)",
        "bernoulli",
        peers=_ALL,
    ),
    Job(
        "VerbAgg",
        table("VerbAgg", r2=lambda t: t["r2"] == "Y"),
        f"r2 ~ {_HEAD} + (1|id) + (1|item)",
        "bernoulli",
        50,
        _BAMBI,
    ),
    Job(
        "copd, horseshoe",
        table("copd"),
        "copd ~ (NIC + TAR + LEN)^2",
        "bernoulli",
        peers=("rstanarm", "PyMC by hand"),
        options={"prior_coef": priors.Horseshoe(par_ratio=0.25, autoscale=False)},
    ),
    Job(
        "InstEval",
        table("InstEval"),
        "y ~ service + (1|s) + (1|d) + (1|dept)",
        peers=("PyMC by hand",),
    ),
    Job(
        "earnings, Student-t",
        table("earnings"),
        "log_earn ~ height + male",
        "student_t",
        peers=_BAMBI,
    ),
    Job(
        "equality_index, Poisson",
        table("equality_index"),
        "laws ~ percent_urban + historical",
        "poisson",
    ),
    Job(
        "airbnb, gamma",
        table("airbnb"),
        "price ~ rating + room_type + accommodates",
        "gamma",
        peers=_BAMBI,
    ),
    Job(
        "weather, 3 classes",
        lambda: read("weather_australia").dropna(subset=["mintemp", "maxtemp"]),
        "location ~ mintemp + maxtemp",
        "categorical",
        peers=_BAMBI,
    ),
    Job(
        "kidiq, sigma_formula",
        table("kidiq"),
        "kid_score ~ mom_iq + mom_hs",
        peers=_BAMBI,
        options={"sigma_formula": "mom_hs"},
    ),
    Job(
        "eight_schools",
        table("eight_schools", log_se=lambda t: np.log(t.pop("sigma"))),
        "y ~ 1 + (1|school)",
        peers=_BAMBI,
        options={"sigma_formula": "0 + offset(log_se)"},
    ),
    Job(
        "mesquite, Laplace prior",
        table("mesquite"),
        "log_weight ~ log_diam1 + log_diam2 + log_total_height + log_density",
        options={"prior_coef": priors.Laplace(0, 1)},
    ),
    Job(
        "ntp, 4 correlated effects",
        table("ntp"),
        "Weight ~ C(Dose) + (C(Dose)|Litter)",
        peers=_BAMBI,
    ),
    Job(
        "logistic 1,000 x 300",
        lambda: simulate(1000, 300, True),
        "y ~ .",
        "bernoulli",
        peers=_BAMBI,
    ),
    Job("logistic, 30 events in 50,000", _rare_events, "y ~ x0 + x1", "bernoulli", peers=_BAMBI),
    Job(
        "ovarian, horseshoe",
        table("ovarian"),
        "y ~ .",
        "bernoulli",
        peers=(),  # Bambi has no horseshoe.
        options={"prior_coef": priors.Horseshoe(par_ratio=0.01)},
    ),
    # In these tables' own units, Bambi's probit and log-link chains can stick where they start.
    Job(
        "wells, probit",
        table("wells", dist=lambda t: t["dist"] / 100, educ=lambda t: t["educ"] / 4),
        "switched ~ .",
        "bernoulli",
        peers=_BAMBI,
        options={"link": "probit"},
    ),
    Job(
        "cbpp, cloglog",
        table("cbpp"),
        "incidence ~ C(period) + (1|herd)",
        "binomial",
        peers=_BAMBI,
        options={"link": "cloglog", "trials": "size"},
    ),
    Job(
        "howell, log link",
        table("howell", weight=lambda t: t["weight"] / 50, height=lambda t: t["height"] / 100),
        "weight ~ height + male",
        peers=_BAMBI,
        options={"link": "log"},
    ),
    Job(
        "Salamanders, aux_formula",
        table("Salamanders"),
        "count ~ mined + spp",
        "negative_binomial",
        peers=_BAMBI,
        options={"aux_formula": "mined"},
    ),
    Job(
        "sleepstudy, groups in sigma",
        table("sleepstudy"),
        "Reaction ~ Days + (1|Subject)",
        peers=_BAMBI,
        options={"sigma_formula": "Days + (1|Subject)"},
    ),
    Job(
        "wells, ridge",
        table("wells"),
        "switched ~ .",
        "bernoulli",
        peers=_BAMBI,
        options={"prior_coef": priors.Ridge()},
    ),
    Job("howell, smooth", table("howell"), "height ~ s(age) + male", peers=_BAMBI),
    Job(
        "howell, smooth sigma",
        table("howell"),
        "weight ~ s(age)",
        peers=_BAMBI,
        options={"sigma_formula": "s(age)"},
    ),
]
