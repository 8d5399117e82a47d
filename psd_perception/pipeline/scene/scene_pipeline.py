"""From a frame to its scene, in one call."""

from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.data.frame import Frame
from psd_perception.pipeline.options import PipelineOptions
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene.reconstructor import Reconstructor
from psd_perception.pipeline.scene.scene import Scene
from psd_perception.pipeline.scene.tracking import ObjectTracker
from psd_perception.runtime.checkpoint import DEFAULT_MODEL

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ScenePipeline:
    """`ScenePipeline.open().run(frame)`. In frames whose stamps follow one another, objects keep their ids."""

    def __init__(self, pipeline: Pipeline, reconstructor: Reconstructor) -> None:
        self.pipeline = pipeline
        self.reconstructor = reconstructor
        self.reset()

    @classmethod
    def open(
        cls,
        model: str | Path = DEFAULT_MODEL,
        scene_model: str | Path = "",
        backend: str = "auto",
        precision: str = "auto",
        **settings: "Unpack[PipelineOptions]",
    ) -> "ScenePipeline":
        """As `Pipeline.open`. An empty `scene_model` is the shipped one."""
        pipeline = Pipeline.open(model, backend, precision, features=True, **settings)
        return cls(pipeline, Reconstructor.open(pipeline.backend, scene_model))

    def reset(self) -> None:
        """Forgets the frames so far, and the ids of their objects."""
        self.pipeline.reset()
        self._tracker = ObjectTracker()

    def run(self, frame: Frame) -> Scene:
        return self.reconstruct(self.perceive(frame))

    def perceive(self, frame: Frame) -> Perception:
        """The first half of `run`, for a caller that wants the depth and labels too."""
        return self.pipeline.run(frame)

    def reconstruct(self, found: Perception) -> Scene:
        scene = self.reconstructor.run(found)
        return self._tracker.identify(scene, found.frame.stamp_ns) if found.frame.stamp_ns else scene
