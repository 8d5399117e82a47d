"""ORB-SLAM3's settings file for the virtual RGB-D camera."""

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera

MOST_LEVELS, LEVEL_RATIO = 8, 1.2
BORDER_PIXELS, CELL_PIXELS = 32, 35  # of its corner detector, which crashes on a level that has no room for a cell
# It weighs depth as a disparity with an error of one pixel. So this, and not a baseline, says how far it is trusted.
DISPARITY_AT_ONE_METRE = 60.0
CLOSE_M = 3.0  # nearer points are taken from one view alone
VIEWER = {  # required even with no viewer
    "KeyFrameSize": 0.05,
    "KeyFrameLineWidth": 1.0,
    "GraphLineWidth": 1.0,
    "PointSize": 2.0,
    "CameraSize": 0.1,
    "CameraLineWidth": 2.0,
    "ViewpointX": 0.0,
    "ViewpointY": -1.0,
    "ViewpointZ": -2.0,
    "ViewpointF": 500.0,
}


def _pyramid_levels(camera: Camera) -> int:
    def fits(level: int) -> bool:
        width, height = (round(side / LEVEL_RATIO**level) - BORDER_PIXELS for side in (camera.width, camera.height))
        return min(width, height) >= CELL_PIXELS and 2 * width > height

    if not (levels := sum(map(fits, range(MOST_LEVELS)))):
        raise PsdError(f"an image of {camera.width}x{camera.height} is too small or too narrow for ORB-SLAM3")
    return levels


def settings_text(camera: Camera) -> str:
    """For RGB images without distortion, and depth in metres. ORB-SLAM3 refuses an integer where a real is due."""
    baseline = DISPARITY_AT_ONE_METRE / camera.fx
    values = {
        "File.version": '"1.0"',
        "Camera.type": '"PinHole"',
        **{f"Camera1.{name}": getattr(camera, name) for name in ("fx", "fy", "cx", "cy")},
        **{f"Camera1.{name}": 0.0 for name in ("k1", "k2", "p1", "p2")},
        "Camera.width": camera.width,
        "Camera.height": camera.height,
        "Camera.fps": 15,
        "Camera.RGB": 1,
        "RGBD.DepthMapFactor": 1.0,
        "Stereo.b": baseline,
        "Stereo.ThDepth": CLOSE_M / baseline,
        "ORBextractor.nFeatures": 1250,
        "ORBextractor.scaleFactor": LEVEL_RATIO,
        "ORBextractor.nLevels": _pyramid_levels(camera),
        "ORBextractor.iniThFAST": 20,
        "ORBextractor.minThFAST": 7,
        **{f"Viewer.{name}": value for name, value in VIEWER.items()},
    }
    return "%YAML:1.0\n" + "".join(f"{name}: {value}\n" for name, value in values.items())
