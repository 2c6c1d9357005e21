"""Partial pooling across schools of very different sizes, and a school not yet seen.

The data are simulated, so the estimates can be held against the truth.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skbayes import HierarchicalRegression, plots, rank_groups
from skbayes.metrics import icc

rng = np.random.default_rng(0)
truth = pd.Series(rng.normal(0, 5, 20), [f"school {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"])
pupils = pd.DataFrame({"school": np.repeat(truth.index, np.geomspace(2, 40, 20).astype(int))})
pupils["hours"] = rng.uniform(0, 10, len(pupils))
pupils["score"] = (
    50 + 2 * pupils["hours"] + pupils["school"].map(truth) + rng.normal(0, 10, len(pupils))
)

model = HierarchicalRegression("score ~ hours + (1 | school)", random_state=0).fit(pupils)
print(model.summary()[["mean", "sd", "lower", "upper"]].round(2))
print(f"\n{icc(model).mean():.0%} of the unexplained variance lies between schools.")

pooled = model.group_draws("school")["Intercept"].mean()
separate = (
    (pupils["score"] - model.intercept_ - model.coef_[0] * pupils["hours"])
    .groupby(pupils["school"])
    .mean()
)
for name, estimates in {"each school's own mean": separate, "partial pooling": pooled}.items():
    print(f"Typical error of {name}: {(estimates - truth).std():.1f} points")
print("\nEven the top three ranks are uncertain:", rank_groups(model, "school").tail(3), sep="\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
plots.plot_group_effects(model, "school", ax=left)
new = pd.DataFrame({"hours": 5.0, "school": ["school A", "school T", "a new school"]})
plots.plot_intervals(model, new, x="school", ax=right).set_title("A pupil who studies 5 hours")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/partial_pooling.png", dpi=90)
