"""Generalised linear models."""

from typing import Any

from skbayes.estimators.docstrings import documented
from skbayes.estimators.regressor import BayesianRegressor


@documented
class BayesianGLM(BayesianRegressor):
    """Regression for counts, shares, positive amounts and survival times, with or without zeros.

    Exposure is an offset in the formula, such as ``"x + offset(log(years))"``.

    Examples
    --------
    >>> from skbayes import BayesianGLM
    >>> from skbayes.datasets import load_penguins
    >>> penguins = load_penguins(dropna=True)
    >>> model = BayesianGLM("body_mass_g ~ species + sex", family="gamma").fit(penguins)
    >>> list(model.summary().index)[-2:]
    ['sex[T.male]', 'shape']
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str = "poisson",
        link: str | None = None,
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
