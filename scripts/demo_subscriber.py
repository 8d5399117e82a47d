"""The body of scripts/demo: launches the node, times it from outside, and saves one frame's results."""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from psd_perception.data.encodings import decode_message, stamp_ns
from psd_perception.data.images import encode_png
from psd_perception.files import write_atomically
from psd_perception.geometry.cloud import POINT, to_ply

# The CameraInfo is too small to get lost, so it shows a frame whose other messages all were.
TIMED_TOPICS = {"depth/camera_info": CameraInfo, "depth/image": Image, "labels/image": Image, "points": PointCloud2}
PATIENCE_SECONDS = 15


def photograph_arguments(folder: Path) -> list[str]:
    """Middlebury's Motorcycle scene (Scharstein et al., 2014), with the calibration that scikit-image gives."""
    from skimage.data import stereo_motorcycle

    image = stereo_motorcycle()[0]
    calibration = {
        "image_width": image.shape[1],
        "image_height": image.shape[0],
        "camera_matrix": {"data": [994.978, 0, 311.193, 0, 994.978, 254.877, 0, 0, 1]},
    }
    (folder / "motorcycle.png").write_bytes(encode_png(image))
    (folder / "camera.yaml").write_text(yaml.safe_dump(calibration))
    return [f"source:={folder}/motorcycle.png", f"calibration:={folder}/camera.yaml", "rate:=30"]


class Subscriber(Node):
    def __init__(self, namespace: str) -> None:
        super().__init__("demo", namespace=namespace)
        self.latest: dict[str, Any] = {}
        self.latencies: list[float] = []
        self.completed_at: list[float] = []
        self._waiting: dict[int, int] = defaultdict(lambda: len(TIMED_TOPICS))
        for topic, message_type in TIMED_TOPICS.items():
            self.listen(topic, message_type)
        self.memory_mb: list[str] = []
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 1)

    def incomplete(self) -> int:
        """Frames between the first whole one and the last that lack a message."""
        whole = [stamp for stamp, missing in self._waiting.items() if not missing]
        first, last = min(whole), max(whole)
        return sum(first < stamp < last for stamp in self._waiting) - max(len(whole) - 2, 0)

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        values = (value for status in report.status for value in status.values)
        self.memory_mb += [value.value for value in values if value.key == "memory_mb" and self.latencies]

    def listen(self, topic: str, message_type: type) -> None:
        self.create_subscription(message_type, topic, partial(self._on_message, topic), 2)

    def _on_message(self, topic: str, message: Any) -> None:
        self.latest[topic], stamp = message, stamp_ns(message)
        self._waiting[stamp] -= topic in TIMED_TOPICS
        if topic in TIMED_TOPICS and not self._waiting[stamp]:
            self.completed_at.append(time.monotonic())
            self.latencies.append((self.get_clock().now().nanoseconds - stamp) / 1e6)


def observe(subscriber: Subscriber, launch: subprocess.Popen, seconds: float, out: Path) -> None:
    def spin_until(done: Any, patience: float) -> bool:
        deadline = time.monotonic() + patience
        while not done() and time.monotonic() < deadline:
            if launch.poll() is not None:
                sys.exit("demo: the launch ended early; its messages are above")
            rclpy.spin_once(subscriber, timeout_sec=0.05)
        return done()

    spin_until(lambda: subscriber.latest, patience=float("inf"))  # the first start builds the engines
    if not spin_until(lambda: len(subscriber.latencies) > 2, PATIENCE_SECONDS):
        sys.exit("demo: no depth came. For your own source, add calibration:=FILE or hfov_deg:=DEGREES")
    first = len(subscriber.latencies) - 1
    spin_until(lambda: False, seconds)
    times, latencies = subscriber.completed_at[first:], subscriber.latencies[first:]
    lost, memory, tenth = subscriber.incomplete(), list(subscriber.memory_mb), max(len(latencies) // 10, 1)
    # The overlay is for people and costs time, so it is not part of the measurement.
    subscriber.listen("overlay/image", Image)
    if len(times) < 2 or not spin_until(lambda: "overlay/image" in subscriber.latest, PATIENCE_SECONDS):
        sys.exit("demo: the results stopped coming; the node's messages are above")
    write_atomically(out / "overlay.png", encode_png(decode_message(subscriber.latest["overlay/image"])))
    write_atomically(out / "points.ply", to_ply(np.frombuffer(subscriber.latest["points"].data, POINT)))
    print(f"\nDepth, labels and points, as received in another process ({len(times)} frames):")
    print(f"  rate     {(len(times) - 1) / (times[-1] - times[0]):.1f} Hz")
    print(f"  latency  {statistics.median(latencies):.0f} ms median, {max(latencies):.0f} ms at most")
    early, late = statistics.median(latencies[:tenth]), statistics.median(latencies[-tenth:])
    print(f"           {early:.0f} ms in the first tenth, {late:.0f} ms in the last")
    print(f"  lost     {lost} frames on the way")
    if memory:
        print(f"  memory   {memory[len(memory) // 10]} MB in the node after a tenth, {memory[-1]} MB at the end")
    print(f"  saved    {out / 'overlay.png'} and {out / 'points.ply'}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/demo", description="Runs the node and saves what a subscriber receives.")
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="for camera.launch.py, such as source:=")
    parser.add_argument("--out", type=Path, help="for the picture and the cloud (a new folder in demo_output/)")
    parser.add_argument("--seconds", type=float, default=5.0, help="how long to measure (%(default)s)")
    options = parser.parse_intermixed_args()
    given = dict(argument.partition(":=")[::2] for argument in options.arguments)
    out = options.out or Path("demo_output", time.strftime("%Y%m%d-%H%M%S"))
    with tempfile.TemporaryDirectory() as folder:
        defaults = [] if "source" in given else photograph_arguments(Path(folder))
        command = ["ros2", "launch", "psd_perception", "camera.launch.py", *defaults, *options.arguments]
        launch = subprocess.Popen(command, start_new_session=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            observe(Subscriber(given.get("namespace", "psd")), launch, options.seconds, out)
        except KeyboardInterrupt:
            sys.exit(130)
        finally:
            if launch.poll() is None:
                os.killpg(launch.pid, signal.SIGINT)
                launch.wait()
            rclpy.try_shutdown()


if __name__ == "__main__":
    main()
