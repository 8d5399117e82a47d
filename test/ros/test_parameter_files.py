import subprocess

import pytest

from psd_perception.errors import PsdError
from psd_perception.ros.parameters import read_parameter_file
from ros_support import PATIENCE_SECONDS, node_command

CLEAN = "# Größe\n/**/perception:\n  ros__parameters:\n    max_width: 80\n"
MALFORMED = {
    "unclosed": CLEAN.replace("80", "[80"),
    "tabs": CLEAN.replace("  ", "\t"),
    "flat": "max_width: 80\n",
    "one underscore": CLEAN.replace("__", "_"),
    "mixed list": CLEAN.replace("80", "[80, a]"),
    "number for use_sim_time": CLEAN + "    use_sim_time: 3\n",
    "another node": CLEAN.replace("/**/", ""),
    "empty": "",
}


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, newline, encoding):
    (tmp_path / "mine.yaml").write_text(CLEAN, encoding, newline=newline)
    assert read_parameter_file(tmp_path / "mine.yaml", "/robot/psd", "perception") == {"max_width": 80}


@pytest.mark.parametrize("fault", [*MALFORMED, "missing"])
def test_a_malformed_file_is_named(tmp_path, fault):
    if fault in MALFORMED:
        (tmp_path / "mine.yaml").write_text(MALFORMED[fault])
    with pytest.raises(PsdError, match=r"mine\.yaml"):
        read_parameter_file(tmp_path / "mine.yaml", "/psd", "perception")


def test_the_node_refuses_a_malformed_file_without_a_traceback(tmp_path):
    (tmp_path / "mine.yaml").write_text(MALFORMED["unclosed"])
    command = [*node_command(), "--params-file", tmp_path / "mine.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 1
    assert "mine.yaml" in done.stderr
    assert "Traceback" not in done.stderr
