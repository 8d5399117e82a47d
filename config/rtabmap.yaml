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
