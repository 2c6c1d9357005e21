"""Read which outcomes are known only to lie beyond their value."""

import numpy as np
import pandas as pd

from skbayes.design.table import Table
from skbayes.support.messages import listing
from skbayes.support.types import Array

_SIDES = {"none": 0.0, "left": -1.0, "right": 1.0}


def read_sides(table: Table, name: str) -> Array:
    """Return 1 where the outcome is above y, -1 where it is below, and 0 where it is y."""
    column = table.column(name)
    codes, labels = column.coded()
    if pd.api.types.infer_dtype(np.asarray(table.raw(name))) == "boolean":
        return column.numbers()
    if column.kind == "numbers":
        raise ValueError(
            f"The censored column {name!r} holds numbers, such as {listing(labels, 3)}, and 1 means "
            '"censored" in some tables and "event" in others. Use booleans that are True where the '
            f"outcome is beyond y, as in `status == 0`, or the words {listing(_SIDES)}. If a "
            "transformer comes first, pass the column through, with pandas output."
        )
    words = [str(label).strip().lower() for label in labels]
    if unknown := [labels[k] for k in np.unique(codes) if words[k] not in _SIDES]:
        raise ValueError(
            f"The censored column {name!r} has {listing(unknown, 3)}, but takes only booleans or "
            f"the words {listing(_SIDES)}."
        )
    return np.array([_SIDES.get(word, 0.0) for word in words])[codes]
