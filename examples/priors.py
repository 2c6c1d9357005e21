"""See what priors claim before fitting, and what informative ones buy with twelve penguins."""

from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.base import clone

from skbayes import BayesianLinearRegression, plots
from skbayes.datasets import load_penguins
from skbayes.metrics import prediction_summary
from skbayes.priors import Gamma, Normal

penguins = load_penguins(dropna=True)
few = penguins.sample(12, random_state=0)
formula = "body_mass_g ~ flipper_length_mm"
models = {
    "Default priors": BayesianLinearRegression(formula, random_state=0),
    # A typical penguin weighs 3 to 5 kg, gains up to 80 g for each mm, and varies by about 400 g.
    "Informative priors": BayesianLinearRegression(
        formula,
        prior_intercept=Normal(4000, 500),
        prior_coef=Normal(40, 20),
        prior_sigma=Gamma(8, 0.02),
        random_state=0,
    ),
}

figure, axes = plt.subplots(
    2, 2, figsize=(10, 7.5), sharex=True, sharey="row", layout="constrained"
)
for (name, model), (top, bottom) in zip(models.items(), axes.T):
    simulated = model.sample_prior_predictive(few, few["body_mass_g"])
    model.fit(few)
    elpd = prediction_summary(model, penguins.drop(few.index))["elpd"]
    print(f"\n{name}\n{model.prior_summary()[['scaled', 'applies_to']].to_string()}")
    print(f"{(simulated < 0).mean():.1%} of masses simulated from the prior are negative.")
    print(f"The elpd of the other {len(penguins) - len(few)} penguins is {elpd:.0f}.")

    prior = clone(model).set_params(prior_only=True).fit(few)
    plots.plot_conditional_effects(prior, few, "flipper_length_mm", n_lines=60, ax=top)
    top.set_title(f"{name}: 60 lines before seeing the data")
    plots.plot_conditional_effects(
        model, few, "flipper_length_mm", y=few["body_mass_g"], kind="predictive", ax=bottom
    )

Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/priors.png", dpi=90)
