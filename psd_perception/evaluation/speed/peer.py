"""Depth Anything V2 Small on one of our backends. It is untrained, which is enough for timing."""

import logging
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from psd_perception.evaluation.speed.baseline import prepare_baseline
from psd_perception.network.spec import Shape
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.int8_calibration import calibrate

PEER_SHAPE = (518, 686)  # what its own preprocessing makes of a 640x480 image
PATCH = 14
log = logging.getLogger(__name__)


def _own_positions(embeddings: nn.Module, *_: object) -> Tensor | nn.Module:
    return embeddings.position_embeddings


class DepthAnything(nn.Module):
    def __init__(self, shape: Shape) -> None:
        from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

        super().__init__()
        # The default configuration is the Small model.
        self.model = DepthAnythingForDepthEstimation(DepthAnythingConfig())
        # As with our own network, the position embedding is resampled once and not for each frame.
        embeddings = self.model.backbone.embeddings
        tokens = torch.zeros(1, 1 + shape[0] * shape[1] // PATCH**2, embeddings.cls_token.shape[-1])
        embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, *shape).detach())
        embeddings.interpolate_pos_encoding = partial(_own_positions, embeddings)
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        pixels = images.to(self.model.backbone.embeddings.cls_token.dtype).permute(0, 3, 1, 2) / 255
        return {"depth": self.model(pixels).predicted_depth.float()}


def prepare_peer(backend: Backend, shape: Shape, image: np.ndarray) -> Callable[[], object]:
    """Returns a function that runs the peer once, with the runtime and precision of that backend."""
    height, width = (round(side / PATCH) * PATCH for side in shape)
    log.info("preparing Depth Anything V2 Small at %dx%d", width, height)
    peer = DepthAnything((height, width))
    image = cv2.resize(image, (width, height))
    peaks = calibrate(peer, [image]) if backend.checkpoint.int8 else {}
    return prepare_baseline(backend, peer, ["depth"], image, peaks)
