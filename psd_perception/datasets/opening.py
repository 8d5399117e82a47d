"""Tells the kinds of data set apart."""

from pathlib import Path

from psd_perception.data.calibration import Intrinsics
from psd_perception.datasets.data_set import DataSet, Split
from psd_perception.datasets.folder import PlainFolder
from psd_perception.datasets.nyuv2 import LABELLED_FILE, Nyuv2Folder, Nyuv2Official
from psd_perception.datasets.renders import MANIFEST, Renders
from psd_perception.datasets.sunrgbd import TOOLBOX, SunRgbd


def open_data_set(root: Path, split: Split, intrinsics: Intrinsics) -> DataSet | None:
    """None for anything else, which may be a recording. Only a plain folder needs the intrinsics."""
    if (root / MANIFEST).is_file():
        return Renders(root, split)
    if (root / "geometry.json").is_file():
        return Nyuv2Folder(root, split)
    if (root / LABELLED_FILE).is_file():
        return Nyuv2Official(root, split)
    if (root / TOOLBOX).is_dir():
        return SunRgbd(root, split)
    if not (root / "rgb.txt").exists() and ((root / "depth").is_dir() or (root / "labels").is_dir()):
        return PlainFolder(root, split, intrinsics)
    return None
