# The main node's parameters at their defaults. Copy this, edit it, and pass it as params_file:=.
/**/perception:
  ros__parameters:
    image_topic: /camera/image_raw
    camera_info_topic: ""
    compressed: false
    calibration: ""
    hfov_deg: 0.0
    image_kind: auto
    frame_id: ""
    model: standard
    backend: auto
    precision: auto
    autostart: true
    more_cameras: ""
    max_rate: 0.0
    frozen_timeout: 1.0
    max_width: 1920
    depth_encoding: 32FC1
    cloud_stride: 2
    stabilise: true
    max_depth_error: 0.4

    # Where the floor is, true ranges and odometry: see docs/scale.md.
    base_frame: ""
    base_height: 0.0
    camera_height: 0.0
    camera_pitch: 0.0
    floor_scale: true
    range_scan_topic: ""
    range_cloud_topic: ""
    odom_frame: ""
    odom_topic: ""

    obstacle_min_height: 0.1
    obstacle_max_height: 1.5
    obstacle_max_range: 3.5
    scan_margin: 1.0
    voxel_size: 0.05

    # The room and its furniture: see docs/scene.md.
    scene: false
    scene_model: ""
    scene_rate: 1.0
    scene_frame: ""
    scene_detections_topic: ""
