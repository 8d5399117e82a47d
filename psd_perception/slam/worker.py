"""The process that holds ORB-SLAM3. It answers the calls of orb_process.py, and ends when that hangs up.

ORB-SLAM3 keeps its camera and its counters in globals, and exits on bad input, so each run needs a process anyway.
"""

import os
import sys
import threading
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

POLL_SECONDS = 0.005  # its mapping thread looks for work every 3 ms
LONGEST_WAIT_SECONDS = 5.0


def _is_mapping() -> bool:
    others = (task for task in Path("/proc/self/task").iterdir() if int(task.name) != threading.get_native_id())
    try:
        return any((task / "stat").read_text().rpartition(")")[2].split()[0] == "R" for task in others)
    except OSError:  # a thread has just ended
        return True


class Worker:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self) -> str | None:
        """Imports the library, and returns the vocabulary that it has downloaded."""
        import pyorbslam3

        self._library = pyorbslam3
        try:
            return pyorbslam3.vocabulary_path(download=False)
        except FileNotFoundError:
            return None

    def start(self, vocabulary: str, settings: str, monocular: bool) -> None:
        (path := self._folder / "settings.yaml").write_text(settings)
        sensors = self._library.Sensor
        self._slam = self._library.Slam(vocabulary, path, sensors.MONOCULAR if monocular else sensors.RGBD)

    def track(self, image: np.ndarray, depth: np.ndarray | None, seconds: float) -> tuple[str, Any, int]:
        slam = self._slam
        result = slam.track_monocular(image, seconds) if depth is None else slam.track_rgbd(image, depth, seconds)
        return result.state.name, result.pose_wc, result.num_tracked_points

    def wait_for_mapping(self) -> None:
        """The library cannot be asked whether its other threads have caught up, but the kernel can."""
        deadline, quiet_polls = time.monotonic() + LONGEST_WAIT_SECONDS, 0
        while quiet_polls < 2 and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            quiet_polls = 0 if _is_mapping() else quiet_polls + 1

    def keyframes(self) -> str:
        self._slam.save_keyframe_trajectory_tum(str(path := self._folder / "keyframes.txt"))
        return path.read_text()

    def trajectory(self) -> str:
        # Its writer of the TUM format mixes the poses of maps that were never joined.
        self._slam.save_trajectory_euroc(str(path := self._folder / "trajectory.txt"))
        return path.read_text()


def main() -> None:
    connection, worker = Connection(int(sys.argv[1])), Worker(Path(sys.argv[2]))
    try:
        while True:
            name, arguments = connection.recv()
            try:
                reply = getattr(worker, name)(*arguments)
            except Exception as error:
                reply = error
            connection.send(reply)
    finally:
        os._exit(0)  # ORB-SLAM3 does not wait for its threads, which would crash in an orderly exit


if __name__ == "__main__":
    main()
