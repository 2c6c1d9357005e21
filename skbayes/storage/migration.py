"""Bring the content of an older file up to the current format.

A field that an older file lacks needs nothing here: its default gives the older behaviour.
"""

from typing import Any

from skbayes.design.expression import Expression, parse_tree


def from_format_1(value: Any) -> Any:
    """Bracket expressions, in which ``&``, ``|`` and ``~`` bound tighter than comparisons.

    Also drop the positions of the coefficients for unseen labels, which their names show.
    """
    if isinstance(value, list):
        return [from_format_1(item) for item in value]
    if not isinstance(value, dict):
        return value
    value.get("Coefficients", {}).pop("spare", None)
    if "Factor" in value:
        source, state = value["Factor"]["source"]["Expression"], value["Factor"]["state"]
        if not source["is_column"]:
            source["text"] = _bracketed(source["text"])
            state["dict"] = [[_bracketed(call), learnt] for call, learnt in state["dict"]]
        return value
    return {key: from_format_1(part) for key, part in value.items()}


def _bracketed(text: str) -> str:
    return Expression.of(parse_tree(text, tight_logic=True)).text
