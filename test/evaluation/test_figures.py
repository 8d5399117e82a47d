from dataclasses import replace

import numpy as np
import pytest

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording
from psd_perception.data.recordings.truth import TruthReader
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Confusion, depth_errors, normal_errors
from psd_perception.evaluation.sequence import evaluate_sequence
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.pipeline import Pipeline
from support import Scene, ScriptedBackend, write_tum


def test_depth_errors_count_an_unknown_prediction_as_a_miss():
    errors = depth_errors(np.array([2.2, 4.0, np.nan, 7.0, 7.0]), np.array([2.0, 4.0, 1.0, np.nan, 20.0]))
    assert errors["abs_rel"] == pytest.approx((0.1 + 0.999) / 3)
    assert errors["rmse"] == pytest.approx(np.sqrt((0.2**2 + 0.999**2) / 3))
    assert (errors["delta1"], errors["scale"]) == (pytest.approx(2 / 3), 1)


def test_label_figures_leave_out_unlabelled_pixels_and_absent_classes():
    confusion = Confusion(("a", "b", "c"))
    confusion.add(np.uint8([1, 1, 2, 2, 255, 1]), np.uint8([1, 1, 1, 2, 2, 0]))
    summary, by_class = confusion.figures()
    assert by_class == pytest.approx({"a": 200 / 3, "b": 100 / 3})
    assert summary == pytest.approx({"miou": 50, "pixel_acc": 60, "mean_acc": 175 / 3})


def test_normal_errors():
    errors = normal_errors(np.eye(3), np.array([[1, 0, 0], [1, 0, 0], [np.nan] * 3]))
    assert (errors["normal_mean"], errors["normal_within_30"]) == (45, 50)


def evaluate(folder, scales):
    """With a network that gives the true depth, times a scale for each frame."""
    source, camera = open_source(str(folder)), Camera.centred(160, 120, 130).resized(192, 144)
    scene, tree = Scene(wall=3.5), source.transforms()
    scene.boxes = [[(2, 0.2, 0), (2.5, 0.8, 0.7)]]
    answers = []
    for capture, scale in zip(source, scales, strict=True):
        _, depth, labels, _ = scene.render(camera, tree.lookup("world", capture.frame_id, capture.stamp_ns))
        answers.append({"depth": depth * np.float32(scale), "labels": labels.astype(np.int32)})
    recording = Recording(source, Intrinsics(Calibration.read(folder / "camera.yaml")), sequence=True)
    return evaluate_sequence(Pipeline(ScriptedBackend(lambda _: answers.pop(0))), recording, TruthReader(recording))


def test_a_wandering_scale_shows_in_the_figures(tmp_path):
    result = evaluate(write_tum(tmp_path), [1, 1.1] * 3)
    alone = result.single_frame
    assert alone["abs_rel"] == pytest.approx(0.05, abs=0.005)
    assert alone["scale_spread"] == pytest.approx(np.log(1.1) / 2, abs=0.002)
    assert alone["reprojection_error"] == pytest.approx(0.095, abs=0.01)
    assert alone["depth_jitter"] == pytest.approx(0.095, abs=0.01)
    assert alone["label_flicker"] < 0.01
    assert result.figures["reprojection_error"] < 0.4 * alone["reprojection_error"]
    assert result.figures["frames_with_truth"] == 6


def test_odometry_reaches_the_sequence_and_not_the_single_frames(tmp_path, monkeypatch):
    pipeline, given = Pipeline(ScriptedBackend(lambda _: {})), {"infer": [], "refine": []}
    infer, refine = pipeline.infer, pipeline.refine
    monkeypatch.setattr(pipeline, "infer", lambda frame: given["infer"].append(frame.odometry) or infer(frame))
    monkeypatch.setattr(pipeline, "refine", lambda found: given["refine"].append(found.frame.odometry) or refine(found))
    intrinsics = Intrinsics(Calibration.read(write_tum(tmp_path, 2) / "camera.yaml"))
    recording = Recording(open_source(str(tmp_path)), intrinsics, sequence=True, odom_frame="world")
    evaluate_sequence(pipeline, recording, TruthReader(recording))
    assert given["infer"] == [None, None]
    np.testing.assert_allclose(given["refine"][0], Scene.pose(), atol=1e-6)


@pytest.mark.parametrize("has_tf", [True, False])
def test_true_depth_from_another_frame_and_size_is_registered(tmp_path, has_tf):
    colour, sensor, scene = Camera.centred(160, 120, 130), Camera.centred(212, 120, 100), Scene()
    scene.boxes = [[(1.5, 0, 0), (2, 0.5, 1.2)]]
    offset = np.eye(4)
    offset[0, 3] = 0.15
    image, expected, _, _ = scene.render(colour, Scene.pose())
    with BagWriter(tmp_path / "bag") as bag:
        messages = bag.messages(10**9, "colour")
        beside = replace(messages, stamp_ns=10**9 + 10**7, frame_id="sensor")
        bag.write("/colour/image", 1, messages.image(image, "rgb8"))
        bag.write("/depth/image", 2, beside.image(scene.render(sensor, Scene.pose() @ offset)[1], "32FC1"))
        bag.write("/depth/camera_info", 3, beside.camera_info(sensor))
        if has_tf:
            bag.write("/tf_static", 4, messages.transform("sensor", offset))
    recording = Recording(open_source(str(tmp_path / "bag")), Intrinsics(), sequence=True)
    (stamped,) = recording
    if has_tf:
        assert (np.abs(TruthReader(recording).read(stamped, colour).depth / expected - 1) < 0.03).mean() > 0.93
    else:
        with pytest.raises(PsdError, match="no transform connects 'sensor' to 'colour'"):
            TruthReader(recording).read(stamped, colour)
