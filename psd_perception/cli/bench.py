"""Time the pipeline beside Depth Anything V2 Small and eager torch."""

import argparse
import json

from psd_perception.cli.inputs import add_camera_options, open_recording
from psd_perception.cli.options import add_model_options, positive_int

EXTRAS = ("peer", "diffusion", "startup")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="real frames to time on: an image, a folder, a video or a bag")
    add_model_options(parser)
    parser.add_argument("--rounds", type=positive_int, default=50, help="times that each entry runs (%(default)s)")
    parser.add_argument(
        "--without", nargs="+", choices=EXTRAS, default=[], help="each of these takes a minute or two to prepare"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_camera_options(parser)


def run(options: argparse.Namespace) -> int:
    from psd_perception.evaluation.speed.benchmark import FRAMES_HELD, benchmark, format_table
    from psd_perception.pipeline.pipeline import Pipeline

    frames = list(open_recording(options.input, options, sequence=False).frames(FRAMES_HELD, spread=False))
    extras = set(EXTRAS) - set(options.without)
    extras |= {"small_peer"} if "peer" in extras else set()
    report = benchmark(Pipeline.open(options.model, options.backend, options.precision), frames, options.rounds, extras)
    print(json.dumps(report, indent=2) if options.json else format_table(report))
    return 0
