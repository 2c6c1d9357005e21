"""Forecast each year's monthly carbon dioxide at Mauna Loa from the twelve years before it."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from skbayes import HierarchicalRegression
from skbayes.datasets import load_co2

co2 = load_co2().assign(time=lambda table: table["year"] + (table["month"] - 0.5) / 12)
co2["december"] = co2["ppm"].where(co2["month"] == 12).ffill().shift()
# From the December before: a rise and the seasons. The year ahead is a new group, so its intervals
# allow for how much the rise has differed between years.
formula = "ppm ~ offset(december) + month + s(month, period=12) + (month | year)"
model = HierarchicalRegression(formula, random_state=0)

parts = []
for past, future in TimeSeriesSplit(20, max_train_size=144, test_size=12).split(co2):
    ahead = co2.iloc[future]
    low, high = model.fit(co2.iloc[past]).predict_interval(ahead, prob=0.9).T
    parts.append(ahead.assign(forecast=model.predict(ahead), low=low, high=high))
backtest = pd.concat(parts)

naive = co2["ppm"].shift(12) + co2["ppm"].diff(12).shift(12)  # Last year, and its rise again.
errors = {
    "model": backtest["forecast"] - backtest["ppm"],
    "naive": (naive - co2["ppm"])[backtest.index],
}
inside = backtest["ppm"].between(backtest["low"], backtest["high"])
print(f"The 90% intervals hold {inside.mean():.0%} of {len(backtest)} months.")
print(
    "Mean absolute error, in ppm", pd.DataFrame(errors).abs().mean().round(2).to_string(), sep="\n"
)

figure, ax = plt.subplots(figsize=(10, 4.5), layout="constrained")
shown = backtest[-96:]
for _, year in shown.groupby("year"):
    band = ax.fill_between(
        year["time"], year["low"], year["high"], color="C0", alpha=0.25, linewidth=0
    )
    (line,) = ax.plot(year["time"], year["forecast"], color="C0")
points = ax.scatter(shown["time"], shown["ppm"], s=9, color="black", zorder=3)
ax.legend([points, line, band], ["measured", "forecast from the December before", "90% interval"])
ax.set(xlabel="year", ylabel="carbon dioxide (ppm)", title="The last eight years of the backtest")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/seasonal_forecast.png", dpi=85)
