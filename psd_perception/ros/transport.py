"""Chooses the DDS settings that give large images enough room. Those that the user has made stay as they are.

Run as a program, it prints them for a shell.
"""

import os
import shlex
from pathlib import Path

from ament_index_python import get_package_share_path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
OWN_SETTINGS = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER")
PROFILES_IN_WORKING_FOLDER = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
CYCLONE_VARIABLE = "CYCLONEDDS_URI"


def dds_environment() -> dict[str, str]:
    config, environment = get_package_share_path("psd_perception") / "config", {}
    if not (any(map(os.environ.get, OWN_SETTINGS)) or any(Path(name).exists() for name in PROFILES_IN_WORKING_FOLDER)):
        # A profile's transports are added to those that ROS sets up, so an open one would undo "localhost only".
        local = (
            os.environ.get("ROS_LOCALHOST_ONLY") == "1"
            or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        )
        environment[PROFILE_VARIABLE] = str(config / ("fastdds_localhost.xml" if local else "fastdds.xml"))
    if not os.environ.get(CYCLONE_VARIABLE):
        environment[CYCLONE_VARIABLE] = str(config / "cyclonedds.xml")
    return environment


if __name__ == "__main__":
    for name, value in dds_environment().items():
        print(f"export {name}={shlex.quote(value)}")
