"""The map node on exact outputs, and map:=true on a model's own."""

import time

import numpy as np
import pytest
from ament_index_python import get_package_prefix
from launch_support import launch_command, running_into
from map_support import CAMERA, CLASSES, SOFA, approach, cell, mapped, small_room
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosidl_runtime_py.utilities import get_service
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray, LabelInfo

from psd_perception.errors import PsdError
from psd_perception.geometry.cloud import make_cloud
from psd_perception.mapping.grid import FREE, OCCUPIED, UNKNOWN, Grid
from psd_perception.mapping.storage import load_map, save_map
from psd_perception.mapping.view import confidence_of
from psd_perception.ros import launch_helper
from psd_perception.ros.map_input import INPUTS
from psd_perception.ros.messages import message_type, ros_messages
from psd_perception.ros.qos import LATCHED
from ros_support import Probe, running
from support import MOTORCYCLE, photograph, write_calibration, write_image

STATIC_LAYER = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FindObject, SaveMap = (get_service(f"psd_perception/srv/{name}") for name in ("FindObject", "SaveMap"))


def map_node(**parameters):
    node = f"{get_package_prefix('psd_perception')}/lib/psd_perception/map_node"
    parameters["map_niceness"] = 0  # other tests keep the cores busy
    return running(
        node, "--ros-args", *(word for item in parameters.items() for word in ("-p", "{}:={}".format(*item)))
    )


def cells_at(probe, *places):
    if not probe.received["/map"]:
        return None
    info, data = probe.received["/map"][-1].info, probe.received["/map"][-1].data
    origin = np.array([info.origin.position.x, info.origin.position.y])
    return Grid(np.reshape(data, (info.height, info.width)), origin, info.resolution).at(np.array(places)).tolist()


class FakePerception:
    def __init__(self, probe):
        self.outputs = [probe.node.create_publisher(message_type(kind), topic, 5) for topic, kind in INPUTS.items()]
        self.transforms, self.poses = probe.node.create_publisher(TFMessage, "/tf", 10), {}
        probe.node.create_publisher(LabelInfo, "labels/label_info", LATCHED).publish(
            ros_messages(0, "").label_info(CLASSES)
        )

    def send(self):
        stamp, pose = time.time_ns(), approach()[len(self.poses) % 8]
        self.poses[stamp], messages = pose, ros_messages(stamp, "lens")
        image, depth, labels, _ = small_room(SOFA).render(CAMERA, pose)
        cloud, confidence = make_cloud(CAMERA, depth, image, labels, 1), confidence_of(0.04 * depth)
        built = messages.cloud(cloud), messages.image(depth, "32FC1"), messages.image(confidence, "mono8")
        for publisher, message in zip(self.outputs, (*built, messages.camera_info(CAMERA)), strict=True):
            publisher.publish(message)
        self.transforms.publish(messages.in_frame("map").transform("lens", pose))

    def path(self, shift):
        stamped = []
        for stamp, pose in self.poses.items():
            messages, moved = ros_messages(stamp, "map"), pose.copy()
            moved[1, 3] += shift
            stamped.append(messages.stamped("geometry_msgs/msg/PoseStamped", pose=messages.pose(moved)))
        return messages.stamped("nav_msgs/msg/Path", poses=stamped)


def test_the_node_maps_answers_saves_and_follows_a_path(tmp_path):
    with Probe() as probe, map_node(camera_height=0.5, camera_pitch=0.3, map_path_topic="/path") as node:
        early = probe.call(FindObject, "/map/find", FindObject.Request(name="sofa"))
        assert (early.found, early.message) == (False, "nothing has been mapped yet")
        perception, paths = FakePerception(probe), probe.node.create_publisher(Path, "/path", 1)
        probe.listen("/map", OccupancyGrid, STATIC_LAYER)
        places = (1.0, 0), (1.42, 0), (-0.8, 0)
        probe.wait_for(lambda: cells_at(probe, *places) == [FREE, OCCUPIED, UNKNOWN], perception.send)
        assert probe.received["/map"][-1].header.frame_id == "map"
        probe.listen("/map/objects", Detection3DArray, LATCHED)
        probe.listen("/map/points", PointCloud2, LATCHED)
        assert probe.wait_for(lambda: probe.received["/map/points"])[-1].fields[-1].name == "label"
        (sofa,) = probe.wait_for(lambda: probe.received["/map/objects"])[-1].detections
        assert sofa.results[0].hypothesis.class_id == "sofa"

        answer = probe.call(FindObject, "/map/find", FindObject.Request(name="Where is the sofa?"))
        assert answer.found
        assert answer.objects[0].pose.position.x == pytest.approx(1.55, abs=0.2)
        assert "unknown class" in probe.call(FindObject, "/map/find", FindObject.Request(name="soffa")).message
        saves = [probe.call(SaveMap, "/map/save", SaveMap.Request(folder=str(tmp_path))) for _ in range(2)]
        assert [each.success for each in saves] == [True, False]
        assert cell(load_map(tmp_path), 1.42, 0) == OCCUPIED

        # The node may miss any one path, so two take turns. Whichever it sees first, the other moves the map.
        def send_path():
            paths.publish(perception.path(shift=10 * (time.monotonic() % 3 > 1.5)))

        probe.wait_for(lambda: OCCUPIED in cells_at(probe, (1.42, 10), (1.42, -10)), send_path)
    assert node.returncode == 0


def test_a_saved_map_is_published_at_once_with_a_goal_at_its_sofa(tmp_path):
    save_map(mapped(small_room(SOFA), approach()).map(), tmp_path)
    with Probe() as probe, map_node(map_load=tmp_path):
        probe.listen("/map", OccupancyGrid, STATIC_LAYER)
        assert probe.wait_for(lambda: cells_at(probe, (1.0, 0), (1.42, 0))) == [FREE, OCCUPIED]
        answer = probe.call(FindObject, "/map/find", FindObject.Request(name="couch"))
        assert answer.has_goal
        assert answer.goal.pose.position.x == pytest.approx(1.05, abs=0.15)


def test_the_launch_hands_on_the_robot_and_refuses_bad_arguments(tmp_path):
    def plan(**arguments):
        return launch_helper.map_node({"namespace": "/psd"} | arguments)

    planned = plan(base_frame="base", obstacle_max_height="0.4", map_frame="odom")
    assert (planned["base_frame"], planned["obstacle_max_height"], planned["map_frame"]) == ("base", 0.4, "odom")
    with pytest.raises(PsdError, match="map_resolution"):
        plan(map_resolution="5")
    with pytest.raises(PsdError, match=r"map\.yaml"):
        plan(map_load=str(tmp_path))


def test_map_true_maps_what_the_camera_sees(tmp_path):
    arguments = {"source": write_image(tmp_path / "a.png", photograph()[0]), "rate": 1, "model": "fast", "map": "true"}
    arguments |= {"calibration": write_calibration(tmp_path / "camera.yaml", MOTORCYCLE), "map_frame": "psd_upright"}
    arguments |= {"camera_height": 1.0, "camera_pitch": 0.25, "map_niceness": 0}
    with Probe() as probe, running_into(tmp_path / "log", *launch_command("camera", **arguments)):
        probe.listen("/psd/map", OccupancyGrid, STATIC_LAYER)
        probe.wait_for(lambda: any(OCCUPIED in each.data for each in probe.received["/psd/map"]))
    assert "Traceback" not in (tmp_path / "log").read_text()
