"""Replays a TUM folder through the live perception and SLAM nodes, and scores the poses that they publish.

See docs/slam-and-navigation.md.
"""

import argparse
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import Pose
from nav_msgs.msg import Odometry

from psd_perception.data.messages.encodings import stamp_ns
from psd_perception.evaluation.slam import Poses, score_path
from psd_perception.geometry import rigid

TRUTH = "groundtruth.txt"


def as_transform(pose: Pose) -> np.ndarray:
    place, turn = pose.position, pose.orientation
    return rigid.from_pose([place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w])


def bag_without_poses(folder: Path, scratch: Path) -> Path:
    (images := scratch / "images").mkdir()
    for name in ("rgb", "rgb.txt", "camera.yaml"):
        (images / name).symlink_to(folder.resolve() / name)
    subprocess.run(["psd", "convert", images, "--out", scratch / "bag"], check=True)
    return scratch / "bag"


def replay(bag: Path, arguments: list[str]) -> Poses:
    """Each pose as it was published, before any later loop closure."""
    rclpy.init(args=[])
    node, poses = rclpy.create_node("observer"), Poses()
    node.create_subscription(
        Odometry, "/psd/slam/odometry", lambda each: poses.update({stamp_ns(each): as_transform(each.pose.pose)}), 100
    )
    launch = subprocess.Popen(["ros2", "launch", "psd_perception", "orb_slam3.launch.py", f"bag:={bag}", *arguments])
    try:
        while launch.poll() is None:
            rclpy.spin_once(node, timeout_sec=0.2)
    finally:
        launch.send_signal(signal.SIGINT)
        launch.wait()
        rclpy.try_shutdown()
    return poses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"in the TUM RGB-D layout, with camera.yaml and {TRUTH}")
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="for orb_slam3.launch.py, such as speed:=")
    options = parser.parse_args()
    truth = np.loadtxt(options.folder / TRUTH)
    with tempfile.TemporaryDirectory() as scratch:
        poses = replay(bag_without_poses(options.folder, Path(scratch)), options.arguments)
    true_poses = {stamp: rigid.from_pose(truth[np.abs(truth[:, 0] - stamp / 1e9).argmin(), 1:]) for stamp in poses}
    if not (scored := score_path(poses, true_poses)):
        parser.exit(1, "too few poses came; the nodes' messages are above\n")
    print(f"ATE {scored[0]:.4f} m over {len(poses)} poses, with no scale alignment")


if __name__ == "__main__":
    main()
