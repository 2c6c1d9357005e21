"""The functions that a formula may call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from skbayes.support.limits import MAX_BASIS_COLUMNS
from skbayes.support.types import Array

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "abs": np.abs,
    "ceil": np.ceil,
    "cos": np.cos,
    "exp": np.exp,
    "exp2": np.exp2,
    "expit": special.expit,
    "expm1": np.expm1,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "logit": special.logit,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "sign": np.sign,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "square": np.square,
    "tan": np.tan,
    "tanh": np.tanh,
}

# Functions that learn from the training rows, with their options in positional order.
LEARNT: dict[str, tuple[str, ...]] = {
    "center": (),
    "scale": ("center", "scale", "ddof"),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound"),
    "cr": ("df", "knots", "lower_bound", "upper_bound", "constraints"),
}

CATEGORICAL = ("C", "factor")


def apply_learnt(
    name: str, x: Array, options: dict[str, Any], state: dict[str, Any], has_intercept: bool
) -> Array:
    """Run one of formulaic's stateful transforms, which fills `state` on its first call."""
    from formulaic.transforms import TRANSFORMS

    sizes = [options.get("df"), options.get("degree"), len(options.get("knots") or ())]
    if any(size is not None and not 0 <= size <= MAX_BASIS_COLUMNS for size in sizes):
        raise ValueError(f"its degree, df and knots must number 0 to {MAX_BASIS_COLUMNS}")
    if name == "poly" and not state and not options.get("raw"):
        if len(np.unique(x)) <= options.get("degree", 1):
            raise ValueError("the degree must be below the number of distinct values")
    elif name == "bs":
        options = {**options, "extrapolation": "extend"}
    elif name == "cr" and has_intercept:
        options = {"constraints": "center", **options}
    result = TRANSFORMS[name](x, **options, _state=state)
    result = getattr(result, "__wrapped__", result)
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result
