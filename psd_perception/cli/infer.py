"""Write depth, labels and normals for an image, a folder, a video or a bag."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.cli.frames import Notices, for_each_frame, summarise
from psd_perception.cli.inputs import add_camera_options, add_pipeline_options, open_pipeline, open_robot_recording
from psd_perception.cli.options import add_model_options
from psd_perception.errors import PsdError

if TYPE_CHECKING:
    from psd_perception.data.recordings.recording import StampedFrame
    from psd_perception.pipeline.perception import Perception


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="an image, a folder of images, a video, or a ROS 1 or ROS 2 bag")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets depth/, labels/ and normals/")
    parser.add_argument("--overlay", action="store_true", help="also write a picture of each result to overlay/")
    parser.add_argument("--confidence", action="store_true", help="also write the depth's confidence to confidence/")
    parser.add_argument("--ply", action="store_true", help="also write point clouds to points/")
    parser.add_argument(
        "--full-normals", action="store_true", help="write normals at full size, past 2.3 megapixels too"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace results that are already in DIR")
    parser.add_argument("--bag", type=Path, help="write the node's topics to this new ROS 2 bag")
    parser.add_argument("--bag-topics", nargs="+", metavar="TOPIC", help="such as rgbd/ scan (all of them)")
    parser.add_argument(
        "--sequence",
        action=argparse.BooleanOptionalAction,
        help="keep results steady from frame to frame (yes for a video or a bag, no for a folder)",
    )
    add_model_options(parser)
    add_camera_options(parser)
    add_pipeline_options(parser)


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from psd_perception.outputs.reduced import normals_step
    from psd_perception.outputs.result_files import ResultWriter, Sink

    if not (options.out or options.bag):
        raise PsdError("give --out DIR, --bag BAG, or both")
    recording = open_robot_recording(options, options.sequence)
    sinks: list[Sink] = []
    if options.bag:
        from psd_perception.outputs.result_bag import ResultBag

        sinks.append(ResultBag(options.bag, options.bag_topics, options.full_normals))
    if options.out:
        extras = {"overlay": options.overlay, "confidence": options.confidence, "points": options.ply}
        kinds = [kind for kind in extras if extras[kind]]
        sinks.append(ResultWriter(options.out, kinds, options.overwrite, options.full_normals))
    pipeline, notices = open_pipeline(options), Notices()

    def process(stamped: "StampedFrame") -> "Perception":
        perception = pipeline.run(stamped.frame)
        if perception.warning:
            tqdm.write(f"{stamped.frame.name} is all unknown: {perception.warning}", sys.stderr)
        if not stamped.frame.camera:
            notices.say("writing labels only: depth needs --calibration or --hfov-deg")
        if "normals" in perception.tasks and normals_step(perception) > 1 and not options.full_normals:
            notices.say("normals this large are made smaller in files and left out of a bag, unless --full-normals")
        notices.say(*perception.scale.conflicts)
        return perception

    def write(stamped: "StampedFrame", perception: "Perception") -> None:
        for sink in sinks:
            sink.write(stamped, perception)

    with ExitStack() as opened:
        for sink in sinks:
            opened.enter_context(sink)
        written, skipped = for_each_frame(recording, process, write)
    return summarise(written, skipped, " and ".join(str(place) for place in (options.out, options.bag) if place))
