import cv2
import numpy as np
import pytest

from psd_perception.pipeline.borders import enlarge_labels, sharpen_edges
from support import Scene


@pytest.mark.parametrize("window", [3, 5, 7])
def test_a_blurred_step_becomes_sharp_where_it_was(window):
    truth = np.tile(np.where(np.arange(60) < 30, np.float32(1), np.float32(2)), (40, 1))
    blurred = np.exp(cv2.GaussianBlur(np.log(truth), (0, 0), window / 5))
    before, after = (np.abs(depth - truth)[20].sum() for depth in (blurred, sharpen_edges(blurred, window)))
    assert after < 0.5 * before


def test_the_floor_before_a_low_camera_gets_no_terraces(robot):
    depth, labels = Scene(wall=4).render(robot.camera.resized(192, 144), Scene.pose(height=0.15, pitch=0))[1:3]
    floor = cv2.erode((labels == 2).view(np.uint8), np.ones((11, 11), np.uint8)).view(bool)
    np.testing.assert_allclose(sharpen_edges(depth, 5)[floor], depth[floor], rtol=1e-3)


def test_label_borders_lose_their_blocks_and_gain_no_class():
    def disc(side):
        return np.where(np.hypot(*(np.indices((side, side)) + 0.5) / side - 0.5) < 0.4, np.uint8(30), np.uint8(4))

    def border_length(labels):
        return cv2.arcLength(
            cv2.findContours((labels == 30).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0][0], True
        )

    smooth, blocky, true = enlarge_labels(disc(24), 8), disc(24).repeat(8, 0).repeat(8, 1), disc(192)
    assert set(np.unique(smooth)) == {4, 30}
    assert border_length(smooth) < 1.05 * border_length(true) < border_length(blocky)
    assert (smooth != true).sum() < (blocky != true).sum()
