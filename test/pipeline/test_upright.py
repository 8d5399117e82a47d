import math

import cv2
import numpy as np
import pytest

from psd_perception import Camera, Floor, Frame, Pipeline
from psd_perception.geometry.tilt import up_from_angles
from psd_perception.pipeline.upright import quarter_turns
from support import ScriptedBackend, texture


def read_off_the_picture(image):
    """A network whose every output depends on which way up its input is."""
    assert image.shape[:2] in ((288, 384), (256, 448), (384, 288))
    half, quarter, coarse = (cv2.resize(image / np.float32(255), None, fx=1 / n, fy=1 / n) for n in (2, 4, 16))
    downwards = np.linspace(0, 1, len(half), dtype=np.float32)[:, None]
    return {
        "depth": 3 - 2 * downwards + 0.2 * half[..., 0],
        "labels": 1 + (downwards > half[..., 1]).astype(np.int32),
        "normals": quarter - np.float32([0, 1, 3]),
        "features": coarse.transpose(2, 0, 1) * downwards[::8],
    }


def rolled(frame):
    """What the same camera gives when it is mounted so that its image is turned a quarter anticlockwise."""
    was, (x, y, z) = frame.camera, frame.floor.up
    camera = Camera(was.height, was.width, was.fy, was.fx, was.cy, was.width - 1 - was.cx, was.lens, was.distortion)
    return Frame(np.rot90(frame.image), camera, floor=Floor([y, -x, z], frame.floor.camera_height))


@pytest.mark.parametrize(
    "camera", [Camera(320, 240, 260, 260, 170, 115), Camera(320, 180, 230, 230, 165, 88, distortion=(-0.1, 0, 0, 0, 0))]
)
def test_a_camera_upside_down_or_on_its_side_finds_the_same(camera):
    pipeline = Pipeline(ScriptedBackend(read_off_the_picture))
    frame = Frame(texture(camera.height, camera.width), camera, floor=Floor(up_from_angles(0.2, 0.05), 0.8))
    upright = pipeline.infer(frame)
    assert np.isfinite(upright.scan.ranges).mean() > 0.5
    for turns in (1, 2, 3):
        frame = rolled(frame)
        found = pipeline.infer(frame)
        assert found.camera == frame.camera
        np.testing.assert_allclose(np.rot90(found.depth, -turns), upright.depth, rtol=0.005)
        assert (np.rot90(found.labels, -turns) == upright.labels).mean() > 0.99
        np.testing.assert_allclose(np.rot90(found.features, -turns, (1, 2)), upright.features, atol=0.02)
        in_level_frame = [each.normals @ each.floor.camera_from_level[:3, :3] for each in (found, upright)]
        np.testing.assert_allclose(np.rot90(in_level_frame[0], -turns), in_level_frame[1], atol=0.01)
        assert np.isclose(found.scan.ranges, upright.scan.ranges, rtol=0.01, equal_nan=True).mean() > 0.95


@pytest.mark.parametrize(
    ("pitch_deg", "roll_deg", "turns"), [(20, 40, 0), (20, 50, 3), (-20, -100, 1), (70, 170, 2), (88, 170, 0)]
)
def test_the_nearest_quarter_turn_is_taken_unless_the_camera_looks_straight_down(pitch_deg, roll_deg, turns):
    assert quarter_turns(Floor(up_from_angles(math.radians(pitch_deg), math.radians(roll_deg)), 1)) == turns
