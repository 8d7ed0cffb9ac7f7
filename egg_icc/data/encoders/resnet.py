"""A frozen, pretrained ResNet as the encoder of pictures."""

from functools import cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from egg_icc.data.encoders.features import PictureEncoder
from egg_icc.data.encoders.hub import Checkpoint, pixels
from egg_icc.errors import InputError

_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])  # ImageNet's


def resnet_encoder(checkpoint: Checkpoint, side: int, device: str) -> PictureEncoder:
    """The network is loaded only if a picture is not in the cache."""

    @cache
    def network() -> Any:
        if (kind := checkpoint.kind) != "resnet":
            raise InputError(
                f"{checkpoint.flag} must be a ResNet in the format of transformers, but {checkpoint.name} is a {kind}"
            )
        return checkpoint.network("ResNetModel").to(device, memory_format=torch.channels_last)

    def look(pictures: list[Image.Image]) -> Tensor:
        return network()(pixels(pictures, _MEAN, _DEVIATION).to(device)).pooler_output.flatten(1)

    return PictureEncoder(look, side, checkpoint.version)
