"""What every backend runs: the network with its pre- and post-processing, for one input shape."""

import torch
from torch import Tensor, nn

from psd_perception.errors import PsdError
from psd_perception.network.blocks import upsample
from psd_perception.network.model import PsdNetwork
from psd_perception.network.spec import Shape
from psd_perception.runtime.backend import output_names
from psd_perception.runtime.checkpoint import Checkpoint


def load_network(checkpoint: Checkpoint) -> PsdNetwork:
    network = PsdNetwork(checkpoint.spec)
    try:
        network.load_state_dict({name: torch.from_numpy(values) for name, values in checkpoint.weights().items()})
    except RuntimeError as error:
        raise PsdError(f"the weights in {checkpoint.path} do not fit its recipe: {error}") from error
    return network.eval().requires_grad_(False)


class InferenceGraph(nn.Module):
    """From height x width x 3 RGB bytes to the outputs that `Backend.run` describes."""

    def __init__(self, checkpoint: Checkpoint, shape: Shape, half: bool = False, features: bool = False) -> None:
        super().__init__()
        self.network = load_network(checkpoint)
        self.output_names = output_names(checkpoint.spec, features)
        self.network.encoder.fix_input_shape(shape)
        self.to(torch.float16 if half else torch.float32).eval().requires_grad_(False)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        # TensorRT can do nothing with bytes but cast them, so that comes first.
        pyramid = self.network.encode(image.to(self.network.mean.dtype)[None])
        prediction = self.network.decode(pyramid)[-1]
        outputs = {}
        if "depth" in prediction:
            outputs["depth"], outputs["depth_error"] = prediction["depth"][0].exp()
        if "labels" in prediction:
            # TensorRT can only cast a float to uint8, so the ids leave as int32.
            outputs["labels"] = upsample(prediction["labels"]).argmax(1).int()[0] + 1
        if "normals" in prediction:
            outputs["normals"] = prediction["normals"][0].permute(1, 2, 0).contiguous()
        outputs["features"] = pyramid[0][0].float().contiguous()
        return {name: outputs[name] for name in self.output_names}
