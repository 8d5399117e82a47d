%YAML:1.0
# ORB-SLAM3 in RGB-D mode. orb_slam3.launch.py fills in the camera. To do that by hand, take the
# values from rgbd/camera_info, which differ from your calibration if the lens has distortion.
File.version: "1.0"
Camera.type: "PinHole"
Camera1.fx: $fx
Camera1.fy: $fy
Camera1.cx: $cx
Camera1.cy: $cy
Camera1.k1: 0.0
Camera1.k2: 0.0
Camera1.p1: 0.0
Camera1.p2: 0.0
Camera.width: $width
Camera.height: $height
Camera.fps: 15
Camera.RGB: 1

# rgbd/depth is in metres. Points within Stereo.b times Stereo.ThDepth, or 3 m, count as close.
RGBD.DepthMapFactor: 1.0
Stereo.b: 0.05
Stereo.ThDepth: 60.0

ORBextractor.nFeatures: 1250
ORBextractor.scaleFactor: 1.2
ORBextractor.nLevels: 8
ORBextractor.iniThFAST: 20
ORBextractor.minThFAST: 7

# ORB-SLAM3 requires these even with no viewer.
Viewer.KeyFrameSize: 0.05
Viewer.KeyFrameLineWidth: 1.0
Viewer.GraphLineWidth: 1.0
Viewer.PointSize: 2.0
Viewer.CameraSize: 0.1
Viewer.CameraLineWidth: 2.0
Viewer.ViewpointX: 0.0
Viewer.ViewpointY: -1.0
Viewer.ViewpointZ: -2.0
Viewer.ViewpointF: 500.0
