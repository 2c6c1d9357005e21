"""A classifier's labels, their order, and their codes."""

from typing import Any

import numpy as np
import pandas as pd

from skbayes.design.column import read_column
from skbayes.design.factor import recode
from skbayes.design.target import as_vector
from skbayes.design.text_checks import warn_of_near_duplicates
from skbayes.support.messages import listing
from skbayes.support.types import Array


def learn_classes(y: Any, declared: Any = None, fractions: bool = False) -> Array:
    """Return the sorted labels in `y`, in its own type, or those that were `declared`.

    `fractions`, such as half stars, are labels if they were declared or if they repeat.
    """
    if declared is not None:
        return np.sort(_listed("classes", declared, y, fractions))
    fractions = fractions and 2 * len(read_column("y", y).coded()[1]) <= len(y)
    if len(classes := np.unique(_distinct("y", y, fractions))) < 2:
        raise ValueError(
            f"y has only one class, {listing(classes.tolist())}, and at least two are needed. If "
            "these rows happen to lack the others, list them all in `classes`."
        )
    return classes


def learn_order(y: Any, order: Any, declared: Any = None) -> Array:
    """Return the labels from the lowest rank to the highest."""
    if order is None and getattr(getattr(y, "dtype", None), "ordered", False):
        order = y.categories
    if order is None:
        classes = learn_classes(y, declared, fractions=True)
        if read_column("y", classes).kind != "numbers":
            raise ValueError(
                f"The order of {listing(classes.tolist())} is unknown. List them from lowest to "
                "highest in `order`, or make y an ordered categorical."
            )
        return classes
    ranks = _listed("order", order, y, True)
    if declared is not None and not np.array_equal(
        np.sort(ranks), learn_classes(y, declared, True)
    ):
        raise ValueError(
            f"classes has {listing(list(declared))}, but the order has {listing(ranks.tolist())}. "
            "The order lists all the classes, so leave classes as None."
        )
    return ranks


def _listed(argument: str, labels: Any, y: Any, fractions: bool) -> Array:
    """Check the labels that the user listed, against one another and against any y."""
    if np.ndim(labels) != 1:
        raise TypeError(f"{argument} must be a list of labels, not {labels!r}.")
    found: Any = (
        _distinct(argument, as_vector(argument, labels, len(labels)), fractions)
        if len(labels)
        else []
    )
    if len(found) < max(len(labels), 2):
        raise ValueError(
            f"{argument} must list two or more labels, each once, but has {listing(list(labels))}."
        )
    if y is not None and (unlisted := _positions(y, np.asarray(found))[1]):
        raise ValueError(
            f"y has {listing(unlisted)}, which {argument} lacks: it has {listing(list(labels))}."
        )
    return np.asarray(found)


def _distinct(name: str, values: Any, fractions: bool) -> Array:
    """The labels in the order in which they first appear."""
    column = read_column(name, values)
    codes, labels = column.coded()
    if not fractions and (found := [label for label in labels if isinstance(label, float)]):
        raise ValueError(
            f"Unknown label type: continuous. {name} has values such as {listing(found, 3)}, but "
            "a classifier needs labels: whole numbers or text. For counts out of trials, use "
            "BayesianGLM(family='binomial')."
        )
    if column.kind == "text":
        warn_of_near_duplicates(name, labels)
    firsts = np.sort(np.unique(codes, return_index=True)[1])
    examples = np.asarray(values[firsts])
    if column.kind == "numbers":
        return np.array(examples.tolist()) if examples.dtype == object else examples
    if column.kind == "text" and pd.api.types.infer_dtype(examples) != "string":
        return np.array([labels[code] for code in codes[firsts]], dtype=object)
    return examples


def _positions(y: Any, classes: Array) -> tuple[Array, list[Any]]:
    known_codes, known = read_column("classes_", classes).coded()
    codes, labels = read_column("y", y).coded()
    return recode(codes, labels, {known[code]: k for k, code in enumerate(known_codes)})


def code_classes(y: Any, classes: Array) -> Array:
    """Return the position of each label in `classes`."""
    positions, unseen = _positions(y, classes)
    if unseen:
        raise ValueError(
            f"y has labels that were not seen in fit: {listing(unseen)}. The classes are "
            f"{listing(classes.tolist())}. Give the estimator all of them as `classes`, or use a "
            "stratified split."
        )
    return positions.astype(np.float64)


def positions_in(classes: Array, labels: Array) -> Array:
    """Like `code_classes`, for an array of any shape that was taken from `classes`."""
    order = np.argsort(classes)
    return order[np.searchsorted(classes, labels, sorter=order)]
