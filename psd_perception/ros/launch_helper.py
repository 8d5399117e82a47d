"""Answers the launch files' questions, in a process of its own on the nodes' Python. See launching.ask.

Each question gets the launch arguments as text, with `namespace` made absolute. What is slow to import is imported
only by the question that needs it, because a launch waits for each answer.
"""

import importlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psd_perception.data.messages.topics import is_rectified_topic
from psd_perception.errors import PsdError
from psd_perception.extras import explain_missing
from psd_perception.outputs.topics import own_frame
from psd_perception.ros.consumers import nav2_parameters, orb_slam3_settings
from psd_perception.ros.map_settings import LiveMapSettings, MapNodeSettings
from psd_perception.ros.settings import PerceptionSettings, ReplaySettings, SourceSettings
from psd_perception.settings import Settings

Arguments = dict[str, str]
DESCRIBE_THE_LENS = {"calibration", "hfov_deg", "image_kind"}
# SLAM fuses the frames itself, and tracks no better on depth whose errors are carried from one to the next.
SLAM_DEFAULTS = {"stabilise": False}


def _given(arguments: Arguments, schema: type[Settings]) -> dict[str, Any]:
    return {name: text for name in schema.model_fields if (text := arguments.get(name))}


def _parameter_file(arguments: Arguments) -> dict[str, Any]:
    if not arguments.get("params_file"):
        return {}
    from psd_perception.ros.parameters import read_parameter_file

    return read_parameter_file(Path(arguments["params_file"]).expanduser(), arguments["namespace"], "perception")


@dataclass(frozen=True)
class CameraLaunch:
    """The settings that camera.launch.py's nodes will have."""

    perception: PerceptionSettings
    overrides: set[str]  # those that do not come from the parameter file or the defaults
    source: SourceSettings | None

    @classmethod
    def plan(cls, arguments: Arguments) -> "CameraLaunch":
        from_file, given = _parameter_file(arguments), _given(arguments, PerceptionSettings)
        if arguments.get("feeds_slam"):
            given = {name: value for name, value in SLAM_DEFAULTS.items() if name not in from_file} | given
        origin = f"launch arguments and {arguments['params_file']}" if from_file else "launch arguments"
        perception = PerceptionSettings.parse(from_file | given, origin)
        perception.intrinsics()  # a bad calibration is refused before anything starts
        if not arguments.get("source"):
            return cls(perception, set(given), None)

        from psd_perception.data.recordings.opening import open_source

        lens = perception.model_dump(include=DESCRIBE_THE_LENS)
        source = SourceSettings.parse(_given(arguments, SourceSettings) | lens, origin)
        opened = open_source(source.source, source.bag_topic)
        # Whatever camera the parameter file names, the source takes its place.
        follows = source.model_dump(include={"image_topic", "camera_info_topic"}) | {"compressed": False}
        if source.image_kind == "auto" and is_rectified_topic(opened.topic):
            follows["image_kind"] = "rectified"  # the node never sees the name of the bag's topic
        if not opened.live and "frozen_timeout" not in given:
            follows["frozen_timeout"] = 0.0  # a recording may be one picture
        return cls(perception.model_copy(update=follows), {*given, *follows}, source)


def _describe(*schemas: type[Settings]) -> dict[str, str]:
    fields = {name: field for schema in schemas for name, field in schema.model_fields.items()}
    return {name: f"{field.description} (Left empty: {field.default!r})" for name, field in fields.items()}


def descriptions(_: Arguments) -> dict[str, dict[str, str]]:
    return {
        "camera": _describe(SourceSettings, PerceptionSettings, LiveMapSettings),
        "replay": _describe(ReplaySettings),
    }


def camera(arguments: Arguments) -> dict[str, Any]:
    plan = CameraLaunch.plan(arguments)
    return {
        "perception": plan.perception.model_dump(include=plan.overrides),
        "source": plan.source and plan.source.model_dump(exclude_defaults=True),
        "upright_frame": own_frame(arguments["namespace"], "upright"),
    }


def map_node(arguments: Arguments) -> dict[str, Any]:
    perception = CameraLaunch.plan(arguments).perception
    robot = perception.model_dump(include=set(MapNodeSettings.model_fields))
    settings = MapNodeSettings.parse(robot | _given(arguments, LiveMapSettings), "launch arguments")
    try:
        importlib.import_module("open3d")
    except ImportError as error:
        raise PsdError(f"map:=true: {explain_missing(error)}") from error
    if settings.map_load:
        from psd_perception.mapping.storage import load_map

        load_map(Path(settings.map_load).expanduser())
    return settings.model_dump()


def replay(arguments: Arguments) -> dict[str, Any]:
    from psd_perception.data.recordings.bag import BagSource

    settings = ReplaySettings.parse(_given(arguments, ReplaySettings), "launch arguments")
    if not settings.bag:
        raise PsdError("give bag:=PATH")
    bag = BagSource(Path(settings.bag).expanduser(), settings.image_topic, settings.camera_info_topic)
    return {
        "player": settings.model_dump(exclude_defaults=True),
        "topics": {"image_topic": "/" + bag.topic.lstrip("/"), "camera_info_topic": "/" + bag.info_topic.lstrip("/")},
    }


def orb_slam3(arguments: Arguments) -> str:
    plan = CameraLaunch.plan(arguments)
    return orb_slam3_settings(plan.perception, plan.source.image_size() if plan.source else None)


def nav2(arguments: Arguments) -> str:
    try:
        blind_range = float(arguments["blind_range"])
    except ValueError as error:
        raise PsdError(f"blind_range '{arguments['blind_range']}' is not a number of metres") from error
    theirs, settings = Path(arguments["nav2_params"]).expanduser(), CameraLaunch.plan(arguments).perception
    return nav2_parameters(theirs, settings, arguments["namespace"], blind_range)


QUESTIONS: dict[str, Callable[[Arguments], Any]] = {
    question.__name__: question for question in (descriptions, camera, map_node, replay, orb_slam3, nav2)
}


def main() -> int:
    """Reads the arguments from standard input. The reply goes to a file, because libraries print."""
    question, reply_file = sys.argv[1:]
    try:
        reply = {"answer": QUESTIONS[question](json.load(sys.stdin))}
    except PsdError as error:
        reply = {"error": str(error)}
    Path(reply_file).write_text(json.dumps(reply))
    return 0
