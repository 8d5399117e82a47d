import cv2
import numpy as np
import pytest

from psd_perception.geometry import rigid
from psd_perception.pipeline.blind_range import blind_range
from support import Scene


def test_the_blind_range_is_where_a_low_thing_leaves_the_images_corner(robot):
    found = robot.look(Scene.pose(height=1, pitch=0), floor=True)
    assert blind_range(found.estimate, found.floor, 0.1) == pytest.approx(0.9 * np.hypot(312, 191) / 143, rel=0.01)


@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (0.25, 0), (0.25, 0.1)])
def test_a_low_thing_past_the_blind_range_is_in_the_image_on_every_bearing(robot, pitch, roll):
    pose = Scene.pose(pitch=pitch)
    pose[:3, :3] = pose[:3, :3] @ cv2.Rodrigues(np.array([0, 0, roll], float))[0]
    found = robot.look(pose, floor=True)
    radius, bearings = blind_range(found.estimate, found.floor, 0.1), np.radians(np.arange(-45, 46))

    def under_the_image(distance):
        tops = np.stack([distance * np.cos(bearings), distance * np.sin(bearings), np.full(91, 0.1)], axis=1)
        x, y, z = rigid.apply(np.linalg.inv(pose), tops + np.array([*pose[:2, 3], 0])).T
        return (y / z > 144 / 312) & (np.abs(x / z) < 192 / 312)

    assert not under_the_image(radius).any()
    assert under_the_image(0.95 * radius).any()


def test_a_camera_that_sees_no_floor_is_blind_at_any_range(robot):
    found = robot.look(Scene.pose(pitch=-0.5), floor=True)
    assert blind_range(found.estimate, found.floor, 0.1) == np.inf
