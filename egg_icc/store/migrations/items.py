"""Items as a checkpoint of format 1 holds them, where the name of a feature tells its value or its scale."""

import re
from collections.abc import Mapping
from typing import Any


def items(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """With a `schema` in place of `features` and `attributes`. The vectors stay as they are."""
    if "schema" in stored:
        return stored
    vectors = stored["vectors"]
    are_flags = ((vectors == 0) | (vectors == 1)).all(0).tolist()
    schema = []
    start = 0
    for name, width in stored["attributes"].items():
        schema.append(_attribute(name, stored["features"][start : start + width], are_flags[start]))
        start += width
    return {key: value for key, value in stored.items() if key not in ("features", "attributes")} | {"schema": schema}


def _attribute(name: str, features: list[str], is_flag: bool) -> dict[str, Any]:
    feature = features[0]
    if feature.startswith(f"{name}="):
        return {"name": name, "kind": "category", "values": tuple(one.removeprefix(f"{name}=") for one in features)}
    if feature == name and is_flag:
        column, _, word = name.partition("=")
        return {"name": name, "kind": "flag", "member_of": (column, word) if word else None}
    if shifted := re.fullmatch(rf"\({re.escape(name)} - (\S+)\)/(\S+)", feature):
        return {"name": name, "kind": "number", "offset": float(shifted[1]), "divisor": float(shifted[2])}
    return {"name": name, "kind": "number", "divisor": float(feature.removeprefix(name).removeprefix("/") or 1)}
