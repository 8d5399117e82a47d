"""Tells the kinds of source apart."""

from pathlib import Path

from psd_perception.data.images import IMAGE_SUFFIXES
from psd_perception.data.recordings.folder import FolderSource, list_images
from psd_perception.data.recordings.source import Source
from psd_perception.data.recordings.tum import TumSource
from psd_perception.data.recordings.video import VideoSource
from psd_perception.errors import PsdError

BAG_SUFFIXES = (".bag", ".mcap", ".db3")


def _is_bag(path: Path) -> bool:
    """A recorder writes metadata.yaml last, so one that was killed leaves only the files of messages."""
    if path.suffix.lower() in BAG_SUFFIXES or (path / "metadata.yaml").is_file():
        return True
    has_messages = any(next(path.glob(pattern), None) for pattern in ("*.mcap", "*.db3"))
    return has_messages and not list_images(path)


def open_source(location: str, topic: str = "", info_topic: str = "", size: tuple[int, int] | None = None) -> Source:
    """Opens an image, a folder, a video, a bag, or a camera by its device or number.

    The topics are for a bag, and `size` is the width and height to ask a camera for.
    """
    path = Path(location).expanduser()
    if location.isdecimal() and not path.exists():
        path = Path(f"/dev/video{location}")
    if not path.exists():
        raise PsdError(f"{path} does not exist")
    if path.name.endswith(".bag.active"):
        raise PsdError(f"{path} is a ROS 1 bag whose recorder was killed; run `rosbag reindex`, and name it .bag")
    if _is_bag(path):
        from psd_perception.data.recordings.bag import BagSource  # slow to import

        return BagSource(path, topic, info_topic)
    if (path / "rgb.txt").is_file():
        return TumSource(path)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return FolderSource(path)
    return VideoSource(path, size)
