"""Examples for the mesh network: what it would read of an object, with points on the true surface."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor

from psd_perception.datasets.scene_truth import true_surface
from psd_perception.datasets.shapes.features import see_shape
from psd_perception.datasets.shapes.shape_set import ShapeView
from psd_perception.geometry.boxes import Box
from psd_perception.network.scene.spec import VOLUME_REACH, SceneSpec
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene import network_inputs
from psd_perception.training.batches import Batch

Example = dict[str, np.ndarray]

SURFACE_POINTS = 1536
DENSITY_NEIGHBOURS = 30
COPIES = 4
WARP = 0.45  # the log of how far the odds of lying behind or below the middle may change


def local_spacing(points: np.ndarray) -> np.ndarray:
    """For each point, the widest gap between any of those round it and that one's nearest neighbour."""
    distances, neighbours = KDTree(points).query(points, DENSITY_NEIGHBOURS)
    return distances[neighbours, 1].max(1)


@lru_cache(maxsize=512)
def _spacing_of(mesh: Path) -> np.ndarray:
    return local_spacing(true_surface(mesh, SURFACE_POINTS))


def surface_example(mesh: Path, mirrored: bool) -> Example:
    return {"surface": true_surface(mesh, SURFACE_POINTS) * [1, -1 if mirrored else 1, 1], "spacing": _spacing_of(mesh)}


def misfit(error: float, rng: np.random.Generator) -> Box:
    """The unit box, a little off. `error` is from 0 to 1."""
    return Box(rng.normal(0, 0.05 * error, 3), np.exp(rng.normal(0, 0.08 * error, 3)), rng.normal(0, 0.1 * error))


def warped(batch: Batch) -> Batch:
    """With other proportions, such as a higher seat, so that the network must look and cannot only remember."""
    volume, surface = batch["volume"], batch["surface"]
    odds = ((2 * torch.rand_like(surface[:, :1]) - 1) * surface.new_tensor([WARP, 0, WARP])).exp()

    def moved(points: Tensor, factor: Tensor) -> Tensor:
        return (0.5 + points) / (0.5 + points + factor * (0.5 - points)) - 0.5

    steps = torch.linspace(-VOLUME_REACH, VOLUME_REACH, volume.shape[-1], device=volume.device)
    sources = moved(torch.cartesian_prod(steps, steps, steps), 1 / odds) / VOLUME_REACH
    grid = sources.flip(-1).unflatten(1, volume.shape[2:])
    volume = F.grid_sample(volume, grid, padding_mode="border", align_corners=True)
    return batch | {"volume": volume, "surface": moved(surface, odds)}


def shape_examples(pipeline: Pipeline, view: ShapeView, spec: SceneSpec, rng: np.random.Generator) -> Iterator[Example]:
    """The first is as it was seen. The others have a box that fits less well, and may be partly hidden."""
    if not (seen := see_shape(pipeline, view, spec)):
        return
    surface = view.mesh.sample(SURFACE_POINTS, rng)
    common = {"appearance": seen.appearance, "kind": network_inputs.one_hot(spec, view.kind)}
    common |= {"surface": surface, "spacing": local_spacing(surface)}
    places = seen.camera.pixels()
    for error in np.linspace(0, 1, COPIES):
        loose = misfit(error, rng)
        along = places @ rng.normal(0, 1, 2)
        hidden = (along > np.quantile(along[seen.mask], rng.uniform(0.4, 1))) & (rng.random() < 0.7 * error)
        volume = network_inputs.volume(
            seen.camera, seen.depth * ~hidden, seen.mask & ~hidden, view.camera_from_unit @ loose.from_unit
        )
        yield common | {"volume": volume}
