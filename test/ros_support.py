"""A real rclpy node that plays the camera and the subscribers."""

import contextlib
import os
import signal
import subprocess
import time
from collections import defaultdict

import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.ros.messages import ros_messages
from psd_perception.ros.qos import LATCHED

PATIENCE_SECONDS = 180  # a bound on hanging, with room for an engine build on a busy machine
RUNNING = set()


class Probe:
    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.node = rclpy.create_node("probe", context=self.context)
        self.executor = rclpy.executors.SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.received = defaultdict(list)
        self.listen("/diagnostics", DiagnosticArray)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()

    def listen(self, topic, message_type, qos=5):
        return self.node.create_subscription(message_type, topic, self.received[topic].append, qos)

    def wait_for(self, find, meanwhile=lambda: None):
        """Spins until `find` returns something, calling `meanwhile` ten times a second."""
        deadline, due = time.monotonic() + PATIENCE_SECONDS, 0
        while not (found := find()):
            assert time.monotonic() < deadline, f"timed out; the last diagnostics: {self.received['/diagnostics'][-1:]}"
            assert not any(process.poll() for process in RUNNING), "the command under test failed"
            if time.monotonic() > due:
                meanwhile()
                due = time.monotonic() + 0.1
            self.executor.spin_once(timeout_sec=0.02)
        return found

    def one_frame(self, topics, meanwhile=lambda: None):
        """A new message from each topic, all with the same stamp."""

        def find():
            by_stamp = [{stamp_ns(message): message for message in self.received[topic]} for topic in topics]
            shared = set.intersection(*map(set, by_stamp))
            return shared and [messages[max(shared)] for messages in by_stamp]

        for topic in topics:
            self.received[topic].clear()
        return self.wait_for(find, meanwhile)

    def diagnostic(self, text, meanwhile=lambda: None):
        """The next status whose message holds `text`, and its values."""

        def find():
            return [s for array in self.received["/diagnostics"] for s in array.status if text in s.message]

        self.received["/diagnostics"].clear()
        status = self.wait_for(find, meanwhile)[-1]
        return status, {pair.key: pair.value for pair in status.values}

    def camera(self, topic="/camera/image_raw", frame_id="lens", qos=1):
        """A function that publishes an image, by default stamped now, and returns its stamp."""
        publisher = self.node.create_publisher(Image, topic, qos)

        def send(image, stamp=None, encoding="rgb8"):
            stamp = time.time_ns() if stamp is None else stamp
            publisher.publish(ros_messages(stamp, frame_id).image(image, encoding))
            return stamp

        return send

    def publish_static(self, parent, child, transform):
        publisher = self.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        publisher.publish(ros_messages(0, parent).transform(child, transform))

    def call(self, service_type, name, request):
        client = self.node.create_client(service_type, name)
        self.wait_for(client.service_is_ready)
        future = client.call_async(request)
        self.wait_for(future.done)
        return future.result()


def node_command(**parameters):
    node = f"{get_package_prefix('psd_perception')}/lib/psd_perception/perception_node"
    return [node, "--ros-args", *(word for name, value in parameters.items() for word in ("-p", f"{name}:={value}"))]


@contextlib.contextmanager
def running(*command, stop=signal.SIGINT):
    """Runs a command, and by default stops it as Ctrl-C in a terminal would."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True)
    RUNNING.add(process)
    try:
        yield process
    finally:
        RUNNING.remove(process)
        if process.poll() is None:
            os.killpg(process.pid, stop)
        try:
            process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
