"""The keys and types of a model's content, which docs/file-format.md explains.

In a rule, a dict is a record, a list holds items of one rule, a tuple gives alternatives and a set
gives the words allowed. A later skbayes may add keys, kinds and words without a new version, so
one that is unknown here asks for an upgrade.
"""

from typing import Any

from numpy import ndarray

Content = dict[str, Any]
VERSION = 2


class Kinds(dict[str, Any]):
    """A rule for records whose ``kind`` decides their other keys."""


_TYPES: dict[type, type] = {dict: dict, Kinds: dict, list: list, set: str}
_NUMBER, _LABEL, _NULL = (int, float), (str, bool, int, float), type(None)
_SCALE = {"scale": _NUMBER, "autoscale": bool}
_RATE = {"rate": _NUMBER, "autoscale": bool}
_LOCATION = {"loc": _NUMBER, **_SCALE}

# fmt: off
PRIOR = Kinds(
    normal=_LOCATION, cauchy=_LOCATION, laplace=_LOCATION, student_t={"df": _NUMBER, **_LOCATION},
    half_normal=_SCALE, half_cauchy=_SCALE, half_student_t={"df": _NUMBER, **_SCALE},
    exponential=_RATE, gamma={"shape": _NUMBER, **_RATE}, inverse_gamma={"shape": _NUMBER, **_SCALE},
    horseshoe={"par_ratio": (_NULL, _NUMBER), "global_scale": _NUMBER, "df": _NUMBER,
               "slab_scale": _NUMBER, "slab_df": _NUMBER, "autoscale": bool},
    ridge={"scale": (_NULL, _NUMBER), "autoscale": bool}, flat={}, lkj={"eta": _NUMBER},
    beta={"a": _NUMBER, "b": _NUMBER},
)
PRIOR["on_variance"] = {"prior": PRIOR}
_LKJ = Kinds(lkj=PRIOR["lkj"])
_POSITIVE = {"prior": PRIOR, "power": _NUMBER, "shift": _NUMBER}

_SPLINE = {"call": str, "knots": [_NUMBER], "range": (_NULL, [_NUMBER])}
_TRANSFORM = Kinds(
    scale={"call": str, "mean": _NUMBER, "sd": _NUMBER},
    polynomials={"call": str, "alpha": [_NUMBER], "beta": [_NUMBER], "norms": [_NUMBER]},
    b_splines={**_SPLINE, "degree": int, "intercept": bool},
    natural_splines={**_SPLINE, "values": [[_NUMBER]]},
    smooth={"call": str, "margins": [{"knots": [_NUMBER], "values": [[_NUMBER]]}], "picks": [[int]],
            "sizes": [_NUMBER], "axis": {"linear", "held", "ranks"}},
    cyclic_smooth={"call": str, "period": _NUMBER, "sizes": [_NUMBER]},
)
_VARIABLE = {"name": str, "source": str, "is_column": bool, "holds": {"numbers", "text", "dates"},
             "levels": (_NULL, [_LABEL]), "width": (_NULL, int), "transforms": [_TRANSFORM],
             "constants": [str]}
_LAYOUT = {"intercept": bool, "variables": [_VARIABLE], "offsets": [_VARIABLE], "spare_level": bool,
           "shrunk": bool, "blocks": [{"term": str, "variables": [int], "reduced": [bool]}]}
_ROLE = {"mean", "zero", "sigma", "aux"}
_DESIGN = {
    "columns": [str], "named": bool, "response": (_NULL, str),
    "roles": [{"role": {"trials", "censored"}, "column": str}],
    "formulas": [{"role": _ROLE, "layout": _LAYOUT}],
    "groupings": [{"role": _ROLE, "keys": [_VARIABLE], "levels": [[_LABEL]],
                   "layouts": [_LAYOUT], "correlated": [bool]}],
    "handle_unknown": {"warn", "prior", "error"}, "empty_levels": {"as_unseen", "own_prior"},
    "cells": [{"variables": [str], "levels": [[_LABEL]]}],
    "dates": {"in_zone", "as_written"}, "zones": [{"column": str, "zone": str}],
}

_NAMED = {"class": (_NULL, int), "names": [str], "given": [PRIOR], "widened": [(_NULL, _NUMBER)]}
_TERM = Kinds(
    constant={"given": (_NULL, PRIOR), "scaled": _POSITIVE, "draws": ndarray},
    coefficients={**_NAMED, "scaled": [PRIOR], "intercept": bool, "centre": ndarray,
                  "mix": (_NULL, {"data": ndarray, "indices": ndarray, "indptr": ndarray}),
                  "named": [int], "pools": (_NULL, ndarray), "multiplier": _NUMBER, "hidden": [int],
                  "draws": ndarray},
    learnt_scale={"name": str, "positions": ndarray, "units": ndarray, "given": (_NULL, PRIOR),
                  "scaled": _POSITIVE, "draws": ndarray},
    group={**_NAMED, "scaled": [_POSITIVE], "grouping": int, "blocks": [[int]], "correlation": _LKJ,
           "uncentre": ndarray, "second_moments": ndarray, "root": ndarray, "effects": ndarray},
    horseshoe={"positions": ndarray, "units": ndarray, "global": _POSITIVE, "local": _POSITIVE,
               "slab": _POSITIVE, "noise_unit": (_NULL, _NUMBER), "draws": ndarray},
)
CONTENT = {
    "version": int,
    "estimator": {"name": str, "arguments": dict, "has_feature_names": bool, "sampler": str,
                  "diagnostics": dict},
    "design": _DESIGN,
    "model": {"family": str, "link": str, "parameters": [{"name": str, "terms": [_TERM]}],
              "classes": (_NULL, ndarray, [_LABEL]), "anchor": (_NULL, ndarray),
              "rare_means": {"median_variance", "all_draws"}},
    "sampling": {"n_chains": int, "n_draws": int, "seed": int, "prior_only": bool, "statistics": dict},
    "training": {
        "y_mean": _NUMBER, "y_sd": _NUMBER, "whole_outcomes": bool, "fingerprint": ndarray,
        "weight_kind": {"auto", "frequency", "relative"}, "class_weights": (_NULL, ndarray),
        "design_arguments": (_NULL, dict), "prior_arguments": (_NULL, dict),
        "moments": (_NULL, {"total": _NUMBER, "mean": ndarray, "root": ndarray, "whole_weights": bool,
                            "weight_norm": (_NULL, _NUMBER), "whole_outcomes": bool,
                            "ties": (_NULL, {"values": ndarray, "shares": ndarray})}),
    },
}
# fmt: on


def check(value: Any, rule: Any, where: str) -> None:
    """Raise unless `value`, which stands under the key `where`, follows `rule`."""
    if rule is bool and isinstance(value, _NUMBER) and value in (0, 1):
        return  # The estimators and priors take these for False and True.
    if not isinstance(value, _types(rule)) or (rule is int and isinstance(value, bool)):
        raise ValueError(f"its {where} has the wrong type")
    if isinstance(rule, tuple):
        check(value, next(each for each in rule if isinstance(value, _types(each))), where)
    elif isinstance(rule, set):
        require_known(value, rule, where)
    elif isinstance(rule, list):
        for item in value:
            check(item, rule[0], where)
    elif isinstance(rule, dict):
        if isinstance(rule, Kinds):
            require_known(value["kind"], rule, f"kind of {where}")
            rule = {"kind": str, **rule[value["kind"]]}
        for key in value:
            require_known(key, rule, f"{where} key")
        for key, part in rule.items():
            check(value[key], part, key)


def _types(rule: Any) -> Any:
    if isinstance(rule, tuple):
        return tuple(map(_types, rule))
    return _TYPES.get(type(rule), rule)


def require_known(word: Any, known: Any, what: str) -> None:
    """Refuse what only a later skbayes can have written."""
    if word not in known:
        raise ValueError(f"it has the {what} {word!r}, which this version lacks: upgrade skbayes")


def require(condition: Any, part: str) -> None:
    """Refuse content that contradicts itself."""
    if not condition:
        raise ValueError(f"its parts disagree about {part}")


def pick(source: Any, *names: str) -> Content:
    """Some keys of a dict, or the attributes of an object that are named as their keys are."""
    return {n: source[n] if isinstance(source, dict) else getattr(source, n) for n in names}
