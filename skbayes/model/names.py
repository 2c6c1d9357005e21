"""Parameter names as xarray can hold them."""

from collections.abc import Container


def storable_name(name: str, taken: Container[str]) -> str:
    """Write a slash as a division sign, and backtick a name that is `taken` or reserved."""
    name = name.replace("/", "÷").replace("::", ":.:")
    while name in taken or name in ("chain", "draw", "sample") or name.strip(":") != name:
        name = f"`{name}`"
    return name
