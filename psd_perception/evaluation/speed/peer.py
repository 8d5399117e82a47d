"""Depth Anything V2 Small on one of our backends. It is untrained, which is enough for timing."""

import logging
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from psd_perception.evaluation.speed.baseline import prepare_baseline
from psd_perception.network.spec import Shape
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.int8 import calibrate, quantise

PEER_SHAPE = (518, 686)  # what its own preprocessing makes of a 640x480 image
PATCH = 14
log = logging.getLogger(__name__)


class DepthAnything(nn.Module):
    def __init__(self, shape: Shape, half: bool) -> None:
        from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

        super().__init__()
        self.dtype = torch.float16 if half else torch.float32
        # The default configuration is the Small model.
        self.model = DepthAnythingForDepthEstimation(DepthAnythingConfig())
        # As with our own network, the position embedding is resampled once and not for each frame.
        embeddings = self.model.backbone.embeddings
        tokens = torch.zeros(1, 1 + shape[0] * shape[1] // PATCH**2, embeddings.cls_token.shape[-1])
        self.positions = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, *shape).detach())
        embeddings.interpolate_pos_encoding = lambda *_: self.positions
        self.to(self.dtype).eval().requires_grad_(False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"depth": self.model(images.to(self.dtype).permute(0, 3, 1, 2) / 255).predicted_depth.float()}


def prepare_peer(backend: Backend, shape: Shape, image: np.ndarray) -> Callable[[], object]:
    """Returns a function that runs the peer once, with the runtime and precision of that backend."""
    height, width = (round(side / PATCH) * PATCH for side in shape)
    log.info("preparing Depth Anything V2 Small at %dx%d", width, height)
    peer = DepthAnything((height, width), half=backend.name != "cpu")
    image = cv2.resize(image, (width, height))
    if backend.checkpoint.int8:
        quantise(peer, calibrate(peer, [image]))
    return prepare_baseline(backend, peer, ["depth"], image)
