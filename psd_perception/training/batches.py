"""Training batches. Each is a pure function of the seed and its number, so a run resumes exactly."""

from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from psd_perception.data.nyuv2 import Nyuv2
from psd_perception.data.sample import Sample
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import normal_transform, unit
from psd_perception.training.augment import augment
from psd_perception.training.recipe import Recipe

Batch = dict[str, Tensor]

CACHED_SAMPLES = 1000  # about 2 GB


def canonical_targets(sample: Sample, canonical_focal: float) -> Batch:
    """The sample as the network is to read it: as if taken by the canonical camera."""
    canonical = Camera.centred(sample.camera.width, sample.camera.height, canonical_focal)
    normals = unit(cv2.transform(sample.normals, normal_transform(sample.camera, canonical)))
    log_depth = np.log(sample.depth * np.float32(canonical_focal / sample.camera.fx))
    return {
        "image": torch.from_numpy(sample.image),
        "depth": torch.from_numpy(log_depth)[None],
        "labels": torch.from_numpy(sample.labels).long(),
        "normals": torch.from_numpy(normals).permute(2, 0, 1),
    }


class Batches(Dataset[Batch]):
    def __init__(self, samples: Nyuv2, recipe: Recipe) -> None:
        self.count, self.recipe = len(samples), recipe
        self.sample = lru_cache(CACHED_SAMPLES)(samples.__getitem__)

    def class_weights(self) -> Tensor:
        """Weights that lift the rare classes, gently enough to keep their precision."""
        classes = len(self.recipe.network.classes)
        counts = np.zeros(256)
        for index in range(0, self.count, max(1, self.count // CACHED_SAMPLES)):
            counts += np.bincount(self.sample(index).labels.ravel(), minlength=256)
        if classes and counts[classes + 1 :].any():
            raise PsdError(f"the data has label {counts.nonzero()[0][-1]}, but the recipe lists {classes} classes")
        shares = counts[1 : classes + 1] / max(counts[1:].sum(), 1)
        return torch.from_numpy((shares + 1e-3) ** -0.25).float()

    def __getitem__(self, number: int) -> Batch:
        network, schedule = self.recipe.network, self.recipe.schedule
        rng = np.random.default_rng([schedule.seed, 0, number])
        shape, *other_shapes = network.input_shapes
        if other_shapes and rng.random() < self.recipe.augmentation.other_shapes_share:
            shape = other_shapes[rng.integers(len(other_shapes))]
        examples = []
        for position in range(number * schedule.batch_size, (number + 1) * schedule.batch_size):
            epoch, place = divmod(position, self.count)
            order = np.random.default_rng([schedule.seed, 1, epoch]).permutation(self.count)
            view = augment(self.sample(int(order[place])), shape, self.recipe.augmentation, rng)
            examples.append(canonical_targets(view, network.canonical_focal))
        batch: Batch = default_collate(examples)
        return batch
