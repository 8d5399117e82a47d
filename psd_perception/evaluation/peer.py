"""Depth Anything V2 Small on one of our backends. It is untrained, which is enough for timing."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from psd_perception.network.spec import Shape
from psd_perception.runtime import cpu, tensorrt
from psd_perception.runtime.backend import Runner
from psd_perception.runtime.engine_builder import build_engine
from psd_perception.runtime.gpu import GraphRunner
from psd_perception.runtime.onnx_writer import write_graph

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

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        return {"depth": self.model(image.to(self.dtype).permute(2, 0, 1)[None] / 255).predicted_depth.float()}


def prepare_peer(backend: str, shape: Shape, image: np.ndarray) -> Callable[[], object]:
    """Returns a function that runs the peer once, with the runtime and precision of that backend."""
    height, width = (round(side / PATCH) * PATCH for side in shape)
    log.info("preparing Depth Anything V2 Small at %dx%d", width, height)
    image, peer = cv2.resize(image, (width, height)), DepthAnything((height, width), half=backend != "cpu")
    if backend == "cuda":
        run: Runner = GraphRunner(image, peer.cuda())
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_graph(peer, (height, width), ["depth"], Path(folder, "peer.onnx"), simplify=True)
            onnx = Path(folder, "peer.onnx").read_bytes()
        if backend == "cpu":
            run = cpu.make_runner(cpu.compile_onnx(onnx), ["depth"])
        else:
            trt = tensorrt.import_tensorrt()
            run = GraphRunner(image, tensorrt.bind(trt, tensorrt.load_engine(trt, build_engine(trt, onnx))))
    return lambda: run(image)
