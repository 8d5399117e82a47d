import cv2
import numpy as np
import pytest

from psd_perception.data.frame import Frame
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.outputs.overlay import draw_overlay
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scale.filter import Scale
from psd_perception.pipeline.settings import PipelineSettings
from support import ScriptedBackend, texture

CAMERAS = {
    "vga": Camera(640, 480, 520, 520, 330, 250),
    "16:9": Camera.from_fov(1920, 1080, 80),
    "portrait": Camera.from_fov(480, 854, 45),
    "square": Camera.from_fov(333, 333, 60),
    "telephoto": Camera.from_fov(640, 480, 20),
    "tall pixels": Camera(320, 480, 260, 520, 160, 240),
    "barrel": Camera(1280, 720, 900, 900, 630, 370, "plumb_bob", (-0.28, 0.08, 0.001, -0.002, 0)),
    "fisheye": Camera(800, 600, 380, 380, 402, 297, "equidistant", (-0.01, 0.04, -0.04, 0.007)),
    "120 degrees": Camera.from_fov(640, 480, 120),
}
VGA = Frame(texture(480, 640), CAMERAS["vga"])


def measure_disc(image):
    """An ideal network for a world of one red disc: 1 m across, so as far away as it is small."""
    is_disc = cv2.resize(image[..., 0], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) > 188
    rows, columns = np.nonzero(image[..., 0] > 188)
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=3), "the image was squashed"
    distance = 312 / (2 * np.sqrt(len(rows) / np.pi))
    return {"depth": np.full(is_disc.shape, distance, np.float32), "labels": 1 + is_disc.astype(np.int32)}


@pytest.mark.parametrize("name", CAMERAS)
def test_depth_is_metric_and_results_line_up_on_any_lens(name):
    camera, distance = CAMERAS[name], 7.0 if name == "telephoto" else 2.5
    is_disc = np.linalg.norm(camera.rays() * distance - [0.3, -0.2], axis=-1) < 0.5
    image = np.where(is_disc[..., None], [255, 0, 0], [120, 120, 120]).astype(np.uint8)
    found = Pipeline(ScriptedBackend(measure_disc)).run(Frame(image, camera))
    assert found.camera == camera
    np.testing.assert_allclose(found.depth[is_disc], distance, rtol=0.015)
    assert ((found.labels == 2) ^ is_disc).sum() < 0.05 * is_disc.sum()
    cloud = found.cloud[found.cloud["label"] == 2]
    np.testing.assert_allclose([np.nanmedian(cloud["x"]), np.nanmedian(cloud["y"])], [0.3, -0.2], atol=0.02)
    # The virtual RGB-D camera has no distortion, whatever the lens.
    on_disc = np.linalg.norm(found.rgbd_camera.rays() * distance - [0.3, -0.2], axis=-1) < 0.5
    assert not found.rgbd_camera.is_distorted
    assert ((found.rgbd_image[..., 0] > 188) ^ on_disc).sum() < 0.03 * on_disc.sum()
    np.testing.assert_allclose(found.rgbd_depth[on_disc], distance, rtol=0.015)
    unseen = np.isnan(found.depth)
    assert unseen.any() == (name in ("fisheye", "120 degrees"))
    assert (found.labels[unseen] == 255).all()
    assert not found.confidence[unseen].any()
    assert np.isnan(found.normals[unseen]).all()


def test_normals_are_converted_with_the_depth():
    """A plane that the network gives for the canonical camera is still one plane, with its own normal."""
    normal, canonical = np.float32([0.3, -0.6, -0.74]), Camera.centred(384, 288, 312).resized(192, 144)
    depth = -2 / (canonical.points(np.ones((144, 192), np.float32)) @ normal)
    backend = ScriptedBackend(lambda _: {"depth": depth, "normals": np.tile(normal, (72, 96, 1))})
    found = Pipeline(backend).run(Frame(VGA.image, Camera(640, 480, 800, 800, 280, 270)))
    a, b, c = (np.array(found.cloud[pixel].tolist()[:3]) for pixel in ((50, 50), (200, 50), (50, 250)))
    expected = np.cross(b - a, c - a)
    np.testing.assert_allclose(found.normals[240, 320], expected / np.linalg.norm(expected), atol=0.005)


def test_normals_are_unit_vectors_that_face_the_camera():
    away = np.tile(np.float32([3, 0, 0.5]), (72, 96, 1))
    found = Pipeline(ScriptedBackend(lambda _: {"normals": away})).run(VGA)
    np.testing.assert_allclose(np.linalg.norm(found.normals, axis=-1), 1, atol=1e-5)
    assert ((found.normals * VGA.camera.points(found.depth)).sum(-1) < 0).all()


def test_the_width_cap_scales_the_results_and_their_camera():
    found = Pipeline(ScriptedBackend(lambda _: {}), PipelineSettings(max_width=320, cloud_stride=1)).run(VGA)
    assert found.depth.shape == found.labels.shape == found.cloud.shape == (240, 320)
    assert found.camera.fx == 260


def test_without_intrinsics_there_are_labels_and_no_depth():
    found = Pipeline(ScriptedBackend(lambda _: {})).run(Frame(VGA.image))
    assert (found.tasks, found.camera, found.labels.shape) == (("labels",), None, (480, 640))
    assert draw_overlay(found).shape == (480, 1280, 3)
    for result in ("depth", "normals", "confidence"):
        with pytest.raises(PsdError, match="no camera"):
            getattr(found, result)


@pytest.mark.parametrize(("level", "cause"), [(3, "black"), (254, "saturated"), (90, "featureless")])
def test_a_blind_camera_gives_unknown_and_never_free_space(level, cause):
    image = np.random.default_rng(0).normal(level, 4, (480, 640, 3)).clip(0, 255).astype(np.uint8)
    found = Pipeline(ScriptedBackend(lambda _: {})).run(Frame(image, VGA.camera))
    assert cause in found.warning
    assert np.isnan(found.depth).all()
    assert (found.labels == 255).all()
    assert draw_overlay(found).shape == (960, 1280, 3)


def test_a_dim_image_is_not_blind():
    assert Pipeline(ScriptedBackend(lambda _: {})).run(Frame(VGA.image // 8, VGA.camera)).warning is None


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_backend_that_overflows_is_an_error(value):
    with pytest.raises(PsdError, match="NaN or infinite"):
        Pipeline(ScriptedBackend(lambda _: {"depth": np.full((144, 192), value, np.float32)})).run(VGA)


def test_a_camera_of_another_size_is_refused():
    with pytest.raises(PsdError, match="camera is 1920x1080, but the image is 640x480"):
        Frame(VGA.image, CAMERAS["16:9"])


def test_settings_given_with_a_frame_hold_through_refine_and_for_that_frame_only(robot):
    frame = robot.look(scale=1.3, after=None).frame
    mounted = PipelineSettings(camera_height=1, camera_pitch=0.25)
    assert robot.pipeline.refine(robot.pipeline.infer(frame, mounted)).scale.source == "floor"
    assert robot.pipeline.run(frame).scale.source == "network"


def test_reset_forgets_the_scale(robot):
    robot.look(scale=1.3, floor=True)
    assert robot.look(scale=1.3).scale.source == "held"
    robot.pipeline.reset()
    assert robot.look(scale=1.3).scale == Scale(1.0, "network")
