"""Price a year of health costs with a hurdle model, and say how much the total could exceed that.

The members are simulated: whether they claim at all and how much they claim depend on different things.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special

from skbayes import BayesianGLM, metrics, plots, predictive

rng, n = np.random.default_rng(0), 1500
members = pd.DataFrame(
    {
        "age": rng.uniform(18, 65, n),
        "chronic": rng.poisson(0.6, n),
        "plan": rng.choice(["free care", "deductible"], n),
    }
)
age, chronic, pays = members["age"], members["chronic"], members["plan"] == "deductible"
claims = rng.random(n) < special.expit(0.3 + 0.015 * age + 0.8 * chronic - 1.0 * pays)
members["cost"] = claims * rng.lognormal(5 + 0.02 * age + 0.4 * chronic, 1.1).round(2)
past, next_year = members[:1000], members[1000:]

terms = "age + chronic + plan"
models = {
    family: BayesianGLM(f"cost ~ {terms}", family=family, zero_formula=terms, random_state=0)
    for family in ("hurdle_gamma", "hurdle_lognormal")
}
comparison = metrics.compare(models, past, cv=5)
print(comparison.round(1), end="\n\n")
model = models[comparison.index[0]].fit(past)

forecast = predictive(model, next_year)
prices = next_year.assign(price=forecast.mean(), no_claim=forecast.cdf(0))
print(prices.groupby("plan")[["no_claim", "price", "cost"]].mean().round(2), end="\n\n")

# The total has the members' luck in it, and also what is unknown about the parameters.
totals = forecast.aggregate(stat="sum", kind="predictive", random_state=0)["sum"]
print(
    f"Expected total {totals.mean():,.0f}; enough in 99 years of 100: {totals.quantile(0.99):,.0f}"
)
print(f"Actual total {next_year['cost'].sum():,.0f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plots.plot_ppc(model, next_year, ax=left)
plots.plot_conditional_effects(model, past, "age", by="plan", ax=right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/health_costs.png", dpi=90)
