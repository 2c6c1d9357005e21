"""A treatment's effect in percentage points, in a trial and in an older population.

The trial is simulated: eight clinics, and a treatment that helps the young more.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skbayes import BayesianLogisticRegression, plots, predictive

rng = np.random.default_rng(0)
trial = pd.DataFrame(
    {
        "arm": rng.choice(["control", "treated"], 800),
        "age": rng.uniform(20, 80, 800),
        "clinic": rng.integers(8, size=800),
    }
)
benefit = (trial["arm"] == "treated") * (2.0 - 0.024 * trial["age"])
log_odds = 1 - 0.025 * trial["age"] + benefit + rng.normal(0, 0.4, 8)[trial["clinic"]]
trial["recovered"] = log_odds > rng.logistic(size=800)

model = BayesianLogisticRegression("recovered ~ arm * age + (1 | clinic)", random_state=0).fit(
    trial
)


def effect(people, **options):
    """Draws of the gain in the recovery rate if everyone were treated rather than no one."""
    treated, control = (
        predictive(model, people.assign(arm=arm)).aggregate(**options)
        for arm in ("treated", "control")
    )
    return 100 * (treated - control)


population = pd.DataFrame({"age": [30, 50, 70], "size": [1_000, 3_000, 9_000], "clinic": -1})
effects = pd.concat(
    [
        effect(trial).rename(columns={"mean": "whole trial"}),
        effect(trial, by=np.where(trial["age"] < 50, "under 50", "50 and over")),
        effect(population, weights="size").rename(columns={"mean": "older population, new clinic"}),
    ],
    axis=1,
)
print("Gain in recovery, in percentage points")
print(effects.quantile([0.025, 0.5, 0.975]).T.assign(positive=(effects > 0).mean()).round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plots.plot_conditional_effects(model, trial, "age", by="arm", ax=left)
plots.plot_ppc(model, trial, stat="mean", by="clinic", ax=right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/treatment_effect.png", dpi=90)
