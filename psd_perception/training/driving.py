"""Learning by driving: a recording without depth as a data set.

Its truth is the start model's own depth, corrected by what the robot measured. The recording's end is held back, and
measured apart from the rest, to judge the result by.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from tqdm import tqdm

from psd_perception.calibration.correction import compare, corrected
from psd_perception.calibration.keyframes import read_keyframes, tracked_size
from psd_perception.calibration.tracking import Sightings
from psd_perception.data.frame import Frame
from psd_perception.data.recordings.recording import Recording
from psd_perception.datasets.data_set import LONGEST_SIDE, DataSet
from psd_perception.datasets.recorded import MOST_FRAMES, camera_of
from psd_perception.datasets.sample import Record, Sample
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.normals import unit
from psd_perception.pipeline.pipeline import Pipeline

HELD_BACK_SHARE, UNUSED_SHARE = 0.2, 0.03  # of the keyframes. The unused ones part the held-back from the others
SETTINGS = {"max_width": 320, "stabilise": False}  # of the start model's pipeline
LEAST_POINTS = 20  # in a frame
LEAST_FRAMES = 10


@dataclass(frozen=True)
class _Keyframe:
    sightings: Sightings
    position: np.ndarray  # by the odometry, or NaN
    frame: Frame | None  # through a pinhole. Not all of a long recording's are kept


@dataclass(frozen=True)
class Measured:
    """A frame with what is known of its depth."""

    frame: Frame
    points: np.ndarray  # N x 3, in the optical frame
    depth: np.ndarray  # the start model's, corrected by the points, at a small size
    normals: np.ndarray | None  # the start model's


class Driven(DataSet):
    has_labels = False

    def __init__(self, recording: Recording, start: Pipeline) -> None:
        """`start` has the start model, and the camera's height if that is given."""
        keyframes, camera = _read(recording)
        held_from = round(len(keyframes) * (1 - HELD_BACK_SHARE))
        self.measured = _measure(keyframes[: held_from - math.ceil(len(keyframes) * UNUSED_SHARE)], camera, start)
        if len(self.measured) < LEAST_FRAMES:
            raise PsdError(
                f"depth could be measured in only {len(self.measured)} frames, which is too few to learn from; "
                "travel a few metres past things with texture, or with the floor or the lidar's points in view"
            )
        self.held_back = [(each.frame, each.points) for each in _measure(keyframes[held_from:], camera, start)]
        self.names = [each.frame.name for each in self.measured]

    def _read(self, index: int) -> Record:
        frame, depth = self.measured[index].frame, self.measured[index].depth
        return Record(frame.image, camera_of(frame), cv2.resize(depth, frame.image.shape[1::-1]))

    def for_training(self, index: int, truth_stride: int) -> Sample:
        """The normals stay the start model's, which are better than those that its depth implies."""
        sample, normals = super().for_training(index, truth_stride), self.measured[index].normals
        if normals is None:
            return sample
        return replace(sample, normals=unit(cv2.resize(normals.astype(np.float32), sample.depth.shape[::-1])))


def _read(recording: Recording) -> tuple[list[_Keyframe], Camera]:
    """Also gives the camera in whose image the corners were tracked."""
    keyframes, spacing, camera = list[_Keyframe](), 1, None
    for number, keyframe in enumerate(read_keyframes(recording)):
        frame, kept = keyframe.stamped.frame, None
        camera = camera_of(frame)
        if number == spacing * MOST_FRAMES:
            spacing *= 2
            keyframes = [replace(each, frame=None) if at % spacing else each for at, each in enumerate(keyframes)]
        if number % spacing == 0:
            ideal = Record(frame.image, camera).through_pinhole(LONGEST_SIDE)
            kept = replace(frame, image=ideal.image, camera=ideal.camera, odometry=None)
        position = np.full(3, np.nan) if frame.odometry is None else frame.odometry[:3, 3]
        keyframes.append(_Keyframe(keyframe.sightings, position, kept))
    if not camera or len(keyframes) < LEAST_FRAMES:
        raise PsdError("the view hardly changed, or had too few corners to follow, so there is nothing to learn from")
    return keyframes, camera.resized(*tracked_size(camera.width, camera.height))


def _measure(keyframes: list[_Keyframe], tracked_camera: Camera, start: Pipeline) -> list[Measured]:
    # It needs pycolmap, which other training does without.
    from psd_perception.calibration.evidence import direct_depth, sparse_points, triangulate

    guesses, direct = {}, {}
    for index, keyframe in enumerate(tqdm(keyframes, "measuring", leave=False, unit="frame", disable=None)):
        if keyframe.frame and not (found := start.run(keyframe.frame)).warning:
            normals = found.normals.astype(np.float16) if "normals" in found.tasks else None
            guesses[index], direct[index] = (keyframe.frame, found.depth, normals), direct_depth(found)
            camera = found.mapping.output_camera
    if not guesses:
        return []
    positions = np.array([each.position for each in keyframes])
    corners, doubt = triangulate([each.sightings for each in keyframes], tracked_camera, positions, direct, camera)
    # The model's scale is changed only by as much as the odometry can prove.
    ratios = [compare(guesses[at][1], camera, each)[1] for at, each in corners.items() if at in guesses and len(each)]
    unproven = np.float32(np.clip(np.median(np.concatenate([[1.0], *ratios])), 1 - doubt, 1 + doubt))
    measured = []
    for index, (frame, depth, normals) in guesses.items():
        sensed, tracked = sparse_points(direct[index], camera), corners.get(index, np.empty((0, 3), np.float32))
        points = np.vstack([sensed, tracked])
        if len(points) and len(compare(depth, camera, points)[0]) >= LEAST_POINTS:
            truth = corrected(depth, camera, np.vstack([sensed, tracked * unproven]))
            measured.append(Measured(frame, points, truth, normals))
    return measured
