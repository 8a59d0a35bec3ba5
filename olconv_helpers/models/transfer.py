"""Frozen ImageNet networks as feature extractors (Felipe et al., section 2.2)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from olconv_helpers.cache import cached_rows
from olconv_helpers.errors import OlconvError
from olconv_helpers.features.augmentation import resize
from olconv_helpers.files import digest
from olconv_helpers.models.description import describe
from olconv_helpers.models.field_features import image_files, map_images
from olconv_helpers.models.olconvnet import Flatten, Pixels
from olconv_helpers.models.training import apply, seeded

# timm's names for the weights; any other timm name is passed on as it is.
WEIGHTS = {
    "vgg16": "vgg16.tv_in1k",
    "inception_v3": "inception_v3.tv_in1k",
    "inception_resnet_v2": "inception_resnet_v2.tf_in1k",
}


class LastMap(nn.Module):
    """A timm model's last convolutional map, flattened, from uint8 images."""

    def __init__(self, name: str, pretrained: bool) -> None:
        import timm  # slow to import, and only these methods need it

        super().__init__()
        try:
            self.model: Any = timm.create_model(WEIGHTS.get(name, name), pretrained=pretrained)
        except (OSError, RuntimeError) as error:
            raise OlconvError(
                f"Cannot load '{name}' ({str(error).splitlines()[0]}): check the name, and that "
                "huggingface.co can be reached or the weights are in its cache."
            ) from error
        settings: Any = self.model.pretrained_cfg
        self.native_size: int = settings["input_size"][-1]
        self.pixels = Pixels(255 * np.array(settings["mean"]), 255 * np.array(settings["std"]))
        self.flatten = Flatten()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.flatten(self.model.forward_features(self.pixels(images)))


@lru_cache(maxsize=1)
def _network(name: str, pretrained: bool) -> LastMap:
    with seeded(0):
        return LastMap(name, pretrained)


@dataclass(frozen=True)
class FrozenFeatures:
    """The last convolutional map of each field, in half precision.

    Attributes
    ----------
    network
        ``vgg16``, ``inception_v3``, ``inception_resnet_v2`` or another timm model.
    pretrained
        If false the weights are random, which serves for trying the code offline.
    size
        The input's side in pixels; by default the one that the network was trained at.
    """

    network: str
    pretrained: bool = True
    size: int | None = None

    def __call__(self, samples: pd.DataFrame) -> np.ndarray:
        return cached_rows(digest(describe(self)), image_files(samples), self._compute)

    def _compute(self, files: list[str]) -> Iterator[np.ndarray]:
        network = _network(self.network, self.pretrained)
        size = self.size or network.native_size
        for start in range(0, len(files), 32):
            images = np.stack(map_images(lambda rgb: resize(rgb, size), files[start : start + 32]))
            maps = apply(network, [images], batch_size=4)
            yield from maps.clip(max=np.finfo(np.float16).max).astype(np.float16)
