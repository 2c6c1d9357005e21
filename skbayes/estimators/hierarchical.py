"""Regression with group terms."""

import warnings
from typing import Any

from skbayes.design.design import Formulas
from skbayes.design.table import Table
from skbayes.estimators.docstrings import documented
from skbayes.estimators.regressor import BayesianRegressor
from skbayes.support.messages import listing


@documented
class HierarchicalRegression(BayesianRegressor):
    """Regression with varying intercepts and slopes, in any family.

    Groups may be nested or crossed, and are given by terms such as ``(x | g)`` in the formula or
    by `group_by`. Predictions for a group not seen in `fit` integrate over the population.

    Examples
    --------
    >>> from skbayes import HierarchicalRegression
    >>> from skbayes.datasets import load_penguins
    >>> penguins = load_penguins(dropna=True)
    >>> model = HierarchicalRegression("body_mass_g ~ sex + (1 | species)").fit(penguins)
    >>> model.group_effects("species").shape
    (3, 9)
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str = "gaussian",
        link: str | None = None,
        group_by: Any = None,
        varying: Any = None,
        trials: str | int | None = None,
        censored: str | int | None = None,
        sigma_formula: str | None = None,
        aux_formula: str | None = None,
        zero_formula: str | None = None,
        fit_intercept: bool = True,
        center_predictors: bool = True,
        prior_intercept: Any = None,
        prior_coef: Any = None,
        prior_sigma: Any = None,
        prior_aux: Any = None,
        prior_zero: Any = None,
        prior_group_sd: Any = None,
        prior_group_cor: Any = None,
        prior_scale: float = 1.0,
        handle_unknown: str = "warn",
        weight_kind: str = "auto",
        prior_only: bool = False,
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        engine: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: str | bool = "auto",
    ) -> None:
        self._store_arguments(locals())

    def _check_table(self, table: Table, formulas: Formulas) -> None:
        if self.formula is not None or any(f.groups for f in formulas.by_role.values()):
            return
        columns = [] if table.is_numeric_array else map(table.column, formulas.predictors)
        if found := [c.name for c in columns if c.kind != "numbers" or c.declared]:
            raise ValueError(
                "HierarchicalRegression does not guess which columns are groups, and X has text or "
                f"categorical columns: {listing(found)}. Set group_by={found[0]!r}, or give a "
                "formula with a term such as (1 | g)."
            )
        warnings.warn(
            "HierarchicalRegression has neither a formula nor group_by, so it fits the pooled "
            "model, with no groups. Set group_by to the grouping column.",
            stacklevel=4,
        )
