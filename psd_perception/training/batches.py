"""Training batches. Each is a pure function of the seed and its number, so a run resumes exactly."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.sample import Sample
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.geometry.normals import normal_transform, unit
from psd_perception.training.augment import augment
from psd_perception.training.recipe import Recipe

Batch = dict[str, Tensor]

CACHED_SAMPLES = 1000  # about 2 GB
BELOW_FLOOR_M = 0.03


def _below_floor(sample: Sample) -> np.ndarray:
    """Only a render's floor is known well enough to tell."""
    if not sample.exact or sample.up is None or sample.camera_height is None:
        return np.zeros(sample.depth.shape, bool)
    return Floor(sample.up, sample.camera_height).heights(sample.truth_camera.points(sample.depth)) < -BELOW_FLOOR_M


def canonical_targets(sample: Sample, canonical_focal: float) -> Batch:
    """The sample as the network is to read it: as if taken by the canonical camera."""
    canonical = Camera.centred(sample.camera.width, sample.camera.height, canonical_focal)
    normals = unit(cv2.transform(sample.normals, normal_transform(sample.camera, canonical)))
    log_depth = np.log(sample.depth * np.float32(canonical_focal / sample.camera.fx))
    return {
        "image": torch.from_numpy(sample.image),
        "depth": torch.from_numpy(log_depth)[None],
        "labels": torch.from_numpy(sample.labels),
        "normals": torch.from_numpy(normals).permute(2, 0, 1),
        "exact": torch.tensor(sample.exact),
    }


class Batches(Dataset[Batch]):
    """One process's share of each batch. The whole batch is the same for any number of processes."""

    def __init__(self, data_sets: Sequence[DataSet], recipe: Recipe, process: int = 0, processes: int = 1) -> None:
        if recipe.schedule.batch_size % processes:
            raise PsdError(f"a batch_size of {recipe.schedule.batch_size} cannot be shared by {processes} processes")
        self.recipe, self._share = recipe, slice(process, None, processes)
        self._frames = [(data_set, index) for data_set in data_sets for index in range(len(data_set))]
        self._sample: Callable[[int], Sample] = lru_cache(CACHED_SAMPLES)(self._read)
        exact = np.array([data_set.exact for data_set, _ in self._frames])
        self._real, self._rendered = np.flatnonzero(~exact), np.flatnonzero(exact)

    def _drawn(self, position: int) -> Sample:
        """The run's sample at this position. Each pool of frames is gone through in a new order each time."""
        schedule, pool, read = self.recipe.schedule, np.arange(len(self._frames)), self._sample
        if schedule.rendered_share and len(self._real) and len(self._rendered):
            before, after = (int(each * schedule.rendered_share) for each in (position, position + 1))
            pool, position = (self._rendered, before) if after > before else (self._real, position - before)
            # Renders are too many to come round again soon, and would push the real frames out of the cache.
            read = self._read if after > before else self._sample
        epoch, place = divmod(position, len(pool))
        return read(int(pool[np.random.default_rng([schedule.seed, 1, epoch]).permutation(len(pool))[place]]))

    def _read(self, position: int) -> Sample:
        (data_set, index), network = self._frames[position], self.recipe.network
        sample = data_set.for_training(index, network.depth_stride)
        if "labels" in network.tasks and sample.labels.max() > len(network.classes):
            raise PsdError(
                f"frame {data_set.names[index]} has label {sample.labels.max()}, "
                f"but the recipe lists {len(network.classes)} classes"
            )
        return sample

    def class_weights(self) -> Tensor:
        """Weights that lift the rare classes, gently enough to keep their precision."""
        counted = self._real if len(self._real) else self._rendered
        positions = counted[:: max(1, len(counted) // CACHED_SAMPLES)].tolist()
        with ThreadPoolExecutor() as readers:
            samples = readers.map(self._sample, positions)
            counts = sum((np.bincount(sample.labels.ravel(), minlength=256) for sample in samples), np.zeros(256))
        shares = counts[1 : len(self.recipe.network.classes) + 1] / max(counts[1:].sum(), 1)
        return torch.from_numpy((shares + 1e-3) ** -self.recipe.losses.class_balance).float()

    def __getitem__(self, number: int) -> Batch:
        network, seed, size = self.recipe.network, self.recipe.schedule.seed, self.recipe.schedule.batch_size
        rng = np.random.default_rng([seed, 0, number])
        shape, *other_shapes = network.input_shapes
        if other_shapes and rng.random() < self.recipe.augmentation.other_shapes_share:
            shape = other_shapes[rng.integers(len(other_shapes))]
        examples = []
        for position in range(number * size, (number + 1) * size)[self._share]:
            rng = np.random.default_rng([seed, 2, position])
            view = augment(self._drawn(position), shape, network, self.recipe.augmentation, rng)
            examples.append(canonical_targets(view, network.canonical_focal))
            if self.recipe.losses.drop_emphasis != 1:
                examples[-1]["below_floor"] = torch.from_numpy(_below_floor(view))[None]
        batch: Batch = default_collate(examples)
        return batch
