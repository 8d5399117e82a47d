import threading
from pathlib import Path

import pytest
import yaml

from psd_perception.outputs.scene_topics import SCENE_TOPICS
from psd_perception.outputs.topics import TOPICS
from psd_perception.ros.mailbox import Mailbox
from psd_perception.ros.settings import PerceptionSettings, SourceSettings
from psd_perception.ros.transport import CYCLONE_VARIABLE, OWN_SETTINGS, PROFILE_VARIABLE, dds_environment
from support import ROOT


def test_the_example_parameter_file_holds_every_default():
    values = yaml.safe_load((ROOT / "config/perception.yaml").read_text())["/**/perception"]["ros__parameters"]
    assert values == PerceptionSettings().model_dump(mode="json")


def test_every_parameter_and_topic_is_documented():
    page = (ROOT / "docs/topics-and-parameters.md").read_text()
    names = [
        *PerceptionSettings.model_fields,
        *SourceSettings.model_fields,
        *(topic.name for topic in (*TOPICS, *SCENE_TOPICS)),
    ]
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("environment", "profile"),
    [({}, "fastdds.xml"), ({"ROS_LOCALHOST_ONLY": "1"}, "fastdds_localhost.xml"), ({PROFILE_VARIABLE: "mine.xml"}, "")],
)
def test_the_dds_profile_respects_the_users_settings(environment, profile, monkeypatch):
    for name in (*OWN_SETTINGS, "ROS_LOCALHOST_ONLY", "ROS_AUTOMATIC_DISCOVERY_RANGE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert dds_environment().get(PROFILE_VARIABLE, "").rpartition("/")[2] == profile


def test_cyclone_gets_larger_buffers_unless_the_user_has_settings(monkeypatch):
    monkeypatch.setenv(CYCLONE_VARIABLE, "")
    assert "SocketReceiveBufferSize" in Path(dds_environment()[CYCLONE_VARIABLE]).read_text()
    monkeypatch.setenv(CYCLONE_VARIABLE, "mine.xml")
    assert CYCLONE_VARIABLE not in dds_environment()


def test_the_newest_frame_wins():
    mailbox = Mailbox()
    for frame in "abc":
        mailbox.put(frame)
    assert (mailbox.take(), mailbox.replaced) == ("c", 2)
    threading.Timer(0.01, mailbox.close).start()
    assert mailbox.take() is None
