"""Keyframes follow a SLAM's corrections, and their number does not grow with time."""

import itertools
import math

import numpy as np
import pytest
from map_support import SECOND, new_mapper, pose_at, small_room, view_of
from numpy.linalg import inv

from psd_perception.geometry.boxes import Box
from psd_perception.mapping.grid import OCCUPIED, UNKNOWN
from psd_perception.mapping.keyframes import RECENT, Keyframes
from psd_perception.mapping.view import View


def planar(x, y, yaw):
    return Box(np.array([x, y, 0]), np.ones(3), yaw).pose


def lap(count, laps=1.0):
    angles = np.linspace(0, laps * math.tau, count)
    return [pose_at(0.75 + 0.8 * math.sin(angle), -0.8 * math.cos(angle), angle) for angle in angles]


def drifting(poses, radians=0.3):
    odometry = [poses[0]]
    for before, after in itertools.pairwise(poses):
        here = planar(*odometry[-1][:2, 3], 0)
        odometry.append(here @ planar(0, 0, radians / len(poses)) @ inv(here) @ odometry[-1] @ inv(before) @ after)
    return odometry


def off_the_walls(mapper):
    """The share of occupied cells."""
    grid = mapper.map().grid
    x, y = grid.centres(grid.cells == OCCUPIED).T
    assert len(x) > 200
    return np.mean(np.min(np.abs([x + 1, x - 2.52, abs(y) - 1.52]), axis=0) > 0.1)


def stamped(number):
    return View(*[None] * 6, stamp_ns=number * SECOND)


@pytest.mark.parametrize("told_by", ["map_from_odom", "path"])
def test_a_loop_closure_leaves_no_doubled_walls(told_by):
    scene, mapper, poses = small_room(), new_mapper(), lap(25)
    odometry, body = drifting(poses), planar(0.1, 0.2, 1.0)
    for number, (pose, drifted) in enumerate(zip(poses, odometry, strict=True), 1):
        mapper.add(view_of(scene, pose, number * SECOND), drifted, drifted)
    assert off_the_walls(mapper) > 0.2
    if told_by == "path":
        paths = ({number * SECOND: pose @ body for number, pose in enumerate(each, 1)} for each in (odometry, poses))
        assert [mapper.follow_path(path) for path in paths] == [False, True]
    else:
        assert mapper.add(view_of(scene, poses[-1], 26 * SECOND), poses[-1], odometry[-1])
    assert off_the_walls(mapper) < 0.02


def test_a_slam_that_starts_again_leaves_nothing_of_the_old_map():
    scene, mapper, poses = small_room(), new_mapper(), lap(25)
    for number, pose in enumerate(poses[:6], 1):
        mapper.add(view_of(scene, pose, number * SECOND), planar(0.5, 0.5, 0.4) @ pose)
    assert not mapper.follow_path({SECOND: poses[0], 6 * SECOND: poses[5]})
    assert mapper.follow_path({8 * SECOND: poses[0]})
    assert (mapper.map().grid.cells == UNKNOWN).all()
    assert not mapper.add(view_of(scene, poses[6], 7 * SECOND), poses[6])  # it was placed in the old map
    for number, pose in enumerate(poses, 9):
        mapper.add(view_of(scene, pose, number * SECOND), pose)
    assert off_the_walls(mapper) < 0.02


def driven(poses, odometry=None):
    keyframes = Keyframes()
    for number, pose in enumerate(poses, 1):
        assert not keyframes.follow_odometry(pose, odometry[number - 1] if odometry else pose)
        keyframes.add(stamped(number), pose, pose)
    return keyframes


def worst_error(keyframes, poses):
    return max(np.linalg.norm((each.pose - pose)[:3, 3]) for each, pose in zip(keyframes.all, poses, strict=True))


def test_the_way_to_a_loop_is_not_bent_and_a_closure_may_come_in_two_jumps():
    way, loop = [pose_at(x, -0.8) for x in np.arange(-6, 0.6, 0.2)], lap(25)
    odometry = way + drifting(loop)
    keyframes = driven(odometry)
    correction = loop[-1] @ inv(odometry[-1])
    halfway = planar(*(loop[-1] + odometry[-1])[:2, 3] / 2, 0) @ planar(0, 0, -0.15) @ planar(*-odometry[-1][:2, 3], 0)
    assert all(keyframes.follow_odometry(each @ odometry[-1], odometry[-1]) for each in (halfway, correction))
    assert worst_error(keyframes, way + loop) < 0.05


def test_jitter_and_being_carried_move_nothing_and_a_first_fix_moves_all():
    poses = lap(25)
    jittering = driven(poses, [planar(0.02 * (-1) ** number, 0, 0) @ pose for number, pose in enumerate(poses)])
    assert not jittering.follow_odometry(planar(9, 0, 0) @ poses[-1], poses[-1])
    assert worst_error(jittering, poses) == 0
    starting, fix = driven(poses[:3]), planar(5, 2, 1)
    assert starting.follow_odometry(fix @ poses[3], poses[3])
    assert worst_error(starting, [fix @ pose for pose in poses[:3]]) < 1e-9


def test_views_that_may_be_from_either_side_of_a_correction_are_dropped():
    poses = lap(25)[:4]
    keyframes, path = driven(poses), {number * SECOND: pose for number, pose in enumerate(poses, 1)}
    keyframes.follow_path({stamp: path[stamp] for stamp in (SECOND, 2 * SECOND)})
    assert keyframes.follow_path({stamp: planar(1, 0, 0) @ pose for stamp, pose in path.items()})
    assert len(keyframes.all) == 2
    assert [keyframes.wants(poses[3], seconds * SECOND) for seconds in (4, 5)] == [False, True]


def test_keyframes_grow_with_the_area_and_not_with_time():
    def kept(poses):
        keyframes = driven(poses)
        keyframes.thin()
        return len(keyframes.all)

    assert kept([pose_at()] * 500) == 1
    assert kept(lap(401, laps=10)) == kept(lap(1601, laps=40)) <= RECENT + 40
    assert kept([pose_at(0.1 * step) for step in range(900)]) > RECENT + 190
