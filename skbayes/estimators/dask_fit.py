"""Fit the Gaussian linear model to a Dask collection, by reducing its moments on the workers."""

import ast
import functools
from typing import Any

import dask
import numpy as np
import pandas as pd
from sklearn.base import clone

from skbayes.design.design import Design, Formulas
from skbayes.design.factor import constants_in
from skbayes.design.functions import CATEGORICAL, LEARNT, SMOOTH
from skbayes.design.table import Table, read_table
from skbayes.design.target import check_row_order
from skbayes.estimators import streaming
from skbayes.estimators.problem import Observations, describe_problem, read_formulas
from skbayes.support.limits import MAX_COLUMNS
from skbayes.support.slices import blocks, spans

SKETCH_ROWS = 1_000_000


def fit_dask(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Fit in one pass, or in two if levels or transforms must be learnt first."""
    try:
        streaming.check_can_stream(estimator)
    except AttributeError as error:
        raise ValueError(str(error)) from None
    template, is_frame = clone(estimator), hasattr(X, "npartitions") and hasattr(X, "columns")
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but has {X.ndim} dimension(s).")
    X = X if is_frame else X.rechunk({1: -1})
    parts = list(
        zip(_partitions(X), _aligned("y", y, X), _aligned("sample_weight", sample_weight, X))
    )
    shell = pd.DataFrame(0, [0], X.columns) if is_frame else np.zeros((1, X.shape[1]))
    table = read_table(shell)
    formulas = read_formulas(template, table)
    dtypes = list(X.dtypes) if is_frame else [X.dtype] * X.shape[1]
    open_columns, has_state = _what_must_be_learnt(formulas, table, dtypes)

    design: Any = None
    if open_columns or has_state:
        n_rows = SKETCH_ROWS // len(parts) if has_state else 100
        sketch = functools.partial(_sketch, formulas, open_columns, n_rows)
        found = [
            part for part in dask.compute(*(dask.delayed(sketch)(*part) for part in parts)) if part
        ]
        design = _learn(
            template, None, *(map(_concatenate, zip(*found)) if found else (shell[:0], None, None))
        )
    # Wrapped in a function, a design is one opaque value to Dask instead of a structure to search.
    latest = dask.delayed(functools.partial(_learn, template, design))(shell[:0], None, None)
    moments = []
    for part in parts:
        if design is None:
            latest = dask.delayed(functools.partial(_learn, template))(latest, *part)
        moments.append(dask.delayed(functools.partial(_reduce, template))(latest, *part))
    while len(moments) > 1:
        moments = [dask.delayed(_merge)(moments[span]) for span in blocks(len(moments), 8)]
    design, total = dask.compute(latest, moments[0])
    if total is None:
        raise ValueError("X has 0 rows with a positive weight, and at least 1 is required.")
    return streaming.finish(estimator, design, total, table.has_text_names)


def _partitions(collection: Any) -> list[Any]:
    # Optimising X and y apart would fuse their common source into each, and read it twice.
    return list(np.ravel(np.array(collection.to_delayed(optimize_graph=False), dtype=object)))


def _aligned(name: str, values: Any, X: Any) -> list[Any]:
    """Cut y or the weights where X is cut."""
    if values is None or np.isscalar(values):
        return [values] * X.npartitions
    known = hasattr(X, "chunks") and not np.isnan(X.shape[0])
    if not streaming.is_dask(values):
        lengths = X.chunks[0] if known else dask.compute(*map(dask.delayed(len), _partitions(X)))
        if len(values) != sum(lengths):
            raise ValueError(f"X has {sum(lengths):,} rows and {name} has {len(values):,}.")
        return [np.asarray(values)[span] for span in spans(lengths)]
    if known and hasattr(values, "rechunk") and values.shape[0] == X.shape[0]:
        values = values.rechunk({0: X.chunks[0]})
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions and {name} has {values.npartitions}. Take both from "
            "one collection, or repartition them alike."
        )
    return _partitions(values)


def _what_must_be_learnt(
    formulas: Formulas, table: Table, dtypes: list[Any]
) -> tuple[list[str], bool]:
    """Return the columns whose levels are unknown, and whether any transform learns from the rows."""
    factors = [*formulas.mean.offsets, *(factor for term in formulas.mean.terms for factor in term)]
    open_columns = []
    for factor in factors:
        is_categorical = factor.unwrap(*CATEGORICAL) is not None
        for name in factor.columns if is_categorical or factor.is_column else ():
            if name in constants_in(factor, table):
                continue
            dtype = dtypes[table.position(name)]
            if isinstance(dtype, pd.CategoricalDtype):
                from dask.dataframe.utils import UNKNOWN_CATEGORIES

                open_columns += [name] * (UNKNOWN_CATEGORIES in dtype.categories)
            elif is_categorical or dtype.kind not in "fiub":
                open_columns.append(name)
    calls = (
        node for factor in factors for node in ast.walk(factor.tree) if isinstance(node, ast.Call)
    )
    return open_columns, any(getattr(call.func, "id", None) in (*LEARNT, SMOOTH) for call in calls)


def _is_empty(X: Any, weights: Any) -> bool:
    return not X.shape[0] or (weights is not None and not np.any(weights))


def _sketch(
    formulas: Formulas, columns: list[str], n_rows: int, X: Any, y: Any, weights: Any
) -> Any:
    """Evenly spaced rows of a partition, and two rows of each level."""
    if _is_empty(X, weights):
        return None
    seen = Observations.read(read_table(X), y, weights, formulas.mean.response, "fit")
    rows = [np.linspace(0, seen.table.n_rows - 1, min(max(n_rows, 2), seen.table.n_rows)).round()]
    for name in columns:
        codes = pd.Series(seen.table.column(name).coded()[0])
        rows.append(codes.groupby(codes).head(2).index[: 4 * MAX_COLUMNS])
    kept = np.unique(np.concatenate(rows)).astype(int)
    return (
        seen.table.take(kept).data,
        np.asarray(seen.y[kept]),
        None if seen.weights is None else seen.weights[kept],
    )


def _concatenate(parts: tuple[Any, ...]) -> Any:
    if parts[0] is None:
        return None
    return pd.concat(parts) if isinstance(parts[0], pd.DataFrame) else np.concatenate(parts)


def _learn(estimator: Any, design: Design | None, X: Any, y: Any, weights: Any) -> Design | None:
    """Learn the design from the first rows that come."""
    if design is not None or _is_empty(X, weights):
        return design
    problem = describe_problem(estimator, read_table(X), y, weights)
    problem.specification(estimator)  # A mistake in the priors should not wait for all the rows.
    return problem.design


def _reduce(
    estimator: Any, design: Design, X: Any, y: Any, weights: Any
) -> streaming.Reduced | None:
    check_row_order(X, y=y, sample_weight=weights)
    return (
        None
        if _is_empty(X, weights)
        else streaming.reduce_batch(estimator, design, design.table(X), y, weights)
    )


def _merge(parts: list[streaming.Reduced | None]) -> streaming.Reduced | None:
    found = [part for part in parts if part is not None]
    return functools.reduce(streaming.Reduced.merged, found) if found else None
