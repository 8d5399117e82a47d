"""Write the room and its furniture in 3D, for an image, a folder, a video or a bag."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.cli.frames import Notices, for_each_frame, summarise
from psd_perception.cli.inputs import (
    add_camera_options,
    add_pipeline_options,
    open_robot_recording,
    open_scene_pipeline,
)
from psd_perception.cli.options import add_model_options, add_scene_model_option
from psd_perception.errors import PsdError

if TYPE_CHECKING:
    from psd_perception.data.recordings.recording import StampedFrame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="an image, a folder of images, a video, or a ROS 1 or ROS 2 bag")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets NAME.glb, NAME.json and NAME.png")
    parser.add_argument("--overwrite", action="store_true", help="replace scenes that are already in DIR")
    add_model_options(parser)
    add_scene_model_option(parser)
    add_camera_options(parser)
    add_pipeline_options(parser)


def run(options: argparse.Namespace) -> int:
    from psd_perception.files import write_atomically
    from psd_perception.outputs.scene_files import SUFFIXES, scene_files
    from psd_perception.pipeline.scene.scene_pipeline import ScenePipeline

    recording, source = open_robot_recording(options, None), Path(options.input).resolve()
    if options.out.resolve() in (source, source / "rgb", source.parent if source.is_file() else source):
        raise PsdError(f"the pictures could replace the images in {options.out}; choose another --out")
    if not options.overwrite and any(path.suffix in SUFFIXES for path in options.out.glob("*")):
        raise PsdError(f"{options.out} holds results; choose another folder, or pass --overwrite")
    pipeline, notices = ScenePipeline(*open_scene_pipeline(options)), Notices()

    def process(stamped: "StampedFrame") -> dict[str, bytes]:
        if not stamped.frame.camera:
            raise PsdError("a scene needs --calibration or --hfov-deg")
        found = pipeline.perceive(stamped.frame)
        notices.say(*found.scale.conflicts)
        return scene_files(pipeline.reconstruct(found), found)

    def write(stamped: "StampedFrame", files: dict[str, bytes]) -> None:
        for suffix, content in files.items():
            write_atomically(options.out / f"{stamped.frame.name}{suffix}", content, durable=False)

    return summarise(*for_each_frame(recording, process, write), options.out)
