"""Where the camera is in the map, by a live or recorded TF tree."""

import numpy as np

from psd_perception.data.robot import Transforms
from psd_perception.errors import PsdError


def poses_at(
    transforms: Transforms, map_frame: str, frame_id: str, stamp_ns: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """map_from_camera, and odom_from_camera if there is an odometry's frame between the two, as in REP 105."""
    chain = transforms.chain(frame_id)
    if map_frame in chain[1:] and "base" in map_frame:
        raise PsdError(f"'{map_frame}' moves with the robot; the map's frame is a fixed one, such as map or odom")
    between = chain[1 : chain.index(map_frame)] if map_frame in chain else []
    odom_frame = next((frame for frame in reversed(between) if "odom" in frame), None)
    pose = transforms.transform(map_frame, frame_id, stamp_ns)
    return pose, transforms.transform(odom_frame, frame_id, stamp_ns) if odom_frame else None
