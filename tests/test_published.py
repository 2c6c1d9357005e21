"""Published results, to within their rounding and the Monte Carlo error of both sides.

The sources are Johnson, Ott and Dogucu, Bayes Rules!, chapters 9 to 11 (rstanarm), and Kuan Liu's
course notes at the University of Toronto (brms).
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import PredefinedSplit, cross_validate

import skbayes
from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    HierarchicalRegression,
    metrics,
)
from skbayes.priors import (
    LKJ,
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    Horseshoe,
    InverseGamma,
    Normal,
    OnVariance,
    StudentT,
)
from tests.helpers import Z, compute, mcse, read

THEIR_ESS = 1000  # The effective size assumed for a published run of NUTS.
pytestmark = pytest.mark.filterwarnings("ignore:The Pareto k")


def near(value, text, error):
    rounding = 0.5 * 10.0 ** -len(text.partition(".")[2])
    assert abs(value - float(text)) <= rounding + Z * error, (value, text, error)


def check(draws, statistic, text):
    draws = np.asarray(draws)
    theirs = mcse(np.random.default_rng(0).permutation(draws), statistic) * np.sqrt(
        len(draws) / THEIR_ESS
    )
    near(compute(draws, statistic), text, np.hypot(mcse(draws, statistic), theirs))


def check_all(model, expected, statistics=("mean", "sd")):
    draws = model.posterior_draws()
    for name, texts in expected.items():
        for statistic, text in zip(statistics, texts.split()):
            check(draws[name], statistic, text)


def check_probability(value, text):
    near(value, text, np.sqrt(2 * value * (1 - value) / THEIR_ESS))


def over_seeds(function, n=6):
    """The mean of a statistic of a fit, and the error of its difference from one published run."""
    values = np.array([function(seed) for seed in range(n)])
    return values.mean(axis=0), values.std(axis=0, ddof=1) * np.sqrt(1 / n + 4000 / THEIR_ESS)


FORMULAS = ["temp9am", "location", "temp9am + location", "."]


@pytest.fixture
def weather():
    table = read("weather_WU")
    return table[["location", "windspeed9am", "humidity9am", "pressure9am", "temp9am"]], table[
        "temp3pm"
    ]


def weather_model(formula, seed=0, **options):
    return BayesianLinearRegression(
        formula, prior_intercept=Normal(25, 5), random_state=seed, **options
    )


def test_weather_scaled_priors(weather):
    model = weather_model(
        "temp9am + location * humidity9am", prior_coef=Normal(0, 2.5, autoscale=True)
    )
    scale = model.fit(*weather).prior_summary()["scale"]
    wollongong = "location[T.Wollongong]"
    expected = {
        "temp9am": "3.11",
        wollongong: "37.52",
        "humidity9am": "0.82",
        f"{wollongong}:humidity9am": "0.55",
    }
    for name, text in expected.items():
        near(scale[name], text, 0)
    near(1 / scale["sigma"], "0.13", 0)


def test_weather_posteriors(weather):
    wollongong, eighty = "location[T.Wollongong]", (0.1, 0.9)
    fits = [
        weather_model(formula).fit(*weather) for formula in [*FORMULAS, "location * humidity9am"]
    ]
    check_all(
        fits[0], {"Intercept": "2.95 5.45", "temp9am": "0.980 1.102", "sigma": "3.87 4.41"}, eighty
    )
    check_all(
        fits[1], {"Intercept": "29.0 30.4", wollongong: "-11.3 -9.30", "sigma": "5.14 5.86"}, eighty
    )
    check_all(fits[2], {"temp9am": "0.820 0.895", wollongong: "-7.51 -6.60"}, eighty)
    full = {
        wollongong: "-7.20 -5.67",
        "windspeed9am": "-0.055 0.030",
        "humidity9am": "-0.052 -0.015",
    }
    full |= {"pressure9am": "-0.083 0.037", "temp9am": "0.729 0.875", "sigma": "2.10 2.57"}
    check_all(fits[3], full, (0.025, 0.975))
    crossed = {"Intercept": "37.6 0.91", wollongong: "-21.9 2.33", "humidity9am": "-0.190 0.019"}
    check_all(fits[4], crossed | {f"{wollongong}:humidity9am": "0.246 0.038", "sigma": "4.47 0.23"})


def test_weather_loo_and_differences(weather):
    def figures(seed):
        models = {formula: weather_model(formula, seed).fit(*weather) for formula in FORMULAS}
        return (
            metrics.compare(models, *weather)
            .loc[FORMULAS, ["elpd", "elpd_diff", "se_diff"]]
            .to_numpy()
            .ravel()
        )

    texts = [
        "-568.4",
        "-110.8",
        "18.1",
        "-625.7",
        "-168.1",
        "21.5",
        "-461.1",
        "-3.5",
        "4.0",
        "-457.6",
        "0.0",
        "0.0",
    ]
    values, errors = over_seeds(figures)
    for value, text, error in zip(values, texts, errors):
        near(value, text, error)


@pytest.mark.parametrize(
    ("formula", "texts"),
    [
        *zip(
            FORMULAS,
            [
                "3.266 0.787 0.400 0.965 -569.1",
                "3.731 0.676 0.505 0.940 -625.2",
                "1.084 0.451 0.675 0.945 -463.1",
                "1.153 0.487 0.635 0.950 -461.4",
            ],
        )
    ],
)
def test_weather_fixed_fold_scores(weather, formula, texts):
    def scores(seed):
        folds = PredefinedSplit(np.arange(200) % 10)
        found = cross_validate(
            weather_model(formula, seed), *weather, cv=folds, scoring=metrics.bayes_scorer
        )
        means = [abs(found[f"test_{name}"].mean()) for name in metrics.SCORERS]
        return [*means[:4], found["test_elpd"].sum()]

    values, errors = over_seeds(scores)
    # rstanarm averaged 4,000 simulated outcomes a row; its coverage can differ by two rows of 200.
    noise = 1 / np.sqrt(4000 * 10)
    errors = np.hypot(errors, [noise * values[0] / values[1], noise, 0.01 / Z, 0.01 / Z, 0]) + 1e-12
    for value, text, error in zip(values, texts.split(), errors):
        near(value, text, error)


def test_overfitting_pattern():
    table = read("weather_australia").query("location == 'Wollongong' and temp3pm < 30")
    errors = []
    for seed in range(8):
        days = table.sample(40, random_state=seed)
        models = [
            BayesianLinearRegression(f"temp3pm ~ poly(day_of_year, {d})", random_state=0)
            for d in (1, 2, 12)
        ]
        training = [metrics.prediction_summary(model.fit(days), days)["mae"] for model in models]
        errors.append(
            [
                training,
                [
                    metrics.prediction_summary_cv(m, days, random_state=0)["mae"].mean()
                    for m in models
                ],
            ]
        )
    training, held_out = np.mean(errors, axis=0)
    assert training[0] > training[1] > training[2]
    assert held_out[1] < min(held_out[0], held_out[2])


def bikes_model(seed=0, **options):
    priors = {
        "prior_intercept": Normal(5000, 1000),
        "prior_coef": Normal(100, 40),
        "prior_sigma": Exponential(0.0008),
    }
    return BayesianLinearRegression("rides ~ temp_feel", random_state=seed, **priors | options)


def test_bikes():
    bikes = read("bikes")
    model = bikes_model().fit(bikes)
    check_all(model, {"temp_feel": "82.2 5.08", "sigma": "1282 41"})
    centred = model.sample_posterior_mean(bikes[["temp_feel"]].mean().to_frame().T)[:, 0]
    check(centred, "mean", "3487")
    check(centred, "sd", "58")
    noise = 1 / np.sqrt(4000)  # The notes' scores come from simulated outcomes.
    summary = metrics.prediction_summary(model, bikes)
    near(summary["mae"], "989", 1282 * noise / 4)
    near(summary["mae_scaled"], "0.770", noise / 4)
    near(summary["within_50"], "0.434", 2 / 500)
    near(summary["within_95"], "0.968", 1 / 500)
    folds = np.array(
        [metrics.prediction_summary_cv(model, bikes, random_state=s).mean()[:4] for s in range(8)]
    )
    for values, text in zip(folds.T, ["1029", "0.801", "0.422", "0.968"]):
        near(values.mean(), text, np.hypot(values.std(ddof=1), 2 / 500))
    mean, sd = model.predict(pd.DataFrame({"temp_feel": [75]}), return_std=True)
    near(mean[0], "3970", 1282 * noise)
    near((6228 - mean[0]) / sd[0], "1.76", 1.6 * noise)

    def loo(seed):
        found = metrics.loo(bikes_model(seed).fit(bikes), bikes)
        return found.elpd, found.se, found.p

    for value, error, text in zip(*over_seeds(loo), ["-4289.0", "13.1", "2.5"]):
        near(value, text, error)


def test_bikes_priors_say_what_was_meant():
    bikes = read("bikes")
    simulated = bikes_model().sample_prior_predictive(bikes)
    slopes = np.polyfit(bikes["temp_feel"], simulated.T, 1)[0]
    assert abs(simulated.mean() - 5000) < Z * 1000 / np.sqrt(4000)
    assert abs(slopes.mean() - 100) < Z * slopes.std() / np.sqrt(4000)
    textbook = bikes_model(prior_sigma=OnVariance(InverseGamma(3, 3e6)), prior_only=True).fit(bikes)
    assert (
        stats.kstest(
            textbook.posterior_draws()["sigma"] ** 2, stats.invgamma(3, scale=3e6).cdf
        ).pvalue
        > 1e-4
    )


def test_uncentred_priors_apply_at_zero():
    priors = {
        "prior_intercept": Normal(0, 30),
        "prior_coef": Normal(0, 10),
        "prior_sigma": HalfNormal(15),
    }
    model = BayesianLinearRegression(
        "x0", center_predictors=False, prior_only=True, random_state=0, **priors
    )
    draws = model.fit(np.arange(100.0, 120)[:, None]).posterior_draws()
    for name, expected in {
        "Intercept": stats.norm(0, 30),
        "x0": stats.norm(0, 10),
        "sigma": stats.halfnorm(0, 15),
    }.items():
        assert stats.kstest(draws[name], expected.cdf).pvalue > 1e-4


def test_howell():
    howell = read("howell")
    model = BayesianLinearRegression(
        "height ~ 1",
        prior_intercept=Normal(138, 28),
        prior_sigma=HalfStudentT(3, 28),
        random_state=0,
    )
    check_all(model.fit(howell), {"Intercept": "138.25 1.18", "sigma": "27.64 0.84"})
    model.set_params(
        formula="height ~ weight + age + I(age^2) + male", prior_intercept=Normal(0, 100)
    )
    model.set_params(prior_coef=Normal(0, 10), prior_sigma=Gamma(1, 0.01)).fit(howell)
    expected = {
        "Intercept": "75.53 1.01",
        "weight": "1.26 0.06",
        "age": "1.06 0.11",
        "I(age ** 2)": "-0.01",
    }
    check_all(model, expected | {"male": "1.86 0.80", "sigma": "8.70 0.27"})
    check_probability(skbayes.hypothesis(model, "male > 0")["probability"], "0.99")
    r2 = metrics.bayes_r2(model, howell)
    check(r2, "mean", "0.901")
    check(r2, "sd", "0.0026")
    woman = pd.DataFrame({"weight": [60], "age": [33], "male": [0]})
    heights = model.sample_posterior_predictive(woman, random_state=0)[:, 0]
    for statistic, text in (("mean", "174.3"), (0.025, "157.1"), (0.975, "191.6")):
        check(heights, statistic, text)
    check_probability(1 - skbayes.predictive(model, woman).cdf(164)[0], "0.88")


def test_sleep():
    sleep = read("sleep")

    def fits(seed):
        equal = BayesianLinearRegression(
            "extra ~ C(group)",
            prior_intercept=Normal(0, 10),
            prior_coef=Normal(0, 10),
            random_state=seed,
        )
        unequal = BayesianLinearRegression(
            **equal.get_params() | {"sigma_formula": "C(group)", "prior_sigma": StudentT(3, 0, 2)}
        )
        return equal.set_params(prior_sigma=HalfStudentT(3, 2)).fit(sleep), unequal.fit(sleep)

    equal, unequal = fits(0)
    check_all(equal, {"Intercept": "0.73 0.63", "C(group)[T.2]": "1.57 0.91", "sigma": "2.00 0.35"})
    check_probability(skbayes.hypothesis(equal, "C(group)[T.2] > 0")["probability"], "0.96")
    logs = {"log_sigma(Intercept)": "0.63 0.25", "log_sigma(C(group)[T.2])": "0.11 0.35"}
    check_all(unequal, {"Intercept": "0.73 0.63", "C(group)[T.2]": "1.57 0.94"} | logs)

    def figures(seed):
        models = fits(seed)
        table = metrics.compare(dict(enumerate(models)), sleep)
        return [
            *(-2 * metrics.waic(model, sleep).elpd for model in models),
            *table.loc[1, ["elpd_diff", "se_diff"]],
        ]

    for value, error, text in zip(*over_seeds(figures), ["85.98", "87.57", "-0.9", "0.3"]):
        near(value, text, error)


def test_hospitals():
    hospitals, options = (
        read("hospital_mortality"),
        {"family": "binomial", "trials": "N", "random_state": 0},
    )
    separate = (
        BayesianGLM("Deaths ~ 0 + C(Hospital)", prior_coef=Flat(), **options)
        .fit(hospitals)
        .posterior_draws()
    )
    for hospital, text in {1: "0.022", 5: "0.010", 16: "0.329", 17: "0.301"}.items():
        draws = separate[f"C(Hospital)[{hospital}]"]
        odds = np.exp(draws.mean())
        near(odds, text, odds * np.hypot(mcse(draws), draws.std() / np.sqrt(THEIR_ESS)))
    options["prior_intercept"] = StudentT(3, 0, 2.5)
    odds = np.exp(
        BayesianGLM("Deaths ~ 1", **options).fit(hospitals).posterior_draws()["Intercept"]
    )
    for statistic, text in (("mean", "0.074"), (0.025, "0.066"), (0.975, "0.083")):
        check(odds, statistic, text)
    model = HierarchicalRegression(
        "Deaths ~ 1 + (1 | Hospital)", prior_group_sd=HalfStudentT(3, 2.5), **options
    )
    check_all(
        model.fit(hospitals), {"Intercept": "-2.82 0.17", "sd(Intercept|Hospital)": "0.71 0.13"}
    )
    ranks = skbayes.rank_groups(model, "Hospital").loc[[1, 13, 17]]
    assert (
        np.abs(ranks.to_numpy() - [[4, 1, 14], [22, 16, 23], [25, 24, 25]]).max() <= 1
    )  # Ranks move in whole steps.


def litters(formula, seed=0):
    table, wide = read("ntp").iloc[1:], HalfCauchy(10)
    priors = {
        "prior_intercept": Normal(0, 10),
        "prior_coef": Normal(0, 10),
        "prior_sigma": wide,
        "prior_group_sd": wide,
    }
    return HierarchicalRegression(formula, prior_group_cor=LKJ(2), random_state=seed, **priors).fit(
        table
    ), table


DOSES = ["Intercept", "C(Dose)[T.750]", "C(Dose)[T.1500]", "C(Dose)[T.3000]"]


def test_litters_with_varying_intercepts():
    formula = "Weight ~ C(Dose) + (1 | Litter)"
    model, table = litters(formula)
    check_all(
        model,
        dict(
            zip(
                [*DOSES, "sd(Intercept|Litter)", "sigma"],
                ["0.97", "-0.09", "-0.19", "-0.26", "0.09", "0.07"],
            )
        ),
    )
    for draws, texts in (
        (metrics.icc(model), "0.562 0.479 0.652"),
        (metrics.icc(model, table), "0.314 0.236 0.409"),
    ):
        for statistic, text in zip(("mean", 0.025, 0.975), texts.split()):
            check(draws, statistic, text)

    def loo(seed):
        found = metrics.loo(*litters(formula, seed), refit=False)
        return found.elpd, found.se, found.p, (found.pareto_k > 0.7).sum()

    values, errors = over_seeds(loo, n=5)
    for value, error, text in zip(values, errors, ["1153.9", "33.6", "95.8"]):
        near(value, text, error)
    assert values[3] < 5


def test_litters_with_correlated_slopes():
    model, table = litters("Weight ~ C(Dose) + (C(Dose) | Litter)")
    check_all(model, dict(zip(DOSES, ["0.98", "-0.09", "-0.20", "-0.26"])))
    sds = ["0.068 0.011", "0.051 0.032", "0.071 0.038", "0.080 0.036"]
    check_all(model, {f"sd({name}|Litter)": text for name, text in zip(DOSES, sds)})
    # No litter has two doses, so these keep their LKJ(2) prior: in four dimensions, an sd of 0.378.
    check_all(model, {f"cor({DOSES[1]},{DOSES[2]}|Litter)": "0.0 0.36"})
    first, second = (
        metrics.loo(model.set_params(random_state=s).fit(table), table, refit=False) for s in (1, 2)
    )
    near(first.elpd, "1154.2", np.linalg.norm(first.pointwise - second.pointwise))


def test_copd():
    copd, wide = read("copd"), Normal(0, 10)
    model = BayesianLogisticRegression(
        "copd ~ (.)^2", prior_intercept=wide, prior_coef=wide, random_state=0
    ).fit(copd)
    expected = {
        "Intercept": "-5.16 3.30",
        "NIC": "5.63 6.27",
        "TAR": "-0.31 0.46",
        "LEN": "0.02 0.03",
    }
    check_all(model, expected | {"NIC:TAR": "0.06 0.04", "NIC:LEN": "-0.06 0.07"})
    model.set_params(prior_coef=Horseshoe(par_ratio=0.25, autoscale=False)).fit(copd)
    check_all(
        model,
        {"Intercept": "-3.25 0.57", "NIC": "0.01 0.12", "TAR": "0.00 0.02", "NIC:TAR": "0.02 0.02"},
    )
    assert model.diagnostics_["n_divergences"] == 0
