"""A frame's true scene: as its data set annotates it, or else derived from its true depth, labels and tilt."""

import numpy as np

from psd_perception.datasets.sample import Sample
from psd_perception.geometry.boxes import Box
from psd_perception.network.scene.spec import SceneSpec
from psd_perception.network.spec import NetworkSpec
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.scene.detection import from_labels
from psd_perception.pipeline.scene.fitting import seen_box, whole_box
from psd_perception.pipeline.scene.room_geometry import RoomGeometry

LEAST_SEEN_SHARE = 0.08  # of a kind's usual front; less is a stray scrap of label


def true_survey(sample: Sample, spec: SceneSpec, model: NetworkSpec) -> RoomGeometry | None:
    known = np.isfinite(sample.depth)
    errors = np.zeros_like(sample.depth)
    truth = Estimate(sample.truth_camera, known, sample.depth, errors, sample.labels, sample.normals, model.floor_label)
    return RoomGeometry.of(truth, spec, sample.up, sample.camera_height)


def derive(geometry: RoomGeometry) -> tuple[Box, list[tuple[str, Box]]]:
    """The room, and each object with its kind."""
    kinds, boxes = [], []
    for detection in from_labels(geometry):
        _, width, height = geometry.spec.kinds[detection.kind].size
        if geometry.area(detection.mask) > LEAST_SEEN_SHARE * width * height:
            kinds.append(detection.kind)
            boxes.append(whole_box(geometry, detection, seen_box(geometry, detection)))
    room, settled = geometry.furnish(geometry.room, boxes, kinds)
    return room, list(zip(kinds, settled, strict=True))
