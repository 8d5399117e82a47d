"""Time the pipeline beside Depth Anything V2 Small and eager torch."""

import argparse
import json
from pathlib import Path

from psd_perception.cli.options import add_model_options, positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="real frames to time on: an image, a folder, a video or a bag")
    parser.add_argument("--calibration", type=Path, metavar="YAML", help="their calibration (an ideal lens)")
    parser.add_argument("--topic", default="", help="a bag's image topic, if it has several")
    add_model_options(parser)
    parser.add_argument("--rounds", type=positive_int, default=50, help="times that each entry runs (%(default)s)")
    parser.add_argument("--no-peer", action="store_true", help="leave out Depth Anything, which needs transformers")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.calibration import Calibration
    from psd_perception.data.sources.opening import open_source
    from psd_perception.evaluation.benchmark import benchmark, format_table, take_frames
    from psd_perception.pipeline.pipeline import Pipeline

    calibration = Calibration.read(options.calibration) if options.calibration else None
    frames = take_frames(open_source(options.input, options.topic), calibration)
    report = benchmark(Pipeline.open(options.model, options.backend), frames, options.rounds, not options.no_peer)
    print(json.dumps(report, indent=2) if options.json else format_table(report))
    return 0
