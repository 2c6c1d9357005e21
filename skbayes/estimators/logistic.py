"""Logistic regression."""

from collections.abc import Sequence
from typing import Any

from skbayes.design.classes import learn_classes
from skbayes.estimators.classifier import BayesianClassifier
from skbayes.estimators.docstrings import documented
from skbayes.model.families import Family, get_family
from skbayes.model.families.binomial import Binomial
from skbayes.model.families.softmax import Softmax
from skbayes.support.types import Array


@documented
class BayesianLogisticRegression(BayesianClassifier):
    """Logistic regression for two classes, and softmax regression for more, with group terms.

    With three or more classes each has its own coefficients, named like ``x[class]``, under the
    same prior. None is a reference, so their order and names do not matter. The coefficients
    are reported as summing to zero over the classes.

    Examples
    --------
    >>> from skbayes import BayesianLogisticRegression
    >>> from skbayes.datasets import load_penguins
    >>> penguins = load_penguins(dropna=True)
    >>> model = BayesianLogisticRegression("sex ~ body_mass_g + species").fit(penguins)
    >>> model.predict_proba(penguins.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | None = None,
        classes: Any = None,
        group_by: Any = None,
        varying: Any = None,
        fit_intercept: bool = True,
        center_predictors: bool = True,
        prior_intercept: Any = None,
        prior_coef: Any = None,
        prior_group_sd: Any = None,
        prior_group_cor: Any = None,
        prior_scale: float = 1.0,
        handle_unknown: str = "warn",
        weight_kind: str = "auto",
        class_weight: Any = None,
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

    def _family(self, labels: Sequence[Any] = ()) -> Family:
        return get_family((Softmax if len(labels) > 2 else Binomial).name, self.link)

    def _learn_classes(self, y: Any) -> Array:
        if y is None and self.classes is None:
            return self._labels_without_y()
        return learn_classes(y, self.classes)
