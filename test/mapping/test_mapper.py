"""What the grid, the cloud and the objects say of a known room."""

from dataclasses import replace

import numpy as np
import pytest
from map_support import CLASSES, SECOND, SOFA, approach, cell, mapped, new_mapper, pose_at, small_room, view_of
from scipy.spatial.transform import Rotation

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.cloud import make_cloud
from psd_perception.mapping.alignment import find_scales
from psd_perception.mapping.footing import stand_on_floor
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN
from psd_perception.mapping.mapper import Mapper
from psd_perception.mapping.objects import class_named
from psd_perception.mapping.view import View


@pytest.fixture(scope="module")
def with_sofa():
    return mapped(small_room(SOFA), approach()).map()


def test_only_floor_that_was_seen_is_free(with_sofa):
    assert cell(with_sofa, 0.9, 0) == FREE
    assert cell(with_sofa, 1.41, 0) == cell(with_sofa, 2.52, 1.2) == OCCUPIED
    behind_sofa, behind_camera, beyond_wall = (2.2, 0), (-0.8, 0), (2.8, 1.0)
    assert {cell(with_sofa, *place) for place in (behind_sofa, behind_camera, beyond_wall)} == {UNKNOWN}
    x, y = with_sofa.grid.centres(with_sofa.grid.cells == FREE).T
    assert not ((x > 2.5) | (abs(y) > 1.5) | ((x > 1.4) & (x < 1.9) & (abs(y) < 0.4))).any()


def test_the_sofa_is_found_with_a_goal_before_it(with_sofa):
    (sofa,) = with_sofa.find("Where is the couch?")
    assert sofa.box.corners.min(0)[:2] == pytest.approx([1.4, -0.4], abs=0.12)
    assert sofa.box.corners.max(0)[1:] == pytest.approx([0.4, 0.45], abs=0.12)
    goal = with_sofa.goal_at([sofa])
    assert cell(with_sofa, *goal[:2, 3]) == FREE
    assert goal[:3, 3] == pytest.approx([1.05, 0, 0], abs=0.15)
    assert goal[0, 0] > 0.95


def test_names_are_whole_words_and_the_longest_wins():
    classes = ("bed", "curtain", "shower curtain", "night stand")
    asked = ("BEDS", "the shower curtain", "night_stand", "nightstand")
    assert [class_named(text, classes) for text in asked] == ["bed", "shower curtain", "night stand", "night stand"]
    with pytest.raises(PsdError, match="unknown class 'bedroom'"):
        class_named("bedroom", classes)


def test_floor_under_something_too_low_to_pass_is_not_free():
    low, high = ([(1.2, -0.5, z), (2.0, 0.5, z + 0.04)] for z in (0.4, 0.8))
    assert cell(mapped(small_room(low), approach()).map(), 1.35, 0) != FREE
    assert cell(mapped(small_room(high), approach()).map(), 1.35, 0) == FREE


@pytest.mark.parametrize("step", [0.12, 1.0])
def test_a_drop_is_never_free_though_it_is_labelled_floor(step):
    scene, mapper = small_room([(-1, -2, -2), (1.3, 2, 0)]), new_mapper()
    scene.room[0, 2] = -step
    for number, pose in enumerate(approach(), 1):
        view = view_of(scene, pose, number * SECOND)
        mapper.add(replace(view, labels=np.minimum(view.labels, 2)), pose)
    grid = mapper.map().grid
    assert 1.0 < grid.centres(grid.cells == FREE)[:, 0].max() < 1.3
    assert step < 1 or cell(mapper.map(), 1.5, 0) == OCCUPIED


def test_a_leg_whose_depth_is_all_edge_keeps_its_cell_from_free():
    scene, mapper = small_room([(1.2, 0.01, 0), (1.24, 0.05, 1)]), new_mapper()
    for number, pose in enumerate(approach(), 1):
        view = view_of(scene, pose, number * SECOND)
        mapper.add(replace(view, trusted=view.labels != 3), pose)
    assert cell(mapper.map(), 1.22, 0.03) == OCCUPIED


def test_a_blind_frame_adds_nothing_and_an_empty_map_is_unknown():
    mapper, view = new_mapper(), view_of(small_room(), pose_at(), SECOND)
    assert not mapper.add(replace(view.without(view.trusted), trusted=~view.trusted), pose_at())
    mapper.rebuild()
    assert (mapper.map().grid.cells == UNKNOWN).all()
    assert not len(mapper.map().cloud)


def test_what_has_gone_is_cleared_and_stays_so_and_what_has_come_is_marked():
    mapper, standing = mapped(small_room(SOFA), approach()), [pose_at(0.3)] * 12
    first_id = mapper.map().objects[0].id
    assert mapped(small_room(SOFA), standing[:2], mapper, start=20).map().objects[0].id == first_id
    assert cell(mapped(small_room(), standing[:8], mapper, start=30).map(), 1.41, 0) != OCCUPIED
    mapped(small_room(), approach(), mapper, start=40)
    for _ in range(2):
        assert not mapper.map().objects
        assert cell(mapper.map(), 1.41, 0) == FREE
        mapper.rebuild()
    assert cell(mapped(small_room(SOFA), standing[:1], mapper, start=50).map(), 1.41, 0) != FREE
    assert cell(mapped(small_room(SOFA), standing, mapper, start=60).map(), 1.41, 0) == OCCUPIED
    mapper.rebuild()
    assert cell(mapper.map(), 1.41, 0) == OCCUPIED
    assert [each.id for each in mapper.map().objects] == [first_id + 1]


def test_any_number_of_poor_views_leaves_a_good_one_alone():
    scene = small_room()
    mapper = mapped(scene, [pose_at(1.6 + 0.1 * step) for step in range(3)])
    for second in range(10, 25):
        mapper.add(view_of(scene, pose_at(), second * SECOND, scale=0.95, error=0.2), pose_at())
    wall = mapper.map().cloud
    wall = wall[(abs(wall["y"]) < 0.2) & (abs(wall["z"] - 0.3) < 0.1)]
    assert wall["x"] == pytest.approx(2.52, abs=0.03)


def test_a_tilted_frame_and_views_of_uneven_scale_give_one_level_floor():
    tilted, scene, mapper = np.eye(4), small_room(SOFA), new_mapper()
    tilted[:3, :3], tilted[:3, 3] = Rotation.from_rotvec([1.9, 0.4, 0.2]).as_matrix(), (3, -2, 1)
    poses = [pose_at(x, y, -y, 0.9 + 0.5 * y) for x in (-0.6, -0.2, 0.2, 0.6) for y in (-0.6, 0, 0.6)]
    for number, pose in enumerate(poses, 1):
        mapper.add(view_of(scene, pose, number * SECOND, False, scale=1.04 + 0.08 * (-1) ** number), tilted @ pose)
    mapper.rebuild()
    made = mapper.map()
    assert made.map_from_level[:3, 2] @ tilted[:3, 2] > np.cos(np.radians(1))
    assert np.percentile(abs(made.cloud["z"][made.cloud["label"] == 2]), 90) < 0.03
    assert (made.grid.cells == FREE).sum() > 100


def test_a_slams_drift_in_height_does_not_lift_a_known_floor():
    scene, mapper = small_room(), new_mapper()
    for number, pose in enumerate(approach(), 1):
        drifted = pose.copy()
        drifted[2, 3] += 0.05 * number
        mapper.add(view_of(scene, pose, number * SECOND), drifted)
    cloud = mapper.map().cloud
    assert np.percentile(abs(cloud["z"][cloud["label"] == 2]), 90) < 0.02


def test_with_no_floor_in_view_nothing_is_free():
    mapper, view = new_mapper(), view_of(small_room(), pose_at(2.0, height=1.5), SECOND, knows_floor=False)
    mapper.add(view, pose_at(2.0, height=1.5))
    assert len(mapper.map().cloud)
    assert (mapper.map().grid.cells == UNKNOWN).all()


def test_views_from_different_places_give_each_other_their_scales():
    poses, errors = [pose_at(x, y, -y) for x, y in ((-0.5, 0), (0, 0.6), (0.4, -0.6), (0.8, 0))], [1.1, 1.05, 1.1, 0.95]
    views = [view_of(small_room(SOFA), pose, 1, False, error) for pose, error in zip(poses, errors, strict=True)]
    assert find_scales(views, poses) * errors == pytest.approx(1, abs=0.02)
    assert find_scales(views[:1], poses[:1]) == pytest.approx(1)


def test_a_wall_is_brought_to_where_the_floor_ends():
    true = view_of(small_room(), pose_at(1.3), SECOND)
    is_floor = true.labels == 2
    far = replace(true, depth=np.where(is_floor, true.depth, 1.2 * true.depth))
    ratios = stand_on_floor(far, true.floor, is_floor).depth / true.depth
    assert np.median(ratios[~is_floor]) == pytest.approx(1, abs=0.06)
    assert (ratios[is_floor] == 1).all()


def test_a_distorted_cloud_becomes_a_pinholes_view():
    camera = Camera(321, 241, 230, 230, 158, 122, distortion=(-0.25, 0.07, 0, 0, 0))
    image, depth, labels, _ = small_room().render(camera, pose_at())
    cloud = make_cloud(camera, depth, image, labels, stride=2)
    view = View.from_outputs(cloud, depth, np.full_like(labels, 200), camera, 1, None)
    assert np.nanpercentile(abs(view.depth / small_room().render(view.camera, pose_at())[1] - 1), 95) < 0.02


def test_bad_input_is_refused_and_leaves_the_map_alone():
    with pytest.raises(PsdError, match="a class named floor"):
        Mapper(CLASSES[:1])
    mapper = mapped(small_room(), approach()[:2])
    before = mapper.map().grid.cells
    with pytest.raises(PsdError, match="200 m across"):
        mapper.add(view_of(small_room(), pose_at(), 9 * SECOND), pose_at(1e6))
    assert np.array_equal(mapper.map().grid.cells, before)
