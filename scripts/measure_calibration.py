"""Calibrates rendered drives as `psd calibrate` does, and prints the errors. See docs/calibration.md.

A drive's odometry is its camera's, so the base's is recovered from it first, as a robot's bag would have it.
"""

import argparse
import itertools
import json
import math
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from psd_perception.calibration.base_poses import BasePoses
from psd_perception.calibration.keyframes import read_keyframes, tracked_size
from psd_perception.calibration.lens import find_lens
from psd_perception.calibration.mounting import find_mounting
from psd_perception.cli.calibrate import MOST_KEYFRAMES
from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording
from psd_perception.data.recordings.tum import ODOM_FRAME
from psd_perception.errors import PsdError
from psd_perception.simulation.drives import DESCRIPTION


def measure(drive: Path) -> None:
    true = Calibration.read(drive / "camera.yaml")
    mounting = np.array(json.loads((drive / DESCRIPTION).read_bytes())["mounting"]["base_from_camera"])
    recording = Recording(open_source(str(drive)), Intrinsics(true), sequence=True, odom_frame=ODOM_FRAME)
    keyframes = list(itertools.islice(read_keyframes(recording), MOST_KEYFRAMES))
    lens = find_lens([each.sightings for each in keyframes], *tracked_size(true.width, true.height))
    ratio = lens.camera.resized(true.width, true.height).fx / true.camera(true.width, true.height).fx
    print(f"{drive}: focal length {ratio - 1:+.1%} (said ±{2 * lens.focal_error:.1%})", flush=True)

    def odom_from_base(stamp_ns: int) -> np.ndarray | None:
        pose = recording.transform(ODOM_FRAME, keyframes[0].stamped.frame_id, stamp_ns)
        return None if pose is None else pose @ np.linalg.inv(mounting)

    odometry = BasePoses("base_link", odom_from_base).at([each.stamped.stamp_ns for each in keyframes])
    found = find_mounting(lens.stretches, lens.camera, odometry)
    turn = Rotation.from_matrix(found.base_from_camera @ mounting[:3, :3].T).magnitude()
    height = "not found" if found.height is None else f"{100 * (found.height - mounting[2, 3]):+.1f} cm"
    place = 100 * math.dist((found.ahead, found.left), mounting[:2, 3])
    print(f"{drive}: turn {math.degrees(turn):.2f}°, place {place:.1f} cm, height {height}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", nargs="+", type=Path, metavar="FOLDER", help="from `psd render --drives`")
    for drive in parser.parse_args().drives:
        try:
            measure(drive)
        except (PsdError, OSError) as error:
            print(f"{drive}: {error}", flush=True)


if __name__ == "__main__":
    main()
