"""A fitted estimator as nested plain values and arrays, apart from any container."""

from typing import Any

import numpy as np

from skbayes import estimators
from skbayes.storage import schema
from skbayes.storage.migration import from_format_1
from skbayes.storage.posterior import read_posterior, write_posterior
from skbayes.storage.schema import Content, require_known
from skbayes.storage.values import each, read_value, write_value

_ESTIMATORS = {name: getattr(estimators, name) for name in estimators.__all__}


def to_content(model: Any) -> Content:
    """Describe a fitted estimator by dicts, lists, scalars and arrays. It shares the arrays."""
    if type(model) not in _ESTIMATORS.values():
        raise TypeError(
            f"save takes one of skbayes's own estimators, not a {type(model).__name__}. Save the "
            "estimator inside it (best_estimator_, or a Pipeline's last step), or use joblib.dump, "
            "which lasts only within one version."
        )
    content, arguments = write_posterior(model._posterior), model.get_params(deep=False)
    if isinstance(arguments["random_state"], np.random.RandomState | np.random.Generator):
        arguments["random_state"] = content["sampling"]["seed"]
    for name in ("group_by", "varying", "classes", "order"):
        if np.ndim(arguments.get(name)) == 1 and not isinstance(arguments[name], tuple):
            arguments[name] = list(arguments[name])
    estimator = {
        "name": type(model).__name__,
        "arguments": each(write_value, arguments),
        "has_feature_names": hasattr(model, "feature_names_in_"),
        "sampler": model.sampler_,
        "diagnostics": each(write_value, model.diagnostics_),
    }
    return {"version": schema.VERSION, "estimator": _plain(estimator), **_plain(content)}


def from_content(content: Content) -> Any:
    """Make the fitted estimator that content of any version describes, or raise a ValueError."""
    try:
        require_known(content["version"], range(1, schema.VERSION + 1), "format version")
        content = from_format_1(content) if content["version"] == 1 else content
        schema.check(content, schema.CONTENT, "content")
        posterior, record = read_posterior(content), content["estimator"]
        require_known(record["name"], _ESTIMATORS, "estimator")
        model = _ESTIMATORS[record["name"]]()
        for name, value in record["arguments"].items():
            require_known(name, model.get_params(deep=False), "argument")
            setattr(model, name, read_value(value))
        fit = (record["sampler"], each(read_value, record["diagnostics"]))
        return model._set_fitted(posterior, *fit, record["has_feature_names"])
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"it is damaged or not a model ({error!r:.200})") from error


def _plain(value: Any) -> Any:
    """Copy records, with lists for tuples and Python's scalars for NumPy's."""
    if isinstance(value, dict):
        return each(_plain, value)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else write_value(value)
