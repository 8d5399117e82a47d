"""Installs the ROS-free library and the `psd` command. colcon uses CMakeLists.txt instead."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
MANIFEST = ElementTree.parse(ROOT / "package.xml")
EXTRAS = sorted({path.stem for path in (ROOT / "requirements").glob("*.txt")} - {"runtime"})


def requirements(group: str) -> list[str]:
    found = []
    for line in (ROOT / "requirements" / f"{group}.txt").read_text().splitlines():
        if line.startswith("-r "):
            found += requirements(Path(line[3:]).stem)
        elif line and not line.startswith("#"):
            found.append(line)
    return found


setup(
    name="psd_perception",
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["psd_perception*"], exclude=["psd_perception.ros"]),
    package_data={
        "psd_perception": [
            "py.typed",
            "models/*.safetensors",
            "models/scene/*.safetensors",
            "evaluation/*.html",
            "simulation/*.yaml",
        ]
    },
    install_requires=requirements("runtime"),
    extras_require={group: requirements(group) for group in EXTRAS},
    entry_points={"console_scripts": ["psd = psd_perception.cli.main:main"]},
)
