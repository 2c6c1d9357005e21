"""The functions that learn from the training rows: scaling, polynomials and splines.

What they learn is a dict of plain numbers, which model files hold as it is: see docs/file-format.md.
"""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from skbayes.support.limits import MAX_BASIS_COLUMNS
from skbayes.support.messages import listing
from skbayes.support.types import Array

State = dict[str, Any]

# How far later training rows may lie beyond those that placed a spline's knots, in their range.
_MAX_OVERSHOOT = 0.5
_BOUNDS = ("lower_bound", "upper_bound")


def learn_transform(name: str, x: Array, options: dict[str, Any], has_intercept: bool) -> State:
    """Learn from the training values `x`. Beside an intercept, a natural spline is centred."""
    df, knots = options.get("df"), options.get("knots")
    for size in (df, options.get("degree"), len(knots or ())):
        if size is not None and not (isinstance(size, int) and 0 <= size <= MAX_BASIS_COLUMNS):
            raise ValueError(f"its degree, df and knots must number 0 to {MAX_BASIS_COLUMNS}")
    if name in ("center", "scale"):
        return _learn_scale(x, **{"scale": name == "scale"} | options)
    if name == "poly":
        return _learn_polynomials(x, **options)
    if df is not None and knots is not None:
        raise ValueError("give it either df or knots, not both")
    seen = [float(x.min()), float(x.max())]
    low, high = (end if options.get(k) is None else options[k] for k, end in zip(_BOUNDS, seen))
    if low > high:
        raise ValueError(f"its lower_bound, {low:g}, is above its upper_bound, {high:g}")
    if outside := [knot for knot in knots or () if not low <= knot <= high]:
        raise ValueError(
            f"the knots {listing(outside)} lie outside its range, {low:g} to {high:g}. Move "
            "them, or widen that with lower_bound and upper_bound"
        )
    rest = {key: value for key, value in options.items() if key not in _BOUNDS}
    if name == "bs":
        state = _learn_b_splines(x, low, high, **rest)
    else:
        centred: State = {"constraints": "center"} if has_intercept else {}
        state = _learn_natural_splines(x, low, high, **centred | rest)
    is_fixed = df is None and None not in map(options.get, _BOUNDS)
    return state | {"range": None if is_fixed else seen}


def apply_transform(x: Array, state: State) -> Array:
    """Compute one column, or a matrix of them, from what `learn_transform` returned."""
    if state["kind"] == "scale":
        return (x - state["mean"]) / state["sd"]
    if state["kind"] == "polynomials":
        columns = [np.zeros(len(x)), np.ones(len(x))]
        for alpha, beta in zip(state["alpha"], state["beta"], strict=True):
            columns.append((x - alpha) * columns[-1] - beta * columns[-2])
        return np.column_stack(columns[2:]) / state["norms"]
    if state["kind"] == "b_splines":
        return _b_splines(x, np.array(state["knots"], float), state["degree"])[
            1 - state["intercept"] :
        ].T
    return natural_splines(x, state["knots"], state["values"])


def check_within_knots(x: Array, state: State) -> None:
    """Raise if further training rows lie where a spline, placed by earlier ones, cannot bend."""
    if state.get("range") is None:
        return
    low, high = state["range"]
    excess = np.maximum(low - x, x - high)
    if excess.max() > _MAX_OVERSHOOT * (high - low):
        raise ValueError(
            f"this batch reaches {x[excess.argmax()]:g}, far beyond the rows from {low:g} to "
            f"{high:g} that placed its knots. Start with a batch that spans all the rows, or use "
            "bs() or cr() with knots, lower_bound and upper_bound that suit them"
        )


def _learn_scale(x: Array, center: Any = True, scale: Any = True, ddof: float = 1) -> State:
    """As in R, the sd is about the chosen centre, and a number stands for itself."""
    if not all(isinstance(option, int | float) for option in (center, scale, ddof)):
        raise ValueError("center and scale must be True, False or a number, and ddof a number")
    mean = x.mean() if center is True else center
    sd = np.sqrt(((x - mean) ** 2).sum() / (len(x) - ddof)) if scale is True else scale
    return {"kind": "scale", "mean": float(mean), "sd": 1.0 if scale is False else float(sd)}


def _learn_polynomials(x: Array, degree: int = 1, raw: bool = False) -> State:
    """Find the three-term recurrence of the monic polynomials that are orthogonal over `x`."""
    if not degree:
        raise ValueError("the degree must be at least 1")
    alpha, beta, norms = np.zeros(degree), np.zeros(degree), np.ones(degree)
    if not raw:
        if len(np.unique(x)) <= degree:
            raise ValueError("the degree must be below the number of distinct values")
        previous, current = np.zeros(len(x)), np.ones(len(x))
        for k in range(degree):
            squares = current**2
            alpha[k] = (x * squares).sum() / squares.sum()
            beta[k] = squares.sum() / (previous**2).sum() if k else 0.0
            previous, current = current, (x - alpha[k]) * current - beta[k] * previous
            norms[k] = np.sqrt((current**2).sum())
    numbers = {"alpha": alpha.tolist(), "beta": beta.tolist(), "norms": norms.tolist()}
    return {"kind": "polynomials", **numbers}


def _learn_b_splines(
    x: Array,
    low: float,
    high: float,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
) -> State:
    """Place sorted knots strictly inside the bounds, where they leave the spline continuous."""
    intercept = bool(include_intercept)
    inner: Any = sorted(knot for knot in knots or () if low < knot < high)
    if df:
        if df < degree + intercept:
            raise ValueError(f"with these options its df must be at least {degree + intercept}")
        shares = np.linspace(0, 1, df - degree - intercept + 2)[1:-1]
        inside = x[(low <= x) & (x <= high)]
        inner = np.quantile(inside if inside.size else [low, high], shares)
        if not (np.diff(np.r_[low, inner, high]) > 0).all():  # Many rows share one value.
            inner = np.quantile(np.unique(np.r_[low, inside, high]), shares)
    if not len(inner) + degree + intercept:
        raise ValueError("it has no columns: give it a degree, df or knots")
    knots = [float(knot) for knot in (*[low] * (degree + 1), *inner, *[high] * (degree + 1))]
    return {"kind": "b_splines", "knots": knots, "degree": int(degree), "intercept": intercept}


def _b_splines(x: Array, knots: Array, degree: int) -> Array:
    """The Cox-de Boor recursion, a row a spline, with the two outer pieces going on for ever.

    SciPy's `BSpline` would refuse the knots of older model files, which may be out of order.
    """
    starts, ends = knots[:-1, None].copy(), knots[1:, None].copy()
    starts[degree], ends[-1 - degree] = -np.inf, np.inf
    splines = 1.0 * ((starts <= x) & (x < ends))
    for step in range(1, degree + 1):
        widths = knots[step:] - knots[:-step]
        ramps = (x - knots[:-step, None]) / np.where(widths == 0, np.inf, widths)[:, None]
        splines = ramps[:-1] * splines[:-1] + (1 - ramps[1:]) * splines[1:]
    return splines


def _learn_natural_splines(
    x: Array,
    low: float,
    high: float,
    df: int | None = None,
    knots: Any = None,
    constraints: Any = None,
) -> State:
    """Place the knots, and find values at them that span the splines within the constraints."""
    if df is None and knots is None:
        raise ValueError("give it either df or knots")
    if isinstance(constraints, str) and constraints != "center":
        raise ValueError("its constraints must be 'center', None or rows of numbers")
    n_constraints = 0 if constraints is None else len(np.atleast_2d(constraints))
    inner = np.unique(knots or [])
    if df is not None:
        if df < (least := 1 if n_constraints else 2):
            raise ValueError(f"with these options its df must be at least {least}")
        inside = np.unique(x[(low <= x) & (x <= high)])
        shares = np.linspace(0, 1, df + n_constraints)[1:-1]
        inner = np.quantile(inside if inside.size else [low], shares)
    knots = np.r_[low, inner, high].astype(float)
    if not (np.diff(knots) > 0).all():
        raise ValueError(
            f"it needs {len(knots)} distinct knots from {low:g} to {high:g}, but has only "
            f"{len(np.unique(knots))}. Use a lower df, or knots strictly inside that range"
        )
    values = np.eye(len(knots))
    if n_constraints:
        if constraints == "center":
            constraints = natural_splines(x, knots, values).mean(axis=0)
        rows = np.atleast_2d(constraints)
        if rows.shape[1:] != knots.shape or n_constraints >= len(knots):
            raise ValueError(
                f"it takes under {len(knots)} constraints, of {len(knots)} numbers each"
            )
        values = np.linalg.qr(rows.T, mode="complete")[0][:, n_constraints:]
    return {"kind": "natural_splines", "knots": knots.tolist(), "values": values.tolist()}


def natural_splines(x: Array, knots: Any, values: Any) -> Array:
    """The natural cubic splines through each column of `values`, as lines beyond the knots."""
    splines = CubicSpline(knots, values, bc_type="natural")
    nearest = np.clip(x, knots[0], knots[-1])
    result, beyond = splines(nearest), x != nearest
    result[beyond] += splines(nearest[beyond], 1) * (x - nearest)[beyond, None]
    return np.asarray(result)
