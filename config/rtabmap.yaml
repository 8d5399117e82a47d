# For both rgbd_odometry and rtabmap. rtabmap.launch.py passes it.
/**:
  ros__parameters:
    subscribe_depth: true
    subscribe_odom_info: true
    approx_sync: false  # rgbd/ has identical stamps
    qos: 1  # reliable
    # RTAB-Map's own parameters are strings. Learned depth is best within a few metres.
    Vis/MaxDepth: "4.0"
    Grid/RangeMax: "3.5"
    Odom/ResetCountdown: "5"
    # Learned depth is out by several percent, where a sensor's is out by one. So it counts for less in the bundle
    # adjustment, a corner may land farther from where it was expected, and the same corners are followed for longer.
    g2o/Baseline: "0.01"
    Vis/PnPReprojError: "3"
    Odom/KeyFrameThr: "0.1"
    Odom/VisKeyFrameThr: "100"
    Rtabmap/DetectionRate: "2"
