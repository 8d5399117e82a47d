"""Turn a TUM RGB-D folder, or any folder or video, into a ROS 2 bag."""

import argparse
from pathlib import Path

from psd_perception.cli.inputs import add_input_options, open_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="the folder; its depth and true poses are converted too")
    parser.add_argument("--out", type=Path, required=True, metavar="BAG", help="the new bag")
    add_input_options(parser)


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.conversion import write_as_bag

    print(f"wrote {write_as_bag(open_recording(options, sequence=True), options.out)} frames to {options.out}")
    return 0
