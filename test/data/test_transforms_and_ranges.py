import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from psd_perception.data.messages.encodings import decode_depth_message
from psd_perception.data.messages.ranges import range_points
from psd_perception.data.recordings.pairing import Nearest
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.errors import PsdError

SECOND, HALF = 10**9, np.sqrt(0.5)


def test_a_lookup_goes_through_the_common_ancestor_and_interpolates():
    tree = TransformTree()
    tree.add("odom", "base", [2, 0, 0, 0, 0, -HALF, -HALF], SECOND + SECOND // 5)
    tree.add("odom", "base", [0, 0, 0, 0, 0, 0, 1], SECOND)
    tree.add("/base", "camera", [1, 0, 1, 0, 0, 0, 1])
    tree.add("base", "laser", [0, 0, 0.2, 0, 0, 0, 1])
    np.testing.assert_allclose(
        tree.lookup("odom", "camera", SECOND + SECOND // 10)[:3, 3], [1 + HALF, HALF, 1], atol=1e-6
    )
    np.testing.assert_allclose(tree.lookup("camera", "laser", 99 * SECOND)[:3, 3], [-1, 0, -0.8])
    assert tree.lookup("odom", "camera", 99 * SECOND) is None
    assert tree.lookup("map", "camera", SECOND) is None


def test_pairing_takes_the_nearest_in_time():
    stream = Nearest((second * SECOND, second) for second in (1, 2, 2, 5))
    assert [stream.to(round(t * SECOND)) for t in (0, 1.25, 3, 9)] == [(1, 1), (0.25, 1), (1, 2), (4, 5)]
    assert Nearest([]).to(0) is None


def test_a_scan_keeps_only_its_returns():
    ranges = [2, np.inf, 3, np.nan, 0, 10]
    scan = SimpleNamespace(ranges=ranges, range_min=0.1, range_max=10, angle_min=0, angle_increment=np.pi / 4)
    np.testing.assert_allclose(range_points(scan), [[2, 0, 0], [0, 3, 0]], atol=1e-9)


def test_a_cloud_is_read_by_its_fields():
    fields = [SimpleNamespace(name=name, offset=4 + 8 * i, datatype=8) for i, name in enumerate("zxy")]
    layout = {"height": 1, "width": 2, "point_step": 28, "row_step": 56, "is_bigendian": True}
    cloud = SimpleNamespace(**layout, fields=fields, data=struct.pack(">idddiddd", 0, 3, 1, 2, 0, 6, 4, 5))
    assert range_points(cloud).tolist() == [[1, 2, 3], [4, 5, 6]]
    cloud.data = cloud.data[:30]
    with pytest.raises(PsdError, match="fit its data"):
        range_points(cloud)


def test_depth_in_each_of_its_encodings():
    def raw(encoding, values):
        return SimpleNamespace(
            encoding=encoding, width=2, height=1, step=values.nbytes, is_bigendian=0, data=values.tobytes()
        )

    def compressed(encoding, values):
        png = cv2.imencode(".png", np.uint16([values]))[1].tobytes()
        return SimpleNamespace(
            format=f"{encoding}; compressedDepth png", data=struct.pack("<iff", 0, 10100, -1009) + png
        )

    for message in (
        raw("16UC1", np.uint16([2000, 0])),
        raw("32FC1", np.float32([2, np.inf])),
        compressed("16UC1", [2000, 0]),
        compressed("32FC1", [4041, 0]),
    ):
        np.testing.assert_allclose(decode_depth_message(message), [[2, np.nan]])
