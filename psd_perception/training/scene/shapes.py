"""Examples for the mesh network: what it would read of an object, with points on the true surface."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from psd_perception.datasets.shapes.features import see_shape
from psd_perception.datasets.shapes.shape_set import ShapeView
from psd_perception.geometry.boxes import Box
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene import network_inputs
from psd_perception.training.scene.rooms import Example

SURFACE_POINTS = 1536
DENSITY_NEIGHBOURS = 30
COPIES = 4


def local_spacing(points: np.ndarray) -> np.ndarray:
    """For each point, the widest gap between any of those round it and that one's nearest neighbour."""
    distances, neighbours = KDTree(points).query(points, DENSITY_NEIGHBOURS)
    return distances[neighbours, 1].max(1)


def shape_examples(pipeline: Pipeline, view: ShapeView, spec: SceneSpec, rng: np.random.Generator) -> Iterator[Example]:
    """The first is as it was seen. The others have a box that fits less well, and may be partly hidden."""
    if not (seen := see_shape(pipeline, view, spec)):
        return
    surface = view.mesh.sample(SURFACE_POINTS, rng)
    common = {"appearance": seen.appearance, "kind": network_inputs.one_hot(spec, view.kind)}
    common |= {"surface": surface, "spacing": local_spacing(surface)}
    places = seen.camera.pixels()
    for error in np.linspace(0, 1, COPIES):
        misfit = Box(rng.normal(0, 0.05 * error, 3), np.exp(rng.normal(0, 0.08 * error, 3)), rng.normal(0, 0.1 * error))
        along = places @ rng.normal(0, 1, 2)
        hidden = (along > np.quantile(along[seen.mask], rng.uniform(0.4, 1))) & (rng.random() < 0.7 * error)
        volume = network_inputs.volume(
            seen.camera, seen.depth * ~hidden, seen.mask & ~hidden, view.camera_from_unit @ misfit.from_unit
        )
        yield common | {"volume": (127 * volume).astype(np.int8)}
