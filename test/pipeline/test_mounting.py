import cv2
import numpy as np
import pytest

from psd_perception.geometry.floor import Floor
from psd_perception.geometry.tilt import angles_from_up
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene


def look_around(robot, pitch, roll, after=0.5, **settings):
    robot.pipeline.settings = PipelineSettings(camera_height=0.3, **settings)
    for yaw in range(6):
        pose = Scene.pose(height=0.3, pitch=pitch, yaw=yaw)
        pose[:3, :3] = pose[:3, :3] @ cv2.Rodrigues(np.array([0, 0, roll], float))[0]
        found = robot.look(pose, 1.3, after=after)
    return found


@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (0.35, -0.1), (1.2, 0.05)])
def test_a_tilt_that_is_not_given_is_found_and_held(robot, pitch, roll):
    found = look_around(robot, pitch, roll)
    assert angles_from_up(found.floor.up) == pytest.approx((pitch, roll), abs=np.radians(1))
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)
    np.testing.assert_array_equal(robot.look(Scene.pose(pitch=-0.6)).floor.up, found.floor.up)


@pytest.mark.parametrize(("pitch", "roll", "named"), [(0.2, 0, []), (0.35, 0, ["pitch"]), (0.2, 0.15, ["roll"])])
def test_a_given_tilt_is_kept_but_reported_if_it_disagrees(robot, pitch, roll, named):
    found = look_around(robot, pitch, roll, after=2, camera_pitch=0.2)
    assert angles_from_up(found.floor.up) == pytest.approx((0.2, 0))
    assert [text.split()[2] for text in found.scale.conflicts if "looks like" in text] == named


@pytest.mark.parametrize(("true_pitch", "named"), [(0.35, []), (0.5, ["pitch"])])
def test_a_tilt_that_was_found_has_no_part_in_the_check_of_one_given_later(robot, true_pitch, named):
    earlier = look_around(robot, 0.35, 0)
    given = Floor.from_mounting(0.3, 0.35)
    for yaw in range(6):
        found = robot.look(Scene.pose(height=0.3, pitch=true_pitch, yaw=yaw), floor=given, after=2)
        if not named:
            assert not found.scale.conflicts
    assert [text.split()[2] for text in found.scale.conflicts if "looks like" in text] == named
    np.testing.assert_array_equal(robot.look(Scene.pose(pitch=-0.6)).floor.up, earlier.floor.up)
