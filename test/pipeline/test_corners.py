import cv2
import numpy as np

from psd_perception.pipeline.scale.corners import find_more


def test_a_slanted_edge_gives_no_corners_but_a_box_does():
    image, box = np.full((192, 256), 90, np.uint8), np.array([[60, 30], [100, 30], [100, 70], [60, 70]])
    cv2.fillPoly(image, [np.array([[0, 150], [255, 130], [255, 191], [0, 191]]), box], 200)
    found = find_more(image, np.empty((0, 2), np.float32), np.ones_like(image))
    assert len(found) == len(box)
    assert np.linalg.norm(found[:, None] - box, axis=2).min(0).max() < 2
