"""Find a camera's lens from a video of it moving about, and with odometry also where it sits on the robot."""

import argparse
import itertools
import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.errors import PsdError, naming

if TYPE_CHECKING:
    from psd_perception.calibration.base_poses import BasePoses
    from psd_perception.calibration.mounting import Mounting
    from psd_perception.data.recordings.recording import Recording

MOST_KEYFRAMES = 240


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="a video, a bag, a TUM folder, or a folder of a video's frames")
    parser.add_argument("--out", type=Path, required=True, metavar="YAML", help="the ROS calibration file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it is there")
    parser.add_argument("--topic", default="", help="a bag's image topic, if it has several")
    group = parser.add_argument_group("the mounting")
    odometry = group.add_mutually_exclusive_group()
    odometry.add_argument("--odom-frame", default="", metavar="FRAME", help="odometry from a bag's TF, such as odom")
    odometry.add_argument("--odom-topic", default="", metavar="TOPIC", help="odometry from a bag's nav_msgs/Odometry")
    group.add_argument("--base-frame", default="", metavar="FRAME", help="(base_footprint, or else base_link)")
    group.add_argument("--base-height", type=float, default=0.0, metavar="M", help="of that frame above the floor (0)")


def _open(options: argparse.Namespace) -> "Recording":
    from psd_perception.data.calibration import Intrinsics
    from psd_perception.data.recordings.opening import open_source
    from psd_perception.data.recordings.recording import Recording
    from psd_perception.pipeline.pipeline import NOMINAL_HFOV_DEG

    source = open_source(options.input, options.topic)
    if source.live:
        raise PsdError(f"{options.input} is a live camera; record a video or a bag of it first")
    # The stand-in for the lens is never used. It overrides a bag's CameraInfo, which may be all zeros.
    return Recording(source, Intrinsics(hfov_deg=NOMINAL_HFOV_DEG), sequence=True)


def _print_mounting(mounting: "Mounting", base: "BasePoses", frame_id: str, options: argparse.Namespace) -> None:
    from scipy.spatial.transform import Rotation

    from psd_perception.geometry.tilt import angles_from_up, camera_from_level

    rotation, height = mounting.base_from_camera, mounting.height
    pitch, roll = angles_from_up(rotation[2])
    heading = rotation @ camera_from_level(rotation[2])[:3, 0]
    found = [f"{height:.3f} m above the floor"] if height else []
    found += [f"pitched down {math.degrees(pitch):.1f}°", f"rolled clockwise {math.degrees(roll):.1f}°"]
    if not base.are_of_camera:
        found += [f"turned left {math.degrees(math.atan2(heading[1], heading[0])):.1f}°"]
        found += [f"{mounting.ahead:.3f} m ahead of {base.frame} and {mounting.left:.3f} m to its left"]
    print(f"mounting: {', '.join(found)}")
    if not height:
        print("too little of the floor's texture was seen to tell the height; measure it, and put it for HEIGHT")
    print(f"launch with: camera_height:={f'{height:.3f}' if height else 'HEIGHT'} camera_pitch:={pitch:.4f}")
    if base.are_of_camera:
        return
    z = f"{height - options.base_height:.3f}" if height else "HEIGHT"
    turn = zip("xyzw", Rotation.from_matrix(rotation).as_quat(), strict=True)
    raised = f" base_height:={options.base_height}" if options.base_height else ""
    print(
        f"or with base_frame:={base.frame}{raised}, and this transform:\n"
        f"ros2 run tf2_ros static_transform_publisher --frame-id {base.frame} --child-frame-id {shlex.quote(frame_id)} "
        f"--x {mounting.ahead:.3f} --y {mounting.left:.3f} --z {z} "
        + " ".join(f"--q{axis} {value:.5f}" for axis, value in turn)
    )


def run(options: argparse.Namespace) -> int:
    from dataclasses import replace

    from psd_perception.calibration.base_poses import BasePoses
    from psd_perception.calibration.keyframes import read_keyframes, tracked_size
    from psd_perception.calibration.lens import find_lens
    from psd_perception.calibration.mounting import find_mounting
    from psd_perception.calibration.ros_file import calibration_file
    from psd_perception.files import write_atomically

    if options.out.is_dir():
        raise PsdError(f"{options.out} is a folder; name a file, such as {options.out / 'camera.yaml'}")
    if options.out.exists() and not options.overwrite:
        raise PsdError(f"{options.out} exists; choose another place, or pass --overwrite")
    recording, sightings, stamps_ns = _open(options), [], []
    size, frame_id = (0, 0), ""
    with naming(options.input):
        with_odometry = replace(recording, odom_frame=options.odom_frame, odom_topic=options.odom_topic)
        base = BasePoses.open(with_odometry, options.base_frame)
        for keyframe in itertools.islice(read_keyframes(recording), MOST_KEYFRAMES):
            sightings.append(keyframe.sightings)
            stamps_ns.append(keyframe.stamped.stamp_ns)
            (height, width), frame_id = keyframe.stamped.frame.image.shape[:2], keyframe.stamped.frame_id
            size = width, height
        lens = find_lens(sightings, *tracked_size(*size))
    camera = lens.camera.resized(*size)
    write_atomically(options.out, calibration_file(camera).encode())
    print(
        f"lens: {camera.lens}, {camera.width}x{camera.height}, focal length {camera.fx:.1f} px "
        f"± {200 * lens.focal_error:.1f}%, from {len(sightings)} keyframes\nwrote {options.out}"
    )
    if base:
        with naming("the lens is written, but the mounting was not found"):
            mounting = find_mounting(lens.stretches, lens.camera, base.at(stamps_ns))
        _print_mounting(mounting, base, frame_id, options)
    return 0
