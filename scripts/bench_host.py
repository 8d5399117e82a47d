"""The body of scripts/bench-host: plays the camera and the subscribers to a node whose network costs nothing."""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import rclpy
from ament_index_python import get_package_prefix
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from psd_perception.cli.inputs import add_camera_options, open_recording
from psd_perception.cli.options import positive_int
from psd_perception.data.frame import Frame
from psd_perception.geometry import rigid
from psd_perception.geometry.tilt import camera_from_level, up_from_angles
from psd_perception.outputs.topics import TOPICS
from psd_perception.ros.messages import message_type, ros_messages
from psd_perception.ros.qos import LATCHED
from psd_perception.ros.receiver import serve_in_thread

NODE = Path(__file__).with_name("replaying_node.py")
INSTALLED_NODES = Path(get_package_prefix("psd_perception"), "lib", "psd_perception")
USUAL_TOPICS = ["scan", "obstacles", "depth/camera_info", "depth/image", "labels/image", "points"]
IMAGES = 20
PERIOD_NS = 33_333_333  # of the stamps, so that the node has the same work to do however fast it is fed
TRANSFORMS_PER_FRAME = 3
STAMP = np.s_[4:12]  # in a serialised message that begins with a header: seconds and nanoseconds
RETRY_SECONDS = 2.0
SPEED, CIRCLE_RADIUS_M = 0.5, 2.0  # so fast that each view which the map takes is a keyframe


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench-host", description="Times the node with a free network.")
    parser.add_argument("input", help=f"a recording, whose first {IMAGES} images are played to and fro")
    parser.add_argument("parameters", nargs="*", metavar="NAME:=VALUE", help="the node's, such as model:=fast")
    parser.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))), metavar="WxH", help="(its own)")
    parser.add_argument("--topics", nargs="+", default=USUAL_TOPICS, choices=[topic.name for topic in TOPICS])
    parser.add_argument("--mounting", nargs=2, type=float, default=(1.0, 0.3), metavar=("HEIGHT", "PITCH"))
    parser.add_argument("--tf", action="store_true", help="send the mounting and a moving base through TF, at 90 Hz")
    parser.add_argument("--map", action="store_true", help="time the rate with and without the map node; implies --tf")
    parser.add_argument("--network", action="store_true", help="run the real network on every frame")
    parser.add_argument("--frames", type=positive_int, default=300, help="for each figure (%(default)s)")
    parser.add_argument("--store", type=Path, metavar="DIR", help="keeps the network's outputs for the next run")
    parser.add_argument("--tree", type=Path, metavar="DIR", help="run the node from another version's source tree")
    add_camera_options(parser)
    options = parser.parse_intermixed_args()
    options.tf |= options.map
    return options


def serialised(frame: Frame, size: tuple[int, int] | None) -> tuple[bytearray, bytearray]:
    """The CameraInfo and the Image. Another shape is cut from the middle."""
    if not (camera := frame.camera):
        sys.exit("the lens is unknown; give --calibration or --hfov-deg")
    width, height = size or (camera.width, camera.height)
    zoom = max(width / camera.width, height / camera.height)
    image = cv2.getRectSubPix(
        cv2.resize(frame.image, None, fx=zoom, fy=zoom),
        (width, height),
        ((camera.width * zoom - 1) / 2, (camera.height * zoom - 1) / 2),
    )
    messages = ros_messages(0, "optical")
    info = messages.camera_info(camera.centred(width, height, camera.fx * zoom))
    return bytearray(serialize_message(info)), bytearray(serialize_message(messages.image(image, "rgb8")))


def odom_from_base() -> np.ndarray:
    """The robot drives in a circle, by the clock."""
    yaw = time.monotonic() * SPEED / CIRCLE_RADIUS_M
    x, y = CIRCLE_RADIUS_M * np.sin(yaw), -CIRCLE_RADIUS_M * np.cos(yaw)
    return rigid.from_pose([x, y, 0, 0, 0, np.sin(yaw / 2), np.cos(yaw / 2)])


class Robot(Node):
    """It has no executor, and its messages stay serialised, so that it takes little of the processor from the node."""

    def __init__(self, frames: list[Frame], options: argparse.Namespace, process: subprocess.Popen) -> None:
        super().__init__("robot")
        self._process, self._progress = process, threading.Event()
        messages = [serialised(frame, options.size) for frame in frames]
        self._messages = itertools.cycle(messages + messages[-2:0:-1])
        self._camera = [
            self.create_publisher(CameraInfo, "/camera/camera_info", 2),
            self.create_publisher(Image, "/camera/image_raw", 2),
        ]
        self._sent_ns = self._finished_ns = time.time_ns()
        self._finished = self.stalls = self.maps = 0
        self._tf = self.create_publisher(TFMessage, "/tf", 10) if options.tf else None
        if self._tf:
            base_from_camera = camera_from_level(up_from_angles(options.mounting[1], roll=0)).T
            base_from_camera[2, 3] = options.mounting[0]
            static = self.create_publisher(TFMessage, "/tf_static", LATCHED)
            static.publish(ros_messages(0, "base").transform("optical", base_from_camera))
        *others, last = (topic for topic in TOPICS if topic.name in options.topics)  # in the order of publishing
        for topic in others:
            self.create_subscription(message_type(topic.kind), topic.name, lambda _: None, 5, raw=True)
        self.create_subscription(message_type(last.kind), last.name, self._on_last_topic, 5, raw=True)
        if options.map:
            self.create_subscription(OccupancyGrid, "map", self._on_map, LATCHED, raw=True)
        for subscription in self.subscriptions:
            serve_in_thread(self, subscription)

    def _on_last_topic(self, message: bytes) -> None:
        seconds, nanoseconds = np.frombuffer(message[STAMP], np.uint32).tolist()
        self._finished_ns, self._finished = seconds * 10**9 + nanoseconds, self._finished + 1
        self._progress.set()

    def _on_map(self, _: bytes) -> None:
        self.maps += 1

    def _send(self) -> None:
        for _ in range(TRANSFORMS_PER_FRAME):
            self._sent_ns += PERIOD_NS // TRANSFORMS_PER_FRAME
            if self._tf:
                self._tf.publish(ros_messages(self._sent_ns, "odom").transform("base", odom_from_base()))
        for publisher, message in zip(self._camera, next(self._messages), strict=True):
            message[STAMP] = np.array(divmod(self._sent_ns, 10**9), np.uint32).tobytes()
            publisher.publish(bytes(message))

    def play(self, frames: int, in_flight: int) -> tuple[float, float]:
        """The seconds that a frame takes, and the node's CPU seconds for one."""
        started, cpu_started, target = time.monotonic(), cpu_seconds(self._process.pid), self._finished + frames
        sent_at = started
        while self._finished < target:
            if self._process.poll() is not None:
                sys.exit("the node ended early; its messages are above")
            has_stalled = time.monotonic() > sent_at + RETRY_SECONDS
            self.stalls += has_stalled
            if has_stalled or self._sent_ns - self._finished_ns < in_flight * PERIOD_NS:
                self._send()
                sent_at = time.monotonic()
            else:
                self._progress.wait(0.1)
                self._progress.clear()
        return (time.monotonic() - started) / frames, (cpu_seconds(self._process.pid) - cpu_started) / frames


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads, the middleware's too, and of the kernel on their behalf."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(command: list[object], parameters: list[str], **environment: str) -> Iterator[subprocess.Popen]:
    # The stamps do not keep to the clock, of which a node would warn.
    arguments = ["--ros-args", "--log-level", "error", *(word for each in parameters for word in ("-p", each))]
    with subprocess.Popen([sys.executable, *map(str, command), *arguments], env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def running_node(options: argparse.Namespace) -> Iterator[subprocess.Popen]:
    height, pitch = options.mounting
    mounting = ["base_frame:=base"] if options.tf else [f"camera_height:={height}", f"camera_pitch:={pitch}"]
    paths = os.pathsep.join([*([str(options.tree)] if options.tree else []), os.environ["PYTHONPATH"]])
    with tempfile.TemporaryDirectory() as temporary:
        store = options.store or Path(temporary)
        store.mkdir(parents=True, exist_ok=True)
        command: list[object] = [INSTALLED_NODES / "perception_node"] if options.network else [NODE, store]
        with running(command, [*mounting, *options.parameters], PYTHONPATH=paths) as process:
            yield process


def time_node(robot: Robot, frames: int) -> str:
    latency, cpu = robot.play(frames, in_flight=1)
    period, _ = robot.play(frames, in_flight=2)
    return f"the node's CPU time {1000 * cpu:.2f} ms a frame, latency {1000 * latency:.1f} ms, rate {1 / period:.1f} Hz"


def time_map(robot: Robot, frames: int) -> str:
    """The node runs alone both before and after, so that a slow change in the machine's speed cancels."""
    before = robot.play(frames // 2 + 1, in_flight=2)
    with running(
        [INSTALLED_NODES / "map_node"], ["base_frame:=base", "map_frame:=odom"], OMP_NUM_THREADS="1"
    ) as mapper:
        while not robot.maps:
            if mapper.poll() is not None:
                sys.exit("the map node ended early; its messages are above")
            robot.play(1, in_flight=1)
        robot.maps, cpu_started = 0, cpu_seconds(mapper.pid)
        period, cpu = robot.play(frames, in_flight=2)
        map_cpu, maps = (cpu_seconds(mapper.pid) - cpu_started) / frames, robot.maps
    alone, cpu_alone = np.mean([before, robot.play(frames // 2 + 1, in_flight=2)], 0)
    return (
        f"alone: {1 / alone:.1f} Hz, the node's CPU time {1000 * cpu_alone:.1f} ms a frame\n"
        f"with the map: {1 / period:.1f} Hz, which is {1 - alone / period:.1%} less; "
        f"the node's CPU time {1000 * cpu:.1f} ms a frame\n"
        f"the map's CPU time {1000 * map_cpu:.1f} ms a frame, or {map_cpu / period:.0%} of a core; "
        f"it was sent {maps} times in {period * frames:.0f} s"
    )


def main() -> None:
    options = parse_options()
    frames = list(open_recording(options.input, options, sequence=True).frames(IMAGES, spread=False))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node is stopped too
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    with running_node(options) as process:
        robot = Robot(frames, options, process)
        try:
            robot.play(2 * IMAGES, in_flight=1)  # the real network sees each image
            robot.stalls = 0
            print((time_map if options.map else time_node)(robot, options.frames))
        finally:
            robot.destroy_node()  # which ends its threads
    if robot.stalls:
        print(
            f"but {robot.stalls} frames were lost or took over {RETRY_SECONDS:g} s, which spoils the latency and rate"
        )


if __name__ == "__main__":
    main()
