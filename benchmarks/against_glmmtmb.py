"""Links and dispersion formulas at default priors, against glmmTMB's maximum likelihood.

It needs an `Rscript` on the path that has glmmTMB 1.1.10 or later.
"""

from typing import Any

from benchmarks import r_fits
from benchmarks.common import chosen, publish
from benchmarks.jobs import Job, table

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


def compare(job: Job) -> dict[str, Any]:
    """Fit one model both ways. A gap is from our posterior median to glmmTMB's estimate."""
    data = job.data()
    model, warned, _ = r_fits.fit_ours(job, data)
    cells, close = r_fits.agreement(model, r_fits.fit_in_r(r_fits.recipe_for(job), data)[0])
    return {
        "Model": job.name,
        "Formula": f"`{job.formula}`",
        "Spread formula": f"`{spread}`" if (spread := r_fits.spread_formula(job)) else "",
        "Sampler": model.sampler_,
        "Warnings": len(warned),
        **cells,
        "Result": "agrees" if close and not warned else "misses",
    }


def main() -> None:
    """Compare the models, and fail if any misses."""
    rows = [compare(job) for job in chosen(MODELS, __doc__)]
    version = r_fits.r_version("glmmTMB")
    note = (
        f"A gap is from the posterior median to the estimate of glmmTMB {version}, in its standard "
        f"errors, with sds on the log scale. A gap of {r_fits.LIMIT:g} or a warning is a miss. The ratios "
        "of posterior sd to standard error leave out the groups' sds and correlations."
    )
    publish("against_glmmtmb", rows, note, write=True, among=[job.name for job in MODELS])
    if missed := [row["Model"] for row in rows if row["Result"] == "misses"]:
        raise SystemExit(f"Missed: {missed}")


if __name__ == "__main__":
    main()
