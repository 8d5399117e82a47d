"""Fills in the settings of the programs that read the node's topics."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from ament_index_python import get_package_share_path

from psd_perception.errors import PsdError
from psd_perception.pipeline.input_mapping import make_input_mapping
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.settings import read_yaml
from psd_perception.slam.orb_settings import settings_text

LAYER = "psd_layer"


def orb_slam3_settings(settings: PerceptionSettings, image_size: tuple[int, int] | None = None) -> str:
    """For a user's wrapper. ORB-SLAM3 reads no CameraInfo, so the camera of rgbd/ is worked out as the node will."""
    intrinsics = settings.intrinsics()
    if not intrinsics.calibration:
        raise PsdError("ORB-SLAM3 needs calibration:=FILE, made at the image size in use")
    width, height = image_size or (intrinsics.calibration.width, intrinsics.calibration.height)
    camera = intrinsics.camera(width, height, topic=settings.image_topic)
    assert camera
    mapping = make_input_mapping(camera, Checkpoint.open(settings.model).spec, settings.max_width)
    return settings_text(mapping.rectified_camera)


def _costmap_layer(settings: PerceptionSettings, namespace: str, blind_range: float) -> dict[str, Any]:
    layer = read_yaml(get_package_share_path("psd_perception") / "config/nav2_layer.yaml")[LAYER]
    marking, clearing = layer["psd_marking"], layer["psd_clearing"]
    marking["topic"], clearing["topic"] = (f"{namespace.rstrip('/')}/{name}" for name in ("obstacles", "scan"))
    # The file's ranges suit the node's default reach.
    reach = settings.obstacle_max_range / PerceptionSettings().obstacle_max_range
    marking["obstacle_max_range"] *= reach
    clearing["raytrace_max_range"] *= reach
    if not 0 <= blind_range < clearing["raytrace_max_range"]:
        raise PsdError(
            f"blind_range must be from 0 to {clearing['raytrace_max_range']:.2f} m, where clearing ends, and is "
            f"{blind_range}. Tilt the camera down, or raise obstacle_max_range"
        )
    clearing["raytrace_min_range"] = max(blind_range, Checkpoint.open(settings.model).spec.nearest_range)
    return layer


def nav2_parameters(theirs: Path, settings: PerceptionSettings, namespace: str, blind_range: float) -> str:
    """The text of the user's Nav2 parameter file, with the camera's layer added to the local costmap."""
    nav2 = read_yaml(theirs)
    try:
        costmap = nav2["local_costmap"]["local_costmap"]["ros__parameters"]
        plugins = [name for name in costmap["plugins"] if name != LAYER]
        kinds = [costmap.get(name, {}).get("plugin", name) for name in plugins]
    except (AttributeError, KeyError, TypeError) as error:
        raise PsdError(f"{theirs} has no usable local_costmap.local_costmap.ros__parameters.plugins") from error
    # Inflation only spreads what the layers before it have marked.
    inflations = (index for index, kind in enumerate(kinds) if "inflation" in str(kind).lower())
    plugins.insert(next(inflations, len(plugins)), LAYER)
    costmap |= {"plugins": plugins, LAYER: _costmap_layer(settings, namespace, blind_range)}
    # Else Nav2 takes unknown for free. Not so in the local costmap: DWB would never cross the blind zone.
    with suppress(KeyError, TypeError, AttributeError):
        nav2["global_costmap"]["global_costmap"]["ros__parameters"].setdefault("track_unknown_space", True)
    return yaml.safe_dump(nav2)
