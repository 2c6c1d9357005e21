"""`save` and `load`."""

import os
from pathlib import Path
from typing import Any

from skbayes.storage.archive import read_archive, write_archive
from skbayes.storage.content import from_content, to_content


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to one file that later versions of skbayes can read.

    The file holds the arguments, what the formula learnt, and the draws. It holds no training rows
    and no pickle. If writing fails, any file already at `path` is left whole.

    Parameters
    ----------
    model : fitted skbayes estimator
        Not a pipeline or search, and with no PyMC prior.
    path : str or path-like
    """
    write_archive(Path(path).resolve(), to_content(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file written by `save`. No code in the file can run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    fitted estimator

    Raises
    ------
    ValueError
        If the file is not a model, is truncated or altered, or has a newer format.
    """
    data = Path(path).read_bytes()
    try:
        return from_content(read_archive(data))
    except Exception as error:  # Damage can surface as almost any error of zipfile, json or NumPy.
        reason = (
            error
            if type(error) is ValueError
            else f"it is truncated, damaged or not a model ({error!r:.200})"
        )
        raise ValueError(
            f"Cannot load {os.fspath(path)!r} as a skbayes model file: {reason}."
        ) from error
