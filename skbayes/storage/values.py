"""Priors and the estimators' arguments, as plain values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.storage.schema import PRIOR, require_known

_PRIORS = {kind: getattr(priors, kind.title().replace("_", "")) for kind in PRIOR if kind != "lkj"}
_PRIORS["lkj"] = priors.LKJ
_KINDS = {prior: kind for kind, prior in _PRIORS.items()}
_CONTAINERS: dict[str, Any] = {
    "tuple": tuple,
    "dict": dict,
    "objects": lambda x: np.array(x, object),
}


def write_value(value: Any) -> Any:
    """Write a prior, or anything else that a user may pass. Every dict in the result has a kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return list(map(write_value, value))
    if isinstance(value, Mapping):
        return {"kind": "dict", "items": write_value(list(map(list, value.items())))}
    if isinstance(value, tuple):
        return {"kind": "tuple", "items": write_value(list(value))}
    if isinstance(value, np.ndarray):
        is_plain = value.dtype != object
        return value if is_plain else {"kind": "objects", "items": write_value(value.tolist())}
    if kind := _KINDS.get(type(value)):
        return {"kind": kind} | {key: write_value(getattr(value, key)) for key in PRIOR[kind]}
    what = "a PyMC prior" if priors.is_pymc_prior(value) else f"a {type(value).__name__}"
    raise TypeError(
        f"A model that holds {what} cannot be saved, because the file holds only data. Use the "
        "priors in skbayes.priors and plain values, or use pickle within one version."
    )


def read_value(value: Any) -> Any:
    """Invert `write_value`."""
    if not isinstance(value, dict):
        return list(map(read_value, value)) if isinstance(value, list) else value
    kind, parts = value["kind"], {key: read_value(value[key]) for key in value.keys() - {"kind"}}
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](parts["items"])
    require_known(kind, _PRIORS, "kind of value")
    return _PRIORS[kind](**parts)


def each(convert: Any, named: Mapping[str, Any] | None) -> Any:
    """Convert the values of a dict whose keys are skbayes's own names, if there is one."""
    return None if named is None else {name: convert(value) for name, value in named.items()}
