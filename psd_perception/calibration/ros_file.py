"""Writes the calibration file that ROS's camera drivers and `Calibration.read` take."""

import numpy as np
import yaml

from psd_perception.geometry.camera import Camera


def calibration_file(camera: Camera) -> str:
    matrices = {
        "camera_matrix": camera.matrix,
        "distortion_coefficients": np.array([camera.distortion]),
        "rectification_matrix": np.eye(3),
        "projection_matrix": camera.matrix @ np.eye(3, 4),
    }
    fields = {"image_width": camera.width, "image_height": camera.height, "camera_name": "camera"}
    for name, values in matrices.items():
        fields[name] = {"rows": len(values), "cols": values.shape[1], "data": values.ravel().tolist()}
    lens = {"distortion_model": camera.lens} | ({"cropped": True} if camera.cropped else {})
    return yaml.safe_dump(fields | lens, sort_keys=False, default_flow_style=None)
