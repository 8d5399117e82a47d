"""Writes perceptions to a bag, under the node's default namespace."""

from collections.abc import Sequence
from pathlib import Path

from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.data.recordings.recording import StampedFrame
from psd_perception.errors import PsdError
from psd_perception.outputs.result_files import Sink
from psd_perception.outputs.topics import LABEL_INFO_TOPIC, TOPICS, build_messages
from psd_perception.pipeline.perception import Perception

NAMESPACE = "/psd"


class ResultBag(Sink):
    def __init__(self, path: Path, prefixes: Sequence[str] | None = None) -> None:
        """Writes the topics that begin with one of `prefixes`, or all of them."""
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
        for name, message in build_messages(
            messages, perception, NAMESPACE, lambda t: t.name.startswith(self._prefixes)
        ):
            self._bag.write(name if name.startswith("/") else f"{NAMESPACE}/{name}", stamped.stamp_ns, message)
