"""Fit many reasonable models to every public table at default settings; check a tenth against PyMC."""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from joblib import Parallel, delayed
from sklearn.base import clone

import skbayes
from benchmarks.common import DATA, publish, read
from skbayes.design.formula import parse_formula
from skbayes.priors import Horseshoe, Laplace, StudentT

# Table: formula; family, or "classes"; further arguments by key in OPTIONS.
MODELS = """
InstEval: y ~ service + (1|s) + (1|d) + (1|dept)
InstEval: y ~ service + C(studage) + C(lectage) + (service|dept)
InstEval: service ~ C(studage) + C(dept); classes
Pastes: strength ~ (1|batch/cask)
Pastes: strength ~ cask + (1|batch); student_t
Pastes: strength ~ (1|batch) + (1|sample); gamma
Penicillin: diameter ~ (1|plate) + (1|sample)
Penicillin: diameter ~ sample + (1|plate); student_t
Penicillin: diameter ~ (1|plate) + (1|sample); poisson
VerbAgg: r2 ~ Anger + Gender + btype + situ + (1|id) + (1|item); classes
VerbAgg: resp ~ Anger + Gender + btype + situ + mode; classes
VerbAgg: r2 ~ Anger * Gender + item; classes
airbnb: reviews ~ rating + room_type + (1|neighborhood); negative_binomial
airbnb: price ~ rating + room_type * accommodates + (1|district/neighborhood); gamma
airbnb: price ~ bs(walk_score, df=5) + bedrooms; student_t
airbnb: room_type ~ log(price) + accommodates; classes
bike_users: rides ~ user * temp_actual + weekend
bike_users: rides ~ user * weekend + poly(temp_feel, 2) + (1|month); negative_binomial
bike_users: rides ~ user * temp_feel; gaussian; sigma by user
bikes: rides ~ temp_feel + I(temp_feel^2) + humidity + windspeed + weather_cat + C(year)
bikes: rides ~ temp_feel + temp_actual + season; poisson
bikes: rides ~ temp_feel + (temp_feel|month) + (1|year)
bikes: weather_cat ~ humidity + windspeed; classes
cbpp: incidence ~ C(period) + (1|herd); binomial; size
cbpp: incidence ~ C(period) + (1|herd) + (1|herd:period); binomial; size
cbpp: incidence ~ period + offset(log(size)) + (period|herd); poisson
cherry_blossom_sample: net ~ age + (1|runner)
cherry_blossom_sample: net ~ age + (age|runner)
cherry_blossom_sample: net ~ age + previous + (1|runner) + (1|year); student_t
climbers_sub: success ~ age + oxygen_used + (1|expedition_id); classes
climbers_sub: died ~ age + oxygen_used + season; classes
climbers_sub: success ~ age + sex + oxygen_used + (1|peak_name/expedition_id); classes
climbers_sub: injured ~ age + hired + (1|citizenship); classes
copd: copd ~ (.)^2; classes
copd: copd ~ (.)^2; classes; horseshoe
copd: copd ~ cr(TAR, df=4) + NIC; classes
diamonds: Y ~ .
diamonds: Y ~ .; gaussian; horseshoe
diamonds: Y ~ X1 + X2 + X3 + X4; student_t
earnings: log_earn ~ height * male
earnings: earn ~ height + male; gamma
earnings: earn ~ height * male; student_t
earnings: log_earn ~ height + (height|male)
eight_schools: y ~ (1|school); gaussian; known errors
eight_schools: y ~ 0 + C(school); gaussian; known errors
eight_schools: y ~ 1; student_t
equality_index: laws ~ percent_urban + historical; poisson
equality_index: laws ~ percent_urban * historical; negative_binomial
equality_index: laws ~ gop_2016 + (1|region) + (1|state); poisson
equality_index: historical ~ gop_2016 + percent_urban; classes
grouseticks: TICKS ~ C(YEAR) + HEIGHT + (1|BROOD) + (1|INDEX) + (1|LOCATION); poisson
grouseticks: TICKS ~ C(YEAR) + cHEIGHT + (1|LOCATION/BROOD); negative_binomial
grouseticks: TICKS ~ C(YEAR) * HEIGHT; negative_binomial
hospital_mortality: Deaths ~ Severity + (1|Hospital); binomial; N
hospital_mortality: Deaths ~ 0 + C(Hospital); binomial; N
hospital_mortality: Deaths ~ Severity + offset(log(N)); negative_binomial
howell: height ~ poly(weight, 3) + male
howell: height ~ bs(age, df=8) * male
howell: weight ~ log(height) + male; gamma
howell: male ~ height * weight + age; classes
kidiq: kid_score ~ mom_hs * mom_iq + C(mom_work)
kidiq: kid_score ~ .
kidiq: kid_score ~ mom_iq + (mom_iq|mom_work)
kidiq: mom_work ~ mom_iq + mom_hs; classes
kilpisjarvi_mod: y ~ x
kilpisjarvi_mod: y ~ x + I(x^2) + I(x^3); student_t
kilpisjarvi_mod: y ~ x; gamma
mesquite: weight ~ diam1 * diam2 * canopy_height; gamma
mesquite: log_weight ~ . - weight; gaussian; laplace
mesquite: log_weight ~ . - weight; gaussian; horseshoe
nes2000: partyid7 ~ real_ideo + race_adj + C(age_discrete) + educ1 + gender + income
nes2000: partyid7 ~ real_ideo + gender; classes
nes2000: partyid7 ~ real_ideo + (real_ideo|educ1) + (1|income) + (1|age_discrete)
ntp: Weight ~ Dose + (1|Litter); student_t
ntp: Malformation ~ C(Dose) + (1|Litter); classes
ntp: Weight ~ C(Dose) + (C(Dose)|Litter)
ntp: Malformation ~ Dose * Weight + (Weight|Litter); classes
ovarian: y ~ .; classes; sparse horseshoe
ovarian: y ~ x1491 + x1483 + x93; classes; heavy tails
penguins_bayes: body_mass_g ~ flipper_length_mm * species + sex
penguins_bayes: species ~ bill_length_mm + bill_depth_mm + flipper_length_mm; classes
penguins_bayes: sex ~ body_mass_g + (body_mass_g|species); classes
penguins_bayes: above_average_weight ~ body_mass_g; classes
radon_mn: log_radon ~ floor + log_uranium + (floor|county)
radon_mn: log_radon ~ floor + C(county)
radon_mn: log_radon ~ floor + (floor||county); student_t
radon_mn: floor ~ log_radon + (1|county); classes
roaches: y ~ sqrt(roach1) + treatment + senior + offset(log(exposure2)); negative_binomial
roaches: y ~ roach1 * treatment + senior + offset(log(exposure2)); poisson
sblrc: y ~ .
sblrc: y ~ (.)^2; gaussian; horseshoe
sleep: extra ~ C(group) + (1|ID)
sleep: extra ~ C(group); student_t
sleep: extra ~ C(group) + (C(group)|ID)
sleepstudy: Reaction ~ Days + (Days|Subject); gamma
sleepstudy: Reaction ~ poly(Days, 2) + (poly(Days, 2)|Subject)
sleepstudy: Reaction ~ Days + (Days|Subject); gaussian; sigma by day
spotify: popularity ~ (1|artist)
spotify: popularity ~ danceability + energy + valence + genre + (1|artist) + (1|playlist_id)
spotify: genre ~ danceability + energy + speechiness; classes
spotify: mode ~ valence + C(key) + (1|artist); classes
weather_WU: temp3pm ~ location * (temp9am + humidity9am + pressure9am)
weather_WU: raintomorrow ~ location + humidity3pm + pressure3pm + raintoday; classes
weather_WU: temp3pm ~ temp9am + location + (1|month) + (1|winddir3pm)
weather_australia: temp3pm ~ location * cr(day_of_year, df=5)
weather_australia: location ~ mintemp + maxtemp + humidity9am; classes
weather_perth: raintomorrow ~ humidity9am + humidity3pm + raintoday + (1|month); classes
weather_perth: windgustspeed ~ windspeed9am + windspeed3pm + windgustdir; gamma
wells: switched ~ (.)^2; classes
wells: switched ~ log(arsenic) + dist + (1|educ); classes
wells: educ ~ assoc + dist; negative_binomial
"""
OPTIONS: dict[str, dict[str, Any]] = {
    "": {},
    "size": {"trials": "size"},
    "N": {"trials": "N"},
    "sigma by user": {"sigma_formula": "user"},
    "sigma by day": {"sigma_formula": "Days"},
    "known errors": {"sigma_formula": "0 + offset(log(sigma))"},
    "horseshoe": {"prior_coef": Horseshoe()},
    "sparse horseshoe": {"prior_coef": Horseshoe(par_ratio=0.01)},
    "laplace": {"prior_coef": Laplace(0, 0.5, autoscale=True)},
    "heavy tails": {"prior_coef": StudentT(3, 0, 2.5, autoscale=True)},
}
Z_LIMIT = 4.5


def prepare(line: str) -> tuple[Any, pd.DataFrame]:
    """Return a line's estimator, and its table's complete rows."""
    name, rest = line.split(": ", 1)
    formula, family, options = [*rest.split("; "), *["gaussian", ""][rest.count(";") :]]
    table = read(name)
    parsed = parse_formula(formula, tuple(table))
    table = table.dropna(subset=[*parsed.predictors, *parsed.roles])
    if family == "classes":
        return skbayes.BayesianLogisticRegression(
            formula, random_state=0, **OPTIONS[options]
        ), table
    return skbayes.HierarchicalRegression(
        formula, family=family, random_state=0, **OPTIONS[options]
    ), table


def fit(line: str, with_pymc: bool) -> dict[str, Any]:
    """Fit one model. A crash or a NaN ends the run."""
    model, table = prepare(line)
    start = time.perf_counter()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(table)
        seconds = time.perf_counter() - start
        scores = skbayes.metrics.prediction_summary(model, table[:200])
    if not (np.isfinite(model.posterior_draws()).all(axis=None) and np.isfinite(scores).all()):
        raise ArithmeticError(f"{line} gave a value that is not finite")
    row = {
        "model": line,
        "sampler": model.sampler_,
        "seconds": seconds,
        "repairs": model.diagnostics_["n_repairs"],
    }
    row["warning"] = " ".join(str(warning.message) for warning in caught)
    if with_pymc and not caught:
        with warnings.catch_warnings(action="ignore"):
            oracle = clone(model).set_params(engine="pymc").fit(table)
        draws = [m.posterior_draws().to_numpy().T.reshape(-1, 4, 1000) for m in (model, oracle)]
        gaps = [
            np.abs(statistic(draws[0], axis=(1, 2)) - statistic(draws[1], axis=(1, 2)))
            / np.hypot(*(array_stats.mcse(d, method=method) for d in draws))
            for method, statistic in (("mean", np.mean), ("sd", np.std))
        ]
        row["z"] = float(np.max(gaps))
    print(row, flush=True)
    return row


def main() -> None:
    """Run the sweep."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-pymc", action="store_true", help="skip the slow comparison")
    with_pymc, lines = not parser.parse_args().no_pymc, MODELS.strip().splitlines()
    if missing := {path.name.split(".")[0] for path in DATA.glob("*.csv*")} - {
        line.split(":")[0] for line in lines
    }:
        raise SystemExit(f"No model for {missing}")
    # PyMC would take hours on the largest tables.
    small = [k for k, line in enumerate(lines) if prepare(line)[1].size < 20_000]
    checked = np.random.default_rng(0).choice(small, -(-len(lines) // 10), replace=False)
    ordered = sorted(
        enumerate(lines), key=lambda pair: "sparse horseshoe" not in pair[1]
    )  # The slowest first.
    found = pd.DataFrame(
        Parallel(-1, batch_size=1)(
            delayed(fit)(line, with_pymc and k in checked) for k, line in ordered
        )
    )
    found["z"] = found.get("z", np.nan)
    rows = [
        {
            "Sampler": name,
            "Models": len(part),
            "Repaired": int((part["repairs"] > 0).sum()),
            "Warned": int((part["warning"] != "").sum()),
            "Median seconds": part["seconds"].median(),
            "Slowest": part["seconds"].max(),
            "Checked against PyMC": int(part["z"].count()),
            "Largest gap, in MCSE": part["z"].max(),
        }
        for name, part in [*found.groupby("sampler"), ("all", found)]
    ]
    warned = "".join(f" Warned: `{line}`." for line in found["model"][found["warning"] != ""])
    publish("sweep", rows, f"Each fit had one core.{warned}", write=with_pymc)
    if rows[-1]["Warned"] > 0.03 * len(found) or found["z"].max() > Z_LIMIT:
        raise SystemExit("Too many warnings, or a disagreement with PyMC.")


if __name__ == "__main__":
    main()
