"""Messages that are built past rclpy's constructors are the ones that those would have made."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from rosidl_runtime_py import message_to_ordereddict

from psd_perception.data.messages.encodings import decode_message
from psd_perception.data.messages.reading import read_message
from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.geometry.camera import Camera
from psd_perception.outputs.topics import XYZ
from psd_perception.ros.messages import ros_messages
from support import Scene, texture

IMAGE = texture(12, 18)


@pytest.mark.parametrize(
    "build",
    [
        lambda messages: messages.image(IMAGE[:, ::2], "rgb8"),
        lambda messages: messages.image(np.float32(IMAGE[..., 0]), "32FC1"),
        lambda messages: messages.cloud(np.ones((1, 5), XYZ)),
        lambda messages: messages.cloud(np.ones((1, 0), XYZ)),
        lambda messages: messages.camera_info(Camera(18, 12, 20, 21, 40, 6, cropped=True)),
        lambda messages: messages.laser_scan(np.float32([1, np.inf]), -0.5, 0.25, (0.5, 3.5)),
        lambda messages: messages.transform("level", Scene.pose(), valid_for_ns=50),
        lambda messages: messages.odometry("base", Scene.pose()),
    ],
)
def test_the_node_sends_what_a_bag_holds(build, tmp_path):
    bag = BagWriter(tmp_path / "bag")
    live, recorded = build(ros_messages(1_500_000_000, "lens")), build(bag.messages(1_500_000_000, "lens"))
    both = serialize_message(live), bytes(bag._store.serialize_cdr(recorded, recorded.__msgtype__))
    sent, held = (message_to_ordereddict(deserialize_message(each, type(live))) for each in both)
    assert sent == held


def test_an_image_is_read_where_it_lies():
    serialised = serialize_message(ros_messages(1, "lens").image(IMAGE, "rgb8"))
    image = decode_message(read_message("sensor_msgs/msg/Image", serialised))
    np.testing.assert_array_equal(image, IMAGE)
    assert np.shares_memory(image, np.frombuffer(serialised, np.uint8))
