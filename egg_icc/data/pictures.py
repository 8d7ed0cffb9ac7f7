"""A folder of pictures as items: what a frozen, pretrained ResNet sees in each."""

from dataclasses import replace
from pathlib import Path

import torch

from egg_icc.data.encoders.hub import Checkpoint
from egg_icc.data.encoders.resnet import resnet_encoder
from egg_icc.data.items import Items
from egg_icc.data.readers.arrays import array_table
from egg_icc.data.readers.picture_files import MAX_PICTURES, parts_by_folder, pictures_under
from egg_icc.data.readers.vectors import encode_array
from egg_icc.data.scales import RawItems
from egg_icc.errors import InputError

_SIDE = 224


def picture_items(
    folder: Path, encoder: str, like: Items | None = None, *, device: str = "cpu", quiet: bool
) -> RawItems:
    """An item for each picture in a folder and below it. Sub-folders called train, val and test give the split."""
    paths = pictures_under(folder, MAX_PICTURES)
    seen = resnet_encoder(Checkpoint(encoder, "--encoder", quiet), _SIDE, device).features([*paths.values()], quiet)
    if not (names := [name for name, path in paths.items() if path in seen]):
        raise InputError(f"none of the {len(paths)} pictures in {folder} can be read")
    labels, notes = {"name": names}, [f"{len(names):,} of {len(paths):,} pictures, as {encoder} sees them"]
    if like is None and (parts := parts_by_folder(folder, names)):
        labels["split"] = parts
    vectors = torch.stack([seen[paths[name]] for name in names]).numpy()
    return encode_array(replace(array_table(str(folder), vectors, **labels), notes=notes), vectors, like)
