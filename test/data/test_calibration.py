from dataclasses import replace

import pytest

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.frame import Frame
from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from support import texture

D = (0.1, -0.2, 0.0, 0.0, 0.0)
K, P = (500, 0, 320, 0, 510, 240, 0, 0, 1), (450, 0, 321, 0, 0, 460, 241, 0, 0, 0, 1, 0)
CALIBRATION = Calibration(640, 480, K, P, "plumb_bob", D)
RAW = Camera(640, 480, 500, 510, 320, 240, "plumb_bob", D)
FILE = """image_width: 640
image_height: 480
camera_name: caméra
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320., 0, 5.1e2, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [1e-1, -0.2, 0, 0, 0]}
"""


def test_a_raw_image_is_described_by_k_and_a_rectified_one_by_p():
    assert Intrinsics().camera(640, 480, CALIBRATION, "/director/image_raw") == RAW
    assert Intrinsics().camera(640, 480, CALIBRATION, "/left/image_rect_color") == Camera(640, 480, 450, 460, 321, 241)
    assert Intrinsics(rectified=False).camera(640, 480, CALIBRATION, "/left/image_rect") == RAW


def test_either_matrix_stands_in_for_the_other():
    assert replace(CALIBRATION, k=(0,) * 9).camera(640, 480).fx == 450
    assert replace(CALIBRATION, p=(float("nan"),) * 12).camera(640, 480, rectified=True).fx == 500


def test_another_resolution_binning_and_a_region():
    assert CALIBRATION.camera(1280, 960).fx == 1000
    assert replace(CALIBRATION, binning=(2, 1)).camera(320, 480).matrix.diagonal().tolist() == [250, 510, 1]
    cropped = replace(CALIBRATION, region=(100, 40, 200, 200)).camera(200, 200)
    assert (cropped.fx, cropped.cx, cropped.cy) == (500, 220, 200)


def test_another_shape_is_refused_and_not_guessed():
    with pytest.raises(PsdError, match="is for 640x480 and the image is 1280x720"):
        CALIBRATION.camera(1280, 720)


@pytest.mark.parametrize("k", [(0,) * 9, (1, 0, 0, 0, 1, 0, 0, 0, 1), (float("nan"),) * 9])
def test_an_uncalibrated_camera_is_refused(k):
    with pytest.raises(PsdError, match="not calibrated"):
        replace(CALIBRATION, k=k, p=(0,) * 12).camera(640, 480)


def test_coefficients_may_be_padded_or_short():
    assert replace(CALIBRATION, d=(0.1, -0.2)).camera(640, 480) == RAW
    assert replace(CALIBRATION, lens="equidistant").camera(640, 480).distortion == D[:4]


def test_what_the_user_states_wins():
    assert Intrinsics(hfov_deg=90).camera(640, 480, CALIBRATION).fx == pytest.approx(320)
    assert Intrinsics().camera(640, 480) is None


@pytest.mark.parametrize(
    "content",
    [
        FILE.encode(),
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("\n", "\r\n").encode(),
        f"%YAML 1.2\n---\n{FILE}".encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "camera.yaml").write_bytes(content)
    assert Calibration.read(tmp_path / "camera.yaml").camera(640, 480) == RAW


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "image_width"),
        ("a: [", "line 1"),
        (FILE.replace("500, ", ""), "camera_matrix has 8 numbers"),
        (FILE.replace("500", "five"), "camera_matrix needs"),
        (FILE.replace("plumb_bob", "omni"), "'omni'"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(PsdError, match=f"(?s)camera.yaml.*{cause}"):
        Calibration.read(tmp_path / "camera.yaml")


@pytest.mark.parametrize("centre", [(160, 120), (640, 480), (213, 160), (960, 240), (320, -10), (0, 0)])
def test_a_matrix_for_another_image_size_is_refused(centre):
    with pytest.raises(PsdError, match="made for another size"):
        replace(CALIBRATION, k=(500, 0, centre[0], 0, 510, centre[1], 0, 0, 1)).camera(640, 480)


def test_a_cropped_image_may_have_its_principal_point_anywhere(tmp_path):
    (tmp_path / "camera.yaml").write_text(FILE.replace("320.", "700") + "cropped: true")
    by_region = replace(CALIBRATION, region=(400, 0, 200, 200)).camera(200, 200)
    for camera, cx in ((Calibration.read(str(tmp_path / "camera.yaml")).camera(640, 480), 700), (by_region, -80)):
        assert Frame(texture(camera.height, camera.width), camera).camera.cx == cx


def test_camera_info_carries_the_mark_of_a_cropped_image_and_leaves_k_as_it_is(tmp_path):
    messages, off_centre = BagWriter(tmp_path / "bag").messages(1, "lens"), replace(RAW, cx=700)
    info = messages.camera_info(replace(off_centre, cropped=True))
    assert (info.width, info.k[2], info.roi.x_offset, info.roi.width) == (640, 700, 0, 640)
    assert Calibration.from_message(info).camera(640, 480) == replace(off_centre, cropped=True)
    info.roi.do_rectify = False  # as drivers state the whole image
    for unmarked in (info, messages.camera_info(off_centre)):
        with pytest.raises(PsdError, match="made for another size"):
            Calibration.from_message(unmarked).camera(640, 480)
