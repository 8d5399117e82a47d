import numpy as np
import pytest

from psd_perception.data.frame import Frame
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.settings import PipelineSettings
from support import Scene, ScriptedBackend


class Robot:
    """The pipeline in a Scene, with a network that sees the truth, but for the faults that a test asks for."""

    camera = Camera.centred(384, 288, 312)

    def __init__(self):
        self.scene, self.seconds, self._outputs = Scene(), 0.0, {}
        self.pipeline = Pipeline(ScriptedBackend(lambda _: self._outputs), PipelineSettings())

    def look(self, pose=None, scale=1.0, fault=None, floor=False, ranges=None, after=0.1, odometry=None):
        """`after` is the time since the last frame, or None for a frame that stands alone.

        `floor` is the one that the frame is given, or True for the true one.
        """
        pose = Scene.pose() if pose is None else pose
        _, self.true_depth, self.true_labels, normals = self.scene.render(self.camera.resized(192, 144), pose)
        self._outputs = {
            "depth": self.true_depth * np.float32(scale),
            "depth_error": np.full((144, 192), 0.05, np.float32),
            "labels": self.true_labels.astype(np.int32),
            "normals": normals[::2, ::2].copy(),
        }
        if fault:
            fault(self._outputs)
        self.seconds += after or 0
        stamp_ns = 0 if after is None else round((100 + self.seconds) * 1e9)
        image = self.scene.render(self.camera, pose)[0]
        given = Floor.from_transform(pose) if floor is True else floor or None
        return self.pipeline.run(Frame(image, self.camera, stamp_ns, "", given, ranges, odometry))

    def error(self, found):
        """Predicted over true depth."""
        return found.estimate.depth / self.true_depth


@pytest.fixture
def robot():
    return Robot()
