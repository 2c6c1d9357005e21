"""The functions that a formula may call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from skbayes.support.limits import MAX_BASIS_COLUMNS
from skbayes.support.messages import listing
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

# Names that are numbers unless X has a column so called.
CONSTANTS = {"pi": np.pi, "np.pi": np.pi}

# How far later training rows may lie beyond those that placed a spline's knots, in their range.
_MAX_OVERSHOOT = 0.5
_BOUNDS = ("lower_bound", "upper_bound")


def apply_learnt(
    name: str, x: Array, options: dict[str, Any], state: dict[str, Any], has_intercept: bool
) -> Array:
    """Run one of formulaic's stateful transforms, which fills `state` on its first call."""
    from formulaic.transforms import TRANSFORMS

    sizes = [options.get("df"), options.get("degree"), len(options.get("knots") or ())]
    if any(size is not None and not 0 <= size <= MAX_BASIS_COLUMNS for size in sizes):
        raise ValueError(f"its degree, df and knots must number 0 to {MAX_BASIS_COLUMNS}")
    is_first = not state
    is_fixed = options.get("df") is None and None not in map(options.get, _BOUNDS)
    if name == "poly" and not state and not options.get("raw"):
        if len(np.unique(x)) <= options.get("degree", 1):
            raise ValueError("the degree must be below the number of distinct values")
    elif name == "bs":
        options = {**(options if state else _with_knots(x, options)), "extrapolation": "extend"}
    elif name == "cr" and has_intercept:
        options = {"constraints": "center", **options}
    result = TRANSFORMS[name](x, **options, _state=state)
    if is_first and name in ("bs", "cr") and not is_fixed:
        state["seen"] = [float(x.min()), float(x.max())]
    result = getattr(result, "__wrapped__", result)
    return np.column_stack(list(result.values())) if isinstance(result, dict) else result


def _with_knots(x: Array, options: dict[str, Any]) -> dict[str, Any]:
    """Give a B-spline sorted knots strictly inside its bounds, where they leave it continuous."""
    low, high = (
        end if options.get(key) is None else options[key]
        for key, end in zip(_BOUNDS, (x.min(), x.max()))
    )
    if low > high:
        raise ValueError(f"its lower_bound, {low:g}, is above its upper_bound, {high:g}")
    if (knots := options.get("knots")) is not None:
        if outside := [knot for knot in knots if not low <= knot <= high]:
            raise ValueError(
                f"the knots {listing(outside)} lie outside its range, {low:g} to {high:g}. Move "
                "them, or widen that with lower_bound and upper_bound"
            )
        return options | {"knots": sorted(knot for knot in knots if low < knot < high)}
    n_knots = (options.get("df") or 0) - options.get("degree", 3)
    n_knots -= bool(options.get("include_intercept"))
    if n_knots <= 0 or low == high:
        return options
    shares = np.linspace(0, 1, n_knots + 2)[1:-1]
    inside = x[(low <= x) & (x <= high)]
    knots = np.quantile(inside if inside.size else [low, high], shares)
    if not (np.diff(np.r_[low, knots, high]) > 0).all():  # Many rows share one value.
        knots = np.quantile(np.unique(np.r_[low, inside, high]), shares)
    return options | {"df": None, "knots": knots.tolist()}


def check_within_knots(x: Array, state: dict[str, Any]) -> None:
    """Raise if further training rows lie where a spline, placed by earlier ones, cannot bend."""
    if "seen" not in state:
        return
    low, high = state["seen"]
    excess = np.maximum(low - x, x - high)
    if excess.max() > _MAX_OVERSHOOT * (high - low):
        raise ValueError(
            f"this batch reaches {x[excess.argmax()]:g}, far beyond the rows from {low:g} to "
            f"{high:g} that placed its knots. Give it knots, lower_bound and upper_bound that suit "
            "all the rows, or start with a batch that spans them"
        )
