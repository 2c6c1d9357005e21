"""Logistic regression with 30 correlated predictors and 100 rows, on scikit-learn's breast cancer data."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbayes import BayesianLogisticRegression, plots
from skbayes.metrics import get_scorer
from skbayes.priors import Horseshoe, Normal

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
y = y.map({0: "malignant", 1: "benign"}).rename("tumour")
X_train, X_test, y_train, y_test = train_test_split(
    X, y, train_size=100, stratify=y, random_state=0
)

models, scores = {}, {}
for name, prior in {
    "wide": Normal(0, 10),
    "narrow": Normal(0, 1),
    "horseshoe": Horseshoe(par_ratio=0.2),
}.items():
    steps = (
        StandardScaler().set_output(transform="pandas"),
        BayesianLogisticRegression(prior_coef=prior, random_state=0),
    )
    models[name] = model = make_pipeline(*steps).fit(X_train, y_train)
    scores[name] = {
        "elpd": get_scorer("elpd")(model, X_test, y_test),
        "accuracy": model.score(X_test, y_test),
    }
print(
    f"Scores on {len(X_test)} held-out tumours, by prior", pd.DataFrame(scores).T.round(3), sep="\n"
)

figure, (left, right) = plt.subplots(1, 2, figsize=(12, 6.5), layout="constrained")
plots.plot_coefficients(models["horseshoe"], ax=left).set_title(
    "Standardised coefficients under the horseshoe"
)
plots.plot_calibration(models["horseshoe"], X_test, y_test, ax=right)
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/shrinkage.png", dpi=85)
