"""Choose predictors of penguin body mass by cross-validated predictive scores."""

import time

import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold

from skbayes import BayesianLinearRegression, BayesianLogisticRegression, HierarchicalRegression
from skbayes.datasets import load_penguins
from skbayes.metrics import bayes_scorer, prediction_summary_cv


def show(title, table):
    print(f"\n{title}\n{'-' * len(title)}\n{table.to_string(float_format='{:,.3f}'.format)}")


penguins = load_penguins(dropna=True)
X, y = penguins.drop(columns="body_mass_g"), penguins["body_mass_g"]
formulas = [
    "flipper_length_mm",
    "species",
    "species + sex",
    "flipper_length_mm + species + sex",
    ".",
]

start = time.perf_counter()
search = GridSearchCV(
    BayesianLinearRegression(random_state=0),
    {"formula": formulas},
    scoring=bayes_scorer,
    refit="elpd",  # Coverage and the scaled error are diagnostics, which a vague model would win.
    error_score="raise",  # Otherwise a failed fold turns into NaN, and a model is still picked.
    cv=KFold(10, shuffle=True, random_state=0),
).fit(X, y)
print(
    f"Fitted and scored {10 * len(formulas)} full posteriors in {time.perf_counter() - start:.1f} s."
)

results = search.cv_results_
scores = pd.DataFrame(
    {
        "elpd": 10 * results["mean_test_elpd"],
        "median error (g)": -results["mean_test_neg_mae"],
        "in sds": -results["mean_test_neg_mae_scaled"],
        "within 50%": results["mean_test_within_50"],
        "within 95%": results["mean_test_within_95"],
    },
    index=formulas,
)
columns = ["mean", "sd", "lower", "upper"]
show("Ten-fold scores, best first", scores.sort_values("elpd", ascending=False))
show(
    f"Posterior of the best formula, {search.best_params_['formula']!r}",
    search.best_estimator_.summary()[columns],
)

pooled = HierarchicalRegression("flipper_length_mm + sex + (1 | species)", random_state=0).fit(X, y)
show("Hierarchical: species as draws from a population", pooled.summary()[columns])
birds = pd.DataFrame(
    {"flipper_length_mm": 200, "sex": "female", "species": ["Adelie", "a new species"]}
)
show(
    "95% intervals for a female with 200 mm flippers",
    pd.DataFrame(pooled.predict_interval(birds), birds["species"], ["lower", "upper"]),
)

sexing = BayesianLogisticRegression(
    "sex ~ scale(body_mass_g) + scale(bill_depth_mm)", random_state=0
)
show("Logistic: the log odds that a penguin is male", sexing.fit(penguins).summary()[columns])
held_out = prediction_summary_cv(sexing, penguins, random_state=0)["elpd"].sum()
print(f"\nIts ten-fold elpd is {held_out:.1f}; a coin's is {-0.6931 * len(penguins):.1f}.")
