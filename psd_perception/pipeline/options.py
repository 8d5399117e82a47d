"""The settings as keyword arguments, for editors and type checkers, which cannot read them from PipelineSettings."""

from typing import Literal, TypedDict


class PipelineOptions(TypedDict, total=False):
    """PipelineSettings has each one's meaning, default and limits."""

    max_width: int
    cloud_stride: int
    depth_encoding: Literal["32FC1", "16UC1"]
    stabilise: bool
    camera_height: float
    camera_pitch: float
    base_frame: str
    base_height: float
    floor_scale: bool
    max_depth_error: float
    obstacle_min_height: float
    obstacle_max_height: float
    obstacle_max_range: float
    scan_margin: float
    voxel_size: float
