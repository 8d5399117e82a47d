"""Render furnished rooms as a robot's camera sees them, with exact truth. The same command resumes a stopped run."""

import argparse
from pathlib import Path

from psd_perception.cli.options import positive_int
from psd_perception.errors import PsdError

HIGHEST_CAMERA_M = 2.2  # the lowest ceilings are at 2.3 m
WIDEST_FRAME = 640  # a larger picture takes longer, and the networks cannot use it
NARROWEST_FRAME = 64
# Each one's default, least and most.
DRIVE_OPTIONS = {
    "seconds": (20, 1, 3600, "each drive's length"),
    "rate": (5, 0.5, 50, "frames a second"),
    "speed": (0.3, 0.05, 1, "the robot's cruising speed, in metres a second"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets the data set")
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--frames", type=positive_int, default=1000, help="rounded up to whole places (%(default)s)")
    amount.add_argument("--drives", type=positive_int, help="render this many videos from a driving robot instead")
    parser.add_argument("--seed", type=int, default=0, help="(%(default)s)")
    parser.add_argument(
        "--split", choices=["train", "test"], default="train", help="test rooms have other furniture (%(default)s)"
    )
    parser.add_argument(
        "--drop-share", type=float, metavar="SHARE", help="of the larger rooms, those with steps going down (0.16)"
    )
    parser.add_argument("--get-assets", action="store_true", help="first download the furniture (120 MB), with apt-get")
    parser.add_argument("--assets", type=Path, metavar="DIR", help="the furniture's folder (one in the cache)")
    drives = parser.add_argument_group("with --drives")
    for name, (default, _, _, meaning) in DRIVE_OPTIONS.items():
        drives.add_argument(f"--{name}", type=float, help=f"{meaning} ({default})")
    robot = parser.add_argument_group("your robot's camera; what is left out varies between frames, or drives")
    robot.add_argument("--width", type=positive_int, metavar="PIXELS", help="(480, or the calibration's up to 640)")
    lens = robot.add_mutually_exclusive_group()
    lens.add_argument("--calibration", type=Path, metavar="FILE", help="a ROS calibration file")
    lens.add_argument("--hfov-deg", type=float, help="the horizontal field of view")
    robot.add_argument("--camera-height", type=float, metavar="METRES", help="above the floor")
    robot.add_argument("--camera-pitch", type=float, metavar="RADIANS", help="how far it looks down")


def _check(options: argparse.Namespace) -> None:
    from psd_perception.geometry.floor import LOWEST_CAMERA_M

    if not (options.out or options.get_assets):
        raise PsdError("give --out to render, or --get-assets")
    if options.seed < 0:
        raise PsdError("--seed must not be negative")
    if options.drop_share is not None and not 0 <= options.drop_share <= 1:
        raise PsdError("--drop-share must be from 0 to 1")
    if options.camera_height is not None and not LOWEST_CAMERA_M <= options.camera_height <= HIGHEST_CAMERA_M:
        raise PsdError(f"--camera-height must be from {LOWEST_CAMERA_M} to {HIGHEST_CAMERA_M} m")
    if options.width is not None and not NARROWEST_FRAME <= options.width <= WIDEST_FRAME:
        raise PsdError(f"--width must be from {NARROWEST_FRAME} to {WIDEST_FRAME}")
    if options.width and not (options.drives or options.calibration or options.hfov_deg):
        raise PsdError("--width goes with --drives, --calibration or --hfov-deg")
    for name, (_, least, most, _) in DRIVE_OPTIONS.items():
        if (value := getattr(options, name)) is not None and not (options.drives and least <= value <= most):
            raise PsdError(f"--{name} goes with --drives, and must be from {least} to {most}")
    if options.camera_pitch is not None and not abs(options.camera_pitch) <= 1.5708:
        raise PsdError("--camera-pitch is in radians, from -1.57 to 1.57")


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.calibration import Calibration
    from psd_perception.geometry.camera import Camera
    from psd_perception.simulation.assets import Assets, default_asset_folder, download_assets
    from psd_perception.simulation.viewpoints import SIZE, Mounting

    _check(options)
    camera = None if options.hfov_deg is None else Camera.from_fov(*SIZE, options.hfov_deg)
    if options.calibration:
        calibration = Calibration.read(options.calibration)
        camera = calibration.camera(calibration.width, calibration.height)
        shrink = min(1, WIDEST_FRAME / max(camera.width, camera.height))
        camera = camera.resized(round(camera.width * shrink), round(camera.height * shrink))
    if camera and options.width:
        camera = camera.resized(options.width, round(camera.height * options.width / camera.width))
    folder = options.assets or default_asset_folder()
    if options.get_assets:
        download_assets(folder)
        print(f"the furniture is in {folder}")
    if options.out:
        assets, mounting = Assets(folder, options.split), Mounting(camera, options.camera_height, options.camera_pitch)

        from psd_perception.simulation.building import DROP_SHARE
        from psd_perception.simulation.drives import DriveSettings, render_drives
        from psd_perception.simulation.rendering import render_data_set

        drop_share = DROP_SHARE if options.drop_share is None else options.drop_share
        if options.drives:
            given = {name: float(getattr(options, name) or default) for name, (default, *_) in DRIVE_OPTIONS.items()}
            settings = DriveSettings(options.seed, mounting, drop_share, options.width or SIZE[0], **given)
            print(f"{options.out} has {render_drives(options.out, options.drives, assets, settings)} drives")
        else:
            frames = render_data_set(options.out, options.frames, assets, options.seed, mounting, drop_share)
            print(f"{options.out} has {frames} frames")
    return 0
