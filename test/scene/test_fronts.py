import math

import numpy as np
import pytest

from psd_perception.geometry.boxes import Box
from psd_perception.network.scene.spec import Kind
from psd_perception.pipeline.scene.candidates import Candidate
from psd_perception.pipeline.scene.fronts import fronted
from psd_perception.pipeline.scene.room_geometry import RoomGeometry
from support import Scene

SEAT, BACK = [(2, -0.25, 0.4), (2.5, 0.25, 0.45)], [(2, 0.17, 0.4), (2.5, 0.25, 0.9)]
LEFT, RIGHT = math.pi / 2, -math.pi / 2


@pytest.fixture
def front_of(look, recipe):
    """The yaw that a chair is given, from the parts that are seen, the detector's yaw and the other objects."""

    def front_of(parts, yaw, *others, backed=True):
        kinds = {
            "chair": Kind(size=(0.5, 0.5, 0.9), longest=1, backed=backed),
            "table": Kind(size=(1, 1, 1), longest=2),
        }
        spec = recipe.scene.model_copy(update={"kinds": kinds, "classes": ("wall", "floor", "chair", "table")})
        geometry = RoomGeometry.of_perception(look(parts, Scene.pose(height=1.2, pitch=0.3)), spec)
        chair = Candidate("chair", Box(np.array([2.25, 0, -0.75]), np.array([0.5, 0.5, 0.9]), yaw), 0.5)
        turned = fronted(geometry, [chair, *others])[0]
        assert (turned.box.iou(chair.box), turned.score) == (pytest.approx(1, abs=1e-3), 0.5)
        return turned.box.yaw

    return front_of


def table(left):
    return Candidate("table", Box(np.array([2.25, left, -0.85]), np.array([1.4, 0.8, 0.7]), 0.0), 0.5)


def test_a_chair_faces_away_from_its_back_whatever_the_detector_says(front_of):
    assert front_of([SEAT, BACK], LEFT) == pytest.approx(RIGHT)
    assert front_of([SEAT, BACK], LEFT, backed=False) == LEFT


def test_a_chair_whose_back_is_hidden_faces_the_table_beside_it(front_of):
    assert front_of([SEAT], RIGHT, table(0.7)) == pytest.approx(LEFT)
    assert front_of([SEAT], RIGHT, table(3)) == pytest.approx(front_of([SEAT], RIGHT))


def test_a_box_with_nothing_seen_in_it_keeps_its_front(front_of):
    assert front_of([], RIGHT, table(0.7)) == RIGHT
