"""Turn a TUM RGB-D folder, or any folder or video, into a ROS 2 bag."""

import argparse
from dataclasses import replace
from pathlib import Path

from psd_perception.cli.inputs import add_camera_options, add_floor_plane_option, open_recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="the folder; its depth, true poses and odometry are converted too")
    parser.add_argument("--out", type=Path, required=True, metavar="BAG", help="the new bag")
    add_camera_options(parser)
    add_floor_plane_option(parser)


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.recordings.conversion import write_as_bag

    recording = replace(open_recording(options.input, options, sequence=True), floor_plane=options.floor_plane)
    print(f"wrote {write_as_bag(recording, options.out)} frames to {options.out}")
    return 0
