import cv2
import numpy as np
import pytest

from psd_perception import Camera, Frame, Pipeline, PsdError
from psd_perception.data.recordings.recording import StampedFrame
from psd_perception.outputs.result_files import ResultWriter
from support import ScriptedBackend, disk_of, texture

SHOT = StampedFrame(Frame(texture(120, 160), Camera.centred(160, 120, 130), name="first"), 1, "camera")


def write_results(folder):
    with ResultWriter(folder) as writer:
        writer.write(SHOT, Pipeline(ScriptedBackend(lambda _: {})).run(SHOT.frame))


def test_depth_is_written_in_millimetres(tmp_path):
    write_results(tmp_path)
    np.testing.assert_array_equal(cv2.imread(str(tmp_path / "depth/first.png"), cv2.IMREAD_UNCHANGED), 2000)


def test_a_full_disk_names_the_file_and_leaves_no_part_of_it(tmp_path):
    with pytest.raises(PsdError, match=r"normals/first\.npy: File too large"), disk_of(100_000):
        write_results(tmp_path)
    assert not list((tmp_path / "normals").iterdir())
