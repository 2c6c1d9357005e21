"""Links and dispersion formulas at default priors, against glmmTMB's maximum likelihood.

It needs an `Rscript` on the path that has glmmTMB 1.1.10 or later. There `dispformula` takes group
terms, and models the log of our `sigma` for the Gaussian, of our `dispersion` for nbinom2, and of our
`shape` for Gamma.
"""

import argparse
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import publish
from benchmarks.jobs import Job, table

# In standard errors. A median is not a mode, and maximum likelihood underestimates spreads, so the
# gap is not zero even for an exact posterior.
LIMIT = 1.0
_FAMILIES = {"bernoulli": "binomial", "negative_binomial": "nbinom2", "gamma": "Gamma"}
_SPREADS = {"gaussian": "sigma", "negative_binomial": "dispersion", "gamma": "shape"}
_NTP = table("ntp", grams=lambda t: t["Dose"] / 1000)

MODELS = [
    Job(
        "wells, probit",
        table("wells"),
        "switched ~ arsenic + dist + assoc + educ",
        "bernoulli",
        options={"link": "probit"},
    ),
    Job(
        "ntp, probit, groups",
        _NTP,
        "Malformation ~ grams + (1|Litter)",
        "bernoulli",
        options={"link": "probit"},
    ),
    Job(
        "cbpp, cloglog, groups",
        table("cbpp", period=lambda t: t["period"].map("p{}".format)),
        "incidence ~ period + (1|herd)",
        "binomial",
        options={"link": "cloglog", "trials": "size"},
    ),
    Job("howell, log link", table("howell"), "weight ~ height + male", options={"link": "log"}),
    Job(
        "roaches, dispersion",
        table("roaches", hundreds=lambda t: t["roach1"] / 100),
        "y ~ hundreds + treatment + senior + offset(log(exposure2))",
        "negative_binomial",
        options={"aux_formula": "treatment + senior"},
    ),
    Job(
        "Salamanders, dispersion, groups",
        table("Salamanders"),
        "count ~ mined + spp + (1|site)",
        "negative_binomial",
        options={"aux_formula": "DOY"},
    ),
    Job(
        "bikes, shape",
        table("bikes"),
        "rides ~ temp_feel + weekend",
        "gamma",
        options={"aux_formula": "temp_feel + weekend"},
    ),
    Job(
        "sleepstudy, groups in sigma",
        table("sleepstudy"),
        "Reaction ~ Days + (Days|Subject)",
        options={"sigma_formula": "Days + (1|Subject)"},
    ),
    Job(
        "ntp, groups in sigma",
        _NTP,
        "Weight ~ grams + (1|Litter)",
        options={"sigma_formula": "grams + (1|Litter)"},
    ),
    Job(
        "Owls, groups in dispersion",
        table("Owls"),
        "SiblingNegotiation ~ FoodTreatment + offset(logBroodSize) + (1|Nest)",
        "negative_binomial",
        options={"aux_formula": "FoodTreatment + (1|Nest)"},
    ),
    Job(
        "airbnb, groups in shape",
        table("airbnb"),
        "price ~ rating + room_type + accommodates + (1|neighborhood)",
        "gamma",
        options={"aux_formula": "room_type + (1|neighborhood)"},
    ),
]


def _run_r(data: pd.DataFrame, code: str) -> pd.Series:
    from benchmarks import peers  # It turns logging off, which the tests must not inherit.

    return peers.run_r(data, code, setup="library(glmmTMB)")


def _spread_formula(job: Job) -> str | None:
    return job.options.get("sigma_formula", job.options.get("aux_formula"))


def fit_glmmtmb(job: Job, data: pd.DataFrame) -> pd.DataFrame:
    """The `estimate` and `se` of every parameter, on the scales and in the order of `our_draws`."""
    formula, link = (
        job.formula,
        job.options.get("link", "identity" if job.family == "gaussian" else "log"),
    )
    if trials := job.options.get("trials"):
        formula = re.sub(r"^\w+", rf"cbind(\g<0>, {trials} - \g<0>)", formula)
    found = _run_r(
        data,
        f"""
        Sys.setlocale("LC_COLLATE", "C")
        fit <- glmmTMB({formula}, data = d, dispformula = ~ {_spread_formula(job) or 1},
                       family = {_FAMILIES.get(job.family, job.family)}(link = "{link}"))
        stopifnot(fit$fit$convergence == 0, fit$sdr$pdHess)
        result <- c(fit$sdr$par.fixed, sqrt(diag(fit$sdr$cov.fixed)))
        names(result) <- make.unique(names(result))
        """,
    )
    return pd.DataFrame(found.to_numpy().reshape(2, -1).T, columns=["estimate", "se"])


def our_draws(model: Any) -> pd.DataFrame:
    """The draws as glmmTMB lists its parameters: the coefficients, then the groups' scales.

    In each part the mean comes before the spread. Positive parameters are logged, and a
    correlation r is r / sqrt(1 - r^2).
    """
    draws = model.posterior_draws()
    for name in draws:
        if name.startswith("sd(") or name in _SPREADS.values():
            draws[name] = np.log(draws[name])
        elif name.startswith("cor("):
            draws[name] = np.tan(np.arcsin(draws[name]))
    spread = "|".join(_SPREADS.values())
    return draws[sorted(draws, key=lambda name: ("|" in name, bool(re.search(spread, name))))]


def compare(job: Job) -> dict[str, Any]:
    """Fit one model both ways. A gap is from our posterior median to glmmTMB's estimate."""
    data = job.data()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = job.estimator().set_params(random_state=0).fit(data)
    draws = our_draws(model)
    theirs = fit_glmmtmb(job, data).set_axis(draws.columns)
    gaps = abs(draws.median() - theirs["estimate"]) / theirs["se"]
    ratios = (draws.std() / theirs["se"])[["|" not in name for name in draws]]
    return {
        "Model": job.name,
        "Formula": f"`{job.formula}`",
        "Spread formula": f"`{spread}`" if (spread := _spread_formula(job)) else "",
        "Sampler": model.sampler_,
        "Warnings": len(caught),
        "Largest gap": round(gaps.max(), 2),
        "In": f"`{gaps.idxmax()}`",
        "Sd over standard error": f"{ratios.min():.2f} to {ratios.max():.2f}",
        "Result": "agrees" if (gaps < LIMIT).all() and not caught else "misses",
    }


def main() -> None:
    """Compare the models, and fail if any misses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only the models whose names contain one of these"
    )
    names = parser.parse_args().names
    rows = [compare(job) for job in MODELS if not names or any(n in job.name for n in names)]
    code = 'result <- unlist(packageVersion("glmmTMB"))'
    version = ".".join(map(str, _run_r(pd.DataFrame({"x": [0]}), code)))
    note = (
        f"A gap is from the posterior median to the estimate of glmmTMB {version}, in its standard "
        f"errors, with sds on the log scale. A gap of {LIMIT:g} or a warning is a miss. The ratios "
        "of posterior sd to standard error leave out the groups' sds and correlations."
    )
    publish("against_glmmtmb", rows, note, write=not names)
    if missed := [row["Model"] for row in rows if row["Result"] == "misses"]:
        raise SystemExit(f"Missed: {missed}")


if __name__ == "__main__":
    main()
