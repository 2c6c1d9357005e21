"""Scores of predictive distributions, scorers for scikit-learn, LOO and model comparison."""

from skbayes.metrics.comparison import compare
from skbayes.metrics.estimate import ElpdEstimate, LooEstimate
from skbayes.metrics.explained import bayes_r2, icc
from skbayes.metrics.folds import prediction_summary_cv
from skbayes.metrics.leave_one_out import loo, waic
from skbayes.metrics.scorers import SCORERS, bayes_scorer, get_scorer, prediction_summary
from skbayes.metrics.scores import coverage, crps, elpd, mae, mae_scaled

__all__ = [
    "SCORERS",
    "ElpdEstimate",
    "LooEstimate",
    "bayes_r2",
    "bayes_scorer",
    "compare",
    "coverage",
    "crps",
    "elpd",
    "get_scorer",
    "icc",
    "loo",
    "mae",
    "mae_scaled",
    "prediction_summary",
    "prediction_summary_cv",
    "waic",
]
