"""The pipeline's settings. They are also parameters of the node, with the same names."""

import math
from functools import lru_cache
from typing import Literal

from pydantic import Field, model_validator

from psd_perception.geometry.floor import LOWEST_CAMERA_M, Floor
from psd_perception.settings import Settings

_mounted_floor = lru_cache(maxsize=8)(Floor.from_mounting)  # every frame asks for it


class PipelineSettings(Settings):
    max_width: int = Field(1920, ge=16, description="Wider images give outputs that are scaled down to this width.")
    cloud_stride: int = Field(2, ge=1, description="Pixels between the points of the cloud, across and down.")
    depth_encoding: Literal["32FC1", "16UC1"] = Field("32FC1", description="32FC1 (metres) or 16UC1 (millimetres).")
    stabilise: bool = Field(True, description="Keep depth and labels steady from one frame to the next.")
    camera_height: float = Field(0.0, ge=0, description="The camera's height above the floor, in metres. 0: not given.")
    camera_pitch: float = Field(
        0.0,
        ge=-math.pi / 2,
        le=1.5708,
        description="Goes with camera_height: how far the camera looks down, in radians. 0: find it.",
    )
    base_frame: str = Field("", description="A level TF frame on the robot, to take the camera's height and tilt from.")
    base_height: float = Field(0.0, description="The height of base_frame's origin above the floor, in metres.")
    floor_scale: bool = Field(
        True, description="Correct the depth's scale from the floor, if the camera's pose is known."
    )
    max_depth_error: float = Field(
        0.4, gt=0, description="Clouds and rgbd/ leave out depth whose expected error is a larger share than this."
    )
    obstacle_min_height: float = Field(0.1, gt=0, description="Lower things are driven over, in metres.")
    obstacle_max_height: float = Field(1.5, gt=0, description="The robot's height, in metres.")
    obstacle_max_range: float = Field(3.5, gt=0, description="How far obstacles and the scan reach, in metres.")
    scan_margin: float = Field(1.0, ge=0, le=3, description="Shortens the scan's ranges by this many expected errors.")
    voxel_size: float = Field(0.05, ge=0.005, description="The spacing of the obstacle points, in metres.")

    @model_validator(mode="after")
    def _check_together(self) -> "PipelineSettings":
        if self.obstacle_min_height >= self.obstacle_max_height:
            raise ValueError("obstacle_min_height must be below obstacle_max_height")
        if self.camera_height and self.base_frame:
            raise ValueError("give camera_height or base_frame, not both")
        if 0 < self.camera_height < LOWEST_CAMERA_M:
            raise ValueError(f"camera_height must be at least {LOWEST_CAMERA_M} m")
        return self

    @property
    def lacks_tilt(self) -> bool:
        """Whether the camera's height is given without its pitch. The tilt is then found from the floor."""
        return bool(self.camera_height and not self.camera_pitch)

    @property
    def mounted_floor(self) -> Floor | None:
        return _mounted_floor(self.camera_height, self.camera_pitch) if self.camera_height else None
