from dataclasses import replace

import cv2
import numpy as np
import pytest

from psd_perception.errors import PsdError
from psd_perception.geometry import rigid
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene

BOX = [(2, 0.3, 0), (2.4, 0.8, 0.6)]  # 8 to 21 degrees to the left


def at(scan, degrees):
    return scan.ranges[np.argmin(np.abs(scan.angles - np.radians(degrees)))]


@pytest.mark.parametrize("roll", [0, 0.2])
def test_a_box_is_an_obstacle_and_open_floor_is_free(robot, roll):
    robot.scene.boxes = [BOX, [(1.5, -0.8, 0), (2, -0.2, 0.05)], [(2.5, -0.9, 1.55), (3, -0.1, 1.7)]]  # a mat, a lamp
    pose = Scene.pose(pitch=0.15)
    pose[:3, :3] = pose[:3, :3] @ cv2.Rodrigues(np.array([0, 0, roll], float))[0]
    found = robot.look(pose, floor=True)
    assert at(found.scan, 15) == pytest.approx(0.975 * 2.07, abs=0.02)  # its foot has halved the error of 5%
    assert at(found.scan, 0) == at(found.scan, -15) == np.inf
    assert at(replace(found, settings=PipelineSettings(scan_margin=0)).scan, 15) == pytest.approx(2.07, abs=0.03)
    points = rigid.apply(pose, found.obstacles)
    assert 80 < len(points) < 500
    assert ((points > np.add(BOX[0], [-0.03, -0.03, 0.09])) & (points < np.add(BOX[1], 0.03))).all()
    assert len(np.unique(np.floor(found.obstacles / 0.05), axis=0)) == len(points)


def test_flying_pixels_are_in_neither_cloud(robot):
    robot.scene.boxes = [BOX]

    def blur(outputs):
        outputs["depth"] = cv2.GaussianBlur(outputs["depth"], (0, 0), 1.5)

    found = robot.look(fault=blur, floor=True)
    truth = cv2.resize(robot.true_depth, (384, 288), interpolation=cv2.INTER_NEAREST)
    flying = [(np.abs(depth / truth - 1) > 0.1).sum() for depth in (found.depth, found.rgbd_depth)]
    assert flying[1] < 0.15 * flying[0]
    np.testing.assert_array_equal(found.cloud["z"], found.rgbd_depth[::2, ::2])
    assert np.isfinite(found.rgbd_depth).mean() > 0.9


def test_a_low_cameras_floor_is_not_taken_for_an_edge(robot):
    found = robot.look(Scene.pose(height=0.2, pitch=0), floor=True)
    assert np.isfinite(found.trusted_depth[found.labels == 2]).mean() > 0.95
    assert at(found.scan, 0) == np.inf


def test_what_the_model_doubts_is_not_free(robot):
    robot.scene.boxes = [BOX]

    def doubt(outputs):
        outputs["depth_error"][outputs["labels"] == 3] = 0.6
        outputs["depth_error"][:, 130:] = 0.6

    found = robot.look(fault=doubt, floor=True)
    assert np.isnan([at(found.scan, 15), at(found.scan, -20)]).all()
    assert np.isnan(found.rgbd_depth[found.labels == 3]).all()


def test_nothing_is_free_where_no_floor_is_seen(robot):
    assert np.isnan(robot.look(Scene.pose(pitch=-0.4), floor=True).scan.ranges).all()
    assert not np.isposinf(robot.look(Scene.pose(pitch=1.0), floor=True).scan.ranges).any()


def test_a_drop_is_not_free(robot):
    def hole(outputs):
        outputs["depth"][95:125, 76:116] *= 1.8

    scan = robot.look(fault=hole, floor=True).scan
    assert np.isnan(at(scan, 0))
    assert at(scan, 20) == np.inf


def test_nearer_than_the_validated_range_marks_and_never_clears(robot):
    robot.scene.boxes = [[(0.45, -0.1, 0), (0.6, 0.1, 1.2)]]
    found = robot.look(floor=True)
    assert (at(found.scan, 0), found.scan.range_min) == (-np.inf, 0.7)
    assert found.obstacles[:, 2].min() < 0.5


def test_a_blind_camera_clears_nothing(robot):
    found = replace(robot.look(floor=True), warning="the image is black")
    assert np.isnan(found.scan.ranges).all()
    assert len(found.obstacles) == 0


def test_without_a_pose_there_is_no_scan(robot):
    with pytest.raises(PsdError, match="pose above the floor"):
        _ = robot.look().scan


def test_a_thin_leg_blocks_its_beam(robot):
    robot.scene.boxes = [[(1.5, -0.012, 0), (1.52, 0.012, 0.7)]]
    assert at(robot.look(Scene.pose(height=0.3, pitch=0), floor=True).scan, 0) == pytest.approx(1.45, abs=0.05)


def test_a_shallow_step_down_is_not_free(robot):
    robot.scene = Scene(wall=9)
    robot.scene.boxes = [[(-1, -3, 0), (1.8, 3, 0.15)]]
    robot.pipeline.settings = PipelineSettings(camera_height=0.45, camera_pitch=0.2)
    found = robot.look(
        Scene.pose(height=0.6, pitch=0.2), fault=lambda outputs: outputs["labels"].clip(0, 2, outputs["labels"])
    )
    assert np.isnan(at(found.scan, 0))


def test_with_odometry_a_drop_outlasts_frames_that_miss_it(robot):
    def look(x, sees_the_step, after=0.2):
        robot.scene = Scene(wall=9)
        robot.scene.boxes = [[(-1, -3, 0), (2 if sees_the_step else 9, 3, 0.3)]]
        pose = Scene.pose(x, height=0.7, pitch=0.2)

        def all_floor(outputs):
            outputs["labels"].clip(0, 2, outputs["labels"])

        return robot.look(pose, fault=all_floor, after=after, odometry=pose)

    robot.pipeline.settings = PipelineSettings(camera_height=0.4, camera_pitch=0.2, stabilise=False)
    assert np.isnan(at(look(0, True).scan, 0))
    assert at(look(0.05, False).scan, 0) == np.inf  # one sighting may be a mistake
    for edge, found in ((1.9, look(0.1, True)), (1.5, look(0.5, False, after=3))):
        assert edge - 0.15 < at(found.scan, 0) < edge
        assert found.floor.heights(found.obstacles) == pytest.approx(0.1, abs=1e-4)
        assert edge - 0.15 < np.median(found.obstacles @ found.floor.camera_from_level[:3, 0]) < edge
    forgotten = look(0.5, False, after=20)
    assert (at(forgotten.scan, 0), len(forgotten.obstacles)) == (np.inf, 0)
