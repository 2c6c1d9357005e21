"""The documented limits on size, and the refusal that goes with them."""

MAX_ARRAY_BYTES = 4 * 2**30
MAX_COLUMNS = 10_000
MAX_FORMULA_CHARACTERS = 200_000
MAX_NESTING = 40
MAX_BASIS_COLUMNS = 200
MAX_RANKS = 60


def check_size(n_values: float, what: str, alternative: str) -> None:
    """Refuse to build an array of `n_values` floats that passes `MAX_ARRAY_BYTES`."""
    if 8 * n_values > MAX_ARRAY_BYTES:
        raise ValueError(
            f"{what} would take {8 * n_values / 2**30:,.1f} GB of memory, and the limit for "
            f"one array is {MAX_ARRAY_BYTES / 2**30:g} GB. {alternative}"
        )


def check_columns(n_columns: int, what: str) -> None:
    """Refuse a model with more than `MAX_COLUMNS` coefficients."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{what} expands to {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use "
            "fewer predictors or interactions, or a group term such as (1 | g) for a column "
            "with many levels."
        )
