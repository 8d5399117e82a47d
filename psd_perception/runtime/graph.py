"""What every backend runs: the network with its pre- and post-processing, for one input shape."""

from pathlib import Path
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psd_perception.errors import PsdError
from psd_perception.network.blocks import upsample
from psd_perception.network.building import build_network
from psd_perception.network.network import Network
from psd_perception.network.spec import Shape
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph_spec import output_names
from psd_perception.runtime.weights_file import WeightsFile

Module = TypeVar("Module", bound=nn.Module)


def load_weights(network: Module, checkpoint: WeightsFile) -> Module:
    try:
        network.load_state_dict({name: torch.from_numpy(values) for name, values in checkpoint.weights().items()})
    except RuntimeError as error:
        raise PsdError(f"the weights in {checkpoint.path} do not fit its recipe: {error}") from error
    return network.eval().requires_grad_(False)


def load_network(checkpoint: Checkpoint) -> Network:
    return load_weights(build_network(checkpoint.spec), checkpoint)


def _best_class(logits: Tensor) -> Tensor:
    """The argmax over channels, counted from 1. OpenVINO's own takes four times as long as these two maxima."""
    classes = logits.shape[1]
    ranks = torch.arange(classes, 0, -1, dtype=logits.dtype, device=logits.device)[:, None, None]
    return classes + 1 - ((logits >= logits.amax(1, keepdim=True)) * ranks).amax(1).clamp(min=1)


class InferenceGraph(nn.Module):
    """From batch x height x width x 3 RGB bytes to a batch of the outputs that `Backend.run` describes."""

    def __init__(
        self, checkpoint: Checkpoint, shape: Shape, half: bool = False, features: bool = False, traceable: bool = False
    ) -> None:
        super().__init__()
        self.network = load_network(checkpoint)
        self.output_names = output_names(checkpoint.spec, features)
        self.network.encoder.fix_input_shape(shape, keep_weights=traceable)
        self.to(torch.float16 if half else torch.float32).eval().requires_grad_(False)

    def stored_names(self) -> dict[str, str]:
        """The name that each weight has in the model file."""
        return {f"network.{name}": name for name in self.network.state_dict()}

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        # TensorRT can do nothing with bytes but cast them, so that comes first.
        pyramid = self.network.encode(images.to(self.network.mean.dtype))
        prediction = self.network.decode(pyramid)[-1]
        outputs = {}
        if "depth" in prediction:
            depth = prediction["depth"] if self.network.spec.depth_stride == 2 else F.avg_pool2d(prediction["depth"], 2)
            outputs["depth"], outputs["depth_error"] = (channel.exp() for channel in depth.unbind(1))
        if "labels" in prediction:
            # TensorRT can only cast a float to uint8, so the ids leave as int32.
            outputs["labels"] = _best_class(upsample(prediction["labels"])).int()
        if "normals" in prediction:
            outputs["normals"] = prediction["normals"].permute(0, 2, 3, 1).contiguous()
        outputs["features"] = pyramid[0].float().contiguous()
        return {name: outputs[name] for name in self.output_names}


def build_graph(model: str, half: bool, traceable: bool, shape: Shape, features: bool) -> InferenceGraph:
    return InferenceGraph(Checkpoint.open(Path(model)), shape, half, features or traceable, traceable)
