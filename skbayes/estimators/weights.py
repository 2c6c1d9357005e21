"""What sample and class weights count for, in a fit and in a score."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from skbayes.design.target import read_numbers
from skbayes.model.families import Family
from skbayes.model.moments import Moments
from skbayes.support.messages import check_between, check_choice, listing
from skbayes.support.types import Array


class Weights(NamedTuple):
    """What each row counts for in `total`, and what `each` independent observation in it does.

    A row with a frequency holds that many observations. A row with a relative weight holds one.
    """

    total: Array
    each: Array

    @property
    def left_out(self) -> Array:
        """What a row loses when one observation is left out."""
        return np.minimum(self.total, self.each)


def are_counts(values: Array) -> bool:
    """Whether all values are whole, but for rounding in single precision."""
    return bool((np.abs(values - np.rint(values)) <= np.minimum(3e-7 * values, 1e-3)).all())


def settle_kind(kind: str, weights: Array | None, family: Family | None, y: Any) -> str:
    """Decide what "auto" means for these weights.

    It stays "auto" for whole numbers, which count as frequencies but do not show that later
    weights, such as those of a test fold, are frequencies too.
    """
    check_choice("weight_kind", kind, ("auto", "frequency", "relative"))
    if kind != "auto" or weights is None or are_counts(weights):
        return kind
    are_exposures = (
        family is not None
        and family.takes_rates
        and _are_rates(np.abs(read_numbers("y", y)), weights)
    )
    return "frequency" if are_exposures else "relative"


def _are_rates(y: Array, exposures: Array) -> bool:
    """Whether y is counts over `exposures`, allowing for the decimals that it was rounded to."""
    counts, errors = y * exposures, np.zeros(len(y))
    if are_counts(counts) or are_counts(y):
        return are_counts(counts)
    for decimals in range(9, 0, -1):
        errors[np.abs(y - y.round(decimals)) <= 1e-15 * y] = 0.51 * 10.0**-decimals
    return bool((np.abs(counts - np.rint(counts)) <= errors * exposures + 3e-7 * counts).all())


def weigh(weights: Array | None, n_rows: int, kind: str, by_class: Array | None = None) -> Weights:
    """Scale what is relative to Kish's effective size. `by_class` is each row's class weight."""
    ones = np.ones(n_rows)
    weights = ones if weights is None else weights
    if kind != "relative" and by_class is None:
        return Weights(weights, ones)
    copies, each = (ones, weights / weights.max()) if kind == "relative" else (weights, ones)
    each = each if by_class is None else each * (by_class / by_class.max())
    each = each * _kish_factor(float(copies @ each), linalg.norm(np.sqrt(copies) * each))
    return Weights(copies * each, each)


def _kish_factor(total: float, norm: float) -> float:
    """What makes weights of this sum and Euclidean norm add up to sum(w)**2 / sum(w**2)."""
    return total / norm / norm


def learn_class_weights(
    class_weight: Any, classes: Array, codes: Array, weights: Array | None
) -> Array:
    """Return each class's weight. `codes` are the rows' positions in `classes`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        sizes = np.bincount(codes.astype(np.intp), weights, len(classes))
        return sizes[sizes > 0].mean() / np.where(sizes > 0, sizes, sizes.max())
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight={class_weight!r} is not valid: use None, 'balanced', or a dict from "
            "labels to weights."
        )
    labels = classes.tolist()
    for label, weight in class_weight.items():
        check_between(f"class_weight[{label!r}]", weight, 0, np.inf)
    # A fold may lack a class, so a spare key is a mistake only where a class has none.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight has a weight for {listing(unknown)}, which y lacks. Its keys must be "
            f"among the classes, {listing(labels)}."
        )
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)


def settle_moments(kind: str, moments: Moments) -> tuple[str, Moments]:
    """Do what `settle_kind` and `weigh` do, for the moments of a Gaussian model's batches."""
    kind = settle_kind(kind, None, None, None)
    if moments.weight_norm is None:
        if kind == "relative":
            raise ValueError(
                "weight_kind='relative' needs the squares of the earlier weights, which this "
                "model's file lacks. Use weight_kind='frequency', or start from a clone."
            )
        return "frequency", moments
    if kind == "frequency" or (kind == "auto" and moments.whole_weights):
        return kind, moments
    return "relative", moments.reweighted(_kish_factor(moments.total, moments.weight_norm))
