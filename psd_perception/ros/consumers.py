"""Fills in the settings of the programs that read the node's topics."""

from dataclasses import asdict
from string import Template
from typing import Any

from psd_perception.errors import PsdError
from psd_perception.pipeline.input_mapping import make_input_mapping
from psd_perception.ros.launching import shared_file
from psd_perception.ros.settings import PerceptionSettings
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.settings import read_yaml


def orb_slam3_settings(settings: PerceptionSettings) -> str:
    """ORB-SLAM3 reads no CameraInfo, so the camera of rgbd/ is worked out as the node will."""
    intrinsics = settings.intrinsics()
    if not intrinsics.calibration:
        raise PsdError("ORB-SLAM3 needs calibration:=FILE, made at the image size in use")
    camera = intrinsics.camera(intrinsics.calibration.width, intrinsics.calibration.height, topic=settings.image_topic)
    assert camera
    rectified = make_input_mapping(camera, Checkpoint.open(settings.model).spec, settings.max_width).rectified_camera
    # It refuses an integer where it expects a real number.
    reals = {name: f"{getattr(rectified, name):.6f}" for name in ("fx", "fy", "cx", "cy")}
    return Template(shared_file("config/orb_slam3.yaml").read_text()).substitute(asdict(rectified) | reals)


def with_costmap_layer(nav2: Any, topics: dict[str, str], blind_range: float) -> Any:
    """Adds the camera's layer to the local costmap in Nav2's parameters. `topics` has obstacles and scan."""
    try:
        costmap = nav2["local_costmap"]["local_costmap"]["ros__parameters"]
        plugins = [name for name in costmap["plugins"] if name != "psd_layer"]
    except (KeyError, TypeError) as error:
        raise PsdError("nav2_params has no local_costmap.local_costmap.ros__parameters.plugins") from error
    layer = read_yaml(shared_file("config/nav2_layer.yaml"))["psd_layer"]
    layer["psd_marking"]["topic"], clearing = topics["obstacles"], layer["psd_clearing"]
    clearing |= {"topic": topics["scan"], "raytrace_min_range": max(clearing["raytrace_min_range"], blind_range)}
    # Inflation only spreads what the layers before it have marked.
    inflations = (i for i, name in enumerate(plugins) if "Inflation" in costmap.get(name, {}).get("plugin", ""))
    plugins.insert(next(inflations, len(plugins)), "psd_layer")
    costmap |= {"plugins": plugins, "psd_layer": layer}
    return nav2
