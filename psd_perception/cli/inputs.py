"""The options that say what a recording is and what is known about its camera."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.cli.options import add_set_option
from psd_perception.errors import PsdError

if TYPE_CHECKING:
    from psd_perception.data.calibration import Intrinsics
    from psd_perception.data.recordings.recording import Recording
    from psd_perception.pipeline.pipeline import Pipeline
    from psd_perception.pipeline.scene.reconstructor import Reconstructor
    from psd_perception.pipeline.settings import PipelineSettings


def _plane(text: str) -> tuple[float, ...]:
    try:
        a, b, c, d = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not four numbers with commas between them") from None
    return a, b, c, d


def add_camera_options(parser: argparse.ArgumentParser, with_depth: bool = False) -> None:
    camera = parser.add_argument_group("the camera")
    lens = camera.add_mutually_exclusive_group()
    lens.add_argument("--calibration", type=Path, metavar="YAML", help="a ROS calibration file (the input's own)")
    lens.add_argument("--hfov-deg", type=float, metavar="DEG", help="the horizontal field of view, if uncalibrated")
    camera.add_argument(
        "--rectified",
        action=argparse.BooleanOptionalAction,
        help="whether the images are already undistorted (no, unless a bag's topic is named so)",
    )
    camera.add_argument("--topic", default="", help="a bag's image topic, if it has several")
    camera.add_argument("--info-topic", default="", help="a bag's CameraInfo topic, if it is not beside the images")
    camera.add_argument("--frame-id", default="", help="the optical frame, if the images name another")
    odometry = camera.add_mutually_exclusive_group()
    odometry.add_argument(
        "--odom-frame",
        default="",
        metavar="FRAME",
        help="odometry from a bag's TF, such as odom; in a TUM folder, odom is odometry.txt and world groundtruth.txt",
    )
    odometry.add_argument("--odom-topic", default="", metavar="TOPIC", help="odometry from a bag's nav_msgs/Odometry")
    if with_depth:
        camera.add_argument("--depth-topic", default="", help="a bag's true depth, if it has several depth topics")


def add_floor_plane_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--floor-plane",
        type=_plane,
        metavar="A,B,C,D",
        help="the floor in the frame `world`, where the true poses are: Ax+By+Cz=D, with (A,B,C) pointing down",
    )


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    add_floor_plane_option(parser)
    group = parser.add_argument_group("the pipeline")
    group.add_argument("--camera-height", type=float, metavar="M", help="above the floor, for scale and obstacles")
    group.add_argument("--camera-pitch", type=float, metavar="RAD", help="how far the camera looks down")
    group.add_argument("--base-frame", help="take the camera's height and tilt from a bag's TF instead")
    group.add_argument("--range-topic", default="", help="a bag's LaserScan or cloud of true points, for scale")
    add_set_option(group, "any other of the node's pipeline parameters, such as cloud_stride=1")


def pipeline_settings(options: argparse.Namespace) -> "PipelineSettings":
    from psd_perception.pipeline.settings import PipelineSettings

    given = {name: getattr(options, name) for name in ("camera_height", "camera_pitch", "base_frame")}
    values = {name: value for name, value in given.items() if value is not None} | dict(options.set)
    # The node's cap protects its transport. Files keep their input's size.
    return PipelineSettings.parse({"max_width": 1 << 16, **values}, "options")


def open_pipeline(options: argparse.Namespace, features: bool = False) -> "Pipeline":
    from psd_perception.pipeline.pipeline import Pipeline

    settings = pipeline_settings(options).model_dump()
    return Pipeline.open(options.model, options.backend, options.precision, features, **settings)


def open_scene_pipeline(options: argparse.Namespace) -> tuple["Pipeline", "Reconstructor"]:
    from psd_perception.pipeline.scene.reconstructor import Reconstructor
    from psd_perception.runtime.checkpoint import Checkpoint
    from psd_perception.runtime.scene_checkpoint import SceneCheckpoint

    scene_model = SceneCheckpoint.open_for(Checkpoint.open(options.model), options.scene_model)
    pipeline = open_pipeline(options, features=True)
    return pipeline, Reconstructor(pipeline.backend, scene_model)


def open_intrinsics(location: str, options: argparse.Namespace) -> "Intrinsics":
    from psd_perception.data.calibration import Calibration, Intrinsics

    beside = Path(location, "camera.yaml")
    path = options.calibration or (beside if options.hfov_deg is None and beside.is_file() else None)
    return Intrinsics(Calibration.read(path) if path else None, options.hfov_deg, options.rectified)


def open_recording(location: str, options: argparse.Namespace, sequence: bool | None) -> "Recording":
    """From the camera's options. `sequence` None leaves it to the kind of input, and odometry makes one."""
    from psd_perception.data.recordings.opening import open_source
    from psd_perception.data.recordings.recording import Recording

    source = open_source(location, options.topic, options.info_topic)
    if source.live:
        raise PsdError(f"{location} is a live camera; run it with `ros2 launch` and source:=")
    odometry = {"odom_frame": options.odom_frame, "odom_topic": options.odom_topic}
    if sequence is None:
        sequence = source.is_sequence or any(odometry.values())
    return Recording(source, open_intrinsics(location, options), sequence, frame_id=options.frame_id, **odometry)


def open_robot_recording(options: argparse.Namespace, sequence: bool | None) -> "Recording":
    """With what the pipeline's options say of the floor and of measured ranges."""
    settings = pipeline_settings(options)
    return replace(
        open_recording(options.input, options, sequence),
        base_frame=settings.base_frame,
        base_height=settings.base_height,
        floor_plane=options.floor_plane,
        range_topic=options.range_topic,
        camera_pitch=settings.camera_pitch,
    )
