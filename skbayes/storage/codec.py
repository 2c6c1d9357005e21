"""Between fitted state and JSON values with numbered arrays.

The names in `RECORDS` and their fields are part of the file format. Changing one needs a new
format version, and a migration from the old one. A field that an older file lacks takes its default.
"""

import math
import types
import typing
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from skbayes import priors
from skbayes.design.design import Design
from skbayes.design.expression import Expression
from skbayes.design.factor import Factor
from skbayes.design.grouping import Grouping
from skbayes.design.layout import Block, Layout
from skbayes.model.densities import PositivePrior
from skbayes.model.description import Coefficients, GroupPrior, ModelPrior, Shrinkage
from skbayes.model.draws import Draws
from skbayes.model.moments import Moments
from skbayes.posterior.posterior import Posterior
from skbayes.support.types import Array

RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(Posterior, Draws, Moments),
        *(Design, Layout, Block, Factor, Expression, Grouping),
        *(ModelPrior, Coefficients, GroupPrior, Shrinkage, PositivePrior),
        *(getattr(priors, name) for name in priors.__all__),
    )
}


def encode(value: Any, arrays: list[Array]) -> Any:
    """Return a JSON value, appending the arrays that it refers to."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": encode([list(item) for item in value.items()], arrays)}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"labels": encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if sparse.issparse(value):
        return {"square_csr": encode([value.data, value.indices, value.indptr], arrays)}
    if RECORDS.get(type(value).__name__) is type(value):
        parts = {field.name: encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {type(value).__name__: parts}
    what = "a PyMC prior" if priors.is_pymc_prior(value) else f"a {type(value).__name__}"
    raise TypeError(
        f"A model that holds {what} cannot be saved, because the file holds only data. Use the "
        "priors in skbayes.priors and plain values, or use pickle within one version."
    )


def decode(value: Any, arrays: list[Array]) -> Any:
    """Invert `encode`. Only the classes in `RECORDS` are ever made."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    if tag in RECORDS:
        parts = {name: decode(part, arrays) for name, part in body.items()}
        hints = typing.get_type_hints(RECORDS[tag])
        for field in fields(RECORDS[tag]):
            if field.name in parts and not _conforms(parts[field.name], hints[field.name]):
                raise ValueError(f"{tag}.{field.name} has the wrong type")
        return RECORDS[tag](**parts)
    body = decode(body, arrays)
    if tag == "array":
        return arrays[body]
    if tag == "labels":
        return np.array(body, dtype=object)
    if tag == "square_csr":
        matrix = sparse.csr_array(tuple(body), shape=(len(body[2]) - 1,) * 2)
        matrix.check_format(full_check=True)
        return matrix
    return {"float": float, "tuple": tuple, "dict": dict}[tag](body)


def _conforms(value: Any, hint: Any) -> bool:
    """Check a value against the annotation of its field."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_conforms(value, argument) for argument in arguments)
    if origin is list:
        return isinstance(value, list) and all(_conforms(item, arguments[0]) for item in value)
    if origin is dict and isinstance(value, dict):
        return all(all(map(_conforms, item, arguments)) for item in value.items())
    if hint == Array:
        return isinstance(value, np.ndarray)
    return hint is Any or isinstance(value, int | float if origin is float else origin)
