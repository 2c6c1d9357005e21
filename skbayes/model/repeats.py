"""Merge equal rows into one with their total weight, which leaves the likelihood as it is."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skbayes.model.basis import Basis
from skbayes.model.data import Model
from skbayes.support.types import Array, Index

_FIRST_ROWS = 4096  # With no two of these equal, the rest are not searched.
# The largest share of the rows that is worth merging to. Weights cost a logistic model its own loop.
_MOST_LEFT, _MOST_LEFT_LOGISTIC = 0.8, 0.6


def merge_repeats(model: Model) -> Model:
    """Return a model with fewer rows, if enough of them are equal. Counts and classes often are."""
    data = model.data
    if not model.spec.family.discrete or any(basis.transform is not None for basis in data.bases):
        return model
    bases = {id(basis): basis for basis in data.bases}
    matrices = [*(basis.columns for basis in bases.values()), *data.group_columns]
    columns = [data.y, data.trials, *data.offsets, *data.codes, *(c for m in matrices for c in m.T)]
    for n_rows in sorted({min(_FIRST_ROWS, len(data.y)), len(data.y)}):
        codes = _code_rows(columns, slice(n_rows))
        if codes.max() + 1 == n_rows:
            return model
    kept = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    most = _MOST_LEFT_LOGISTIC if model.spec.family.is_logistic else _MOST_LEFT
    if len(kept) > most * len(codes) or any((c[kept][codes] != c).any() for c in columns):
        return model
    bases = {key: Basis(np.asfortranarray(own.columns[kept]), None) for key, own in bases.items()}
    merged = replace(
        data,
        bases=[bases[id(basis)] for basis in data.bases],
        offsets=[values[kept] for values in data.offsets],
        codes=[values[kept] for values in data.codes],
        group_columns=[np.asfortranarray(values[kept]) for values in data.group_columns],
        y=data.y[kept],
        trials=data.trials[kept],
        weights=np.bincount(codes, data.weights),
    )
    return Model(model.spec, merged)


def _code_rows(columns: list[Array], rows: Index) -> Array:
    """Number the rows by a hash of their values, in the order in which these first appear."""
    keys = np.zeros(len(columns[0][rows]), np.uint64)
    for column in columns:
        keys ^= (column[rows] + 0.0).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return pd.factorize(keys)[0]
