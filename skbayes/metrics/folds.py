"""Fit and score on folds, raising on any failure."""

import functools
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed

from skbayes.design.column import read_column
from skbayes.design.formula import parse_formula
from skbayes.design.table import Table, read_table, take_as_given
from skbayes.design.target import as_vector, check_row_order, is_whole, read_target, read_weights
from skbayes.estimators.weights import settle_kind
from skbayes.metrics.scorers import summarise
from skbayes.support.parallel import kept_warning_filters
from skbayes.support.progress import progress
from skbayes.support.seeds import draw_seed
from skbayes.support.types import Array
from skbayes.wrappers import fit_copy, innermost, predictive, refittable, takes_groups


class Folds:
    """The rows, and one set of splits that every model will share.

    The classes, whether the outcomes are whole and whether the weights are counts are decided from
    all the rows, so that no fold differs by chance.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        cv: Any,
        groups: Any,
        sample_weight: Any,
        random_state: Any,
    ) -> None:
        check_row_order(X, y=y, groups=groups, sample_weight=sample_weight)
        table = read_table(X)
        self.X = X.tocsr() if sparse.issparse(X) else X
        self.outcomes = outcome(model, X, y)
        self.y = _as_given(table, _response(model)) if y is None else y
        self.weights = read_weights(sample_weight, table.n_rows)
        self.groups, codes = _as_given(table, groups), group_codes(X, groups)
        if isinstance(cv, Integral):
            # Stratifying keeps every class in every training set.
            plain = StratifiedKFold if is_classifier(model) else KFold
            splitter = (plain if groups is None else GroupKFold)(
                cv, shuffle=True, random_state=draw_seed(random_state)
            )
            labels = pd.factorize(self.outcomes)[0] if is_classifier(model) else None
            splits = splitter.split(self.X, labels, codes)
        else:
            splitter = check_cv(cv)
            splits = splitter.split(self.X, self.y, self.groups if takes_groups(splitter) else None)
        rows = np.arange(table.n_rows)
        kept = np.ones(len(rows), bool) if self.weights is None else self.weights > 0
        self.splits = [(rows[train], rows[test][kept[test]]) for train, test in splits]
        self.splits = [(train, test) for train, test in self.splits if len(test)]
        if not self.splits:
            raise ValueError(
                f"cv={cv!r} holds out no row with a positive weight: change the splits."
            )
        self.kept, self.whole = kept, not has_fractions(self.outcomes[kept])

    def weight_kind(self, model: Any) -> str:
        """What a model would take the weights for, if it were fitted to all the rows."""
        estimator, kept = innermost(model), self.kept
        weights = None if self.weights is None else self.weights[kept]
        family = estimator._family()
        return settle_kind(estimator.weight_kind, weights, family, self.outcomes[kept])

    def map(self, model: Any, score: Callable[..., Any], n_jobs: int | None) -> list[Any]:
        """Return ``score(predictive, y, sample_weight)`` for each fold's test rows."""
        model = refittable(model)
        estimator = innermost(model)
        estimator.weight_kind = self.weight_kind(model)
        if is_classifier(estimator):
            estimator.classes = estimator._learn_classes(self.outcomes[self.kept])
        tasks = (delayed(self._run)(model, score, k) for k in range(len(self.splits)))
        results = []
        with (
            kept_warning_filters(),
            progress("Cross-validating", len(self.splits), innermost(model).verbose) as bar,
        ):
            for result in Parallel(n_jobs, return_as="generator")(tasks):
                results.append(result)
                bar.update()
        return results

    def _run(self, model: Any, score: Callable[..., Any], fold: int) -> Any:
        train, test = self.splits[fold]
        X, y, weights, groups = (
            _take(v, train) for v in (self.X, self.y, self.weights, self.groups)
        )
        try:
            fitted = fit_copy(model, X, y, weights, groups)
            distribution = predictive(fitted, _take(self.X, test)).replace(
                whole_outcomes=self.whole
            )
            return score(distribution, self.outcomes[test], _take(self.weights, test))
        except (ValueError, TypeError) as error:
            error.add_note(f"This happened in fold {fold}.")
            raise


def _as_given(table: Table, key: Any) -> Any:
    """Return the column that `key` names, in its own type, or `key` itself if it holds values."""
    if np.isscalar(key) and isinstance(table.data, pd.DataFrame):
        return table.data.iloc[:, table.position(table.name_of(key, "groups"))]
    return table.values_of(key, "groups")


def _take(values: Any, rows: Array) -> Any:
    return None if values is None else take_as_given(values, rows)


def has_fractions(y: Any) -> bool:
    """Whether y holds numbers that are not all whole."""
    column = read_column("y", y)
    return column.kind == "numbers" and not is_whole(column.numbers())


def outcome(model: Any, X: Any, y: Any) -> Any:
    """Return y, or the column of X that the model's formula names as the response."""
    return read_target(y, read_table(X), _response(model), "Scoring")


def _response(model: Any) -> str | None:
    formula = innermost(model).formula
    return parse_formula(formula).response if isinstance(formula, str) else None


def group_codes(X: Any, groups: Any) -> Array | None:
    """Number the groups, given as labels or as the name of a column of X."""
    if groups is None:
        return None
    table = read_table(X)
    labels = as_vector("groups", table.values_of(groups, "groups"), table.n_rows)
    return read_column("groups", labels).coded()[0]


def prediction_summary_cv(
    model: Any,
    X: Any,
    y: Any = None,
    cv: Any = 10,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    *,
    stable: bool = False,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Cross-validate `prediction_summary`. A fold that fails raises its error.

    Parameters
    ----------
    model : estimator
        Anything that `skbayes.predictive` takes. It is fitted anew in each fold, even if frozen.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), optional
        By default, the formula's left side.
    cv : int or splitter, default=10
        An integer shuffles the rows, stratifies a classifier's, and holds out whole `groups`.
        A splitter, here or in a nested search, gets y and the groups as they were given.
    groups : str or array-like of shape (n_rows,), optional
        Labels, or the name of their column.
    n_jobs : int, optional
        The number of folds to run at once.
    random_state : int or RandomState, optional
        Seeds the shuffle.
    stable : bool, default=False
        As for `prediction_summary`.
    sample_weight : array-like of shape (n_rows,), optional
        Of the model's `weight_kind`, for both fitting and scoring.

    Returns
    -------
    DataFrame of shape (n_folds, 5)
        Average the errors and coverages over the folds, and sum `elpd`.
    """
    folds = Folds(model, X, y, cv, groups, sample_weight, random_state)
    rows = folds.map(model, functools.partial(summarise, stable=stable), n_jobs)
    return pd.DataFrame(rows).rename_axis("fold")
