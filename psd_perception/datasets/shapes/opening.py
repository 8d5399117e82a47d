"""Tells the kinds of shape set apart."""

from pathlib import Path

from psd_perception.datasets.data_set import Split
from psd_perception.datasets.renders import MANIFEST
from psd_perception.datasets.shapes.pix3d import INDEX_FILE, Pix3d
from psd_perception.datasets.shapes.rendered import Rendered, mesh_files
from psd_perception.datasets.shapes.shape_set import ShapeSet
from psd_perception.network.scene.spec import SceneSpec


def open_shape_set(root: Path, split: Split, spec: SceneSpec) -> ShapeSet | None:
    """None for anything else."""
    if (root / INDEX_FILE).is_file():
        return Pix3d(root, split, spec)
    if (root / MANIFEST).is_file():  # its meshes come with its frames
        return None
    return Rendered(root, split, spec) if mesh_files(root) else None
