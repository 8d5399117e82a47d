from dataclasses import replace

import numpy as np
import pytest

from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene

UP = Scene.pose(pitch=-0.4)  # sees no floor


@pytest.mark.parametrize("scale", [0.75, 1.3, 2.0])
@pytest.mark.parametrize("pose", [Scene.pose(), Scene.pose(height=0.3, pitch=0), Scene.pose(height=2, pitch=1.2)])
def test_the_floor_corrects_the_scale(robot, pose, scale):
    found = robot.look(pose, scale, floor=True, after=None)
    assert found.scale.source == "floor"
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)


def test_parameters_give_the_same_floor_as_a_transform(robot):
    np.testing.assert_allclose(Floor.from_mounting(1, 0.25).up, Floor.from_transform(Scene.pose()).up, atol=1e-9)
    robot.pipeline.settings = PipelineSettings(camera_height=1, camera_pitch=0.25)
    assert np.median(robot.error(robot.look(scale=1.3))) == pytest.approx(1, abs=0.035)


@pytest.mark.parametrize("stabilise", [True, False])
def test_the_scale_is_held_while_no_floor_is_in_view(robot, stabilise):
    robot.pipeline.settings = PipelineSettings(stabilise=stabilise)
    assert robot.look(UP, 1.3, floor=True).scale.source == "network"
    for yaw in range(30):
        robot.look(Scene.pose(yaw=yaw), 1.3, floor=True)
    for after in (0.1, 0.1, 30):
        found = robot.look(UP, 1.3, floor=True, after=after)
        assert found.scale.source == "held"
        assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)
    assert robot.look(UP, 1.3, floor=True, after=-20).scale.factor == 1  # a bag has looped


def test_an_error_that_only_one_view_has_is_not_held_for_the_others(robot):
    for yaw in range(1, 12):
        robot.look(Scene.pose(yaw=yaw), floor=True)
    for _ in range(5):
        found = robot.look(scale=1.06, floor=True)
    assert found.scale.factor < 0.97
    assert robot.look(UP, floor=True, after=30).scale.factor == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("camera_height", "table_end"), [(1.3, 5.0), (2.6, 2.5)])
def test_a_table_top_is_never_the_floor(robot, camera_height, table_end):
    """Even when it is labelled so. From high up it is near the floor's distance, but things lie below it."""
    robot.scene.boxes = [[(0.1, -2.9, 0), (table_end, 2.9, 0.75)]]

    def mislabel(outputs):
        outputs["labels"] = np.where(outputs["labels"] == 3, 2, 1).astype(np.int32)

    found = robot.look(Scene.pose(height=camera_height, pitch=0.7), fault=mislabel, floor=True)
    assert (found.scale.source, found.scale.factor) == ("network", 1)


def test_a_plain_floor_that_the_network_tilts_is_measured_near_the_robot(robot):
    def raise_the_far_floor(outputs):
        rows = len(outputs["depth"])
        outputs["depth"] *= np.interp(np.arange(rows), [0.35 * rows, 0.55 * rows], [0.7, 1]).astype(np.float32)[:, None]

    found = robot.look(Scene.pose(pitch=0.7), fault=raise_the_far_floor, floor=True)
    assert found.scale.source == "floor"
    assert np.median(robot.error(found)[-20:]) == pytest.approx(1, abs=0.05)


def test_the_floor_beyond_a_pit_is_the_robots_own(robot):
    robot.scene.boxes = [[(2, -3, 0), (5, 3, 0.4)]]

    def all_floor(outputs):
        outputs["labels"][outputs["labels"] == 3] = 2

    robot.pipeline.settings = PipelineSettings(camera_height=0.6, camera_pitch=0.4)
    found = robot.look(Scene.pose(pitch=0.4), fault=all_floor)
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.1)
    assert not (found.scan.ranges > 2).any()


@pytest.mark.parametrize(("scale", "stabilise"), [(1.0, True), (1.3, True), (1.0, False)])
def test_the_floor_below_a_stair_is_never_the_robots_own(robot, scale, stabilise):
    robot.scene, stair = Scene(wall=9), 0.18
    robot.scene.boxes = [[(-1, -3, 0), (2, 3, stair)]]
    robot.pipeline.settings = PipelineSettings(camera_height=0.3, camera_pitch=0.2, stabilise=stabilise)

    def all_floor(outputs):
        outputs["labels"][outputs["labels"] == 3] = 2

    def look_from(x, after=0.1):
        return robot.look(Scene.pose(x, height=0.3 + stair, pitch=0.2), scale, all_floor, after=after)

    for x in np.linspace(0.4, 1.9, 16):
        found = look_from(x)
        assert not np.isposinf(found.scan.ranges).any()
    for after in (0, -0.05, None, 0.1, *[60] * 10):  # slips of the stamps, and a long wait
        found = look_from(1.9, after)
        assert after is None or not np.isposinf(found.scan.ranges).any()
    assert "a drop ahead" in found.scale.conflicts[0]
    assert 3 not in robot.true_labels  # its own floor is out of view
    assert found.scale.source == "held"
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.05)
    assert look_from(0).scale.source == "floor"


def test_a_scale_from_a_false_floor_is_put_right_by_the_true_one(robot):
    for _ in range(3):
        assert robot.look(scale=1 / 1.5, floor=True).scale.factor > 1.4
    assert robot.look(UP, floor=True, after=5).scale.source == "held"
    assert robot.look(floor=True, after=5).scale.source == "floor"


def test_a_floor_that_only_the_network_has_moved_still_corrects_the_scale(robot):
    """The landmarks tell a jump of the network's scale from a stair."""
    for _ in range(3):
        robot.look(floor=True)
    found = robot.look(scale=1.6, floor=True)
    assert found.scale.source == "floor"
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.05)


def test_ranges_correct_the_scale_though_many_are_hidden(robot):
    robot.look()
    points = robot.camera.resized(192, 144).points(robot.true_depth)[60, ::2].astype(float)
    points[:35] *= 1.8  # landmarks behind the wall
    useless = [[0, 0, -2], [50, 0, 1], [np.nan] * 3]
    found = robot.look(scale=0.7, ranges=np.vstack([points, useless]), floor=True, after=None)
    assert found.scale.source == "ranges"
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)


def test_ranges_also_correct_the_part_of_the_image_that_they_are_in(robot):
    def skew(outputs):
        outputs["depth"] *= np.linspace(0.9, 1.1, 192, dtype=np.float32)

    before = np.abs(robot.error(robot.look(fault=skew, after=None)) - 1)
    line = robot.camera.resized(192, 144).points(robot.true_depth)[60]
    after = np.abs(robot.error(robot.look(fault=skew, ranges=line, after=None)) - 1)
    assert after[50:70].mean() < 0.5 * before[50:70].mean()


@pytest.mark.parametrize("count", [0, 3])
def test_too_few_ranges_change_nothing(robot, count):
    assert robot.look(ranges=np.tile([0.0, 0, 2], (count, 1))).scale.factor == 1


def test_a_frame_that_stands_alone_owes_nothing_to_the_last(robot):
    robot.look(scale=1.3, floor=True, after=None)
    assert robot.look(scale=1.3, after=None).scale.factor == 1


@pytest.mark.parametrize("scale", [0.3, 5.0])
@pytest.mark.parametrize("height", [0.06, 0.2])
def test_a_low_camera_has_no_limit_on_the_correction(robot, height, scale):
    found = robot.look(Scene.pose(height=height, pitch=0), scale, floor=True, after=None)
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)


def test_the_correction_fades_smoothly_as_the_floor_leaves_the_view(robot):
    poses = (Scene.pose(height=0.5, pitch=pitch) for pitch in np.radians(np.arange(-14, -20, -0.25)))
    factors = np.array([robot.look(pose, 1.5, floor=True, after=None).scale.factor for pose in poses])
    assert factors[0] < 0.71
    assert factors[-1] == 1
    assert np.abs(np.diff(factors)).max() < 0.12


def test_an_obstacles_foot_gives_its_range(robot):
    robot.scene.boxes = [[(2, -0.3, 0), (2.3, 0.3, 0.5)]]

    def flatten(outputs):
        """As a network does when it is unsure: far things come nearer, and near ones go farther."""
        outputs["depth"] **= 0.85

    found = robot.look(Scene.pose(height=0.25, pitch=0.1), fault=flatten, floor=True, after=None)
    box = robot.true_labels == 3
    with_one_scale = np.median(found.scale.factor * robot.true_depth[box] ** -0.15)
    assert abs(np.median(robot.error(found)[box]) - 1) < 0.6 * abs(with_one_scale - 1)


@pytest.mark.parametrize(("scale", "source", "left"), [(1.4, "worktop", 1.05), (0.7, "network", 0.7)])
def test_a_counter_may_bring_things_nearer_but_not_put_them_farther(robot, scale, source, left):
    robot.pipeline.spec = robot.pipeline.spec.model_copy(update={"classes": ("wall", "floor", "counter")})
    robot.scene.boxes = [[(0.1, -2.9, 0), (5, 2.9, 0.9)]]

    def doubt(outputs):
        outputs["depth_error"][:] = 0.3

    found = robot.look(Scene.pose(height=1.3, pitch=0.7), scale, doubt, floor=True, after=None)
    assert found.scale.source == source
    assert np.median(robot.error(found)) == pytest.approx(left, abs=0.1)


@pytest.mark.parametrize("by_frame", [False, True])
def test_the_scale_follows_a_height_that_is_put_right(robot, by_frame):
    frame = robot.look().frame
    for step, height in enumerate([1.0] * 5 + [0.66] * 10, 1):
        robot.pipeline.settings = PipelineSettings(camera_height=0 if by_frame else height, camera_pitch=0.25)
        floor = Floor.from_mounting(height, 0.25) if by_frame else None
        found = robot.pipeline.run(replace(frame, stamp_ns=frame.stamp_ns + step * 10**8, floor=floor))
    assert (found.scale.source, found.scale.conflicts) == ("floor", ())
    assert np.median(robot.error(found)) == pytest.approx(0.66, rel=0.035)


def true_ranges(robot):
    robot.look(after=None)
    return robot.camera.resized(192, 144).points(robot.true_depth)[60, ::2].astype(float)


@pytest.mark.parametrize("scale", [0.2, 4.5])
def test_ranges_beat_the_network_by_any_factor_and_say_so(robot, scale):
    found = robot.look(scale=scale, ranges=true_ranges(robot))
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)
    assert "the network alone puts the scene" in found.scale.conflicts[0]


def test_ranges_that_contradict_the_height_are_believed_and_reported(robot):
    robot.pipeline.settings, ranges = PipelineSettings(camera_height=1.6, camera_pitch=0.25), true_ranges(robot)
    for _ in range(4):
        found = robot.look(ranges=ranges)
    assert np.median(robot.error(found)) == pytest.approx(1, abs=0.035)
    (conflict,) = found.scale.conflicts
    assert "the floor would put the scene 1.6 times farther" in conflict
