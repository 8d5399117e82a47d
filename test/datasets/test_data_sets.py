"""The official files are not at hand, so these are small ones in their documented formats."""

import cv2
import numpy as np
import pytest
import scipy.io
from PIL import Image

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording
from psd_perception.datasets import recorded
from psd_perception.datasets.nyuv2 import KINECT
from psd_perception.datasets.opening import open_data_set
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from support import Scene, room, write_bag, write_image, write_tum

CAMERA = Camera(160, 120, 130, 130, 70, 50)
LENS = Intrinsics(hfov_deg=60)


def millimetres(depth):
    return np.rint(depth * 1000).astype(np.uint16)


def assert_is_the_room(data_set, camera, wall):
    (image, depth, labels, normals), sample = room(camera, wall=wall), data_set.for_scoring(0)
    inner = np.s_[50:-15, 50:-50]
    assert sample.camera == camera
    assert np.abs(sample.image.astype(int) - image).mean() < 3
    np.testing.assert_allclose(sample.depth[inner], depth[inner], atol=1e-3)
    np.testing.assert_array_equal(sample.labels, labels)
    assert np.nanmedian((sample.normals * normals).sum(-1)) > 0.999


def test_nyuv2_from_its_official_files(tmp_path):
    h5py = pytest.importorskip("h5py")
    images, depths, labels, _ = zip(*(room(KINECT, wall=wall) for wall in (4, 5, 6)), strict=True)
    with h5py.File(tmp_path / "nyu_depth_v2_labeled.mat", "w", userblock_size=512) as file:
        file["images"], file["depths"] = np.stack(images, -1).T, np.stack(depths, -1).T
        file["labels"] = np.uint16([0, 21, 894])[np.stack(labels, -1)].T
    mapping = np.full((1, 894), 40, np.uint8)
    mapping[0, [20, 893]] = 1, 2
    scipy.io.savemat(tmp_path / "classMapping40.mat", {"mapClass": mapping})
    with pytest.raises(PsdError, match=r"splits\.mat"):
        open_data_set(tmp_path, "val", LENS)
    scipy.io.savemat(tmp_path / "splits.mat", {"trainNdxs": np.uint16([[3], [1]]), "testNdxs": np.uint16([[2]])})
    assert_is_the_room(open_data_set(tmp_path, "val", LENS), KINECT, wall=5)
    training = open_data_set(tmp_path, "train", LENS)
    assert training.names == ["0003", "0001"]
    assert training.for_training(0, 2).depth[100, 160] == 6


def test_sun_rgbd_from_its_official_layout(tmp_path):
    h5py = pytest.importorskip("h5py")
    toolbox = tmp_path / "SUNRGBDtoolbox"
    for folder in ("Metadata", "traintestSUNRGBD"):
        (toolbox / folder).mkdir(parents=True)
    fields = ("sequenceName", "Rtilt", "K", "rgbname", "depthname", "groundtruth3DBB", "gtCorner3D")
    boxes = np.zeros((1, 2), [(name, object) for name in ("classname", "basis", "coeffs", "centroid", "orientation")])
    boxes[0, :] = (
        "night_stand",
        np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1.0]]),
        [0.2, 0.3, 0.4],
        [1, 3, -0.9],
        [0, -1, 0.0],
    )
    corners = np.array([[x, y, z] for z in (-1.3, 1.2) for x, y in ((-2, 0), (2, 0), (2, 5), (-2, 5))]).T
    annotations = [(boxes, corners), (np.zeros((0, 0)), np.zeros((0, 0)))]
    frames = np.zeros((1, 2), [(name, object) for name in fields])
    with h5py.File(toolbox / "Metadata/SUNRGBD2Dseg.mat", "w", userblock_size=512) as file:
        references = file.create_dataset("SUNRGBD2Dseg/seglabel", (2, 1), h5py.ref_dtype)
        for row, (name, wall) in enumerate([("kv2/kinect2data/000002", 5), ("xtion/sun3ddata/hotel/0001", 9)]):
            image, depth, labels, _ = room(CAMERA, wall=wall)
            write_image(tmp_path / "SUNRGBD" / name / "image/a.jpg", image)
            write_image(tmp_path / "SUNRGBD" / name / "depth/a.png", millimetres(depth) << 3 | millimetres(depth) >> 13)
            references[row, 0] = file.create_dataset(f"#refs#/{row}", data=labels.T.astype(float)).ref
            one_based = CAMERA.matrix + np.outer([1, 1, 0], [0, 0, 1])
            frames[0, row] = (f"SUNRGBD/{name}", np.eye(3), one_based, "a.jpg", "a.png", *annotations[row])
    scipy.io.savemat(toolbox / "Metadata/SUNRGBDMeta.mat", {"SUNRGBDMeta": frames})
    server = "/n/fs/sun3d/data/SUNRGBD/"
    lists = {"alltest": "kv2/kinect2data/000002/", "alltrain": "xtion/sun3ddata/hotel//0001"}
    scipy.io.savemat(
        toolbox / "traintestSUNRGBD/allsplit.mat", {k: np.array([[server + v]], object) for k, v in lists.items()}
    )
    assert_is_the_room(open_data_set(tmp_path, "val", LENS), CAMERA, wall=5)
    far = open_data_set(tmp_path, "train", LENS).for_scoring(0)
    assert np.isnan(far.depth[far.labels == 1]).all()
    assert far.up.tolist() == [0, -1, 0]
    annotated, bare = (open_data_set(tmp_path, split, LENS).annotations(0) for split in ("val", "train"))
    assert (bare.objects, bare.room, [name for name, _ in annotated.objects]) == ([], None, ["night_stand"] * 2)
    np.testing.assert_allclose(np.abs(annotated.objects[0][1].as_array()), [3, 1, 0.9, 0.4, 0.6, 0.8, np.pi], atol=1e-5)
    np.testing.assert_allclose(annotated.room.facing_nearest(0).limits, [[0, -2, -1.3], [5, 2, 1.2]], atol=1e-5)


@pytest.fixture
def folder(tmp_path):
    image, depth, labels, _ = room(Camera.from_fov(160, 120, 60))
    for name in ("both", "my depth", "labels", "neither"):
        write_image(tmp_path / "rgb" / f"{name}.JPG", image)
    for name in ("both", "my depth"):
        write_image(tmp_path / "depth" / f"{name}.png", millimetres(depth))
    write_image(tmp_path / "labels/both.png", labels)
    painted = Image.fromarray(np.where(labels == 1, 255, labels).astype(np.uint8))
    painted.putpalette(list(range(256)) * 3)
    painted.save(tmp_path / "labels/labels.PNG")
    return tmp_path


def test_a_plain_folder_may_lack_any_truth(folder):
    frames = open_data_set(folder, "train", LENS)
    assert frames.names == ["both", "labels", "my depth"]
    assert_is_the_room(frames, Camera.from_fov(160, 120, 60), wall=4)
    assert np.isnan(frames.for_training(1, 2).depth).all()
    assert set(frames.for_training(1, 2).labels.ravel()) == {0, 2}
    assert not frames.for_training(2, 2).labels.any()


def test_frames_listed_for_scoring_are_never_trained_on(folder):
    (folder / "val.txt").write_bytes(b"\xef\xbb\xbfmy depth\r\n\r\n")
    assert open_data_set(folder, "train", LENS).names == ["both", "labels"]
    assert open_data_set(folder, "val", LENS).names == ["my depth"]


def test_a_plain_folders_faults_are_named(folder):
    with pytest.raises(PsdError, match="frame both: the lens is unknown"):
        open_data_set(folder, "train", Intrinsics()).record(0)
    write_image(folder / "depth/both.png", np.ones((60, 80), np.uint16))
    with pytest.raises(PsdError, match="frame both: the depth is 80x60, and not 160x120"):
        open_data_set(folder, "train", LENS).record(0)
    write_image(folder / "labels/labels.PNG", np.ones((120, 160, 3), np.uint8))
    with pytest.raises(PsdError, match="one channel of class ids"):
        open_data_set(folder, "train", LENS).record(1)
    (folder / "train.txt").write_text("bath")
    with pytest.raises(PsdError, match="names 'bath'"):
        open_data_set(folder, "train", LENS)


def test_a_large_distorted_bag_becomes_a_smaller_pinholes_frames(tmp_path):
    lens = Camera(1280, 960, 900, 900, 640, 480, distortion=(-0.2, 0.03, 0, 0, 0))
    image, depth, _, _ = Scene().render(lens, Scene.pose())
    messages = [("/cam/camera_info", 1, lens), ("/cam/image", 1, image), ("/cam/depth", 1, depth)]
    bag = write_bag(tmp_path / "bag", [*messages, ("/cam/image", 2, cv2.flip(image, 0))])
    frames = recorded.Recorded(Recording(open_source(str(bag)), Intrinsics(), False))
    sample = frames.for_scoring(0)
    assert (len(frames), sample.camera.width, sample.camera.is_distorted) == (1, 800, False)
    assert np.nanmean(np.abs(sample.depth / Scene().render(sample.camera, Scene.pose())[1] - 1)) < 0.003


def test_a_long_recording_is_thinned_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded, "MOST_FRAMES", 2)
    lens = Intrinsics(Calibration.read(write_tum(tmp_path) / "camera.yaml"))
    assert open_data_set(tmp_path, "train", lens) is None
    assert recorded.Recorded(Recording(open_source(str(tmp_path)), lens, False)).names == ["100.000000", "100.300000"]
