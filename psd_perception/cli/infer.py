"""Write depth, labels and normals for an image, a folder, a video or a bag."""

import argparse
import sys
from pathlib import Path

from psd_perception.cli.options import add_model_options, positive_int
from psd_perception.errors import PsdError, naming


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="an image, a folder of images, a video, or a ROS 1 or ROS 2 bag")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets depth/, labels/ and normals/")
    lens = parser.add_mutually_exclusive_group()
    lens.add_argument("--calibration", type=Path, metavar="YAML", help="a ROS calibration file; a bag may hold its own")
    lens.add_argument("--hfov-deg", type=float, metavar="DEG", help="the horizontal field of view, if uncalibrated")
    parser.add_argument(
        "--rectified",
        action=argparse.BooleanOptionalAction,
        help="whether the images are already undistorted (no, unless a bag's topic is named so)",
    )
    add_model_options(parser)
    parser.add_argument("--topic", default="", help="a bag's image topic, if it has several")
    parser.add_argument("--info-topic", default="", help="a bag's CameraInfo topic, if it is not beside the images")
    parser.add_argument("--overlay", action="store_true", help="also write a picture of each result to overlay/")
    parser.add_argument("--confidence", action="store_true", help="also write the depth's confidence to confidence/")
    parser.add_argument("--ply", action="store_true", help="also write point clouds to points/")
    parser.add_argument("--stride", type=positive_int, default=2, help="pixels between a cloud's points (%(default)s)")
    parser.add_argument("--overwrite", action="store_true", help="replace results that are already in DIR")


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from psd_perception.data.calibration import Calibration, Intrinsics
    from psd_perception.data.frame import Frame
    from psd_perception.data.sources.opening import open_source
    from psd_perception.data.sources.source import Unreadable
    from psd_perception.pipeline.pipeline import Pipeline
    from psd_perception.pipeline.results import ResultWriter

    source = open_source(options.input, options.topic, options.info_topic)
    if source.live:
        raise PsdError(f"{options.input} is a live camera; run it with `ros2 launch` and source:=")
    calibration = Calibration.read(options.calibration) if options.calibration else None
    intrinsics = Intrinsics(calibration, options.hfov_deg, options.rectified)
    extras = {"overlay": options.overlay, "confidence": options.confidence, "points": options.ply}
    writer = ResultWriter(options.out, [kind for kind in extras if extras[kind]], options.stride, options.overwrite)
    pipeline = Pipeline.open(options.model, options.backend)

    written = skipped = uncalibrated = 0
    with writer:
        for capture in tqdm(source, total=source.count, unit="frame", mininterval=0.5):
            try:
                if isinstance(capture, Unreadable):
                    raise PsdError(capture.cause)
                with naming(capture.name):
                    height, width = capture.image.shape[:2]
                    camera = intrinsics.camera(width, height, capture.calibration, source.topic)
                    perception = pipeline.run(Frame(capture.image, camera, capture.stamp_ns or 0, capture.name))
            except PsdError as error:
                tqdm.write(f"skipped {error}", sys.stderr)
                skipped += 1
                continue
            if perception.warning:
                tqdm.write(f"{capture.name} is all unknown: {perception.warning}", sys.stderr)
            if camera is None and not uncalibrated:
                tqdm.write("writing labels only: depth needs --calibration or --hfov-deg", sys.stderr)
            uncalibrated += camera is None
            writer.write(perception)
            written += 1
    print(f"wrote {written} frames to {options.out}" + (f"; skipped {skipped}" if skipped else ""))
    return 1 if skipped else 0
