"""Metric depth, labels, normals and point clouds from one ordinary camera.

Example:
    from psd_perception import Camera, Frame, Pipeline, read_image

    image = read_image("room.jpg")
    camera = Camera.from_fov(image.shape[1], image.shape[0], hfov_deg=65)
    depth = Pipeline.open().run(Frame(image, camera)).depth
"""

from importlib import import_module
from typing import TYPE_CHECKING

from psd_perception.errors import PsdError

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "Floor",
    "Frame",
    "Perception",
    "Pipeline",
    "PsdError",
    "ScenePipeline",
    "__version__",
    "read_image",
    "read_photo_camera",
]

if TYPE_CHECKING:
    from psd_perception.data.exif import read_photo_camera
    from psd_perception.data.frame import Frame
    from psd_perception.data.images import read_image
    from psd_perception.geometry.camera import Camera
    from psd_perception.geometry.floor import Floor
    from psd_perception.pipeline.perception import Perception
    from psd_perception.pipeline.pipeline import Pipeline
    from psd_perception.pipeline.scene.scene_pipeline import ScenePipeline
else:
    # Imported on first use: launch files run on a Python without NumPy, and `psd --help` must not wait for it.
    _MODULES = {
        "Camera": "geometry.camera",
        "Floor": "geometry.floor",
        "Frame": "data.frame",
        "Perception": "pipeline.perception",
        "Pipeline": "pipeline.pipeline",
        "ScenePipeline": "pipeline.scene.scene_pipeline",
        "read_image": "data.images",
        "read_photo_camera": "data.exif",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
