"""Writes perceptions to a bag, under the node's default namespace."""

from collections.abc import Sequence
from pathlib import Path

from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.data.recordings.recording import StampedFrame
from psd_perception.errors import PsdError
from psd_perception.outputs.reduced import normals_step
from psd_perception.outputs.result_files import Sink
from psd_perception.outputs.topics import LABEL_INFO_TOPIC, TOPICS, Topic, build_messages
from psd_perception.pipeline.perception import Perception

NAMESPACE = "/psd"


class ResultBag(Sink):
    def __init__(self, path: Path, prefixes: Sequence[str] | None = None, full_normals: bool = False) -> None:
        """Writes the topics that begin with one of `prefixes`, or else all but the normals of very large images."""
        self._takes_large_normals = full_normals or bool(prefixes)
        self._prefixes = tuple(prefix.removeprefix(f"{NAMESPACE}/") for prefix in prefixes or [""])
        for prefix in self._prefixes:
            if not any(topic.name.startswith(prefix) for topic in TOPICS):
                raise PsdError(f"'{prefix}' is none of {', '.join(topic.name for topic in TOPICS)}")
        self._bag, self._is_empty = BagWriter(path), True

    def __enter__(self) -> "ResultBag":
        self._bag.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._bag.__exit__()

    def write(self, stamped: StampedFrame, perception: Perception) -> None:
        messages = self._bag.messages(stamped.stamp_ns, stamped.frame_id)
        if self._is_empty and "labels" in perception.tasks:
            names = messages.label_info(perception.spec.classes)
            self._bag.write(f"{NAMESPACE}/{LABEL_INFO_TOPIC}", stamped.stamp_ns, names, latched=True)
        self._is_empty = False

        def is_wanted(topic: Topic) -> bool:
            # They cannot be made smaller, since one CameraInfo describes all the images.
            is_too_large = topic.needs == "normals" and normals_step(perception) > 1 and not self._takes_large_normals
            return topic.name.startswith(self._prefixes) and not is_too_large

        for name, message in build_messages(messages, perception, NAMESPACE, is_wanted):
            self._bag.write(name if name.startswith("/") else f"{NAMESPACE}/{name}", stamped.stamp_ns, message)
