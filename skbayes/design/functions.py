"""The functions that a formula may call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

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
SMOOTH = "s"

# Names that are numbers unless X has a column so called.
CONSTANTS = {"pi": np.pi, "np.pi": np.pi}
