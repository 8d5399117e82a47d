import contextlib
import threading

import numpy as np
import pytest
import rclpy
from rclpy.lifecycle import LifecycleNode

from psd_perception.geometry.camera import Camera
from psd_perception.ros import camera_input, health
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.perception_node import PerceptionNode
from psd_perception.ros.settings import CHANGEABLE_WHILE_RUNNING, PerceptionSettings
from ros_support import Probe, node_command
from support import Scene, ScriptedBackend


@pytest.fixture
def probe():
    with Probe() as probe:
        yield probe


@pytest.fixture
def start_node(monkeypatch):
    """Starts the node in this process, on a backend that is already open. It talks over real DDS all the same."""
    monkeypatch.setattr(health, "REPORT_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(health, "PROBLEM_SHOWN_SECONDS", 0.5)
    monkeypatch.setattr(camera_input, "SILENCE_SECONDS", 1.0)

    def start(backend, *remaps, reconstructor=None, **parameters):
        # Most tests send one picture over and over.
        arguments = node_command(**{"frozen_timeout": 0, **parameters})[1:]
        context = rclpy.Context()
        rclpy.init(args=[*arguments, *(word for remap in remaps for word in ("-r", remap))], context=context)
        running.callback(context.shutdown)
        # Not "perception": its lifecycle services outlive it, and would take calls meant for a later process.
        node = LifecycleNode("in_process", context=context)
        running.callback(node.destroy_node)
        perception = PerceptionNode(
            node, Parameters(node, PerceptionSettings, CHANGEABLE_WHILE_RUNNING), backend.checkpoint.spec
        )
        executor, stopping = rclpy.executors.SingleThreadedExecutor(context=context), threading.Event()
        executor.add_node(node)

        def spin():
            while not stopping.is_set():
                executor.spin_once(timeout_sec=0.05)

        callbacks = threading.Thread(target=spin)
        callbacks.start()
        for step in (executor.shutdown, callbacks.join, stopping.set, perception.close):
            running.callback(step)
        perception.start(backend, reconstructor)

    with contextlib.ExitStack() as running:
        yield start


class Room:
    """An empty room, as a small camera sees it, and a network that knows the truth but for what a test changes."""

    camera, pose, hfov_deg = Camera.from_fov(96, 64, 63), Scene.pose(), 63

    def __init__(self):
        self.image, self.depth, _, _ = Scene().render(self.camera, self.pose)
        _, depth, labels, normals = Scene().render(self.camera.resized(48, 32), self.pose)
        self.outputs = {"depth": depth, "labels": labels.astype(np.int32), "normals": normals[::2, ::2].copy()}
        self.meanwhile = lambda: None
        spec = {"input_shapes": [[64, 96]], "canonical_focal": self.camera.fx, "focal_range": [45, 140]}
        self.backend = ScriptedBackend(self._answer, **spec)

    def _answer(self, _):
        self.meanwhile()
        return {name: output.copy() for name, output in self.outputs.items()}


@pytest.fixture
def room():
    return Room()
