"""Scores of predictive distributions, scorers for scikit-learn, LOO and model comparison."""

from skbayes.metrics.scorers import SCORERS, bayes_scorer, get_scorer, prediction_summary
from skbayes.metrics.scores import coverage, crps, elpd, mae, mae_scaled

__all__ = [
    "SCORERS",
    "bayes_scorer",
    "coverage",
    "crps",
    "elpd",
    "get_scorer",
    "mae",
    "mae_scaled",
    "prediction_summary",
]
