"""Learning by driving: a recording without depth as a data set.

Its truth is the start model's own depth, corrected by what the robot measured. The model learns from all of it. A
trial run does without the recording's end, which is measured apart from the rest, to judge that run by.
"""

import copy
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
from psd_perception.training.held_back import PARTS

HELD_BACK_SHARE, UNUSED_SHARE = 0.2, 0.03  # of the keyframes. The unused ones part the held-back from the others
SETTINGS = {"max_width": 320, "stabilise": False}  # of the start model's pipeline
LEAST_POINTS = 20  # in a frame
LEAST_FRAMES = 10


@dataclass(frozen=True)
class _Keyframe:
    sightings: Sightings
    odometry: np.ndarray  # odom_from_camera, or NaN
    frame: Frame | None  # through a pinhole. Not all of a long recording's are kept


@dataclass(frozen=True)
class _Guess:
    """What the start model makes of a keyframe, at a small size."""

    frame: Frame
    camera: Camera
    depth: np.ndarray
    normals: np.ndarray | None
    direct: np.ndarray  # the depths that the floor and the ranges give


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
        guesses = _guess(keyframes, start)
        measured = _measure(keyframes, camera, guesses)
        self.measured = list(measured.values())
        if len(self.measured) < LEAST_FRAMES:
            raise PsdError(
                f"depth could be measured in only {len(self.measured)} frames, which is too few to learn from; "
                "travel a few metres past things with texture, or with the floor or the lidar's points in view"
            )
        self.names = [each.frame.name for each in self.measured]
        held_from = round(len(keyframes) * (1 - HELD_BACK_SHARE))
        self._trial_frames = sum(index < held_from - math.ceil(len(keyframes) * UNUSED_SHARE) for index in measured)
        # In one reconstruction with the rest, the end would share its errors, and reward a model for learning them.
        end = _measure(keyframes[held_from:], camera, guesses[held_from:]).values()
        can_judge = len(end) >= PARTS and self._trial_frames >= LEAST_FRAMES
        self.held_back = [(each.frame, each.points) for each in end] if can_judge else []

    def for_trial(self) -> "Driven":
        """Without the frames that are held back, and those just before them."""
        trial = copy.copy(self)
        if self.held_back:
            trial.measured, trial.names = self.measured[: self._trial_frames], self.names[: self._trial_frames]
        return trial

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
        odometry = np.full((4, 4), np.nan) if frame.odometry is None else frame.odometry
        keyframes.append(_Keyframe(keyframe.sightings, odometry, kept))
    if not camera or len(keyframes) < LEAST_FRAMES:
        raise PsdError("the view hardly changed, or had too few corners to follow, so there is nothing to learn from")
    return keyframes, camera.resized(*tracked_size(camera.width, camera.height))


def _guess(keyframes: list[_Keyframe], start: Pipeline) -> list[_Guess | None]:
    # It needs pycolmap, which other training does without.
    from psd_perception.calibration.evidence import direct_depth

    def guess(frame: Frame | None) -> _Guess | None:
        if not frame or (found := start.run(frame)).warning:
            return None
        normals = found.normals.astype(np.float16) if "normals" in found.tasks else None
        return _Guess(frame, found.mapping.output_camera, found.depth, normals, direct_depth(found))

    return [guess(each.frame) for each in tqdm(keyframes, "measuring", leave=False, unit="frame", disable=None)]


def _measure(keyframes: list[_Keyframe], tracked_camera: Camera, guesses: list[_Guess | None]) -> dict[int, Measured]:
    """By the keyframes' places in the list."""
    from psd_perception.calibration.evidence import sparse_points, triangulate

    if not (usable := {index: guess for index, guess in enumerate(guesses) if guess}):
        return {}
    camera, direct = usable[min(usable)].camera, {index: guess.direct for index, guess in usable.items()}
    odometry = np.array([each.odometry for each in keyframes])
    corners = triangulate([each.sightings for each in keyframes], tracked_camera, odometry, direct, camera)
    measured = {}
    for index, guess in usable.items():
        points = np.vstack([sparse_points(guess.direct, camera), corners.get(index, np.empty((0, 3), np.float32))])
        if len(points) and len(compare(guess.depth, camera, points)[0]) >= LEAST_POINTS:
            measured[index] = Measured(guess.frame, points, corrected(guess.depth, camera, points), guess.normals)
    return measured
