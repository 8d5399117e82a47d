#!/usr/bin/env python3
"""Installs groups of requirements/ with pip, and leaves a robot's own torch, NumPy and OpenCV alone.

Usage: install_requirements.py [GROUP ...]    (default: runtime)

PSD_KEEP replaces the list of libraries that stay at their installed versions.
"""

import importlib.metadata
import importlib.util
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parents[2] / "requirements"
# These are built for the machine (JetPack) or have system binaries built against them (cv_bridge).
KEPT = os.environ.get("PSD_KEEP", "numpy torch torchvision").split()


def main(groups: list[str]) -> int:
    wanted = [line for group in groups for line in (REQUIREMENTS / f"{group}.txt").read_text().splitlines()]
    wanted = [f"-r {shlex.quote(str(REQUIREMENTS / line[3:]))}" if line.startswith("-r ") else line for line in wanted]
    if importlib.util.find_spec("cv2"):
        # pip cannot see a system's OpenCV, and would install a second one over it.
        wanted = [line for line in wanted if not line.startswith("opencv")]
    wanted += [f"{name}=={importlib.metadata.version(name)}" for name in KEPT if importlib.util.find_spec(name)]
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
        print(*wanted, sep="\n", file=listing, flush=True)
        return subprocess.call([sys.executable, "-m", "pip", "install", "-r", listing.name])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["runtime"]))
