"""Effective draws a second for zeros, ranks, shares and censored times, beside Bambi.

It needs the "benchmark" extra, and measures as `benchmarks.fit_speed` does.
"""

from importlib.metadata import version
from typing import Any

from benchmarks import fit_speed
from benchmarks import outcome_tables as tables
from benchmarks.common import chosen, publish
from benchmarks.jobs import Job, table

_ARTICLES = "art ~ fem + mar + kid5 + ment"
_SPENDING = "meddol ~ logc + disea + female"
_VETERAN = "time ~ celltype + karno"
_CENSORED = {"censored": "side"}

JOBS = [
    Job(
        "bioChemists, zero-inflated Poisson",
        tables.articles,
        _ARTICLES,
        "zero_inflated_poisson",
        options={"zero_formula": "ment"},
    ),
    Job(
        "Owls, zero-inflated negative binomial, groups",
        table("Owls"),
        "SiblingNegotiation ~ FoodTreatment + offset(logBroodSize) + (1|Nest)",
        "zero_inflated_negative_binomial",
    ),
    Job(
        "Salamanders, hurdle Poisson, groups",
        table("Salamanders"),
        "count ~ mined + (1|site)",
        "hurdle_poisson",
        options={"zero_formula": "mined"},
    ),
    Job(
        "bioChemists, hurdle negative binomial",
        tables.articles,
        _ARTICLES,
        "hurdle_negative_binomial",
    ),
    Job("RandHIE sample, hurdle gamma", tables.health_sample, _SPENDING, "hurdle_gamma"),
    Job(
        "RandHIE sample, hurdle lognormal",
        tables.health_sample,
        _SPENDING,
        "hurdle_lognormal",
        options={"zero_formula": "logc"},
    ),
    Job(
        "airbnb, lognormal",
        table("airbnb"),
        "price ~ rating + room_type + accommodates",
        "lognormal",
    ),
    Job("veteran, Weibull, censored", tables.veteran, _VETERAN, "weibull", options=_CENSORED),
    Job(
        "kidney, Weibull, censored, groups",
        tables.kidney,
        "time ~ age + sex + (1|id)",
        "weibull",
        options=_CENSORED,
    ),
    Job(
        "Affairs, Gaussian, censored",
        tables.affairs,
        "affairs ~ age + yearsmarried + religiousness + rating",
        options=_CENSORED,
    ),
    Job(
        "GasolineYield, beta", tables.gasoline, "share ~ gravity + pressure + temp10 + temp", "beta"
    ),
    Job(
        "cbpp, beta-binomial",
        table("cbpp"),
        "incidence ~ C(period)",
        "beta_binomial",
        options={"trials": "size"},
    ),
    Job("wine, ordinal", tables.wine, "rating ~ temp + contact", "ordinal"),
    Job("wine, ordinal, groups", tables.wine, "rating ~ temp + contact + (1|judge)", "ordinal"),
]


def measure(job: Job) -> dict[str, Any]:
    """Run skbayes and Bambi on one job."""
    found = fit_speed.measure(job, {"Bambi"})
    row = {key: found[key] for key in ("Job", "Seconds", "skbayes", "Bambi")}
    ratio = found["Times the faster"]
    return row | {
        "Times Bambi": ratio,
        "Goal": f"{job.goal:g}",
        "Result": "meets" if ratio >= job.goal else "misses",
    }


def main() -> None:
    """Run the jobs."""
    rows = [measure(job) for job in chosen(JOBS, __doc__)]
    versions = ", ".join(f"{name} {version(name)}" for name in ("bambi", "nutpie", "pymc"))
    among = [job.name for job in JOBS]
    publish("outcome_speed", rows, f"Versions: {versions}.", write=True, among=among)


if __name__ == "__main__":
    main()
