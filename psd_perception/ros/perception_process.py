"""The main process: one model, and a node for each camera that shares it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from rclpy.lifecycle import LifecycleNode
from rclpy.parameter import Parameter

from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.ros.parameters import Parameters
from psd_perception.ros.perception_node import PerceptionNode
from psd_perception.ros.process import PERCEPTION_NODE, run_node
from psd_perception.ros.settings import CHANGEABLE_WHILE_RUNNING, PerceptionSettings
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.runtime.selection import open_backend


def _node_beneath(first: LifecycleNode, name: str, settings: PerceptionSettings) -> LifecycleNode:
    namespace = f"{first.get_namespace().rstrip('/')}/{name}"
    values = settings.model_dump() | {"use_sim_time": first.get_parameter("use_sim_time").value}
    node = LifecycleNode(
        PERCEPTION_NODE,
        # A `namespace` argument would lose to the one on the command line.
        cli_args=["--ros-args", "-r", f"__ns:={namespace}"],
        parameter_overrides=[Parameter(key, value=value) for key, value in values.items()],
    )
    first.executor.add_node(node)
    return node


def set_up(first: LifecycleNode) -> Callable[[], None]:
    """Checks the parameters and makes each camera's node. Returns the work of loading the model and running them."""
    parameters = Parameters(first, PerceptionSettings, CHANGEABLE_WHILE_RUNNING)
    checkpoint = Checkpoint.open(parameters.current.model)
    cameras = [PerceptionNode(first, parameters, checkpoint.spec)]
    for name, settings in parameters.current.other_cameras().items():
        node = _node_beneath(first, name, settings)
        cameras.append(
            PerceptionNode(node, Parameters(node, PerceptionSettings, CHANGEABLE_WHILE_RUNNING), checkpoint.spec)
        )
    return partial(_run, cameras, checkpoint, parameters.current)


def _run(cameras: list[PerceptionNode], checkpoint: Checkpoint, settings: PerceptionSettings) -> None:
    with ExitStack() as running:
        for camera in cameras:
            running.callback(camera.close)
        scene_model = SceneCheckpoint.open_for(checkpoint, settings.scene_model) if settings.scene else None
        backend = open_backend(checkpoint, settings.backend, settings.precision, settings.scene, len(cameras))
        reconstructor = Reconstructor(backend, scene_model) if scene_model else None
        backend.prepare(*checkpoint.spec.input_shapes)
        for camera in cameras:
            camera.start(backend, reconstructor)
        threading.Event().wait()  # for a signal


def main() -> int:
    return run_node(PERCEPTION_NODE, set_up, LifecycleNode)
