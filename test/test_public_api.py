from pathlib import Path
from typing import get_type_hints
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import psd_perception
from psd_perception import Camera, Floor, Frame, Perception, Pipeline, PsdError, read_image
from psd_perception.pipeline.options import PipelineOptions
from psd_perception.pipeline.settings import PipelineSettings
from support import ROOT, ScriptedBackend, texture, write_image

IMAGE, CAMERA = texture(120, 160), Camera.centred(160, 120, 130)
PIPELINE = Pipeline(ScriptedBackend(lambda _: {}))


def test_importing_the_package_needs_only_the_standard_library(run_python):
    code = """
import sys
before = set(sys.modules)
from psd_perception import PsdError, __version__
print({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert run_python(code) == "{'psd_perception'}\n"


def test_every_public_name_is_there_and_no_other():
    assert all(hasattr(psd_perception, name) and name in dir(psd_perception) for name in psd_perception.__all__)
    assert not hasattr(psd_perception, "Pipline")


def test_the_version_is_the_manifests():
    assert psd_perception.__version__ == ElementTree.parse(ROOT / "package.xml").findtext("version")


def test_every_setting_is_a_typed_option_of_open():
    assert get_type_hints(PipelineOptions) == {name: f.annotation for name, f in PipelineSettings.model_fields.items()}


def test_from_a_file_to_a_scan_with_plain_python_values(tmp_path):
    image = read_image(str(write_image(tmp_path / "room.png", IMAGE)))
    camera = Camera(160.0, 120.0, 130, 130, 79.5, 59.5, distortion=[0, 0, 0, 0, 0])
    found = PIPELINE.run(Frame(image, camera, floor=Floor([0, -9.81, 0], 1)))
    assert isinstance(found, Perception)
    assert (found.camera, found.floor.up.tolist()) == (CAMERA, [0, -1, 0])
    assert found.scan.angles.shape == found.scan.ranges.shape
    np.testing.assert_allclose(np.degrees(found.scan.angles[[0, -1]]), [-31, 31], atol=1)
    assert found.scan.ranges[found.scan.angles.searchsorted(0)] == pytest.approx(2, rel=0.15)


def test_a_camera_takes_opencvs_calibration_as_it_comes():
    camera = Camera(160, 120, *np.float32([130, 130, 80, 60]), distortion=np.array([[-0.1, 0, 0, 0, 0]]))
    assert PIPELINE.run(Frame(IMAGE, camera)).camera.distortion == (-0.1, 0, 0, 0, 0)


MISTAKES = {
    r"takes a Frame\(image, camera\), but got ndarray": lambda: PIPELINE.run(IMAGE),
    "takes a Frame.*got str": lambda: PIPELINE.infer("room.jpg"),
    "Perception that infer returns, but got Frame": lambda: PIPELINE.refine(Frame(IMAGE)),
    "PipelineSettings, but got dict": lambda: PIPELINE.infer(Frame(IMAGE), {"camera_height": 1}),
    r"Pipeline.open\(\) a model, but got str": lambda: Pipeline("fast"),
    "a name or a path, but got NoneType": lambda: Pipeline.open(None),
    "did you mean 'camera_height'": lambda: Pipeline.open(camera_hight=1),
    "a string or a Path, but got ndarray": lambda: read_image(IMAGE),
    "gone.png: No such file": lambda: read_image("gone.png"),
    "read_image returns, but got PosixPath": lambda: Frame(Path("room.jpg")),
    "read_image returns, but got Image": lambda: Frame(Image.fromarray(IMAGE)),
    "x 3 of uint8": lambda: Frame(IMAGE / 255),
    "camera is a Camera.*got ndarray": lambda: Frame(IMAGE, CAMERA.matrix),
    "nanoseconds, but got Floor": lambda: Frame(IMAGE, CAMERA, Floor([0, -1, 0], 1)),
    "floor is a Floor.*got tuple": lambda: Frame(IMAGE, CAMERA, floor=([0, -1, 0], 1)),
    "ranges are a NumPy array": lambda: Frame(IMAGE, CAMERA, ranges=[[0, 0, 1]]),
    "N x 3 points": lambda: Frame(IMAGE, CAMERA, ranges=np.ones(360)),
    "made for another size": lambda: Frame(IMAGE, Camera(160, 120, 260, 260, 160, 120)),
    "a number for each": lambda: Camera(160, 120, CAMERA.matrix, None, 80, 60),
    "three numbers for `up`": lambda: Floor(1.2, [0, -1, 0]),
    r"\[0.0, 0.0, 0.0\] is none": lambda: Floor([0, 0, 0], 1),
    r"\[0.0, nan, 0.0\] is none": lambda: Floor([0, np.nan, 0], 1),
    "height is nan": lambda: Floor([0, -1, 0], np.nan),
    "height is inf": lambda: Floor([0, -1, 0], np.inf),
    "height is -1.00": lambda: Floor([0, -1, 0], -1),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_wrong_argument_is_named(cause):
    with pytest.raises(PsdError, match=cause):
        MISTAKES[cause]()
