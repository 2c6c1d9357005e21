"""Type aliases."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or a SciPy CSR array."""

Numeric: TypeAlias = Any
"""A float or an array of floats: what elementwise mathematics takes and returns."""

Index: TypeAlias = slice | Array
"""A selection of rows."""
