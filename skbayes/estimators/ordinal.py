"""Regression for ordered classes."""

from collections.abc import Sequence
from typing import Any

from skbayes.design.classes import learn_order
from skbayes.estimators.classifier import BayesianClassifier
from skbayes.estimators.docstrings import documented
from skbayes.model.families import Family, get_family
from skbayes.model.families.ordinal import Ordinal
from skbayes.support.types import Array


@documented
class BayesianOrdinalRegression(BayesianClassifier):
    """Regression for ratings and other ordered classes, with group terms.

    P(y <= k) is ``F(threshold_k - eta)``, where F is the inverse link. So a positive coefficient
    moves the outcome towards the higher ranks, and the thresholds take the place of an intercept.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbayes import BayesianOrdinalRegression
    >>> from skbayes.datasets import load_penguins
    >>> penguins = load_penguins(dropna=True)
    >>> size = pd.qcut(penguins["body_mass_g"], 3, labels=["small", "medium", "large"])
    >>> model = BayesianOrdinalRegression("flipper_length_mm").fit(penguins, size)
    >>> list(model.summary().index)
    ['threshold[small|medium]', 'threshold[medium|large]', 'flipper_length_mm']
    """

    order: Any
    fit_intercept = True

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: str | None = "logit",
        order: Any = None,
        classes: Any = None,
        group_by: Any = None,
        varying: Any = None,
        center_predictors: bool = True,
        prior_intercept: Any = None,
        prior_coef: Any = None,
        prior_aux: Any = None,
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # On classes whose order means nothing.
        return tags

    def _family(self, labels: Sequence[Any] = ()) -> Family:
        return get_family(Ordinal.name, self.link, labels)

    def _learn_classes(self, y: Any) -> Array:
        if y is None and self.order is None and self.classes is None:
            return self._labels_without_y()
        return learn_order(y, self.order, self.classes)
