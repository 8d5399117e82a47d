"""The perception node on a backend that replays stored outputs, for scripts/bench-host.

Usage: replaying_node.py FOLDER --ros-args ...
"""

import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np
from rclpy.lifecycle import LifecycleNode
from safetensors.numpy import load_file, save_file

from psd_perception.ros.parameters import Parameters
from psd_perception.ros.perception_node import PerceptionNode
from psd_perception.ros.process import PERCEPTION_NODE, run_node
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.batching import OutputArrays, Runner
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph_spec import GraphSpec
from psd_perception.runtime.selection import open_backend


class ReplayingBackend(Backend):
    """Runs the real network once for each image, and keeps its outputs in a folder."""

    name = "replay"

    def __init__(self, checkpoint: Checkpoint, folder: Path) -> None:
        super().__init__(checkpoint)
        self._folder = folder
        self._outputs: dict[int, OutputArrays] = {}

    @staticmethod
    def probe() -> str:
        return "stored outputs"

    @cached_property
    def _real(self) -> Backend:
        return open_backend(self.checkpoint, "auto", "auto")

    def _load(self, graph: GraphSpec) -> Runner:
        return self._real.load(graph)

    def run(self, image: np.ndarray) -> OutputArrays:
        key = zlib.crc32(image[::32].tobytes())
        if key not in self._outputs:
            file = self._folder / f"{self.checkpoint.digest[:12]}_{key:08x}.safetensors"
            if not file.exists():
                save_file({name: output.copy() for name, output in self._real.run(image).items()}, file)
            self._outputs[key] = load_file(file)
        return {name: output.copy() for name, output in self._outputs[key].items()}


def set_up(node: LifecycleNode) -> Callable[[], None]:
    parameters = Parameters(node, PerceptionSettings)
    checkpoint = Checkpoint.open(parameters.current.model)
    perception = PerceptionNode(node, parameters, checkpoint.spec)

    def run() -> None:
        with closing(perception):
            perception.start(ReplayingBackend(checkpoint, Path(sys.argv[1])), None)
            threading.Event().wait()  # for a signal

    return run


if __name__ == "__main__":
    sys.exit(run_node(PERCEPTION_NODE, set_up, LifecycleNode))
