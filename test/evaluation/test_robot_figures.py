import numpy as np
import pytest

from psd_perception.evaluation.robot import Edges, near_error, scan_verdicts
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.navigation import Scan
from support import Scene

CAMERA, POSE = Camera.centred(192, 144, 150), Scene.pose(height=0.3, pitch=0.1)


def shares(scene, beam, pose=POSE):
    """Of a scan that says the same on every bearing."""
    scan = Scan(np.radians(-40), np.full(81, beam, np.float32), 0.25, 3.5)
    verdicts = scan_verdicts(scan, CAMERA.points(scene.render(CAMERA, pose)[1]), Floor.from_transform(POSE))
    return {name: values.mean() for name, values in verdicts.items() if len(values)}


@pytest.mark.parametrize(
    ("beam", "verdict"),
    [
        (1.0, "found"),
        (0.5, "too_near"),
        (-np.inf, "too_near"),
        (1.5, "too_far"),
        (np.inf, "too_far"),
        (np.nan, "unknown"),
    ],
)
def test_each_bearing_to_a_wall_gets_one_verdict(beam, verdict):
    figures = shares(Scene(wall=1), beam)
    assert {name for name in ("found", "too_near", "too_far", "unknown") if figures[f"obstacles_{name}"]} == {verdict}
    assert "open_floor_free" not in figures


@pytest.mark.parametrize(
    ("beam", "figure"), [(np.inf, "open_floor_free"), (2, "false_obstacles"), (np.nan, "open_floor_unknown")]
)
def test_open_floor(beam, figure):
    assert shares(Scene(wall=9), beam)[figure] == 1


@pytest.mark.parametrize(("beam", "called_free"), [(np.inf, 1), (3, 1), (1, 0), (np.nan, 0)])
def test_a_beam_past_the_brink_calls_a_drop_free(beam, called_free):
    scene = Scene(wall=9)
    scene.boxes = [[(-1, -3, 0), (1, 3, 0.2)]]
    assert shares(scene, beam, Scene.pose(height=0.5, pitch=0.1))["drops_called_free"] == called_free


def test_an_edge_counts_if_it_is_sharp_and_in_its_place():
    def f1(middle, breadth):
        edges, columns = Edges(), np.tile(np.arange(640, dtype=np.float32), (48, 1))
        truth = np.where(columns < 320, np.float32(1), np.float32(2))
        truth[10:20, 100:120] = np.nan  # a sensor's hole, which is no edge
        edges.add(1 + ((columns - middle) / breadth + 0.5).clip(0, 1), truth)
        return edges.figures()["edge_f1"]

    assert (f1(321.5, 1), f1(330.5, 1), f1(320, 40)) == (1, 0, 0)


def test_near_depth_is_scored_only_where_there_is_some():
    truth = np.full(1000, 2.0)
    truth[:5] = 0.5
    assert near_error(truth * 1.2, truth) == {}
    truth[:50] = 0.5
    assert near_error(np.full(1000, 0.6), truth) == {"near_abs_rel": pytest.approx(0.2)}
