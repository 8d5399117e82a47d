"""A photograph's lens from its EXIF data. The photographs are written here, with the tags that cameras use."""

import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from psd_perception.data import exif as tags
from psd_perception.data.calibration import Intrinsics
from psd_perception.data.exif import read_photo_camera
from psd_perception.data.images import EXIF_ORIENTATION
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording
from psd_perception.errors import PsdError
from support import texture

TAKEN = "2024:05:01 10:00:00"
PHONE = {tags.FOCAL_MM: 4.25, tags.EQUIVALENT_FOCAL_MM: 26, tags.TAKEN_WIDTH: 4032, tags.TAKEN_HEIGHT: 3024}
PHONE_FOCAL = 26 / 34.61 * 160  # a 4:3 frame with film's diagonal is 34.61 mm wide
# A sensor 22.3 mm wide, in pixels to the inch.
REFLEX = {tags.FOCAL_MM: 18.0, tags.PLANE_RESOLUTION: 5904.6, tags.TAKEN_WIDTH: 5184, tags.TAKEN_HEIGHT: 3456}
REFLEX_FOCAL = 18 / 22.3 * 150
SIZELESS = {tags.EQUIVALENT_FOCAL_MM: 26}


def photograph(folder, size, values, name="photo.jpg"):
    main = (tags.MAKE, tags.MODIFIED_AT, EXIF_ORIENTATION)
    values, exif = {tags.MODIFIED_AT: TAKEN, tags.TAKEN_AT: TAKEN} | values, Image.Exif()
    exif.update({tag: value for tag, value in values.items() if tag in main})
    exif[tags.EXIF_DIRECTORY] = {tag: value for tag, value in values.items() if tag not in main}
    Image.fromarray(texture(size[1], size[0])).save(folder / name, exif=exif.tobytes())
    return folder / name


@pytest.mark.parametrize(
    ("size", "values", "focal"),
    [
        ((160, 120), PHONE, PHONE_FOCAL),
        ((120, 160), PHONE, PHONE_FOCAL),
        ((160, 90), PHONE | {tags.TAKEN_HEIGHT: 2268}, PHONE_FOCAL),
        ((120, 120), SIZELESS, PHONE_FOCAL),
        ((150, 100), SIZELESS, 26 / 36 * 150),
        ((160, 120), PHONE | {tags.DIGITAL_ZOOM: IFDRational(0, 0)}, PHONE_FOCAL),
        ((160, 120), PHONE | {tags.DIGITAL_ZOOM: 3.0}, 3 * PHONE_FOCAL),
        ((160, 120), PHONE | {tags.DIGITAL_ZOOM: 2, tags.EQUIVALENT_FOCAL_MM: 52, tags.MAKE: "Apple"}, 2 * PHONE_FOCAL),
        ((150, 100), REFLEX, REFLEX_FOCAL),
        ((150, 100), REFLEX | {tags.PLANE_RESOLUTION: 2324.6, tags.PLANE_UNIT: 3}, REFLEX_FOCAL),
        ((150, 100), REFLEX | {tags.DIGITAL_ZOOM: 2, tags.EQUIVALENT_FOCAL_MM: 29}, 2 * REFLEX_FOCAL),
        ((150, 100), REFLEX | {tags.DIGITAL_ZOOM: 2, tags.EQUIVALENT_FOCAL_MM: 58}, 2 * REFLEX_FOCAL),
        (
            (150, 100),
            REFLEX | {tags.TAKEN_WIDTH: 150, tags.TAKEN_HEIGHT: 100, tags.EQUIVALENT_FOCAL_MM: 29},
            29 / 36 * 150,
        ),
    ],
)
def test_the_focal_length_in_pixels(tmp_path, size, values, focal):
    camera = read_photo_camera(photograph(tmp_path, size, values))
    np.testing.assert_allclose([camera.width, camera.height, camera.fx, camera.fy], [*size, focal, focal], rtol=1e-3)


@pytest.mark.parametrize(
    ("size", "values", "cause"),
    [
        ((120, 120), PHONE, "cropped"),
        ((137, 120), SIZELESS, "cropped"),
        ((400, 100), SIZELESS, "stitched"),
        ((160, 120), {tags.FOCAL_MM: 4.25}, "no sensor size"),
        ((150, 100), REFLEX | {tags.MODIFIED_AT: "2024:06:01 10:00:00"}, "no sensor size"),
        ((160, 120), PHONE | {tags.DIGITAL_ZOOM: 1.5}, "digital zoom of 1.5"),
        ((160, 120), {tags.EQUIVALENT_FOCAL_MM: 4}, "ordinary lens"),
    ],
)
def test_a_focal_length_that_may_not_fit_is_refused(tmp_path, size, values, cause):
    with pytest.raises(PsdError, match=cause):
        read_photo_camera(photograph(tmp_path, size, values))


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.webp"])
def test_a_turned_photograph_gets_the_camera_of_its_upright_image(tmp_path, name):
    path = photograph(tmp_path, (160, 120), PHONE | {EXIF_ORIENTATION: 6}, name)
    (frame,) = Recording(open_source(str(path)), Intrinsics(), False).frames(1, False)
    assert frame.camera.fx == pytest.approx(PHONE_FOCAL, rel=1e-3)
    assert frame.image.shape[:2] == (160, 120) or name != "photo.jpg"  # OpenCV turns the others from some version on


def test_what_the_user_states_wins_and_a_refusal_is_explained(tmp_path, caplog):
    caplog.set_level("INFO", "psd_perception")
    photograph(tmp_path, (160, 120), PHONE, "1.jpg")
    photograph(tmp_path, (120, 120), PHONE, "2.jpg")
    photograph(tmp_path, (160, 120), {}, "3.jpg")

    def cameras(intrinsics):
        return [frame.camera for frame in Recording(open_source(str(tmp_path)), intrinsics, False).frames(3, False)]

    assert [camera.fx for camera in cameras(Intrinsics(hfov_deg=90))] == pytest.approx([80, 60, 80])
    assert not caplog.text
    assert [bool(camera) for camera in cameras(Intrinsics())] == [True, False, False]
    assert "67 degrees from EXIF" in caplog.text
    assert "2 has no known lens: the photograph is cropped" in caplog.text


def test_damaged_exif_data_costs_only_the_lens(tmp_path):
    Image.fromarray(texture(12, 16)).save(tmp_path / "photo.webp", exif=b"no TIFF header")
    (frame,) = Recording(open_source(str(tmp_path)), Intrinsics(), False).frames(1, False)
    assert frame.camera is None
