"""Make a map of a recording: a grid for Nav2, a labelled cloud, its objects and a floor plan."""

import argparse
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from psd_perception.cli.frames import for_each_frame
from psd_perception.cli.inputs import add_camera_options, add_pipeline_options, open_pipeline, open_robot_recording
from psd_perception.cli.options import add_model_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="RECORDING", help="a bag, a TUM folder, a video or a folder of images")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="gets the map's files")
    parser.add_argument("--overwrite", action="store_true", help="replace a map that is already in DIR")
    poses = parser.add_mutually_exclusive_group()
    poses.add_argument("--map-frame", default="", metavar="FRAME", help="the fixed frame of the poses (TF's root)")
    poses.add_argument("--slam", action="store_true", help="take the poses from ORB-SLAM3 instead")
    parser.add_argument("--vocabulary", type=Path, metavar="FILE", help="ORB-SLAM3's (the downloaded one)")
    parser.add_argument("--resolution", type=float, metavar="M", help="the side of a cell and of a voxel (0.05)")
    parser.add_argument("--max-range", type=float, metavar="M", help="depth beyond this is not mapped (3.5)")
    add_model_options(parser)
    add_camera_options(parser)
    add_pipeline_options(parser)


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.recordings.recording import StampedFrame
    from psd_perception.mapping.grid import FREE
    from psd_perception.mapping.recorded import RecordingMapper
    from psd_perception.mapping.settings import MapSettings
    from psd_perception.mapping.storage import prepare_folder, save_map
    from psd_perception.slam.tracker import Tracker

    given = {"map_resolution": options.resolution, "map_max_range": options.max_range}
    settings = MapSettings.parse({name: value for name, value in given.items() if value is not None}, "options")
    recording = open_robot_recording(options, sequence=True)
    prepare_folder(options.out, options.overwrite)
    with Tracker(options.vocabulary) if options.slam else nullcontext() as tracker:
        mapping = RecordingMapper(recording, open_pipeline(options), settings, options.map_frame, tracker)
        if first := next((each for each in recording if isinstance(each, StampedFrame)), None):
            mapping.check(first)
        read, skipped = for_each_frame(recording, mapping.perceive, lambda _, result: mapping.add(*result))
        made = mapping.finish()
    save_map(made, options.out, mapping.mapper.route)
    objects = ", ".join(f"{name} ({count})" for name, count in Counter(x.name for x in made.objects).most_common())
    print(f"wrote a map of {mapping.placed} of {read + skipped} frames to {options.out}")
    print(
        f"free floor: {(made.grid.cells == FREE).sum() * made.grid.resolution**2:.1f} m²; objects: {objects or 'none'}"
    )
    if not mapping.mapper.has_floor:
        print("no floor was seen, so the whole grid is unknown; give the camera's height and pitch, or --base-frame")
    return 1 if skipped else 0
