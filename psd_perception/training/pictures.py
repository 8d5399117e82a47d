"""A picture of what the network makes of a training frame, above the truth."""

import cv2
import numpy as np
import torch.nn.functional as F
from torch import Tensor

from psd_perception.network.network import Prediction
from psd_perception.network.spec import UNKNOWN_LABEL
from psd_perception.outputs.overlay import draw_depth, draw_labels, draw_normals
from psd_perception.training.batches import Batch


def draw_example(batch: Batch, prediction: Prediction, classes: tuple[str, ...]) -> np.ndarray:
    """RGB bytes, for the batch's first frame. Depth is that of the canonical camera."""
    image = batch["image"][0].cpu().numpy()

    def panel(task: str, values: Tensor) -> np.ndarray:
        array = values[0].detach().movedim(0, -1).cpu().numpy()
        array = cv2.resize(array.astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        if task == "labels":
            return draw_labels(np.where(array > 0, array, UNKNOWN_LABEL).astype(np.uint8), image, classes)
        return draw_depth(np.exp(array)) if task == "depth" else draw_normals(array)

    def readable(task: str, values: Tensor) -> Tensor:
        if task == "labels":
            return values.argmax(1, keepdim=True) + 1
        return values[:, :1] if task == "depth" else F.normalize(values)

    truth = batch | {"labels": batch["labels"][:, None]}
    columns = [[panel(task, readable(task, values)), panel(task, truth[task])] for task, values in prediction.items()]
    return np.hstack([np.vstack(column) for column in [[image, image], *columns]])
