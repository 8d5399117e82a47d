"""The map's settings. They are also parameters of the map node, with the same names."""

from pydantic import Field

from psd_perception.settings import Settings


class MapSettings(Settings):
    map_resolution: float = Field(0.05, ge=0.02, le=0.1, description="The side of a cell and of a voxel, in metres.")
    map_max_range: float = Field(3.5, ge=0.5, le=8, description="Depth beyond this is not mapped, in metres.")
