"""Check and compare models of disease progression in scikit-learn's diabetes data."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes

from skbayes import BayesianGLM, BayesianLinearRegression, hypothesis, plots
from skbayes.metrics import bayes_r2, compare

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
y = y.rename("progression")
formula = "bmi + bp + s3 + s5 + C(sex)"
normal = BayesianLinearRegression(formula, random_state=0)
models = {
    "bmi alone": BayesianLinearRegression("bmi", random_state=0),
    "normal": normal,
    "normal, unequal spread": BayesianLinearRegression(
        formula, sigma_formula="bmi + s5", random_state=0
    ),
    "gamma": BayesianGLM(formula, family="gamma", random_state=0),
    "lognormal": TransformedTargetRegressor(normal, func=np.log, inverse_func=np.exp),
}
for model in models.values():
    model.fit(X, y)

table = compare(models, X, y)
print("Leave-one-out comparison, all on the scale of progression itself", table.round(2), sep="\n")
print(f"\nThe normal model explains {bayes_r2(normal, X, y).mean():.0%} of the variance.")
print(
    "\nDoes a unit of BMI add more than 5?",
    hypothesis(normal, "bmi > 5").round(3).to_string(),
    sep="\n",
)

figure, axes = plt.subplots(2, 3, figsize=(15, 8), layout="constrained")
for name, (density, minimum, _) in zip(["normal", "gamma"], axes):
    plots.plot_ppc(models[name], X, y, ax=density).set_title(f"The {name} model's simulated data")
    plots.plot_ppc(models[name], X, y, stat="min", ax=minimum).set_title("Its smallest values")
plots.plot_residuals(normal, X, y, ax=axes[0, 2]).set_title("The normal model's residuals")
plots.plot_compare(table, ax=axes[1, 2])
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/check_and_compare.png", dpi=80)
