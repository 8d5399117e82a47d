"""The map node's parameters. docs/mapping.md has a line for each."""

from typing import Any

from pydantic import Field

from psd_perception.mapping.settings import MapSettings
from psd_perception.pipeline.settings import PipelineSettings


class LiveMapSettings(MapSettings):
    """Those that are arguments of camera.launch.py."""

    map_frame: str = Field("map", min_length=1, description="The fixed TF frame of the map. Without SLAM, use odom.")
    map_path_topic: str = Field("", description="A SLAM's corrected nav_msgs/Path, to follow its loop closures by.")
    map_load: str = Field("", description="The folder of a saved map to go on from.")
    map_niceness: int = Field(10, ge=0, le=19, description="At 10, the map gets a tenth of a core that is busy.")


def _as_in_perception(name: str) -> Any:
    field = PipelineSettings.model_fields[name]
    return Field(field.default, description=field.description)


class MapNodeSettings(LiveMapSettings):
    """camera.launch.py fills these in from the perception node's."""

    base_frame: str = _as_in_perception("base_frame")
    base_height: float = _as_in_perception("base_height")
    camera_height: float = _as_in_perception("camera_height")
    camera_pitch: float = _as_in_perception("camera_pitch")
    obstacle_min_height: float = _as_in_perception("obstacle_min_height")
    obstacle_max_height: float = _as_in_perception("obstacle_max_height")

    @property
    def robot(self) -> PipelineSettings:
        return PipelineSettings.parse(self.model_dump(exclude=set(LiveMapSettings.model_fields)), "the robot")
