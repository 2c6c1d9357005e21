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
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from skbayes.design.column import read_column
from skbayes.design.formula import parse_formula
from skbayes.design.table import read_table
from skbayes.design.target import as_vector, read_target, read_weights
from skbayes.metrics.scorers import prediction_summary
from skbayes.support.progress import progress
from skbayes.support.seeds import draw_seed
from skbayes.support.types import Array
from skbayes.wrappers import fit_arguments, innermost, refittable, takes_groups


class Folds:
    """The rows, and one set of splits that every model will share."""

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
        table = read_table(X)
        self.X = X.tocsr() if sparse.issparse(X) else X
        self.y = np.asarray(outcome(model, X, y))
        self.weights = read_weights(sample_weight, table.n_rows)
        self.groups = groups = group_codes(X, groups)
        if isinstance(cv, Integral):
            # Stratifying keeps every class in every training set.
            plain = StratifiedKFold if is_classifier(model) else KFold
            cv = (plain if groups is None else GroupKFold)(
                cv, shuffle=True, random_state=draw_seed(random_state)
            )
        splitter = check_cv(cv)
        labels = pd.factorize(self.y)[0] if is_classifier(model) else self.y
        splits = splitter.split(self.X, labels, groups if takes_groups(splitter) else None)
        rows = np.arange(table.n_rows)
        kept = np.ones(len(rows), bool) if self.weights is None else self.weights > 0
        self.splits = [(rows[train], rows[test][kept[test]]) for train, test in splits]
        self.splits = [(train, test) for train, test in self.splits if len(test)]

    def map(self, model: Any, score: Callable[..., Any], n_jobs: int | None) -> list[Any]:
        """Return ``score(fitted, X_test, y_test, sample_weight=...)`` for each fold."""
        tasks = (delayed(self._run)(model, score, k) for k in range(len(self.splits)))
        results = []
        with progress("Cross-validating", len(self.splits), innermost(model).verbose) as bar:
            for result in Parallel(n_jobs, return_as="generator")(tasks):
                results.append(result)
                bar.update()
        return results

    def _run(self, model: Any, score: Callable[..., Any], fold: int) -> Any:
        train, test = self.splits[fold]
        weights = self.weights
        extra = fit_arguments(
            model, *(v if v is None else v[train] for v in (weights, self.groups))
        )
        try:
            fitted = refittable(model).fit(_safe_indexing(self.X, train), self.y[train], **extra)
            held_out = None if weights is None else weights[test]
            return score(fitted, _safe_indexing(self.X, test), self.y[test], sample_weight=held_out)
        except (ValueError, TypeError) as error:
            error.add_note(f"This happened in fold {fold}.")
            raise


def outcome(model: Any, X: Any, y: Any) -> Any:
    """Return y, or the column of X that the model's formula names as the response."""
    formula = innermost(model).formula
    response = parse_formula(formula).response if isinstance(formula, str) else None
    return read_target(y, read_table(X), response, "Scoring")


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
    groups : str or array-like of shape (n_rows,), optional
        Labels, or the name of their column.
    n_jobs : int, optional
        The number of folds to run at once.
    random_state : int or RandomState, optional
        Seeds the shuffle.
    stable : bool, default=False
        As for `prediction_summary`.
    sample_weight : array-like of shape (n_rows,), optional
        Frequencies, for both fitting and scoring.

    Returns
    -------
    DataFrame of shape (n_folds, 5)
        Average the errors and coverages over the folds, and sum `elpd`.
    """
    folds = Folds(model, X, y, cv, groups, sample_weight, random_state)
    rows = folds.map(model, functools.partial(prediction_summary, stable=stable), n_jobs)
    return pd.DataFrame(rows).rename_axis("fold")
