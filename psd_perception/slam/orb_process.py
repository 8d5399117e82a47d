"""ORB-SLAM3 as it is, in a process of its own. Its poses are in the frame of whichever of its maps is active."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from psd_perception.errors import PsdError, as_path, naming
from psd_perception.extras import how_to_install
from psd_perception.geometry.camera import Camera
from psd_perception.slam.orb_settings import settings_text

GET_VOCABULARY = 'python3 -c "import pyorbslam3; pyorbslam3.vocabulary_path()"'
# The tree's branching, depth, scoring and weighting, and then its first node.
VOCABULARY_START = re.compile(rb"\d+ \d+ \d \d\s+0 [01] ")
LEAST_POINTS = 30  # it calls a map's first frame tracked even if no corner has a depth

Poses = dict[int, np.ndarray]  # by their time, in microseconds


@dataclass(frozen=True)
class Sighting:
    """What ORB-SLAM3 made of one frame."""

    pose: np.ndarray | None
    points: int
    keyframes: Poses  # of the active map, oldest first
    shelved_map: bool = False  # it gave up the active map, and will merge with it if it sees the place again


def _parse_poses(text: str, microseconds_per_unit: float) -> Poses:
    rows = np.array(text.split(), float).reshape(-1, 8)
    if not len(rows := rows[np.isfinite(rows).all(1)]):
        return {}
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_quat(rows[:, 4:]).as_matrix(), rows[:, 1:4]
    return dict(zip(np.rint(rows[:, 0] * microseconds_per_unit).astype(int).tolist(), poses, strict=True))


class OrbProcess:
    def __init__(self, vocabulary: str | Path | None, monocular: bool, live: bool) -> None:
        self._monocular, self._live = monocular, live
        self._folder = tempfile.TemporaryDirectory(prefix="psd_slam_")
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("worker.py"), str(theirs.fileno()), self._folder.name],
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,  # it prints for every frame
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the caller
            )
        try:
            self._vocabulary = self._find_vocabulary(vocabulary)
        except BaseException:
            self.close()
            raise

    def _find_vocabulary(self, given: str | Path | None) -> Path:
        downloaded = self._call("load")
        if not (name := given or downloaded):
            raise PsdError(f"ORB-SLAM3 needs a vocabulary. Name one, or download it with: {GET_VOCABULARY}")
        with naming(path := as_path(name)), path.open("rb") as file:
            if not VOCABULARY_START.match(file.read(64)):
                raise PsdError("this is not an ORB vocabulary as text, such as the unpacked ORBvoc.txt")
        return path

    def start(self, camera: Camera) -> None:
        self._call("start", str(self._vocabulary), settings_text(camera), self._monocular)

    def track(self, image: np.ndarray, depth: np.ndarray | None, microseconds: int) -> Sighting:
        state, pose, points = self._call("track", image, depth, microseconds / 1e6)
        keyframes = _parse_poses(self._call("keyframes"), 1e6)
        if not self._live:
            self._call("wait_for_mapping")
        # In its other states it gives no pose, or a guess.
        is_tracked = state == "OK" and points >= LEAST_POINTS and np.isfinite(pose).all()
        return Sighting(pose if is_tracked else None, points, keyframes, shelved_map=state == "NO_IMAGES_YET")

    def trajectory(self) -> Poses:
        """The frames of its largest map, guesses included, as they now stand. There must be a map."""
        return _parse_poses(self._call("trajectory"), 1e-3)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._folder.cleanup()

    def _call(self, name: str, *arguments: object) -> Any:
        try:
            self._connection.send((name, arguments))
            reply = self._connection.recv()
        except (EOFError, OSError) as error:
            doing = f" while it read {self._vocabulary}" if name == "start" else ""
            raise PsdError(f"ORB-SLAM3 crashed{doing} (exit status {self._process.wait()})") from error
        if isinstance(reply, ImportError):
            raise PsdError(
                f"ORB-SLAM3 cannot be loaded ({reply}). It is under the GPL, and needs an x86-64 processor and the "
                f"system's OpenGL libraries. To get it, {how_to_install('orbslam')}"
            )
        if isinstance(reply, Exception):
            raise PsdError(f"ORB-SLAM3 failed: {reply}")
        return reply
