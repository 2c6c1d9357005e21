"""`save` and `load`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from skbayes import estimators
from skbayes.storage.archive import read_archive, write_archive
from skbayes.storage.codec import decode, encode
from skbayes.storage.consistency import check_consistent
from skbayes.support.types import Array

_ESTIMATORS = {name: getattr(estimators, name) for name in estimators.__all__}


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
    if type(model) not in _ESTIMATORS.values():
        raise TypeError(
            f"save takes one of skbayes's own estimators, not a {type(model).__name__}. Save the "
            "estimator inside it (best_estimator_, or a Pipeline's last step), or use joblib.dump, "
            "which lasts only within one version."
        )
    posterior, arguments = model._posterior, model.get_params(deep=False)
    if isinstance(arguments["random_state"], np.random.RandomState | np.random.Generator):
        arguments["random_state"] = posterior.seed
    for name in ("group_by", "varying"):
        if np.ndim(arguments.get(name)) == 1 and not isinstance(arguments[name], tuple):
            arguments[name] = list(arguments[name])
    state = {
        "estimator": type(model).__name__,
        "arguments": arguments,
        "posterior": posterior,
        "sampler": model.sampler_,
        "diagnostics": model.diagnostics_,
        "has_feature_names": hasattr(model, "feature_names_in_"),
    }
    arrays: list[Array] = []
    write_archive(
        Path(path).resolve(), {key: encode(value, arrays) for key, value in state.items()}, arrays
    )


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
        content, arrays = read_archive(data)
        state = {key: decode(value, arrays) for key, value in content.items()}
        check_consistent(state["posterior"])
        model = _ESTIMATORS[state["estimator"]](**state["arguments"])
        return model._set_fitted(
            state["posterior"], state["sampler"], state["diagnostics"], state["has_feature_names"]
        )
    except Exception as error:  # Damage can surface as almost any error of zipfile, json or NumPy.
        reason = (
            error
            if type(error) is ValueError
            else f"it is truncated, damaged or not a model ({error!r:.200})"
        )
        raise ValueError(
            f"Cannot load {os.fspath(path)!r} as a skbayes model file: {reason}."
        ) from error
