import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from psd_perception.geometry.boxes import Box
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.mesh import sphere
from psd_perception.geometry.tilt import angles_from_up, camera_from_level, up_from_angles
from psd_perception.training.scene.losses import facing_nearest, level_from_camera

UNIT = Box(np.zeros(3), np.ones(3), 0)
ANGLES = st.floats(-1.4, 1.4)


@pytest.mark.parametrize(
    ("other", "iou"),
    [
        (UNIT.turned(1), 1),
        (Box(np.array([0.5, 0, 0]), np.ones(3), 0), 1 / 3),
        (Box(np.array([0, 0, 2]), np.ones(3), 0), 0),
        (Box(np.zeros(3), np.full(3, 0.5), 0.3), 1 / 8),
        (Box(np.zeros(3), np.ones(3), math.pi / 4), math.sqrt(0.5)),
    ],
)
def test_iou(other, iou):
    assert UNIT.iou(other) == pytest.approx(iou, abs=1e-5)


@settings(derandomize=True, deadline=None)
@given(ANGLES, ANGLES)
def test_the_losses_level_a_camera_as_the_pipeline_does(pitch, roll):
    up = up_from_angles(pitch, roll)
    np.testing.assert_allclose(angles_from_up(up), (pitch, roll), atol=1e-9)
    np.testing.assert_allclose(
        level_from_camera(*torch.tensor([pitch, roll])), camera_from_level(up)[:3, :3].T, atol=1e-5
    )


def test_roll_is_clockwise_and_pitch_is_down():
    level = camera_from_level(up_from_angles(0.2, 0.1))[:3, :3].T
    right, _, ahead = level.T
    assert max(right[2], ahead[2]) < 0


@pytest.mark.parametrize("yaw", [0.1, 1.7, -2.9, -1.2])
def test_turning_a_box_keeps_its_space(yaw):
    box = Box(np.array([1.0, 2, 3]), np.array([0.5, 2, 1]), 0.3)
    turned = box.facing_nearest(yaw)
    assert turned.iou(box) == pytest.approx(1, abs=1e-3)
    assert abs(turned.yaw - yaw) < math.pi / 4
    in_torch = facing_nearest(torch.tensor(box.as_array()[None]), torch.tensor([yaw]))[0]
    np.testing.assert_allclose(in_torch, turned.as_array(), atol=1e-6)


def test_a_drawn_sphere_has_the_depth_of_a_sphere():
    camera, shift = Camera.centred(81, 81, 150), np.eye(4)
    shift[2, 3] = 2.5
    depth, _ = sphere(3).moved(shift).draw(camera)
    seen = camera.points(depth)[np.isfinite(depth)]
    assert depth[40, 40] == pytest.approx(2, abs=0.01)
    assert np.abs(np.linalg.norm(seen - shift[:3, 3], axis=1) - 0.5).max() < 0.02
    assert len(seen) == pytest.approx(math.pi * (150 * 0.5) ** 2 / (2.5**2 - 0.5**2), rel=0.05)


def test_a_coarsened_mesh_is_smaller_and_still_closed():
    coarse = sphere(4).coarsened(7)
    assert len(coarse.faces) < 600
    np.testing.assert_allclose(coarse.area_normals().sum(0), 0, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(coarse.vertices, axis=1), 0.5, atol=0.01)
