"""What the three regressors share."""

from typing import Any

from sklearn.base import RegressorMixin

from skbayes.design.target import read_weights
from skbayes.estimators.reporting import ReportingModel
from skbayes.model.families import FAMILIES, Family, get_family
from skbayes.support.messages import check_choice
from skbayes.support.parallel import kept_warning_filters


class BayesianRegressor(RegressorMixin, ReportingModel):
    """Adds `predict` and `score`."""

    family: str
    link: str | None

    @classmethod
    def _families(cls) -> list[str]:
        """The names of the families that this estimator offers."""
        return [
            name
            for name, family in FAMILIES.items()
            if not (family.takes_labels or family.takes_ranks)
        ]

    def _family(self) -> Family:
        check_choice("family", self.family, self._families())
        return get_family(self.family, self.link)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        family = FAMILIES.get(self.family) if isinstance(self.family, str) else None
        tags.target_tags.positive_only = family is not None and not family.takes_any_number()
        return tags

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the predictive mean. This involves no fresh randomness.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
        return_std : bool, default=False
            Whether to return the predictive standard deviation too.

        Returns
        -------
        mean : ndarray of shape (n_rows,)
        std : ndarray of shape (n_rows,)
            Only with `return_std`. It includes the noise.
        """
        predictive = self._predictive(X)
        return predictive.mean_and_std() if return_std else predictive.mean()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return R squared, as other regressors do. To choose a model, prefer `metrics.SCORERS`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
        """
        y = self._outcome(X, y, sample_weight)
        if self._posterior.design.censored is not None:
            predictive = self._predictive(X)
            weights = read_weights(sample_weight, len(predictive))
            predictive.require_exact("R squared", slice(None) if weights is None else weights > 0)
        with kept_warning_filters():
            return float(super().score(X, y, sample_weight))
