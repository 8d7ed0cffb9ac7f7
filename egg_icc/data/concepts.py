"""CONCEPTS: the Visual Attributes for Concepts (VisA), labelled by Silberer, Ferrari and Lapata (ACL 2013)."""

import os
from pathlib import Path
from typing import Literal

import torch

from egg_icc.data.attribute import Attribute
from egg_icc.data.download import concepts_folder
from egg_icc.data.items import Items
from egg_icc.data.readers.visa import read_visa
from egg_icc.errors import InputError

MAX_CELLS = 2**28


def concepts(path: str | os.PathLike[str] | None = None, reading: Literal["paper", "full"] = "paper") -> Items:
    """Read a folder of VisA files, or one file; by default, the downloaded copy.

    The result has a 0/1 vector for each concept, `[n, F]`.

    The `paper` reading stops at the first `<no_evidence/>` or `<not_sure/>` of each group of attributes, which gives
    the paper's 597 features. The `full` one keeps all 694.
    """
    if reading not in ("paper", "full"):
        raise InputError(f"the reading must be paper or full, not {reading!r}")
    found = read_visa(concepts_folder() if path is None else Path(path).expanduser(), reading)
    found.sort(key=lambda concept: (concept[0], sorted(concept[1])))  # the split must not depend on file names
    features = sorted({attribute for _, attributes in found for attribute in attributes})
    if not 0 < len(found) * len(features) <= MAX_CELLS:
        raise InputError(f"{path} has {len(found)} concepts x {len(features)} attributes; expected 1 to {MAX_CELLS}")
    column = {feature: index for index, feature in enumerate(features)}
    vectors = torch.zeros(len(found), len(features))
    for row, (_, attributes) in enumerate(found):
        vectors[row, [column[attribute] for attribute in attributes]] = 1.0
    return Items(vectors, [name for name, _ in found], tuple(Attribute(feature, "flag") for feature in features))
