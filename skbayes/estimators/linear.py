"""Linear regression."""

from typing import Any, Self

from sklearn.utils.metaestimators import available_if

from skbayes.estimators import streaming
from skbayes.estimators.docstrings import documented
from skbayes.estimators.regressor import BayesianRegressor
from skbayes.model.families import FAMILIES


@documented
class BayesianLinearRegression(BayesianRegressor):
    """Linear regression with normal or Student-t errors.

    With normal errors, one sigma, and normal, flat or ridge priors on the coefficients, the draws
    are exact and independent. That model also has `partial_fit`, and `fit` takes Dask collections.

    Examples
    --------
    >>> from skbayes import BayesianLinearRegression
    >>> from skbayes.datasets import load_penguins
    >>> penguins = load_penguins(dropna=True)
    >>> model = BayesianLinearRegression("body_mass_g ~ flipper_length_mm + sex").fit(penguins)
    >>> model.predict_interval(penguins.head(3), prob=0.9).shape
    (3, 2)
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str = "gaussian",
        link: str | None = None,
        censored: str | int | None = None,
        sigma_formula: str | None = None,
        fit_intercept: bool = True,
        center_predictors: bool = True,
        prior_intercept: Any = None,
        prior_coef: Any = None,
        prior_sigma: Any = None,
        prior_aux: Any = None,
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

    @classmethod
    def _families(cls) -> list[str]:
        return [name for name, family in FAMILIES.items() if family.takes_any_number()]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if streaming.is_dask(X):
            from skbayes.estimators.dask_fit import fit_dask

            return fit_dask(self, X, y, sample_weight)
        return super().fit(X, y, sample_weight)

    fit.__doc__ = BayesianRegressor.fit.__doc__

    @available_if(streaming.check_can_stream)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, and draw from the exact posterior of all the rows so far.

        Default priors are scaled anew from all those rows. Levels and the state of transforms
        such as splines come from the first batch, or from declared categories. A batch with
        another level is an error, and leaves the model as it was. So is a change of `formula`,
        `fit_intercept` or `handle_unknown`. Relative weights are scaled over all the batches.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        self
        """
        return streaming.partial_fit(self, X, y, sample_weight)
