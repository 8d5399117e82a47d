"""Chooses the Fast DDS profile that gives large images enough shared memory.

Run as a program, it prints the profile's path, or nothing if the user has their own.
"""

import os
from pathlib import Path

from ament_index_python import get_package_share_path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
OWN_SETTINGS = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER")
PROFILES_IN_WORKING_FOLDER = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def dds_environment() -> dict[str, str]:
    if any(map(os.environ.get, OWN_SETTINGS)) or any(Path(name).exists() for name in PROFILES_IN_WORKING_FOLDER):
        return {}
    # A profile's transports are added to those that ROS sets up, so an open one would undo "localhost only".
    local = (
        os.environ.get("ROS_LOCALHOST_ONLY") == "1" or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    )
    profile = "fastdds_localhost.xml" if local else "fastdds.xml"
    return {PROFILE_VARIABLE: str(get_package_share_path("psd_perception") / "config" / profile)}


if __name__ == "__main__":
    print(*dds_environment().values())
