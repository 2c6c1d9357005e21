"""Plots for checking and explaining a model.

Each takes `ax` and returns matplotlib Axes. A `model` is anything that `skbayes.predictive` takes;
one fitted with ``prior_only=True`` shows the prior. For trace, density, autocorrelation and pair
plots, give ``model.to_arviz()`` to ArviZ.
"""

from skbayes.plots.calibration import plot_calibration
from skbayes.plots.conditional import plot_conditional_effects
from skbayes.plots.forests import plot_coefficients, plot_compare, plot_group_effects
from skbayes.plots.ppc import plot_ppc
from skbayes.plots.rows import plot_intervals, plot_predictive, plot_residuals
from skbayes.plots.survival import plot_survival

__all__ = [
    "plot_calibration",
    "plot_coefficients",
    "plot_compare",
    "plot_conditional_effects",
    "plot_group_effects",
    "plot_intervals",
    "plot_ppc",
    "plot_predictive",
    "plot_residuals",
    "plot_survival",
]
